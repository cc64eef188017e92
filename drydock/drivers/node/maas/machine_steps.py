"""What the steps of every recipe share: the task's machine, waiting for MAAS, and releasing it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from drydock.drivers.binding import WrongMachineError
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.maas.client import Client, Form
from drydock.drivers.node.maas.fleet import Fleet
from drydock.drivers.node.maas.hardware import partitioned_disks
from drydock.drivers.node.maas.models import BUSY, RELEASABLE, Machine, Status
from drydock.drivers.node.maas.options import Settings
from drydock.drivers.node.records import record_of
from drydock.drivers.step_calls import calling
from drydock.drivers.steps import Step, StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import Effect, Say
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.machines import NodeState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Key, Namespace

_KEYS = Namespace("maas")
SYSTEM_ID = _KEYS.key("system_id", "")
"""In a task's progress once its machine has been found. No later step searches again."""
OWNER: Key[str | None] = _KEYS.key("owner", None)
"""The MAAS user who held the machine when the task found it."""
TAKEN_OVER = _KEYS.key("taken_over", False)
"""Stored before MAAS is first asked to start anything: from then on a failure must stop what is running."""
SYSTEM_IS_UP = _KEYS.key("system_is_up", False)
BMC_IDENTITY: Key[dict[str, Any]] = _KEYS.key("bmc.identity", {})
"""Absent if the BMC did not answer."""
INTACT_IN: Key[Sequence[int]] = _KEYS.key("intact_in", ())
"""Once a write may have been asked for: the statuses which show that MAAS has not begun on it."""
RELEASES = _KEYS.key("releases", 0)
BMC_SECONDS = 30
ATTEMPTS = 3
"""How often MAAS is asked to commission, deploy or release a machine."""
TRIES = 10
"""Passing faults in a row that fail a step: about two minutes' worth. A MAAS that says it is busy is not counted."""

MachineStep = Callable[[StepContext, Machine], Outcome]


@dataclass(frozen=True, slots=True)
class Maas:
    """All that a step may use."""

    client: Client
    fleet: Fleet
    settings: Settings
    services: NodeServices

    def step(self, name: str, run: MachineStep, timeout: str | None = None) -> Step:
        """Make a step that waits while MAAS is busy with the task's machine, and then calls `run` with it as it is."""

        def when_idle(context: StepContext) -> Outcome:
            try:
                machine = self.fleet.look(SYSTEM_ID.of(context))
            except TransientError as error:
                # An install goes on while the region restarts, so only the deadline ends this wait.
                asked_for = error.retry_after if isinstance(error, BusyError) else None
                return Wait(max(self.settings.poll_seconds, asked_for or 0), f"MAAS to answer ({error})")
            if machine is None:
                return Failed("the machine was deleted from MAAS while this task was working on it")
            if machine.status == Status.ERASING:
                # MAAS can be set to erase at every release.
                return self.wait(f"MAAS, where the machine is {machine.state}", progress=INTACT_IN.to([]))
            if machine.status in BUSY:
                return self.wait(f"MAAS, where the machine is {machine.state}")
            if self.is_taken(context, machine):
                return Failed(f"MAAS user {machine.owner} took the machine while this task was working on it")
            return run(context, machine)

        return Step(name, when_idle, timeout=timeout, tries=TRIES)

    def wait(self, reason: str, effects: Sequence[Effect] = (), progress: Mapping[str, Any] | None = None) -> Wait:
        return Wait(self.settings.poll_seconds, reason, progress=progress or {}, effects=effects)

    def start(self, context: StepContext, machine: Machine, operation: str, form: Form) -> None:
        """Ask for something that makes MAAS switch the power, unless the BMC now leads to another machine."""
        if BMC_IDENTITY.of(context):
            try:
                # MAAS logs in for itself, so no session of ours would be refused by another BMC.
                with time_limit(min(BMC_SECONDS, seconds_left() / 2)), calling(None):
                    self.services.oob.power_state(context.node.bmc)
            except WrongMachineError:
                raise
            except DrydockError:
                seconds_left()  # A BMC that is down does not stop MAAS, but a step that has been stopped must not act.
        self.client.post(machine.path, operation, form)

    def refuse_foreign_data(self, context: StepContext, machine: Machine, must_see: bool) -> None:
        """A node that is Ready has had nothing installed since it was commissioned, so what that saw is not ours."""
        if context.wipe_is_approved or machine.holds_system or record_of(context).state is not NodeState.READY:
            return
        partitioned = partitioned_disks(self.client, machine)
        if partitioned:
            fault = f"{', '.join(partitioned)} holds partitions that Drydock has no record of writing"
        elif partitioned is None and must_see:
            fault = "MAAS's commissioning did not say what the disks hold"
        else:
            return
        raise DrydockError(f"{fault}. To overwrite the disks, name {context.node.name} in the task's approve_wipes")

    def release(self, context: StepContext, machine: Machine, options: Form) -> Outcome:
        """Done once the machine is free. One that has never passed commissioning ends New."""
        if machine.status in (Status.READY, Status.NEW):
            return Done()
        attempts = RELEASES.of(context)
        has_failed = machine.status in (Status.FAILED_RELEASING, Status.FAILED_ERASING)
        if machine.status not in RELEASABLE or attempts >= (ATTEMPTS if has_failed else 1):
            return Failed(f"MAAS could not release the machine, which is {machine.state}")
        self.start(context, machine, "release", {**options, "comment": f"Drydock task {context.task.id}"})
        said = [Say(f"Warning: the machine is {machine.state}. Trying again.")] if attempts else []
        return self.wait("MAAS to release the machine", said, RELEASES.to(attempts + 1))

    def is_taken(self, context: StepContext, machine: Machine) -> bool:
        # An administrator's key works on anybody's machine, so MAAS would not object.
        return machine.owner not in (None, OWNER.of(context)) and machine.owner != self.client.user


def unexpected(machine: Machine, wanted: str) -> Failed:
    return Failed(f"the machine is {machine.state} in MAAS, and should be {wanted}")
