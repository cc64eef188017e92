"""Makes up a machine that has whatever a node's design refers to. The same name always gives the same machine."""

import hashlib
import itertools
import re
import string
import uuid
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache

from drydock.objects.hosts import LogicalVolume, Partition
from drydock.objects.machines import Disk, Inventory, Nic
from drydock.objects.site import Node, Site
from drydock.objects.sizes import GIB, Size

_DISK_SIZES = [960 * 10**9 * 2**doublings for doublings in range(16)]
_OVERHEAD = 2 * GIB
"""Room for a partition table, boot partitions and LVM's own data."""


def make_up(site: Site, node: Node) -> Inventory:
    nics = _nics(site, node)
    return Inventory(
        uuid=str(uuid.UUID(bytes=_digest(node, "uuid")[:16], version=4)),
        serial=f"SIM{_digest(node, 'serial')[:6].hex().upper()}",
        boot_mode=node.hardware.boot_mode or "uefi",
        boot_mac=nics[0].mac,
        cpu_count=64,
        memory_mib=256 * 1024,
        disks=_disks(node),
        nics=nics,
    )


def _digest(node: Node, part: str) -> bytes:
    return hashlib.sha256(f"{node.name}\0{part}".encode()).digest()


def _nics(site: Site, node: Node) -> tuple[Nic, ...]:
    """The first is the one that boots from the network."""

    def has_dhcp(network: str) -> bool:
        return network in site.networks and any(span.type == "dhcp" for span in site.networks[network].ranges)

    interfaces = sorted(node.interfaces.items(), key=lambda entry: not any(map(has_dhcp, entry[1].networks)))
    wanted = [device for name, interface in interfaces for device in interface.slaves or (name,)]
    devices = _devices(node, wanted or ["eno1"], (f"eno{number}" for number in itertools.count(1)))
    macs = [(b"\x02" + _digest(node, f"NIC {name}")[:5]).hex(":") for name in devices]
    macs[0] = node.boot_mac or macs[0]
    return tuple(Nic(name=name, mac=mac, bus_addresses=devices[name]) for name, mac in zip(devices, macs, strict=True))


def _disks(node: Node) -> tuple[Disk, ...]:
    letters = (itertools.product(string.ascii_lowercase, repeat=length) for length in itertools.count(1))
    names = ("sd" + "".join(suffix) for suffix in itertools.chain.from_iterable(letters))
    # When no size is enough the design is at fault, and the service is left to say so.
    size = next((size for size in _DISK_SIZES if _fits(node, size)), _DISK_SIZES[0])
    return tuple(
        Disk(
            name=name,
            size=size,
            blank=True,
            serial=f"SIMD{_digest(node, f'disk {name}')[:6].hex().upper()}",
            wwn=f"0x5{_digest(node, f'WWN {name}').hex()[:15]}",
            model="Simulated disk",
            bus_addresses=addresses,
        )
        for name, addresses in _devices(node, list(node.physical_devices) or ["sda"], names).items()
    )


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


def _fits(node: Node, disk_size: int) -> bool:
    groups = dict.fromkeys(node.volume_groups, 0)
    for device in node.physical_devices.values():
        spare = disk_size - _OVERHEAD - sum(size.least_bytes(disk_size) for size in _sizes(device.partitions))
        if spare < 0:
            return False
        if device.volume_group in groups:
            groups[device.volume_group] += spare
        for partition in device.partitions:
            if partition.volume_group in groups:
                for size in _sizes([partition]):
                    groups[partition.volume_group] += size.least_bytes(disk_size) + spare * size.takes_the_rest
    return all(
        sum(size.least_bytes(room) for size in _sizes(node.volume_groups[name].logical_volumes)) <= room * 0.995
        for name, room in groups.items()
    )


def _sizes(volumes: Iterable[Partition | LogicalVolume]) -> Iterator[Size]:
    for volume in volumes:
        with suppress(ValueError):
            yield Size.parse(volume.size or "")
