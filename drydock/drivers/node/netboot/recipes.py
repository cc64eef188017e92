"""The order of netboot's steps for each action."""

from collections.abc import Callable, Mapping
from functools import partial

from drydock.design.layout.devices import each_once
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot import disk_warnings
from drydock.drivers.node.netboot.cleanup import Cleanup
from drydock.drivers.node.netboot.deploy import NetbootInstall
from drydock.drivers.node.netboot.erasure.hidden import list_hidden_drives
from drydock.drivers.node.netboot.erasure.steps import await_erasure, mark_erased, order_erase
from drydock.drivers.node.netboot.guards import Guards
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ownership import describe, foreign_disks, still_owned
from drydock.drivers.node.netboot.ramdisk import (
    boot_steps,
    inventory_of,
    save_inventory,
    stop_step,
)
from drydock.drivers.node.netboot.starts import reuse
from drydock.drivers.node.netboot.visits.recipes import visit_recipes
from drydock.drivers.node.records import record_of, update
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.machines import NodeState
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.tasks import Action


def node_recipes(services: NodeServices, images: ImageStore, settings: Settings) -> Mapping[Action, Recipe]:
    media = Media(services.oob, images, settings)
    guards = Guards(services, images, media)
    install = NetbootInstall(services, images, settings).steps(media)
    power_down = stop_step("stop_ramdisk", services.oob, media)
    keep_or_stop = partial(reuse.keep_or_stop, oob=services.oob, media=media, settings=settings)
    boot = partial(boot_steps, services.oob, services.mailroom, media, settings)
    boot_or_reuse = reuse.unless_waiting(boot(save_inventory), services.mailroom)

    def recipe(guard: Callable[[StepContext], Outcome], *steps: Step) -> Recipe:
        return Recipe(
            (Step("interrogate_oob", guard, Pool.OOB, is_guard=True), *steps),
            Cleanup(services.oob, services.mailroom, media, settings.keep_failed_ramdisk).steps(),
        )

    return {
        **visit_recipes(services, images, media, settings),
        Action.PREPARE_NODES: recipe(
            guards.before_prepare,
            *boot(reuse.take_inventory),
            Step("stop_ramdisk", keep_or_stop, Pool.OOB, tries=None),
            Step("configure_hardware", _mark_ready),
        ),
        Action.DEPLOY_NODES: recipe(guards.before_deploy, *boot_or_reuse, *install),
        Action.REDEPLOY_NODES: recipe(guards.before_redeploy, *boot_or_reuse, *install),
        Action.DESTROY_NODES: recipe(
            guards.before_destroy,
            *boot(save_inventory),
            Step("list_hidden_drives", lambda context: list_hidden_drives(context, services.oob), Pool.OOB),
            Step("order_erase", lambda context: order_erase(context, settings)),
            Step("destroy_node", await_erasure),
            power_down,
            Step("release_node", mark_erased),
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
