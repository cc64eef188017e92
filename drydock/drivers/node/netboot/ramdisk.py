"""Steps that every recipe shares: into the ramdisk, waiting on its agent, and out again."""

from collections.abc import Callable

from drydock.agent.orders import ASKS_FIRST, FIRST_VERSION, SERVES_SSH, EraseOrder, InstallOrder, Order, Terms, too_old
from drydock.drivers.node.interface import Mailroom
from drydock.drivers.node.netboot.disk_warnings import about_inspection
from drydock.drivers.node.netboot.media import Media, uses_virtual_media
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ownership import as_inspected, as_reinspected, nics_as_inspected, refuse_reshuffled
from drydock.drivers.node.netboot.secure_boot.choice import SIGNED_PXE
from drydock.drivers.node.netboot.visits.logins import TOLD_OF_SSH, about_ssh
from drydock.drivers.node.netboot.visits.volumes import find_volumes, is_listening, reported_inventory
from drydock.drivers.node.records import record_of, update
from drydock.drivers.node.screen import with_last_screen
from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import power_step, reach_power
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import OpenMailbox, SaveBuildData, Say, SendOrder
from drydock.objects.errors import DrydockError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootMode, Inventory, NodeRecord, NodeState, PowerState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Key, Namespace
from drydock.objects.tasks import Action

# Every message from a machine wakes its task, so this is only a safety net.
LOOK_AGAIN_SECONDS = 60
_STRANGERS_LISTED = 5
_WARNINGS_SHOWN = 10
_KEYS = Namespace("netboot")
SYSTEM_IS_UP = _KEYS.key("system_is_up", False)
AGENT_GAVE_UP = _KEYS.key("agent_gave_up", False)
MAY_BE_IN_RAMDISK = _KEYS.key("may_be_in_ramdisk", False)
BOOT_MODE: Key[BootMode | None] = _KEYS.key("boot_mode", None)
"""If it is set: the mode to ask the BMC for, in place of the design's."""
_HEARD_AT: Key[float | None] = _KEYS.key("heard_at", None)
"""When the last report of progress that a step has seen arrived."""

_IF_NO_HELLO = (
    "Look at the machine's console. The usual causes are a self-test that takes longer than the limit, Secure Boot "
    "refusing a loader, {path}, a switch port with LACP and no fallback, and a NIC whose driver or "
    "firmware the ramdisk lacks"
)
_OVER_PXE = "PXE being off on the NIC, no answer from DHCP (is `drydock dnsmasq` running?)"
_OVER_SHIM = (
    ", PXE on a NIC that the BMC does not list (set metadata.boot_mac), "
    "another DHCP server whose next-server is not this host"
)
_OVER_MEDIA = "firmware that passes over the virtual CD"
_IF_SILENT = "The limit counts from the agent's last report. Look at the machine's console"


def inspects(subtask: str | None, record: NodeRecord) -> bool:
    """Whether that subtask boots the node for an inspection, which alone listens for the switches."""
    return record.state is NodeState.COMMISSIONING or subtask == Action.INSPECT_NODES.singular


def boot_mode_of(context: StepContext) -> BootMode | None:
    return BOOT_MODE.of(context) if BOOT_MODE.is_set(context) else context.node.hardware.boot_mode


def boot_steps(
    oob: Oob, mailroom: Mailroom, media: Media, settings: Settings, on_hello: Callable[[StepContext], Outcome]
) -> tuple[Step, ...]:
    """The power goes off first, since some BMCs refuse a boot setting while the machine is starting."""

    def set_node_boot(context: StepContext) -> Outcome:
        lldp_seconds = settings.lldp_seconds if inspects(context.task.action, record_of(context)) else 0
        media.insert(context, lldp_seconds, boot_mode_of(context))
        # Whatever this boot becomes, it is not the one that was kept.
        unkept = [update(context, ramdisk_until=None)] if record_of(context).ramdisk_until else []
        return Done(progress=MAY_BE_IN_RAMDISK.to(True), effects=[*unkept, OpenMailbox()])

    return (
        power_step("power_off_node", oob, PowerState.OFF),
        Step("set_node_boot", set_node_boot, Pool.OOB, tries=None),
        power_step("power_on_node", oob, PowerState.ON),
        Step("identify_node", lambda context: _identify(context, oob, mailroom, on_hello)),
    )


def stop_step(name: str, oob: Oob, media: Media) -> Step:
    return Step(name, lambda context: stop_ramdisk(context, oob, media), Pool.OOB, tries=None)


def stop_ramdisk(context: StepContext, oob: Oob, media: Media) -> Outcome:
    outcome = reach_power(context, oob, PowerState.OFF)
    if isinstance(outcome, Done):
        media.eject(context.node)
    return outcome


def await_agent(context: StepContext, generator: str, what: str) -> Outcome:
    """Wait for the agent to carry out its order, and keep its log as build data. Progress renews the deadline."""
    latest = context.inbox.get("progress", {})
    heard = _HEARD_AT.to(latest.get("at"))
    if failed := context.inbox.get("failed"):
        log = SaveBuildData(generator, "text/plain", failed["log"])
        return Failed(failed["message"], progress=AGENT_GAVE_UP.to(True), effects=[log])
    if done := context.inbox.get("done"):
        warnings = [Say(f"Warning: {line.rstrip('.')}.") for line in done["message"].splitlines()[:_WARNINGS_SHOWN]]
        return Done(progress=heard, effects=[SaveBuildData(generator, "text/plain", done["log"]), *warnings])
    reason = f"{what} ({latest['message']})" if latest else what
    said = about_ssh(context)
    progress, renews = heard | (TOLD_OF_SSH.to(True) if said else {}), new_progress(context)
    return Wait(LOOK_AGAIN_SECONDS, reason, progress=progress, effects=said, renews=renews, advice=_IF_SILENT)


def await_neighbours(context: StepContext) -> Wait | None:
    return Wait(LOOK_AGAIN_SECONDS, "the machine to listen for its switches") if is_listening(context) else None


def new_progress(context: StepContext) -> bool:
    """Whether the machine has reported progress that `await_agent` has not seen. The text may be the same as before."""
    return bool(context.inbox.get("progress", {}).get("at") != _HEARD_AT.of(context))


def abilities_of(context: StepContext) -> list[str]:
    return list(context.inbox["hello"].get("abilities", ()))


def order_terms(context: StepContext, settings: Settings) -> Terms:
    return {
        "version": FIRST_VERSION,
        "asks_first": ASKS_FIRST in abilities_of(context),
        "rescue_keys": list(context.site.region.authorized_keys) if settings.keep_failed_ramdisk else [],
        "ssh_keys": list(context.site.region.authorized_keys) if settings.ramdisk_ssh else [],
    }


def about_terms(context: StepContext, settings: Settings) -> list[Say]:
    if settings.ramdisk_ssh and not context.site.region.authorized_keys:
        return [Say("Warning: ramdisk_ssh lets nobody in, since the Region has no authorized_keys.")]
    if settings.ramdisk_ssh and SERVES_SSH not in abilities_of(context):
        return [Say("Warning: the ramdisk is too old for ramdisk_ssh: run `drydock image build --only ramdisk`.")]
    return []


def check_version(context: StepContext, order: Order) -> None:
    """Refuse an order that is too new for the agent, since the oldest agents would ignore what they do not know."""
    if order["version"] > (known := context.inbox["hello"].get("order_version", FIRST_VERSION)):
        raise DrydockError(too_old(order["version"], known))


def send_order(context: StepContext, order: InstallOrder | EraseOrder) -> SendOrder:
    check_version(context, order)
    # The design goes by the names of the inspection, and the agent by those of this boot.
    reported = Inventory.model_validate(context.inbox["hello"]).disks
    now = {known.name: disk for known, disk in zip(inventory_of(context).disks, reported, strict=True)}
    disks = [
        {**disk, "name": now[disk["name"]].name, "bus_addresses": list(now[disk["name"]].bus_addresses)}
        for disk in order["disks"]
    ]
    return SendOrder({**order, "disks": disks})


def inventory_of(context: StepContext) -> Inventory:
    """What the machine reported in this very boot, with each disk and NIC named as it was at the inspection."""
    inventory, record = reported_inventory(context), record_of(context)
    if record.inventory is None:
        return inventory
    if record.state is NodeState.COMMISSIONING:
        return inventory.model_copy(update={"disks": as_reinspected(inventory.disks, record.inventory.disks)})
    refuse_reshuffled(context.node, inventory.disks, record.inventory.disks)
    disks = as_inspected(inventory.disks, record.inventory.disks)
    return inventory.model_copy(
        update={"disks": disks, "nics": nics_as_inspected(inventory.nics, record.inventory.nics)}
    )


def save_inventory(context: StepContext) -> Outcome:
    inventory = inventory_of(context)
    data = SaveBuildData("inventory", "application/json", inventory.model_dump_json())
    record = record_of(context)
    inspected = context.now if record.state is NodeState.COMMISSIONING else record.inspected_at
    saved = update(context, inventory=inventory, inventory_at=context.now, inspected_at=inspected)
    earlier = record.inventory.disks if record.inventory else ()
    return Done(effects=[saved, data, *about_inspection(context.node, inventory.disks, earlier)])


def _identify(
    context: StepContext, oob: Oob, mailroom: Mailroom, on_hello: Callable[[StepContext], Outcome]
) -> Outcome:
    if "hello" in context.inbox:
        return find_volumes(context, oob) or on_hello(context)
    if refused := context.inbox.get("refused"):
        return Failed(refused["message"])
    identity = record_of(context).identity
    awaited = f"the machine ({identity}) to boot from the network and report"
    over_pxe = _OVER_PXE + (_OVER_SHIM if SIGNED_PXE.of(context) else "")
    advice = _IF_NO_HELLO.format(path=_OVER_MEDIA if uses_virtual_media(context.node) else over_pxe)
    waiting = Wait(LOOK_AGAIN_SECONDS, awaited + _strangers(context, mailroom), advice=advice)
    return with_last_screen(waiting, context, mailroom)


def _strangers(context: StepContext, mailroom: Mailroom) -> str:
    """At the deadline, say what booted instead: that is how a wrong boot_mac or BMC shows."""
    run = context.task.run
    if run.deadline is None or context.now < run.deadline:
        return ""
    seen = [one for one in mailroom.sightings() if one.last_seen >= run.history[0].started]
    listed = "; ".join(str(Identity.model_validate(one.details)) for one in seen[:_STRANGERS_LISTED])
    return f". {len(seen)} machine(s) that match no node booted meanwhile: {listed}" if seen else ""
