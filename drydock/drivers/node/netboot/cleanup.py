"""After a failure or a cancel: leave no installer running, and no intact system down."""

from drydock.drivers.node.interface import Mailroom
from drydock.drivers.node.netboot.guards import TAKEN_OVER, WAS_SERVING
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.ramdisk import AGENT_GAVE_UP, MAY_BE_IN_RAMDISK, SYSTEM_IS_UP, stop_ramdisk
from drydock.drivers.node.records import BEFORE_ORDER, as_failed, record_of, without_order
from drydock.drivers.node.restoring import FOUND_RUNNING, restore_steps
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError
from drydock.objects.outcomes import Done, Outcome

_UNTOUCHED = Say("The disks were not touched by this task.")


def cleanup_steps(oob: Oob, mailroom: Mailroom, media: Media, keep_failed_ramdisk: bool) -> tuple[Step, ...]:
    def record_failure(context: StepContext) -> Outcome:
        progress = context.progress
        if not progress.get(TAKEN_OVER):
            return Done(effects=[_UNTOUCHED])
        record = record_of(context)
        if progress.get(SYSTEM_IS_UP):
            return Done(effects=[as_failed(record, is_up=True)])
        # The mailbox was closed with the failure, so an agent that has not begun to write never will.
        if progress.get(BEFORE_ORDER) and (boot := mailroom.ramdisk_of(record.name)) and not boot.may_have_written:
            return Done(progress={BEFORE_ORDER: None}, effects=[as_failed(without_order(context)), _UNTOUCHED])
        return Done(effects=[as_failed(record) if record.state.meaning.on_failure else _UNTOUCHED])

    def stop_machine(context: StepContext) -> Outcome:
        if not context.progress.get(MAY_BE_IN_RAMDISK) or context.progress.get(SYSTEM_IS_UP):
            return Done()
        if keep_failed_ramdisk and context.progress.get(AGENT_GAVE_UP) and not _is_down_for_nothing(context):
            inventory = record_of(context).inventory  # The mailbox is closed by now.
            how = f": ssh root@{inventory.boot_ip}" if inventory and inventory.boot_ip else "."
            return Done(effects=[Say(f"The machine was left on, to be examined{how}")])
        try:
            return stop_ramdisk(context, oob, media)
        except DrydockError as error:
            raise type(error)(f"the machine may still be running the installer: {error}") from error

    return (
        Step("record_failure", record_failure),
        Step("stop_machine", stop_machine, Pool.OOB),
        *restore_steps(oob, _is_down_for_nothing),
    )


def _is_down_for_nothing(context: StepContext) -> bool:
    progress = context.progress
    if progress.get(SYSTEM_IS_UP) or progress.get(BEFORE_ORDER):
        return False
    # The state changes when the order to write is stored, so a node that is still installed has none.
    was_serving = progress.get(WAS_SERVING) and record_of(context).state.meaning.is_installed
    return bool(was_serving or progress.get(FOUND_RUNNING))
