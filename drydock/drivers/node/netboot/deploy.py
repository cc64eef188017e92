"""From an inspected machine in the ramdisk to a running system whose boot actions have reported."""

import secrets

from drydock.agent.orders import CHECKS_FIRST, Signals
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.node.netboot import disk_warnings, orders
from drydock.drivers.node.netboot.guards import image_of
from drydock.drivers.node.netboot.handover import handover_steps
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ownership import describe, foreign_disks, refuse_foreign
from drydock.drivers.node.netboot.ramdisk import (
    LOOK_AGAIN_SECONDS,
    SYSTEM_IS_UP,
    abilities_of,
    about_terms,
    await_agent,
    inventory_of,
    new_progress,
    order_terms,
    send_order,
)
from drydock.drivers.node.records import before_order, record_of, update
from drydock.drivers.node.screen import with_last_screen
from drydock.drivers.node.signals import AWAIT_SIGNALS, assets_for, new_signals
from drydock.drivers.power import power_step
from drydock.drivers.steps import Step, StepContext
from drydock.objects.boot_actions import SignalStatus
from drydock.objects.effects import ExpectSignals, SaveBuildData, Say
from drydock.objects.machines import NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait

_UNCHECKED = Say(
    "Warning: the ramdisk is too old to set the clock, or to check links, addresses and packages before it writes. "
    "Rebuild it with `drydock image build --only ramdisk`."
)
_IF_NO_FIRST_BOOT = (
    "Look at the machine's console. If the system has not started, check that Secure Boot is off and that the firmware "
    "boots from the disk. If it has, it cannot reach [netboot] url: check its addresses, VLANs and bonds against the "
    "switch, and that the image has the NICs' firmware"
)


class NetbootInstall:
    def __init__(self, services: NodeServices, images: ImageStore, settings: Settings) -> None:
        self._services = services
        self._images = images
        self._settings = settings

    def steps(self, media: Media) -> tuple[Step, ...]:
        oob, mailroom = self._services.oob, self._services.mailroom

        def await_install(context: StepContext) -> Outcome:
            return with_last_screen(await_agent(context, "deploy:install", "the install to finish"), context, mailroom)

        def await_first_boot(context: StepContext) -> Outcome:
            return with_last_screen(_await_first_boot(context), context, mailroom)

        return (
            Step("apply_node_networking", _check_network),
            Step("apply_node_storage", _check_storage),
            Step("apply_node_platform", self._send_order),
            Step("deploy_node", await_install),
            *handover_steps(oob, media),
            power_step("boot_system", oob, PowerState.ON),
            Step("first_boot", await_first_boot, timeout="deploy_node"),
            AWAIT_SIGNALS,
        )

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
        left_alone = [disk for disk in foreign_disks(inventory.disks, record) if disk not in targets]
        owned = tuple(disk for disk in inventory.disks if disk not in left_alone)
        installing = {"owned_disks": owned, "design_digest": context.task.design_digest, "image": image.ref}
        return Done(
            progress=before_order(context),
            effects=[
                update(context, state=NodeState.DEPLOYING, **installing),
                ExpectSignals(key, signals),
                send_order(context, order),
                Say(f"Installing {node.image} on {describe(targets)}."),
                *disk_warnings.about_install(node, inventory, targets, abilities_of(context)),
                *about_terms(context, self._settings),
                *([] if CHECKS_FIRST in abilities_of(context) else [_UNCHECKED]),
            ],
        )


def _check_network(context: StepContext) -> Outcome:
    orders.check_network(context.site, context.node, inventory_of(context))
    return Done()


def _check_storage(context: StepContext) -> Outcome:
    inventory = inventory_of(context)
    orders.check_storage(context.node, inventory)
    if not context.wipe_is_approved:
        refuse_foreign(orders.disks_to_write(context.node, inventory), record_of(context))
    return Done()


def _await_first_boot(context: StepContext) -> Outcome:
    if failed := context.inbox.get("boot_failed"):
        return Failed(failed["message"], effects=[SaveBuildData("deploy:first_boot", "text/plain", failed["log"])])
    if booted := context.inbox.get("booted"):
        return Done(progress=SYSTEM_IS_UP.to(True), effects=[update(context, host_key=booted["message"] or None)])
    if new_progress(context):
        return Wait(LOOK_AGAIN_SECONDS, "the installed system, which has booted, to install its packages and report")
    return Wait(LOOK_AGAIN_SECONDS, "the installed system to boot and report", advice=_IF_NO_FIRST_BOOT)
