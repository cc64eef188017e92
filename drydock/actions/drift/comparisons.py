"""Where what was observed of a node departs from its design. Pure: values in, a report out."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import partial

from drydock.design.layout.devices import find_disk, find_nic
from drydock.design.layout.raid import kept_volumes
from drydock.drivers.kubernetes.interface import ClusterNode
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import HardwareReading, Part, Severity
from drydock.objects.hosts import Cable
from drydock.objects.machines import Inventory, Neighbour, NodeRecord, NodeState, PowerState
from drydock.objects.site import Node, Site

_ABSENT = "absent"
_NO_LLDP = "no LLDP neighbour is on record for any of its NICs"


@dataclass(frozen=True, slots=True)
class Drift:
    """One difference between what is expected of a node and what was found."""

    kind: str
    subject: str
    expected: str
    observed: str
    observed_at: str


@dataclass(frozen=True, slots=True)
class Unchecked:
    """A kind of drift that could not be looked for, and why."""

    kind: str
    reason: str


Report = Iterable[Drift | Unchecked]


def drift(kind: str, subject: str, expected: str, observed: str, at: float) -> Drift:
    return Drift(kind, subject, expected, observed, datetime.fromtimestamp(at, UTC).isoformat(timespec="seconds"))


def of_record(site: Site, node: Node, record: NodeRecord | None, now: float) -> Report:
    if not _is_deployed(record):
        yield drift("state", "node", NodeState.DEPLOYED, record.state if record else "unknown to Drydock", now)
    if record and record.inventory and record.inventory_at is not None:
        yield from _of_hardware(site, node, record.inventory, record.inventory_at)
    else:
        yield Unchecked("hardware", "the machine has not been inspected")
    if not node.cabling:
        return
    if record and record.inventory and record.inspected_at is not None and _has_neighbours(record.inventory):
        yield from _of_cabling(node, record.inventory, record.inspected_at)
    else:
        yield Unchecked("cabling", _NO_LLDP)


def of_inventory(site: Site, node: Node, inventory: Inventory, at: float) -> Report:
    """What `of_record` says of the parts and the cables, for a caller that has only the inventory."""
    yield from _of_hardware(site, node, inventory, at)
    if _has_neighbours(inventory):
        yield from _of_cabling(node, inventory, at)
    elif node.cabling:
        yield Unchecked("cabling", _NO_LLDP)


def of_power(record: NodeRecord | None, power: PowerState, now: float) -> Report:
    if _is_deployed(record) and power is not PowerState.ON:
        yield drift("power", "machine", PowerState.ON, power, now)


def of_reading(reading: HardwareReading, now: float) -> Report:
    if reading.health and reading.health.status is not Severity.OK:
        yield drift("health", "machine", Severity.OK, str(reading.health), now)
    for part, why in reading.faults.items():
        yield Unchecked(part.value, why)


def of_volumes(node: Node, reading: HardwareReading, now: float) -> Report:
    if not node.hardware.raid or Part.STORAGE in reading.faults:
        return
    if not any(controller.levels for controller in reading.storage or ()):
        yield Unchecked("raid", "the BMC lists no RAID controller")
        return
    kept = kept_volumes(node.hardware.raid, reading.storage or ())
    for name, volume in node.hardware.raid.items():
        if name not in kept:
            yield drift("raid", f"raid.{name}", str(volume), "no such volume", now)


def of_labels(node: Node, record: NodeRecord | None, live: ClusterNode | None, now: float) -> Report:
    """Exactly what a relabel would change. Labels that others set are theirs."""
    if live is None:
        if node.labels and _is_deployed(record):
            yield drift("label", "node", "in the cluster", _ABSENT, now)
        return
    for key in sorted({*node.labels, *live.own_labels}):
        expected, observed = node.labels.get(key), live.labels.get(key)
        if expected != observed:
            yield drift("label", key, _label(expected), _label(observed), now)


def _of_hardware(site: Site, node: Node, inventory: Inventory, at: float) -> Report:
    if node.hardware.boot_mode not in (None, inventory.boot_mode):
        yield drift("hardware", "boot mode", str(node.hardware.boot_mode), inventory.boot_mode, at)
    if node.boot_mac and node.boot_mac not in [nic.mac for nic in inventory.nics]:
        yield drift("hardware", "boot_mac", node.boot_mac, _ABSENT, at)
    searches: dict[str, Callable[[], object]] = {
        **{f"disk {name}": partial(find_disk, node, name, inventory.disks) for name in node.physical_devices},
        **{f"NIC {name}": partial(find_nic, node, name, inventory.nics) for name in _nics_in_use(site, node)},
    }
    for subject, search in searches.items():
        try:
            search()
        except DrydockError as error:
            yield drift("hardware", subject, "present", str(error), at)


def _nics_in_use(site: Site, node: Node) -> Iterator[str]:
    for name, interface in node.interfaces.items():
        link = site.links.get(interface.device_link or "")
        if link and link.is_managed:
            slaves = interface.slaves or (name,)
            yield from slaves[:1] if link.bonding.mode == "disabled" else slaves


def _of_cabling(node: Node, inventory: Inventory, at: float) -> Report:
    for name, cable in node.cabling.items():
        expected = f"{cable.switch} port {cable.port}"
        try:
            heard = find_nic(node, name, inventory.nics).neighbour
        except DrydockError as error:
            yield drift("cabling", f"NIC {name}", expected, str(error), at)
            continue
        if heard is None:
            yield drift("cabling", f"NIC {name}", expected, "no LLDP neighbour", at)
        elif not _leads_to(cable, heard):
            yield drift("cabling", f"NIC {name}", expected, f"{heard.name or heard.chassis} port {heard.port}", at)


def _leads_to(cable: Cable, heard: Neighbour) -> bool:
    name = (heard.name or "").lower()
    switch_names = (name, name.partition(".")[0], (heard.chassis or "").lower())
    return cable.switch.lower() in switch_names and cable.port.lower() == (heard.port or "").lower()


def _has_neighbours(inventory: Inventory) -> bool:
    return any(nic.neighbour for nic in inventory.nics)


def _is_deployed(record: NodeRecord | None) -> bool:
    return record is not None and record.state is NodeState.DEPLOYED


def _label(value: str | None) -> str:
    return _ABSENT if value is None else f'"{value}"'
