"""From an inspected machine in the ramdisk to a running system whose boot actions have reported."""

import secrets
from dataclasses import replace

from drydock.agent.orders import CHECKS_FIRST, SECURE_BOOT_VERSION, Signals
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot import disk_warnings, orders
from drydock.drivers.node.netboot.first_boot.steps import await_first_boot, with_first_boot
from drydock.drivers.node.netboot.guards import image_of
from drydock.drivers.node.netboot.handover import handover_steps
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ownership import (
    describe,
    foreign_disks,
    picks,
    refuse_foreign,
    refuse_moved_keep,
    refuse_moved_picks,
)
from drydock.drivers.node.netboot.ramdisk import (
    abilities_of,
    about_terms,
    await_agent,
    inventory_of,
    order_terms,
    send_order,
)
from drydock.drivers.node.netboot.secure_boot.choice import ENFORCED
from drydock.drivers.node.netboot.starts.kexec import with_kexec
from drydock.drivers.node.netboot.starts.reuse import late_neighbours
from drydock.drivers.node.records import before_order, record_of, update
from drydock.drivers.node.screen import with_last_screen
from drydock.drivers.node.signals import AWAIT_SIGNALS, assets_for, new_signals
from drydock.drivers.power import power_step
from drydock.drivers.steps import Step, StepContext
from drydock.objects.boot_actions import SignalStatus
from drydock.objects.effects import ExpectSignals, Say
from drydock.objects.machines import NodeState, PowerState
from drydock.objects.outcomes import Done, Outcome

_UNCHECKED = Say(
    "Warning: the ramdisk is too old to set the clock, or to check links, addresses and packages before it writes. "
    "Rebuild it with `drydock image build --only ramdisk`."
)


class NetbootInstall:
    def __init__(self, services: NodeServices, images: ImageStore, settings: Settings) -> None:
        self._services = services
        self._images = images
        self._settings = settings

    def steps(self, media: Media) -> tuple[Step, ...]:
        oob, mailroom = self._services.oob, self._services.mailroom

        def await_install(context: StepContext) -> Outcome:
            outcome = await_agent(context, "deploy:install", "the install to finish")
            outcome = replace(outcome, effects=[*outcome.effects, *late_neighbours(context)])
            return with_last_screen(outcome, context, mailroom)

        def await_system(context: StepContext) -> Outcome:
            return with_last_screen(await_first_boot(context), context, mailroom)

        return (
            Step("apply_node_networking", _check_network),
            Step("apply_node_storage", self._check_storage),
            Step("apply_node_platform", self._send_order),
            Step("deploy_node", await_install),
            *handover_steps(oob, media, self._settings.kexec_seconds),
            power_step("boot_system", oob, PowerState.ON),
            Step("first_boot", await_system, timeout="deploy_node"),
            AWAIT_SIGNALS,
        )

    def _check_storage(self, context: StepContext) -> Outcome:
        inventory = inventory_of(context)
        orders.check_storage(context.node, inventory, image_of(context, self._images))
        targets = orders.disks_to_write(context.node, inventory)
        refuse_moved_keep(context.node, targets, record_of(context))
        refuse_moved_picks(context.node, targets, record_of(context))
        if not context.wipe_is_approved:
            refuse_foreign(targets, record_of(context))
        return Done()

    def _send_order(self, context: StepContext) -> Outcome:
        """The order and the record of it are stored together: no disk is written that the record does not name."""
        site, node, record, inventory = context.site, context.node, record_of(context), inventory_of(context)
        targets = orders.disks_to_write(node, inventory)
        key, report_url = secrets.token_hex(32), self._settings.report_url
        signals = new_signals(context)
        assets = assets_for(context, signals, key, report_url, self._services.fetch)
        image = image_of(context, self._images)
        awaited = [{"id": one.action_id, "name": one.name} for one in signals if one.status is SignalStatus.INCOMPLETE]
        reporting, terms = Signals(url=report_url, key=key, actions=awaited), order_terms(context, self._settings)
        order = orders.install_order(
            site,
            node,
            inventory,
            image,
            assets,
            self._settings.platform,
            reporting,
            terms,
            self._settings.check_network,
        )
        if mirrors := self._settings.mirrors_for(node):
            order["image"]["mirrors"] = mirrors
        order = with_first_boot(order, site, node, self._settings.url)
        if inventory.boot_mode == "uefi" and (node.hardware.secure_boot or ENFORCED.of(context)):
            order["secure_boot"], order["version"] = True, max(order["version"], SECURE_BOOT_VERSION)
        order, about_kexec = with_kexec(order, context, self._settings)
        left_alone = [disk for disk in foreign_disks(inventory.disks, record) if disk not in targets]
        owned = tuple(disk for disk in inventory.disks if disk not in left_alone)
        installing = {"owned_disks": owned, "design_digest": context.task.design_digest, "image": image.ref}
        return Done(
            progress=before_order(context),
            effects=[
                update(context, state=NodeState.DEPLOYING, written_disks=targets if picks(node) else (), **installing),
                ExpectSignals(key, signals),
                send_order(context, order),
                Say(f"Installing {node.image} on {describe(targets)}."),
                *disk_warnings.about_install(node, inventory, targets, abilities_of(context)),
                *about_kexec,
                *about_terms(context, self._settings),
                *([] if CHECKS_FIRST in abilities_of(context) else [_UNCHECKED]),
            ],
        )


def _check_network(context: StepContext) -> Outcome:
    orders.check_network(context.site, context.node, inventory_of(context))
    return Done()
