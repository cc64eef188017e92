"""From a finished install to its first boot. A BMC that will not do its part does not undo the install.

The installer has put the disk first in the UEFI boot order, and a machine that boots from the network all the same is
sent on to its disk. Whether either worked shows in the first boot, which must report.
"""

from collections.abc import Callable

from drydock.drivers.binding import WrongMachineError
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.ramdisk import inventory_of
from drydock.drivers.node.netboot.starts.kexec import HAS_JUMPED, await_jump, if_cut_short
from drydock.drivers.oob.firmware import minds_disk_override
from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import reach_power
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, PersonNeededError, TransientError
from drydock.objects.machines import BootDevice, PowerState
from drydock.objects.outcomes import Done, Outcome


def handover_steps(oob: Oob, media: Media, kexec_seconds: float) -> tuple[Step, ...]:
    def stop_installer(context: StepContext) -> Outcome:
        if wait := await_jump(context, kexec_seconds):
            return wait
        outcome = Done() if HAS_JUMPED.of(context) else reach_power(context, oob, PowerState.OFF)
        if not isinstance(outcome, Done):
            return outcome
        return if_possible(context, lambda: media.eject(context.node), "the virtual CD may still be in its drive")

    def set_disk_boot(context: StepContext) -> Outcome:
        if failed := if_cut_short(context):
            return failed
        node, inventory = context.node, inventory_of(context)
        if minds_disk_override(inventory.vendor, inventory.boot_mode):
            return Done(effects=[Say("Its firmware must be left to boot the disk by the installer's UEFI entry.")])
        return if_possible(
            context,
            lambda: oob.set_boot_device(node.bmc, BootDevice.DISK, node.hardware.boot_mode or inventory.boot_mode),
            "the boot device could not be set, so the machine follows its own boot order",
        )

    return (
        Step("stop_installer", stop_installer, Pool.OOB, tries=None),
        Step("set_disk_boot", set_disk_boot, Pool.OOB, tries=None),
    )


def if_possible(context: StepContext, act: Callable[[], None], warning: str) -> Outcome:
    """A fault that may pass gets half of the step's time, so that the last try cannot run into the deadline."""
    run = context.task.run
    has_time = run.deadline is not None and context.now < (run.history[-1].started + run.deadline) / 2
    try:
        with time_limit(seconds_left() / 2):
            act()
    except (WrongMachineError, PersonNeededError):
        raise
    except DrydockError as error:
        if has_time and isinstance(error, TransientError):
            raise
        seconds_left()  # Raises if the call was stopped.
        return Done(effects=[Say(f"Warning: {warning}: {error}")])
    return Done()
