"""The first step of each recipe: may this machine be taken over, and is there anything to do?

Everything that can be known beforehand is checked here, before the power is touched.
"""

from collections.abc import Callable
from dataclasses import replace

from drydock.drivers.adoption import adopt, warn_if_down
from drydock.drivers.binding import WrongMachineError, bind, confirm_boot_mac, confirm_machine
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot import orders
from drydock.drivers.node.netboot.first_boot.steps import refuse_unfit
from drydock.drivers.node.netboot.images import Image, ImageStore
from drydock.drivers.node.netboot.images.fit import check_suits_design
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.ownership import refuse_foreign
from drydock.drivers.node.records import save
from drydock.drivers.node.restoring import FOUND_RUNNING
from drydock.drivers.power import still_switching
from drydock.drivers.standby import ask_for_a_sign, is_standing_by
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootMode, Inventory, NodeRecord, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome, Wait
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Node

_KEYS = Namespace("netboot")
TAKEN_OVER = _KEYS.key("taken_over", False)
"""In a task's progress once its guard has passed: from then on a failure is the node's."""
WAS_SERVING = _KEYS.key("was_serving", False)
INSTALLED_MODE: Key[BootMode | None] = _KEYS.key("installed_mode", None)
"""The mode that the node's system was installed to boot in, where that is known."""
# An agent that has nothing left to do calls every two seconds, and one that stands by calls when it is woken.
_LISTEN_SECONDS = 8


class Guards:
    def __init__(self, services: NodeServices, images: ImageStore, media: Media) -> None:
        self._oob = services.oob
        self._mailroom = services.mailroom
        self._images = images
        self._media = media

    def before_prepare(self, context: StepContext) -> Outcome:
        state = context.record.state if context.record else NodeState.NEW
        if context.task.options.adopt and state is not NodeState.DEPLOYED:
            return self._adopt(context)
        if isinstance(stands_by := is_standing_by(context, self._mailroom.ramdisk_of), Wait):
            return stands_by
        is_prepared = state is NodeState.READY or state.meaning.is_installed
        why = f"Already {state.lower()}: left as it is."
        if is_prepared and (outcome := self._leave_alone(context, state, why, stands_by)):
            return outcome
        return self._take_over(context, self._confirmed(context), NodeState.COMMISSIONING, lambda inventory: None)

    def before_deploy(self, context: StepContext) -> Outcome:
        state = context.record.state if context.record else None
        if state is NodeState.DEPLOYED:
            why = "Already deployed: left as it is. redeploy_nodes would install it anew."
            if outcome := self._leave_alone(context, state, why):
                return outcome
        if state is NodeState.FAILED_BOOT_ACTIONS and not context.wipe_is_approved:
            return Failed(
                "the node is installed and running, but its boot actions did not succeed. "
                "To install it again, use redeploy_nodes or name it in approve_wipes"
            )
        return self.before_redeploy(context)

    def before_redeploy(self, context: StepContext) -> Outcome:
        if context.record is None or not context.record.state.meaning.is_inspected:
            return Failed("the node has not been prepared: run prepare_nodes first")
        if isinstance(wait := is_standing_by(context, self._mailroom.ramdisk_of), Wait):
            return wait
        image = image_of(context, self._images)
        check_suits_design(image, context.node)
        refuse_unfit(context.site, context.node)
        record = self._confirmed(context)
        if record.state.meaning.is_installed and record.inventory:
            # A design that cannot be installed must not cost the node its running system.
            if record.inventory.nics:  # Those of a new board are not known yet.
                orders.check_network(context.site, context.node, record.inventory)
            orders.check_storage(context.node, record.inventory, image)
        return self._take_over(
            context,
            record,
            record.state if record.state.meaning.is_installed else NodeState.DEPLOYING,
            lambda inventory: refuse_foreign(orders.disks_to_write(context.node, inventory), record),
        )

    def before_destroy(self, context: StepContext) -> Outcome:
        """Even a node that is recorded as erased is booted: only the ramdisk can tell what its disks hold now."""
        record = self._confirmed(context)
        return self._take_over(
            context,
            record,
            record.state,
            lambda inventory: refuse_foreign(orders.disks_to_erase(context.node, inventory), record),
        )

    def _confirmed(self, context: StepContext) -> NodeRecord:
        """Return the node's record as it should now be stored, bound to the machine that its BMC controls."""
        node = context.node
        seen = confirm_machine(context, self._oob, self._mailroom.nodes_with)
        confirm_boot_mac(node, seen)
        power = self._oob.power_state(replace(node.bmc, expected=seen))
        return bind(node, context.record, seen).model_copy(update={"power": power})

    def _adopt(self, context: StepContext) -> Outcome:
        record = self._confirmed(context)
        in_ramdisk = self._is_in_our_ramdisk(context, record)
        if isinstance(in_ramdisk, Wait):
            return in_ramdisk
        if in_ramdisk:
            return Failed("the machine is running Drydock's own ramdisk, which is no system to adopt")
        return adopt(context, record, record.power or PowerState.CHANGING)

    def _take_over(
        self, context: StepContext, record: NodeRecord, state: NodeState, check_disks: Callable[[Inventory], None]
    ) -> Outcome:
        """`check_disks` judges a running node by its last inventory. One that is off gets a fresh look."""
        self._require_a_way_into_the_ramdisk(context.node, record)
        in_ramdisk = self._is_in_our_ramdisk(context, record)
        if isinstance(in_ramdisk, Wait):
            return in_ramdisk
        is_running, is_installed = record.power is not PowerState.OFF, record.state.meaning.is_installed
        if is_running and not in_ramdisk and not context.wipe_is_approved:
            if record.inventory is None or not is_installed:
                return Failed(
                    "the machine is running a system that Drydock has no record of installing, so it was not "
                    f"rebooted. To take it over, name {record.name} in the task's approve_wipes"
                )
            check_disks(record.inventory)
        progress = TAKEN_OVER.to(True) | self._media.check(context, record)
        progress |= WAS_SERVING.to(is_running and is_installed)
        if is_running and not in_ramdisk and not is_installed:
            progress |= FOUND_RUNNING.to(True)
        if is_installed and record.inventory:
            progress |= INSTALLED_MODE.to(record.inventory.boot_mode)
        return Done(progress=progress, effects=[save(record, state=state)])

    def _require_a_way_into_the_ramdisk(self, node: Node, record: NodeRecord) -> None:
        if not self._images.has_ramdisk():
            raise DrydockError(f"there is no installer ramdisk in {self._images.directory}: run `drydock image build`")
        if not record.identifiers and not _has_a_bmc_to_itself(node):
            raise DrydockError("the BMC reports no UUID, serial or MAC to know the machine by: set metadata.boot_mac")

    def _is_in_our_ramdisk(self, context: StepContext, record: NodeRecord) -> bool | Wait:
        """Only a call that its agent makes during this step counts: anybody may have restarted the machine before."""
        if wait := still_switching(context, record.power or PowerState.CHANGING):
            return wait
        if record.power is PowerState.OFF or (boot := self._mailroom.ramdisk_of(record.name)) is None:
            return False
        if stands_by := is_standing_by(context, lambda _: boot):
            return stands_by
        started = context.task.run.history[-1].started
        if boot.last_seen > started:
            return True
        is_early = context.now < started + _LISTEN_SECONDS
        return is_early and ask_for_a_sign(0.5)

    def _leave_alone(self, context: StepContext, state: NodeState, why: str, stands_by: bool = False) -> Outcome | None:
        """Return None for a machine that should be off and is not: somebody else is using it.

        A wrong BMC address is worth a failure. A BMC that is down does not make a running node a failed one.
        """
        try:
            confirm_machine(context, self._oob, self._mailroom.nodes_with)
            power = self._oob.power_state(context.node.bmc)
        except WrongMachineError:
            raise
        except DrydockError as error:
            return Finished(effects=[Say(f"Warning: its BMC could not be checked: {error}"), Say(why)])
        if not state.meaning.is_installed:
            return still_switching(context, power) or (
                Finished(effects=[Say(why)]) if power is PowerState.OFF or stands_by else None
            )
        warnings = warn_if_down(power)
        if (boot := self._mailroom.ramdisk_of(context.node.name)) and context.now < boot.last_seen + _LISTEN_SECONDS:
            warnings = warnings or [Say("Warning: the machine is in the ramdisk. reboot_nodes starts its system.")]
        return Finished(effects=[*warnings, Say(why)])


def image_of(context: StepContext, images: ImageStore) -> Image:
    """Return the version of the node's image that the task pinned. A task from before pinning gets the present one."""
    name, pinned = context.node.image, context.task.images
    if name is None:
        raise DrydockError("the node has no platform.image")
    if pinned and name in pinned:
        return images.version(pinned[name])
    if (image := images.find(name)) is None:
        known = ", ".join(image.name for image in images.all()) or "none"
        raise DrydockError(f"there is no image {name} (there are: {known}): add it with `drydock image`")
    if pinned is not None:
        raise DrydockError(f"the image {name} was added after this task had started: post it again")
    return image


def _has_a_bmc_to_itself(node: Node) -> bool:
    """Then the machine can be known by the address that it reads from its BMC."""
    return node.bmc.address is not None and node.bmc.type != "manual" and "system_id" not in node.bmc.settings
