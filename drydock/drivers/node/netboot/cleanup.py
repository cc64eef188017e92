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
        if not TAKEN_OVER.of(context):
            return Done(effects=[_UNTOUCHED])
        record = record_of(context)
        if SYSTEM_IS_UP.of(context):
            return Done(effects=[as_failed(record, is_up=True)])
        # The mailbox was closed with the failure, so an agent that has not begun to write never will.
        if BEFORE_ORDER.of(context) and (boot := mailroom.ramdisk_of(record.name)) and not boot.may_have_written:
            return Done(progress=BEFORE_ORDER.to({}), effects=[as_failed(without_order(context)), _UNTOUCHED])
        return Done(effects=[as_failed(record) if record.state.meaning.on_failure else _UNTOUCHED])

    def stop_machine(context: StepContext) -> Outcome:
        if not MAY_BE_IN_RAMDISK.of(context) or SYSTEM_IS_UP.of(context):
            return Done()
        if keep_failed_ramdisk and AGENT_GAVE_UP.of(context) and not _is_down_for_nothing(context):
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
    if SYSTEM_IS_UP.of(context) or BEFORE_ORDER.of(context):
        return False
    # The state changes when the order to write is stored, so a node that is still installed has none.
    was_serving = WAS_SERVING.of(context) and record_of(context).state.meaning.is_installed
    return bool(was_serving or FOUND_RUNNING.of(context))
