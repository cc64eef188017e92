"""After a failure or a cancel: leave no installer running, and no intact system down."""

from drydock.drivers.node.netboot.guards import INSTALLED, TAKEN_OVER, WAS_SERVING
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.ramdisk import AGENT_GAVE_UP, MAY_BE_IN_RAMDISK, SYSTEM_IS_UP, stop_ramdisk
from drydock.drivers.node.records import record_of, update
from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import reach_power
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootDevice, NodeState, PowerState
from drydock.objects.outcomes import Done, Outcome

_FAILED_STATES = {
    NodeState.COMMISSIONING: NodeState.FAILED_COMMISSIONING,
    NodeState.DEPLOYING: NodeState.FAILED_DEPLOYMENT,
    NodeState.ERASING: NodeState.FAILED_ERASING,
}
_UNTOUCHED = Done(effects=(Say("The disks were not touched by this task."),))


def cleanup_steps(oob: Oob, media: Media, keep_failed_ramdisk: bool) -> tuple[Step, ...]:
    def stop_machine(context: StepContext) -> Outcome:
        if not context.progress.get(MAY_BE_IN_RAMDISK) or context.progress.get(SYSTEM_IS_UP):
            return Done()
        if keep_failed_ramdisk and context.progress.get(AGENT_GAVE_UP):
            inventory = record_of(context).inventory  # The mailbox is closed by now.
            how = f": ssh root@{inventory.boot_ip}" if inventory and inventory.boot_ip else "."
            return Done(effects=[Say(f"The machine was left on, to be examined{how}")])
        try:
            return stop_ramdisk(context, oob, media)
        except DrydockError as error:
            raise type(error)(f"the machine may still be running the installer: {error}") from error

    def restore_boot(context: StepContext) -> Outcome:
        if _is_down_for_nothing(context):
            oob.set_boot_device(context.node.bmc, BootDevice.DISK, context.node.hardware.boot_mode)
        return Done()

    def restore_power(context: StepContext) -> Outcome:
        return reach_power(context, oob, PowerState.ON) if _is_down_for_nothing(context) else Done()

    return (
        Step("record_failure", _record_failure),
        Step("stop_machine", stop_machine, Pool.OOB),
        Step("restore_boot", restore_boot, Pool.OOB),
        Step("restore_power", restore_power, Pool.OOB),
    )


def _is_down_for_nothing(context: StepContext) -> bool:
    """The state changes when the order to write is stored, so a node that is still installed got none."""
    progress = context.progress
    return bool(progress.get(WAS_SERVING)) and not progress.get(SYSTEM_IS_UP) and record_of(context).state in INSTALLED


def _record_failure(context: StepContext) -> Outcome:
    if not context.progress.get(TAKEN_OVER):
        return _UNTOUCHED
    if context.progress.get(SYSTEM_IS_UP):
        return Done(effects=[update(context, state=NodeState.FAILED_BOOT_ACTIONS)])
    state = record_of(context).state
    if state in _FAILED_STATES:
        return Done(effects=[update(context, state=_FAILED_STATES[state])])
    return _UNTOUCHED
