"""After a failure or a cancel: stop what MAAS was asked to do, and leave no intact system down."""

from drydock.drivers.node.maas.machine_steps import BMC_IDENTITY, INTACT_IN, SYSTEM_ID, SYSTEM_IS_UP, TAKEN_OVER, Maas
from drydock.drivers.node.maas.models import ABORTABLE, FAILED, Machine, Status
from drydock.drivers.node.maas.tags import set_key_tag
from drydock.drivers.node.records import BEFORE_ORDER, as_failed, record_of, save, without_order
from drydock.drivers.node.restoring import FOUND_RUNNING, restore_steps
from drydock.drivers.power import reach_power
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import Effect, Say
from drydock.objects.errors import DrydockError, reworded
from drydock.objects.machines import BootDevice, PowerState
from drydock.objects.outcomes import Done, Outcome, Wait
from drydock.objects.progress import Key, Namespace

_LEFT_IN: Key[int | None] = Namespace("maas").key("left_in", None)
"""The machine's status once MAAS has stopped working on it."""


class Cleanup:
    def __init__(self, maas: Maas) -> None:
        self._maas = maas
        self._oob = maas.services.oob

    def steps(self) -> tuple[Step, ...]:
        return (
            Step("record_failure", _record_failure),
            Step("stop_machine", self._stop_machine),
            Step("stop_enlistment", self._stop_ramdisk, Pool.OOB),
            *restore_steps(self._oob, _is_down_for_nothing, self._boot_from_disk),
        )

    def _stop_machine(self, context: StepContext) -> Outcome:
        maas = self._maas
        if not TAKEN_OVER.of(context) or not SYSTEM_ID.of(context):
            return Done()
        try:
            machine = maas.fleet.machine(SYSTEM_ID.of(context))
            if machine is None or maas.is_taken(context, machine):
                return Done()
            if machine.status == Status.RELEASING and FOUND_RUNNING.of(context):
                return self._wait("MAAS to finish releasing the machine", {})
            if machine.status not in ABORTABLE:
                set_key_tag(maas.client, machine, None)
                return Done(progress=_LEFT_IN.to(machine.status), effects=_take_order_back(context, machine))
            maas.client.post(machine.path, "abort", {"comment": f"Drydock task {context.task.id} ended"})
        except DrydockError as error:
            raise reworded(error, f"MAAS may still be working on the machine: {error}") from error
        # The answer to an abort still shows the old status.
        has_written = machine.status in (Status.DEPLOYING, Status.ERASING)
        return self._wait(f"MAAS to stop {machine.status_name.lower()}", INTACT_IN.to([]) if has_written else {})

    def _wait(self, reason: str, progress: dict[str, object]) -> Wait:
        return Wait(min(self._maas.settings.poll_seconds, 2), reason, progress=progress)

    def _stop_ramdisk(self, context: StepContext) -> Outcome:
        """A machine that is left running in MAAS's ramdisk could not be told from one that somebody has installed."""
        is_enlisting = TAKEN_OVER.of(context) and not SYSTEM_ID.is_set(context) and context.has_entered("power_on_node")
        if is_enlisting or (_LEFT_IN.of(context) in FAILED and BMC_IDENTITY.of(context)):
            return reach_power(context, self._oob, PowerState.OFF)
        if _LEFT_IN.is_set(context) and BMC_IDENTITY.of(context):
            self._oob.power_state(context.node.bmc)  # MAAS may have switched it, and the engine stores each reading.
        return Done()

    def _boot_from_disk(self, context: StepContext) -> Outcome:
        """A machine that is still on has not been touched. The mode is never changed with MAAS."""
        if self._oob.power_state(context.node.bmc) is not PowerState.ON:
            self._oob.set_boot_device(context.node.bmc, BootDevice.DISK, None)
        return Done()


def _is_intact(context: StepContext, status: int | None) -> bool:
    return not INTACT_IN.is_set(context) or status in INTACT_IN.of(context)


def _is_down_for_nothing(context: StepContext) -> bool:
    status = _LEFT_IN.of(context)
    is_out_of_hand = TAKEN_OVER.of(context) and SYSTEM_ID.is_set(context) and status is None
    # A plan's deploy may fail before it takes the machine over, and after its prepare has switched that off.
    was_switched = TAKEN_OVER.of(context) or not SYSTEM_ID.is_set(context)
    if not FOUND_RUNNING.of(context) or not was_switched or is_out_of_hand:
        return False
    return status != Status.DEPLOYED and _is_intact(context, status)


def _take_order_back(context: StepContext, machine: Machine) -> list[Effect]:
    if not BEFORE_ORDER.of(context) or not _is_intact(context, machine.status):
        return []
    if machine.holds_system:
        return [save(without_order(context)), Say("The disks were not touched by this task.")]
    if not FOUND_RUNNING.of(context):
        return []
    return [
        Say(
            f"Warning: nothing was installed, and the old system is started again, but in MAAS the machine is now "
            f"{machine.status_name}. `drydock node adopt` keeps that system, and approve_wipes replaces it."
        )
    ]


def _record_failure(context: StepContext) -> Outcome:
    if not TAKEN_OVER.of(context):
        return Done()
    return Done(effects=[as_failed(record_of(context), is_up=SYSTEM_IS_UP.of(context))])
