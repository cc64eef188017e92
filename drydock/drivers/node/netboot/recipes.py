"""The order of netboot's steps for each action."""

from collections.abc import Callable, Mapping

from drydock.agent.orders import KNOWS_PATHS
from drydock.design.layout.devices import each_once, is_one_disk
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot import disk_warnings, orders
from drydock.drivers.node.netboot.cleanup import Cleanup
from drydock.drivers.node.netboot.deploy import NetbootInstall
from drydock.drivers.node.netboot.guards import Guards
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ownership import describe, foreign_disks, refuse_foreign, still_owned
from drydock.drivers.node.netboot.ramdisk import (
    abilities_of,
    await_agent,
    boot_steps,
    inventory_of,
    order_terms,
    save_inventory,
    send_order,
    stop_step,
)
from drydock.drivers.node.netboot.visits.recipes import visit_recipes
from drydock.drivers.node.records import before_order, record_of, update
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import DropSignals, Say
from drydock.objects.machines import NodeState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.progress import Namespace
from drydock.objects.tasks import Action

_FOUND_BLANK = Namespace("netboot").key("found_blank", False)
_ERASED = {"blank": True, "content_id": None}


def node_recipes(services: NodeServices, images: ImageStore, settings: Settings) -> Mapping[Action, Recipe]:
    media = Media(services.oob, images, settings.url, settings.kernel_arguments)
    guards = Guards(services, images, media)
    install = NetbootInstall(services, images, settings).steps(media)
    power_down = stop_step("stop_ramdisk", services.oob, media)

    def recipe(guard: Callable[[StepContext], Outcome], *in_ramdisk: Step) -> Recipe:
        return Recipe(
            (
                Step("interrogate_oob", guard, Pool.OOB, is_guard=True),
                *boot_steps(services.oob, services.mailroom, media, settings, save_inventory),
                *in_ramdisk,
            ),
            Cleanup(services.oob, services.mailroom, media, settings.keep_failed_ramdisk).steps(),
        )

    return {
        **visit_recipes(services, images, media, settings),
        Action.PREPARE_NODES: recipe(guards.before_prepare, power_down, Step("configure_hardware", _mark_ready)),
        Action.DEPLOY_NODES: recipe(guards.before_deploy, *install),
        Action.REDEPLOY_NODES: recipe(guards.before_redeploy, *install),
        Action.DESTROY_NODES: recipe(
            guards.before_destroy,
            Step("order_erase", lambda context: _order_erase(context, settings)),
            Step("destroy_node", _await_erasure),
            power_down,
            Step("release_node", _mark_erased),
        ),
    }


def _mark_ready(context: StepContext) -> Outcome:
    inventory = inventory_of(context)
    disks = describe(each_once(inventory.disks)) or "none"
    said = [
        Say(
            f"Found {inventory.cpu_count} CPUs, {inventory.memory_mib} MiB, {len(inventory.nics)} NICs; disks: {disks}."
        )
    ]
    record = record_of(context)
    if foreign := foreign_disks(each_once(inventory.disks), record):
        said.append(Say(f"Warning: {describe(foreign)} holds data. Overwriting it will need approve_wipes."))
    said += disk_warnings.about_names(context.node, inventory)
    owned = still_owned(inventory.disks, record)
    return Done(effects=[update(context, state=NodeState.READY, owned_disks=owned), *said])


def _order_erase(context: StepContext, settings: Settings) -> Outcome:
    inventory = inventory_of(context)
    disks = orders.disks_to_erase(context.node, inventory)
    if not disks:
        but = " but those that the design keeps" if inventory.disks else ""
        return Failed(f"the ramdisk sees no disk{but}, so nothing could be erased")
    if not context.wipe_is_approved:
        refuse_foreign(disks, record_of(context))
    insists = context.wipe_is_approved or context.task.options.full_erase
    if record_of(context).state is NodeState.ERASED and all(disk.blank for disk in disks) and not insists:
        return Done(progress=_FOUND_BLANK.to(True), effects=[Say(f"Already erased: {describe(disks)} is still blank.")])
    is_full = context.task.options.full_erase
    # The agent looks only for signatures on the other paths, which says nothing of an overwrite.
    paths = orders.paths_to_erase(disks, inventory, is_checked=KNOWS_PATHS in abilities_of(context) and not is_full)
    order = orders.erase_order(paths, is_full, order_terms(context, settings))
    return Done(
        progress=before_order(context),
        effects=[
            update(context, state=NodeState.ERASING, owned_disks=paths),
            DropSignals(),
            send_order(context, order),
            Say(f"Erasing {describe(disks)}."),
            *disk_warnings.about_erase(context.node, inventory, order["full"], abilities_of(context)),
        ],
    )


def _await_erasure(context: StepContext) -> Outcome:
    if _FOUND_BLANK.of(context):
        return Done()
    return await_agent(context, "destroy:erase", "the disks to be erased")


def _mark_erased(context: StepContext) -> Outcome:
    inventory = inventory_of(context)
    ordered = record_of(context).owned_disks
    blank = tuple(
        disk.model_copy(update=_ERASED) if any(is_one_disk(disk, one) for one in ordered) else disk
        for disk in inventory.disks
    )
    erased = inventory.model_copy(update={"disks": blank})
    # The design is let go only now, since a plan needs it to try a failed removal again.
    released = {"owned_disks": (), "design_digest": None, "relabelled": None, "image": None}
    return Done(effects=[update(context, state=NodeState.ERASED, inventory=erased, **released)])
