"""Takes a node's inventory anew, and says how it differs from the last."""

from collections import Counter
from collections.abc import Iterator

from drydock.agent.orders import READS_COMPONENTS
from drydock.design.layout.devices import each_once
from drydock.design.layout.disks import choose_disks
from drydock.drivers.node.netboot.disk_warnings import about_inspection
from drydock.drivers.node.netboot.ownership import (
    as_inspected,
    as_reinspected,
    describe,
    nics_as_inspected,
    refuse_reshuffled,
    still_owned,
)
from drydock.drivers.node.netboot.ramdisk import abilities_of, await_neighbours
from drydock.drivers.node.netboot.visits.guards import HAS_SYSTEM
from drydock.drivers.node.netboot.visits.volumes import reported_inventory
from drydock.drivers.node.records import record_of, save, update
from drydock.drivers.steps import StepContext
from drydock.objects.effects import SaveBuildData, Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Inventory, NodeRecord, NodeState
from drydock.objects.outcomes import Done, Finished, Outcome
from drydock.objects.site import Node
from drydock.objects.wording import listed

_TOO_OLD = Say(
    "Warning: the ramdisk is too old to report DIMMs, PCI devices, link speeds or SMART health. "
    "Rebuild it with `drydock image build --only ramdisk`."
)


def take_inventory(context: StepContext) -> Outcome:
    if wait := await_neighbours(context):
        return wait
    node, record = context.node, record_of(context)
    inventory = _named(node, reported_inventory(context), record)
    disks = each_once(inventory.disks)
    said = [
        Say(
            f"Found {inventory.cpu_count} CPUs, {inventory.memory_mib} MiB, {len(inventory.nics)} NICs; "
            f"disks: {describe(disks) or 'none'}."
        ),
        *([] if READS_COMPONENTS in abilities_of(context) else [_TOO_OLD]),
        *(
            Say(f"Warning: {describe([one])} fails its SMART check.")
            for one in disks
            if one.health and not one.health.passed
        ),
    ]
    if record.inventory:
        said += map(Say, differences(record.inventory, inventory))
        said += about_inspection(node, inventory.disks, record.inventory.disks)
    if record.state.meaning.is_installed:
        said += _about_blank_disks(node, inventory)
    saved = update(context, inventory=inventory, inventory_at=context.now, inspected_at=context.now)
    return Done(effects=[saved, SaveBuildData("inventory", "application/json", inventory.model_dump_json()), *said])


def end(context: StepContext) -> Outcome:
    """Only a node that had never been inspected changes its state, so a failed install or erasure stays on show."""
    record = record_of(context)
    if record.state.meaning.is_installed:
        return Done()
    state = NodeState.READY if record.state is NodeState.COMMISSIONING else record.state
    owned = still_owned(record.inventory.disks if record.inventory else (), record)
    effects = [save(record, state=state, owned_disks=owned)]
    return Done(effects=effects) if HAS_SYSTEM.of(context) else Finished(effects=effects)


def differences(old: Inventory, new: Inventory) -> Iterator[str]:
    """A kind of part that one of the two does not list at all is left out: its ramdisk may have been too old to."""
    before, now = _parts_of(old), _parts_of(new)
    kinds = [kind for kind in before if before[kind] and (now[kind] or kind == "disk")]
    for verb, one, other in (("Gone", before, now), ("New", now, before)):
        if parts := [f"{kind} {part}" for kind in kinds for part in one[kind] - other[kind]]:
            yield f"{verb} since the last inventory: {listed(parts)}."


def _parts_of(inventory: Inventory) -> dict[str, Counter[str]]:
    return {
        "disk": Counter(describe([disk]) for disk in each_once(inventory.disks)),
        "NIC": Counter(nic.mac for nic in inventory.nics),
        "DIMM": Counter(
            f"{one.slot} ({one.size_mib} MiB, serial {one.serial or 'unknown'})" for one in inventory.dimms
        ),
        "PCI device": Counter(f"{one.address} ({one.model or one.id})" for one in inventory.pci_devices),
    }


def _named(node: Node, seen: Inventory, record: NodeRecord) -> Inventory:
    """While a node is installed its devices keep their names, or `keep: true` could pass to another disk."""
    if (earlier := record.inventory) is None:
        return seen
    if not record.state.meaning.is_installed:
        return seen.model_copy(update={"disks": as_reinspected(seen.disks, earlier.disks)})
    refuse_reshuffled(node, seen.disks, earlier.disks)
    nics = tuple(
        known.model_copy(update={"neighbour": nic.neighbour, "speed_mbps": nic.speed_mbps})
        for nic, known in zip(seen.nics, nics_as_inspected(seen.nics, earlier.nics), strict=True)
    )
    return seen.model_copy(update={"disks": as_inspected(seen.disks, earlier.disks), "nics": nics})


def _about_blank_disks(node: Node, inventory: Inventory) -> list[Say]:
    try:
        blank = [disk for disk in choose_disks(node, inventory).values() if disk.blank]
    except DrydockError as error:
        return [Say(f"Warning: the machine does not fit its design: {error}")]
    advice = "Rebuild its array or filesystem by hand, or install the node anew with redeploy_nodes"
    return [Say(f"Warning: {describe(blank)} is blank, although the design uses it. {advice}.")] if blank else []
