"""The order of the steps of `inspect_nodes`, `rescue_nodes` and `unrescue_nodes`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial

from drydock.drivers.hardware.reading import try_to_read_hardware
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot.cleanup import Cleanup
from drydock.drivers.node.netboot.handover import if_possible
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ramdisk import boot_mode_of, boot_steps, stop_ramdisk, stop_step
from drydock.drivers.node.netboot.visits import inspection, rescue
from drydock.drivers.node.netboot.visits.guards import VisitGuards, leaving, without_login
from drydock.drivers.node.records import record_of, save
from drydock.drivers.node.restoring import FOUND_RUNNING, restore_steps
from drydock.drivers.oob.firmware import minds_disk_override
from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import reach_power
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import SaveHardware, Say
from drydock.objects.machines import BootDevice, PowerState
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.tasks import Action

_STARTED = Say("Powered on, to start the system on its disks.")


def visit_recipes(
    services: NodeServices, images: ImageStore, media: Media, settings: Settings
) -> Mapping[Action, Recipe]:
    oob, guards = services.oob, VisitGuards(services, images, media)
    boot = partial(boot_steps, oob, services.mailroom, media, settings)
    cleanup = Cleanup(oob, services.mailroom, media, settings.keep_failed_ramdisk).steps()
    set_disk_boot = Step("set_disk_boot", partial(_set_disk_boot, oob), Pool.OOB, tries=None)

    def guard(look: Callable[[StepContext], Outcome]) -> Step:
        return Step("interrogate_oob", look, Pool.OOB, is_guard=True)

    def stop_rescue(context: StepContext) -> Outcome:
        outcome = stop_ramdisk(context, oob, media)
        return Done(effects=[save(without_login(record_of(context)))]) if isinstance(outcome, Done) else outcome

    def read_hardware(context: StepContext) -> Outcome:
        return Done(effects=[SaveHardware(try_to_read_hardware(context, oob))])

    def boot_system(context: StepContext) -> Outcome:
        outcome = reach_power(context, oob, PowerState.ON)
        if not isinstance(outcome, Done):
            return outcome
        return replace(outcome, effects=[*leaving(record_of(context)), _STARTED])

    to_system = (set_disk_boot, Step("boot_system", boot_system, Pool.OOB, tries=None))
    return {
        Action.INSPECT_NODES: Recipe(
            (
                guard(guards.before_inspection),
                *boot(inspection.take_inventory),
                Step("read_hardware", read_hardware, Pool.OOB),
                stop_step("stop_ramdisk", oob, media),
                Step("end_inspection", inspection.end),
                *to_system,
            ),
            cleanup,
        ),
        Action.RESCUE_NODES: Recipe(
            (
                guard(guards.before_rescue),
                *boot(lambda context: rescue.order(context, settings)),
                Step("open_rescue", rescue.await_login),
            ),
            cleanup,
        ),
        # The node stays in rescue mode until its system has been started, so a task that is stopped can be repeated.
        Action.UNRESCUE_NODES: Recipe(
            (
                guard(guards.before_unrescue),
                Step("stop_ramdisk", stop_rescue, Pool.OOB, tries=None),
                Step("end_rescue", rescue.end_unless_booting),
                *to_system,
            ),
            restore_steps(oob, FOUND_RUNNING.of, set_disk_boot.run),
        ),
    }


def _set_disk_boot(oob: Oob, context: StepContext) -> Outcome:
    """The ramdisk's boot was asked for just once, so the machine should find its disks even without this."""
    inventory = record_of(context).inventory
    if inventory and minds_disk_override(inventory.vendor, inventory.boot_mode):
        return Done()
    return if_possible(
        context,
        lambda: oob.set_boot_device(context.node.bmc, BootDevice.DISK, boot_mode_of(context)),
        "the boot device could not be set, so the machine follows its own boot order",
    )
