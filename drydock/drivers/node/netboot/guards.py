"""The first step of each recipe: may this machine be taken over, and is there anything to do?

Everything that can be known beforehand is checked here, before the power is touched.
"""

from collections.abc import Callable

from drydock.drivers.binding import WrongMachineError, confirm_boot_mac, confirm_machine, location_of
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot import plan
from drydock.drivers.node.netboot.images import Image, ImageStore
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.ownership import is_accounted_for, refuse_foreign
from drydock.drivers.steps import StepContext
from drydock.objects.effects import SaveNode, Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Inventory, NodeRecord, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome
from drydock.objects.site import Node

TAKEN_OVER = "taken_over"
"""In a task's progress once its guard has passed: from then on a failure is the node's."""
WAS_SERVING = "was_serving"

INSTALLED = (NodeState.DEPLOYED, NodeState.FAILED_BOOT_ACTIONS)
_UNINSPECTED = (NodeState.NEW, NodeState.COMMISSIONING, NodeState.FAILED_COMMISSIONING)


class Guards:
    def __init__(self, services: NodeServices, images: ImageStore, media: Media) -> None:
        self._oob = services.oob
        self._owners = services.mailroom.nodes_with
        self._images = images
        self._media = media

    def before_prepare(self, context: StepContext) -> Outcome:
        if context.record and context.record.state in (NodeState.READY, *INSTALLED):
            return self._nothing_to_do(context, f"Already {context.record.state.lower()}: left as it is.")
        record = self._confirmed(context)
        if context.task.options.adopt and record.power is PowerState.ON and not is_accounted_for(context.record):
            adopted = {"state": NodeState.DEPLOYED, "design_digest": context.task.design_digest, "inventory": None}
            said = Say("Adopted as deployed. The machine was not touched.")
            return Finished(effects=[SaveNode(record.model_copy(update=adopted)), said])
        return self._take_over(context, record, NodeState.COMMISSIONING, _all_disks_are_ours(record))

    def before_deploy(self, context: StepContext) -> Outcome:
        state = context.record.state if context.record else None
        if state is NodeState.DEPLOYED:
            return self._nothing_to_do(
                context, "Already deployed: left as it is. redeploy_nodes would install it anew."
            )
        if state is NodeState.FAILED_BOOT_ACTIONS and not context.wipe_is_approved:
            return Failed(
                "the node is installed and running, but its boot actions did not succeed. "
                "To install it again, use redeploy_nodes or name it in approve_wipes"
            )
        return self.before_redeploy(context)

    def before_redeploy(self, context: StepContext) -> Outcome:
        if context.record is None or context.record.state in _UNINSPECTED:
            return Failed("the node has not been prepared: run prepare_nodes first")
        image_of(context.node, self._images)
        record = self._confirmed(context)
        if record.state in INSTALLED and record.inventory:
            # A design that cannot be installed must not cost the node its running system.
            plan.check_network(context.site, context.node, record.inventory)
            plan.check_storage(context.node, record.inventory)
        return self._take_over(
            context,
            record,
            record.state if record.state in INSTALLED else NodeState.DEPLOYING,
            lambda inventory: refuse_foreign(plan.disks_to_write(context.node, inventory), record),
        )

    def before_destroy(self, context: StepContext) -> Outcome:
        record = self._confirmed(context)
        insists = context.wipe_is_approved or context.task.options.full_erase
        if record.state is NodeState.ERASED and record.power is PowerState.OFF and not insists:
            return Finished(effects=[Say("Already erased and off.")])
        return self._take_over(
            context,
            record,
            record.state,
            lambda inventory: refuse_foreign(plan.disks_to_erase(context.node, inventory), record),
        )

    def _confirmed(self, context: StepContext) -> NodeRecord:
        """Return the node's record as it should now be stored, bound to the machine that its BMC controls."""
        node = context.node
        seen, location = confirm_machine(context, self._oob, self._owners), location_of(node.bmc)
        confirm_boot_mac(node, seen)
        now = {"bmc": location, "boot_mac": node.boot_mac, "power": self._oob.power_state(node.bmc)}
        record = context.record or NodeRecord(name=node.name, state=NodeState.NEW, identity=seen, bmc=location)
        return record.model_copy(update=now)

    def _take_over(
        self, context: StepContext, record: NodeRecord, state: NodeState, check_disks: Callable[[Inventory], None]
    ) -> Outcome:
        """`check_disks` judges a running machine by its last inventory. One that is off gets a fresh look."""
        if context.node.protected:
            return Failed("refused: the node is protected (metadata.protected)")
        if not self._images.has_ramdisk():
            return Failed(f"there is no installer ramdisk in {self._images.directory}: run `drydock image build`")
        if not record.identifiers and not _has_a_bmc_to_itself(context.node):
            return Failed("the BMC reports no UUID, serial or MAC to know the machine by: set metadata.boot_mac")
        if record.power is not PowerState.OFF and not context.wipe_is_approved:
            if record.inventory is None or not is_accounted_for(record):
                return Failed(
                    "the machine is running a system that Drydock has no record of installing, so it was not "
                    f"rebooted. To take it over, name {record.name} in the task's approve_wipes"
                )
            check_disks(record.inventory)
        self._media.check(context.site, context.node)
        progress = {TAKEN_OVER: True, WAS_SERVING: record.state in INSTALLED and record.power is PowerState.ON}
        return Done(progress=progress, effects=[SaveNode(record.model_copy(update={"state": state}))])

    def _nothing_to_do(self, context: StepContext, why: str) -> Outcome:
        """A wrong BMC address is worth a failure. A BMC that is down does not make a running node a failed one."""
        try:
            confirm_machine(context, self._oob, self._owners)
        except WrongMachineError:
            raise
        except DrydockError as error:
            return Finished(effects=[Say(f"Warning: its BMC could not be checked: {error}"), Say(why)])
        return Finished(effects=[Say(why)])


def image_of(node: Node, images: ImageStore) -> Image:
    if node.image is None:
        raise DrydockError("the node has no platform.image")
    image = images.find(node.image)
    if image is None:
        known = ", ".join(image.name for image in images.all()) or "none"
        raise DrydockError(f"there is no image {node.image} (there are: {known}): add it with `drydock image`")
    return image


def _has_a_bmc_to_itself(node: Node) -> bool:
    """Then the machine can be known by the address that it reads from its BMC."""
    return node.bmc.address is not None and node.bmc.type != "manual" and "system_id" not in node.bmc.settings


def _all_disks_are_ours(record: NodeRecord) -> Callable[[Inventory], None]:
    return lambda inventory: refuse_foreign(inventory.disks, record)
