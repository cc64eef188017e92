"""Follows a flash to its end. A BMC that restarts comes back in fits, so nothing counts until it has lasted."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace

from drydock.actions.declaration import Backend
from drydock.actions.hardware.firmware.guard import FlashGuard, awaits_boot, has_changed, versions_of
from drydock.actions.hardware.firmware.progress import LAST_REPORT, SINCE, poll_seconds, without_query
from drydock.drivers.abilities import ability
from drydock.drivers.hardware.updates import FirmwareUpdater
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.hardware.firmware_design import Role
from drydock.objects.hardware.updates import Flash, UpdateState, UpdateTask
from drydock.objects.outcomes import Done, Failed, Outcome, Wait

_IN_DOUBT = 5
"""How many times longer a state must last if it proves nothing. By default that is Ironic's 300 s."""
_MOST_RESTARTS = 2
_IF_NOT_SHOWN = "Look at the BMC's own log, and see that `version` is what the BMC reports for this file"


class Following:
    """The waits of one flash: before the reboot, after it, and in a clean-up."""

    def __init__(self, backend: Backend, guard: FlashGuard) -> None:
        self._oob, self._options, self._flashes = backend.services.oob, backend.hardware, backend.store.flashes
        self._updater = ability(self._oob, FirmwareUpdater)
        self._guard = guard

    def until_staged(self, context: StepContext, flash: Flash) -> Outcome:
        """Done once the host may be rebooted. A BMC's own image needs no reboot, and is followed until it runs."""
        return self._patiently(context, flash, self._staged)

    def until_running(self, context: StepContext, flash: Flash) -> Outcome:
        """Done only on the version that is read back."""
        if flash.role is not Role.BMC and not flash.has_booted:
            flash = self._flashes.note(context.node.name, flash, has_booted=True)
        outcome = self._patiently(context, flash, self._running)
        if isinstance(outcome, Done):
            self._flashes.end(context.node.name, flash)
            return Done(progress=SINCE.to(None), effects=[Say(f"Read back firmware.{flash.key}: {flash.version}.")])
        return outcome

    def until_safe(self, context: StepContext, flash: Flash, has_rebooted: bool) -> Outcome:
        """Done once nothing is being written. If the step times out, the stored flash goes on guarding the power."""
        if flash.is_parked:
            return Done()
        if has_rebooted and not flash.has_booted:
            flash = self._flashes.note(context.node.name, flash, has_booted=True)
        outcome = self._patiently(context, flash, self._safe) if flash.is_sent else Done()
        if isinstance(outcome, Wait):
            # A clean-up's own limit is shorter than a flash.
            waited = context.now - context.task.run.history[-1].started
            return replace(outcome, renews=outcome.renews or waited < self._options.flash_hold_minutes * 60)
        if isinstance(outcome, Done) and (left := self._flashes.find(context.node.name)) and not left.is_parked:
            self._flashes.end(context.node.name, flash)
        return outcome

    def _patiently(self, context: StepContext, flash: Flash, look: Callable[[StepContext, Flash], Outcome]) -> Outcome:
        """A restarting BMC may give any error, even a refused login or a blank identity. The deadline ends that."""
        try:
            return look(context, flash)
        except DrydockError as error:
            reason = f"the BMC to answer: {without_query(str(error), context, flash)}"
            return Wait(poll_seconds(self._options), reason, progress=SINCE.to(None))

    def _staged(self, context: StepContext, flash: Flash) -> Outcome:
        task = self._guard.task_of(flash, context.node.bmc)
        if task and not flash.task:
            flash = self._flashes.note(context.node.name, flash, is_accepted=True, task=task.path)
        if awaits_boot(flash, task):
            return self._unless_lasted(context, "the BMC's task to start", _IN_DOUBT) or Done()
        if outcome := self._unless_ended(context, flash, task):
            return outcome
        versions = versions_of(flash, self._updater.read_update_service(context.node.bmc))
        is_shown = versions == {flash.version}
        if not (task or flash.is_accepted or is_shown):
            return self._unless_lasted(context, "a sign that the BMC has the file", _IN_DOUBT) or self._again(
                context, flash
            )
        if flash.role is not Role.BMC:
            if task or is_shown:
                return self._unless_lasted(context, "the BMC to stay idle") or Done()
            return self._unless_lasted(context, "the BMC, whose task has vanished, to stay idle", _IN_DOUBT) or Done()
        if task and task.needs_bmc_restart and not is_shown and flash.bmc_restarts < _MOST_RESTARTS:
            times = _IN_DOUBT if flash.bmc_restarts else 1
            return self._unless_lasted(context, "the time to restart the BMC", times) or self._restart(context, flash)
        return self._running(context, flash)

    def _running(self, context: StepContext, flash: Flash) -> Outcome:
        task = self._guard.task_of(flash, context.node.bmc)
        if outcome := self._unless_ended(context, flash, task):
            return outcome
        service = self._updater.read_update_service(context.node.bmc)
        versions = versions_of(flash, service)
        found = ", ".join(sorted(versions)) or "nothing"
        if versions == {flash.version}:
            if task and task.state is UpdateState.SCHEDULED:
                return Wait(poll_seconds(self._options), f"job {task.id} to run", progress=SINCE.to(None))
            # A self-test may restart the machine to finish the flash. Some BMCs never say that it has ended.
            reason, times = ("the self-test to end", _IN_DOUBT) if service.in_self_test else ("it to last", 1)
            return self._unless_lasted(context, f"{reason}, with firmware.{flash.key} at {found}", times) or Done()
        if has_changed(flash, service) and not service.in_self_test:
            return self._unless_lasted(context, f"firmware.{flash.key} to change from {found}", _IN_DOUBT) or Failed(
                f"after the update firmware.{flash.key} reads {found}, and not {flash.version}. {_IF_NOT_SHOWN}"
            )
        reason = f"firmware.{flash.key} to read {flash.version}, and not {found}"
        return Wait(poll_seconds(self._options), reason, advice=_IF_NOT_SHOWN, progress=SINCE.to(None))

    def _safe(self, context: StepContext, flash: Flash) -> Outcome:
        bmc = context.node.bmc
        task = self._guard.task_of(flash, bmc)
        is_idle = awaits_boot(flash, task)
        if task and task.state.is_at_work and not is_idle:
            return self._at_work(context, flash, task)
        if task and task.state is UpdateState.SCHEDULED and not flash.has_booted:
            self._updater.drop_update(bmc, task.path)
            return Done(effects=[Say(f"Deleted job {task.id}, so that the next boot flashes nothing.")])
        if task and task.state is UpdateState.FAILED:
            return Done()
        if flash.role is Role.BMC and task and task.needs_bmc_restart and not flash.bmc_restarts:
            return self._unless_lasted(context, "the time to restart the BMC") or self._restart(context, flash)
        if not flash.has_booted and (flash.role is not Role.BMC or not (task or flash.is_accepted)):
            times = 1 if task and not is_idle else _IN_DOUBT
            return self._unless_lasted(context, "the BMC to stay idle", times) or self._park(
                context, flash, bool(task or flash.is_accepted)
            )
        if why := self._guard.sign_of_work(context, flash, bmc):
            return Wait(poll_seconds(self._options), f"the flash to end: {why}", progress=SINCE.to(None))
        return self._unless_lasted(context, "the BMC to stay idle") or Done(
            effects=[Say(f"The flash of firmware.{flash.key} was left to end.")]
        )

    def _park(self, context: StepContext, flash: Flash, may_be_staged: bool) -> Outcome:
        """Redfish has no way to take a staged image back."""
        if not may_be_staged:
            return Done()
        self._flashes.note(context.node.name, flash, is_parked=True)
        return Done(effects=[Say(f"Warning: firmware.{flash.key} {flash.version} stays staged for the next boot.")])

    def _unless_ended(self, context: StepContext, flash: Flash, task: UpdateTask | None) -> Outcome | None:
        """Return None if the task has vanished, or has done its part."""
        if task and task.state.is_at_work:
            return self._at_work(context, flash, task)
        if task and task.state is UpdateState.FAILED:
            said = without_query(task.message, context, flash) or "it gives no reason"
            return self._unless_lasted(context, f"the BMC, whose task {task.id} has failed") or Failed(
                f"the BMC's task {task.id} for firmware.{flash.key} failed: {said}"
            )
        return None

    def _at_work(self, context: StepContext, flash: Flash, task: UpdateTask) -> Wait:
        self._flashes.note(context.node.name, flash)
        share = "" if task.percent is None else f" ({task.percent}%)"
        reason = f"the BMC to flash firmware.{flash.key}: its task {task.id} is {task.state}{share}"
        has_advanced = reason != LAST_REPORT.of(context)
        progress = SINCE.to(None) | LAST_REPORT.to(reason)
        return Wait(poll_seconds(self._options), reason, renews=has_advanced, progress=progress)

    def _restart(self, context: StepContext, flash: Flash) -> Outcome:
        self._flashes.note(context.node.name, flash, bmc_restarts=flash.bmc_restarts + 1)
        with suppress(TransientError):  # It may go down before it has answered.
            self._updater.restart_bmc(context.node.bmc)
        return Wait(0, "the BMC to restart", renews=True, progress=SINCE.to(None), effects=[Say("Restarted the BMC.")])

    def _again(self, context: StepContext, flash: Flash) -> Outcome:
        self._flashes.note(context.node.name, flash, is_sent=False)
        return Wait(0, f"another try, since the BMC began no update. {flash.fault}", progress=SINCE.to(None))

    def _unless_lasted(self, context: StepContext, reason: str, times: int = 1) -> Wait | None:
        """Return a wait until every look for that many settling times has given the same `reason`."""
        earlier = SINCE.of(context)
        since = earlier[1] if earlier and earlier[0] == reason else context.now
        if context.now >= since + times * self._options.firmware_settle_seconds:
            return None
        return Wait(poll_seconds(self._options), reason, progress=SINCE.to((reason, since)))
