"""After a failure or a cancel: leave no installer running, and no intact system down."""

from drydock.drivers.node.interface import Mailroom
from drydock.drivers.node.netboot.guards import INSTALLED_MODE, TAKEN_OVER, WAS_SERVING
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.ramdisk import (
    AGENT_GAVE_UP,
    MAY_BE_IN_RAMDISK,
    SYSTEM_IS_UP,
    boot_mode_of,
    stop_ramdisk,
)
from drydock.drivers.node.records import BEFORE_ORDER, as_failed, record_of, update, without_order
from drydock.drivers.node.restoring import FOUND_RUNNING, restore_steps
from drydock.drivers.oob.interface import Oob
from drydock.drivers.standby import is_standing_by
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError, reworded
from drydock.objects.machines import BootDevice
from drydock.objects.outcomes import Done, Outcome, Wait

_UNTOUCHED = Say("The disks were not touched by this task.")


class Cleanup:
    """The clean-up steps that all of netboot's recipes share."""

    def __init__(self, oob: Oob, mailroom: Mailroom, media: Media, keep_failed_ramdisk: bool) -> None:
        self._oob = oob
        self._mailroom = mailroom
        self._media = media
        self._keep_failed_ramdisk = keep_failed_ramdisk

    def steps(self) -> tuple[Step, ...]:
        return (
            Step("record_failure", self._record_failure),
            Step("stop_machine", self._stop_machine, Pool.OOB),
            *restore_steps(self._oob, _is_down_for_nothing, self._boot_from_disk),
        )

    def _record_failure(self, context: StepContext) -> Outcome:
        if not TAKEN_OVER.of(context):
            return Done(effects=[_UNTOUCHED])
        record = record_of(context)
        if SYSTEM_IS_UP.of(context):
            return Done(effects=[as_failed(record, is_up=True)])
        # The mailbox was closed with the failure, so an agent that has not begun to write never will.
        if BEFORE_ORDER.of(context) and (boot := self._mailroom.ramdisk_of(record.name)) and not boot.may_have_written:
            return Done(progress=BEFORE_ORDER.to({}), effects=[as_failed(without_order(context)), _UNTOUCHED])
        return Done(effects=[as_failed(record) if record.state.meaning.on_failure else _UNTOUCHED])

    def _stop_machine(self, context: StepContext) -> Outcome:
        if context.has_entered("set_node_boot"):
            # The script must go even if the BMC fails, or the machine's next boot would be the ramdisk's.
            self._media.withdraw_script(context.node)
        in_ramdisk = MAY_BE_IN_RAMDISK.of(context) or self._was_kept_by_this_task(context)
        if isinstance(in_ramdisk, Wait):
            return in_ramdisk
        if not in_ramdisk or SYSTEM_IS_UP.of(context):
            return Done()
        if self._keep_failed_ramdisk and AGENT_GAVE_UP.of(context) and not _is_down_for_nothing(context):
            inventory = record_of(context).inventory  # The mailbox is closed by now.
            how = f": ssh root@{inventory.boot_ip}" if inventory and inventory.boot_ip else "."
            return Done(effects=[Say(f"The machine was left on, to be examined{how}")])
        try:
            return stop_ramdisk(context, self._oob, self._media)
        except DrydockError as error:
            if isinstance(error, TransientError) and _is_down_for_nothing(context):
                return Wait(context.pause(), f"the BMC, to stop the ramdisk ({error})")
            raise reworded(error, f"the machine may still be running the installer: {error}") from error

    def _was_kept_by_this_task(self, context: StepContext) -> bool | Wait:
        """Whether the task's inspection has left the machine waiting, for an install that did not come about."""
        return context.has_entered("stop_ramdisk") and is_standing_by(context, self._mailroom.ramdisk_of)

    def _boot_from_disk(self, context: StepContext) -> Outcome:
        """The task may have switched the machine to the design's boot mode, in which the old system cannot start."""
        if not context.has_entered("set_node_boot"):
            return Done()
        designed, installed = boot_mode_of(context), INSTALLED_MODE.of(context)
        self._oob.set_boot_device(context.node.bmc, BootDevice.DISK, installed if designed else None)
        if designed and installed is None:
            return Done(effects=[Say(f"Warning: the boot mode is now {designed}, whatever the old system needs.")])
        if installed and (inventory := record_of(context).inventory):
            return Done(effects=[update(context, inventory=inventory.model_copy(update={"boot_mode": installed}))])
        return Done()


def _is_down_for_nothing(context: StepContext) -> bool:
    if SYSTEM_IS_UP.of(context) or BEFORE_ORDER.of(context):
        return False
    # The state changes when the order to write is stored, so a node that is still installed has none.
    was_serving = WAS_SERVING.of(context) and record_of(context).state.meaning.is_installed
    return bool(was_serving or FOUND_RUNNING.of(context))
