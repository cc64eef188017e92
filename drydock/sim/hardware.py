"""Makes up a machine that has whatever a node's design refers to. The same name always gives the same machine."""

import hashlib
import itertools
import re
import string
import uuid
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cache

from drydock.design.layout.devices import find_nic, fits
from drydock.design.layout.disks import lay_out_disks
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import DiskMatch
from drydock.objects.machines import Dimm, Disk, DiskHealth, Inventory, Neighbour, Nic, PciDevice
from drydock.objects.site import Node, Site
from drydock.objects.sizes import Size

_GB = 10**9
_DISK_SIZES = [960 * _GB * 2**doublings for doublings in range(16)]
_DIMM_SLOTS = [f"{processor}{number}" for processor in "AB" for number in range(1, 5)]
_DIMM_MIB = 32 * 1024
_GPU = PciDevice(address="0000:ca:00.0", kind="gpu", id="1234:1111", vendor="Simulated", model="Simulated GPU")


def make_up(site: Site, node: Node) -> Inventory:
    nics = _nics(site, node)
    usual = Inventory(
        uuid=str(uuid.UUID(bytes=_digest(node, "uuid")[:16], version=4)),
        serial=f"SIM{_digest(node, 'serial')[:6].hex().upper()}",
        boot_mode=node.hardware.boot_mode or "uefi",
        boot_mac=nics[0].mac,
        cpu_count=64,
        memory_mib=len(_DIMM_SLOTS) * _DIMM_MIB,
        disks=_disks(node, _DISK_SIZES[0]),
        nics=nics,
        dimms=tuple(_dimm(node, slot) for slot in _DIMM_SLOTS),
        pci_devices=(_GPU,),
    )
    larger = (usual.model_copy(update={"disks": _disks(node, size)}) for size in _DISK_SIZES[1:])
    for inventory in itertools.chain([usual], larger):
        with suppress(DrydockError):
            lay_out_disks(node, inventory)
            return _with_data_disks(site, node, inventory)
    # No size is enough, so the design is at fault. The service is left to say how.
    return usual


def _with_data_disks(site: Site, node: Node, inventory: Inventory) -> Inventory:
    """Add enough spare disks for any cluster group that the node could join."""
    groups = (group for cluster in site.clusters.values() for group in cluster.node_groups)
    wanted = [
        one.data_disks for one in groups if one.data_disks and (not one.node_filter or one.node_filter.matches(node))
    ]
    size = max([_DISK_SIZES[0], *(one.least_bytes for one in wanted)])
    matches = {name: device.match for name, device in node.physical_devices.items() if device.match}
    names = (name for name in disk_names() if all(disk.name != name for disk in inventory.disks))
    count = max((one.count for one in wanted), default=0)
    spare = [_fitted(_disk(node, name, size, ()), None, matches) for name in itertools.islice(names, count)]
    return inventory.model_copy(update={"disks": (*inventory.disks, *spare)})


def disk_names() -> Iterator[str]:
    letters = (itertools.product(string.ascii_lowercase, repeat=length) for length in itertools.count(1))
    return ("sd" + "".join(suffix) for suffix in itertools.chain.from_iterable(letters))


def _digest(node: Node, part: str) -> bytes:
    return hashlib.sha256(f"{node.name}\0{part}".encode()).digest()


def _dimm(node: Node, slot: str) -> Dimm:
    serial = _digest(node, f"DIMM {slot}")[:4].hex().upper()
    return Dimm(slot=slot, size_mib=_DIMM_MIB, type="DDR4", speed_mts=3200, vendor="Simulated", serial=serial)


def _nics(site: Site, node: Node) -> tuple[Nic, ...]:
    """The first is the one that boots from the network."""

    def has_dhcp(network: str) -> bool:
        return network in site.networks and any(span.type == "dhcp" for span in site.networks[network].ranges)

    interfaces = sorted(node.interfaces.items(), key=lambda entry: not any(map(has_dhcp, entry[1].networks)))
    wanted = [device for name, interface in interfaces for device in interface.slaves or (name,)]
    wanted += node.cabling
    devices = _devices(node, wanted or ["eno1"], (f"eno{number}" for number in itertools.count(1)))
    macs = [(b"\x02" + _digest(node, f"NIC {name}")[:5]).hex(":") for name in devices]
    macs[0] = node.boot_mac or macs[0]
    nics = [Nic(name=name, mac=mac, bus_addresses=devices[name]) for name, mac in zip(devices, macs, strict=True)]
    heard = {}
    for name, cable in node.cabling.items():
        # No NIC fits a faulty alias, and LLDP cannot carry every text. A drift check is left to say so.
        with suppress(DrydockError, ValueError):
            heard[find_nic(node, name, nics).name] = Neighbour(name=cable.switch, port=cable.port)
    return tuple(nic.model_copy(update={"neighbour": heard.get(nic.name), "speed_mbps": 25_000}) for nic in nics)


def _disks(node: Node, size: int) -> tuple[Disk, ...]:
    names = disk_names()
    matches = {name: device.match for name, device in node.physical_devices.items() if device.match}
    named = [name for name in node.physical_devices or ["sda"] if name not in matches]
    devices = _devices(node, named, names)
    disks = [_fitted(_disk(node, name, size, addresses), None, matches) for name, addresses in devices.items()]
    for name, match in ((name, match) for name, match in matches.items() if not match.volume):
        disk = _disk(node, next(unused for unused in names if unused not in devices), size, ())
        disk = disk.model_copy(update={"serial": match.serial or disk.serial, "wwn": match.wwn or disk.wwn})
        if match.model:
            disk = disk.model_copy(update={"model": match.model.replace("*", "X")})
        if match.kind == "nvme":
            taken = {*devices, *(other.name for other in disks)}
            nvme_names = (f"nvme{number}n1" for number in itertools.count())
            disk = disk.model_copy(update={"name": next(unused for unused in nvme_names if unused not in taken)})
        disks.append(_fitted(disk, name, matches))
    return tuple(disks)


def _disk(node: Node, name: str, size: int, bus_addresses: tuple[str, ...]) -> Disk:
    return Disk(
        name=name,
        size=size,
        blank=True,
        serial=f"SIMD{_digest(node, f'disk {name}')[:6].hex().upper()}",
        wwn=f"0x5{_digest(node, f'WWN {name}').hex()[:15]}",
        model="Simulated disk",
        bus_addresses=bus_addresses,
        health=DiskHealth(passed=True, power_on_hours=24, media_errors=0),
    )


def _fitted(disk: Disk, own: str | None, matches: Mapping[str, DiskMatch]) -> Disk:
    """Change the disk's size and kind until it fits the match named `own`, and no other."""
    bounds = [
        Size.parse(text).amount for match in matches.values() for text in (match.min_size, match.max_size) if text
    ]
    sizes = {disk.size, *(bound + step for bound in bounds for step in (-_GB, 0, _GB) if bound + step > 0)}
    # Growing comes before shrinking, since the layout has to fit too.
    ordered = sorted(sizes, key=lambda size: (size < disk.size, abs(size - disk.size)))
    # A match with a pick puts up with further disks, and twins cannot but fit each other's.
    exact = {name: match for name, match in matches.items() if name == own or not match.pick}
    for heeded, size, rotational in itertools.product((matches, exact), ordered, (False, True)):
        candidate = disk.model_copy(update={"size": size, "rotational": rotational})
        if all(fits(match, candidate) == (name == own) for name, match in heeded.items()):
            return candidate
    return disk


def _devices(node: Node, wanted: list[str], kernel_names: Iterator[str]) -> dict[str, tuple[str, ...]]:
    """Return bus addresses by kernel name. An alias gets a name that the design does not use literally."""
    literal = {name.removeprefix("/dev/") for name in wanted}
    unused = (name for name in kernel_names if name not in literal)
    devices: dict[str, tuple[str, ...]] = {}
    for name in wanted:
        alias = node.hardware.device_aliases.get(name)
        if alias is None:
            devices[name.removeprefix("/dev/")] = ()
        elif (addresses := (f"{alias.bus_type}@{_bus_address(alias.address)}",)) not in devices.values():
            devices[next(unused)] = addresses
    return devices


@cache
def _bus_address(address: str) -> str:
    """An alias may give a pattern for a PCI address. Find an address that it matches."""
    if not address.startswith("regexp:"):
        return address
    places = itertools.product(range(256), range(32), range(8))
    candidates = (f"0000:{bus:02x}:{slot:02x}.{function}" for bus, slot, function in places)
    try:
        return next(filter(re.compile(address.removeprefix("regexp:")).match, candidates), "unmatched")
    except re.error:
        return "unmatched"
