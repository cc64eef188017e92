"""The work of configuring a machine: rounds of writes, each with one reboot that they share and a read-back.

Every move from one part of a round to the next is stored before the next begins. So after a crash the task knows
what it may have written, and that it still owes the machine a reboot.
"""

import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from drydock.actions.hardware.configurer import Configurer, Intent
from drydock.actions.hardware.progress import FOUND_ON, HAS_REBOOTED, HAS_WIPED, TRIED, Next, Round
from drydock.actions.hardware.survey import Differences, Survey
from drydock.actions.shutdown import ASK_AGAIN, await_shutdown, shut_down
from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import reach_power, settle_power, still_switching
from drydock.drivers.steps import PAST_RETURN, StepContext
from drydock.objects.effects import Effect, Say
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.wording import listed

_MOST_ROUNDS = 32
_TRIES_BEFORE_RESTORING = 3


class Rounds:
    """Supplies the functions of the steps that write, reboot and read back. `installs` is as for a `Configurer`."""

    def __init__(self, survey: Survey, oob: Oob, installs: bool) -> None:
        self._survey = survey
        self._oob = oob
        self._installs = installs

    def converge(self, context: StepContext, leaves_shared: bool = False) -> Outcome:
        """Done once nothing differs, with the power as it was found.

        With `leaves_shared` an install follows: it gets the changes that its own boot can apply, and the power.
        """
        current = Round.of(context)
        match current.next:
            case Next.LOOK:
                return self._look(context, leaves_shared)
            case Next.WRITE:
                return self._write(context, current, Next.POWER_OFF if current.reboots else Next.CONFIRM)
            case Next.POWER_OFF:
                return self._power_off(context, current)
            case Next.POWER_ON:
                return self._power_on(context, current)
            case Next.CONFIRM:
                return self._confirm(context, current)
            case Next.FINISH:
                return Done() if FOUND_ON.of(context) else self._switch(context, PowerState.OFF)

    def write_for_boot(self, context: StepContext) -> Outcome:
        """Write what the boot that an install is about to start can apply."""
        current = Round.of(context)
        if current.next is Next.WRITE:
            return self._write(context, current, Next.CONFIRM)
        if current.next is Next.CONFIRM:
            self._survey.check_reboot(context, self._installs)
            return Done()
        found = self._survey.differences(context, self._installs)
        shared = {name: one for name, one in found.items() if one.shares_install}
        return _begin(context, shared) if shared else Done()

    def confirm_after_boot(self, context: StepContext) -> Outcome:
        current = Round.of(context)
        return Done() if current.next is Next.LOOK else self._confirm(context, current)

    def withdraw(self, context: StepContext) -> Outcome:
        """Leave nothing of a failed task to ride on a later reboot."""
        current = Round.of(context)
        if current.next is not Next.LOOK and current.intents:
            has_rebooted = False
            if current.next in (Next.POWER_ON, Next.CONFIRM):
                power = self._oob.power_state(context.node.bmc)
                if wait := still_switching(context, power):
                    return wait
                has_rebooted = current.reboots and power is not PowerState.OFF
            *_, configurer = (one for one in self._survey.configurers if one.name in current.intents)
            outcome = configurer.withdraw(context, current.intents[configurer.name], has_rebooted)
            rest = {name: intent for name, intent in current.intents.items() if name != configurer.name}
            if isinstance(outcome, Failed):
                # The other kinds must still have their turn.
                outcome = Done(effects=[*outcome.effects, Say(outcome.cause, error=True)])
            if isinstance(outcome, Done):
                return _go_on("the clean-up", {**outcome.progress, **current.stored(intents=rest)}, outcome.effects)
            return outcome
        return Done(effects=self._survey.new_reading(context) if TRIED.of(context) else [])

    def restore_power(self, context: StepContext) -> Outcome:
        found_on = FOUND_ON.of(context)
        if found_on is None:
            return Done()
        if waiting := await_shutdown(context, self._oob):
            return waiting
        wanted, power = PowerState.ON if found_on else PowerState.OFF, self._oob.power_state(context.node.bmc)
        if power is wanted:
            return settle_power(context, self._oob)
        return (
            still_switching(context, power) or self.refusal(context, power) or reach_power(context, self._oob, wanted)
        )

    def refusal(self, context: StepContext, power: PowerState) -> Failed | None:
        """Return why a clean-up must leave the power as it is. A BMC that cannot tell does not keep a machine off."""
        try:
            self._survey.check_reboot(context, self._installs)
        except TransientError as error:
            is_last_try = context.task.run.failed_tries >= _TRIES_BEFORE_RESTORING
            if isinstance(error, BusyError) or power is not PowerState.OFF or not is_last_try:
                raise
        except DrydockError as error:
            return Failed(f"the machine was left {power}: {error}")
        return None

    def _look(self, context: StepContext, leaves_shared: bool) -> Outcome:
        found = self._survey.differences(context, self._installs)
        if leaves_shared and all(one.shares_install for one in found.values()):
            return Done(progress=FOUND_ON.to(None) | PAST_RETURN.to(False))
        if not found:
            progress = Round(next=Next.FINISH).stored()
            return _go_on("the power to be as it was", progress, self._survey.new_reading(context))
        outcome = _begin(context, found)
        if FOUND_ON.of(context) is not None:
            return outcome
        power = self._oob.power_state(context.node.bmc)
        progress = {**outcome.progress, **FOUND_ON.to(power is not PowerState.OFF)}
        return still_switching(context, power) or replace(outcome, progress=progress)

    def _write(self, context: StepContext, current: Round, then: Next) -> Outcome:
        return self._in_turn(current, lambda one, intent: one.write(context, intent)) or _go_on(
            "the changes to be applied", current.stored(next=then, done=())
        )

    def _power_off(self, context: StepContext, current: Round) -> Outcome:
        outcome = self._switch(context, PowerState.OFF)
        if not isinstance(outcome, Done):
            return outcome
        progress = current.stored(next=Next.POWER_ON, off_since=context.now) | PAST_RETURN.to(True)
        return _go_on("the power to go on", {**outcome.progress, **progress}, outcome.effects)

    def _power_on(self, context: StepContext, current: Round) -> Outcome:
        if (rest := current.off_since + current.off_seconds - context.now) > 0:
            return Wait(rest, "the power to drain")
        outcome = self._switch(context, PowerState.ON)
        if not isinstance(outcome, Done):
            return outcome
        progress = current.stored(next=Next.CONFIRM) | HAS_REBOOTED.to(True) | ASK_AGAIN
        return _go_on("the self-test", progress, [Say("Started the machine, to apply the changes.")])

    def _confirm(self, context: StepContext, current: Round) -> Outcome:
        return self._in_turn(current, lambda one, intent: one.confirm(context, intent)) or _go_on(
            "another look at the hardware", Round().stored()
        )

    def _switch(self, context: StepContext, wanted: PowerState) -> Outcome:
        """Once a request is under way it cannot be called back, and the firmware may already be at work."""
        if context.power_request is None and self._oob.power_state(context.node.bmc) is not wanted:
            self._survey.check_reboot(context, self._installs)
        asking = shut_down(context, self._oob) if wanted is PowerState.OFF else None
        return asking or reach_power(context, self._oob, wanted)

    def _in_turn(self, current: Round, call: Callable[[Configurer, Intent], Outcome]) -> Outcome | None:
        """Call the first configurer that has yet to finish. Return None if all have."""
        by_name = {one.name: one for one in self._survey.configurers}
        for name in sorted(current.intents.keys() - set(current.done), key=list(by_name).index):
            outcome = call(by_name[name], current.intents[name])
            if not isinstance(outcome, Done):
                return outcome
            progress = {**outcome.progress, **current.stored(done=(*current.done, name))}
            return _go_on("the next change", progress, outcome.effects)
        return None


def _begin(context: StepContext, found: Differences) -> Outcome:
    """Store what is about to be written. A lock stops the task again from here, until the power has been cut."""
    fields = [str(field) for one in found.values() for field in one.fields]
    notes = [note for one in found.values() for note in one.notes]
    digest = hashlib.sha256(json.dumps([fields, notes]).encode()).hexdigest()[:16]
    if digest in (tried := TRIED.of(context)) or len(tried) >= _MOST_ROUNDS:
        return Failed(f"the machine does not keep all of its design at once. It has undone {listed(fields)}")
    new = Round(
        next=Next.WRITE,
        intents={name: dict(one.intent) for name, one in found.items()},
        reboots=any(one.reboots for one in found.values()),
        job_types=tuple(kind for one in found.values() for kind in one.job_types),
        off_seconds=max(one.off_seconds for one in found.values()),
    )
    progress = new.stored() | TRIED.to([*tried, digest]) | PAST_RETURN.to(False)
    if any(one.drives for one in found.values()):
        progress |= HAS_WIPED.to(True)
    said = [Say(f"{note[0].upper()}{note[1:]}.") for note in notes]
    return _go_on("the changes to be written", progress, [*said, *(Say(f"Changing {field}") for field in fields)])


def _go_on(reason: str, progress: Mapping[str, Any], effects: Sequence[Effect] = ()) -> Wait:
    """Store a move, and call the step again at once with a new time limit."""
    return Wait(0, reason, renews=True, progress=progress, effects=effects)
