"""Finds the disk or NIC that a design means, among those that a machine reported. It never guesses."""

import glob
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from fnmatch import fnmatchcase
from typing import TypeVar

from drydock.agent.block.sameness import Sameness, bare_wwn, compare
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import DeviceAlias, DiskMatch
from drydock.objects.machines import Disk, Nic
from drydock.objects.site import Node
from drydock.objects.sizes import Size

_Device = TypeVar("_Device", Disk, Nic)
_NAME_BY_ORDER = re.compile(r"(?:/dev/)?(sd(?=[a-z]+$)|nvme(?=\d+n\d+$))")


def find_disk(node: Node, name: str, disks: Sequence[Disk]) -> Disk:
    """Of a disk with several paths, return the path that the design names, or else the first."""
    match = node.physical_devices[name].match
    if match is None:
        return _find("disk", node, name, disks)
    if match.volume and all(disk.volume != match.volume for disk in disks):
        raise DrydockError(
            f"no disk is known to be the RAID volume {match.volume}, which {name} means. Make it with configure_nodes. "
            "If it is there, inspect the node again; the BMC must give its WWN, or a size that no other disk has, and "
            "its name if it is like a volume that is kept"
        )
    if match.pick:
        return _picked(node, name, disks)
    return _only("disk", _with_match(name, match), _candidates(node, name, disks), disks)


def fits(match: DiskMatch, disk: Disk) -> bool:
    kinds = {"hdd"} if disk.rotational else {"ssd", "nvme"} if disk.name.startswith("nvme") else {"ssd"}
    return (
        (not match.serial or match.serial == disk.serial)
        and (not match.wwn or bare_wwn(match.wwn) == bare_wwn(disk.wwn or ""))
        and (not match.model or is_model(match.model, disk.model or ""))
        and (not match.min_size or disk.size >= Size.parse(match.min_size).amount)
        and (not match.max_size or disk.size <= Size.parse(match.max_size).amount)
        and (not match.volume or match.volume == disk.volume)
        and (not match.kind or match.kind in kinds)
        # The smallest disk would often be an SD card, or a stick that somebody left in.
        and not (match.pick and disk.transport == "usb")
    )


def is_model(pattern: str, model: str) -> bool:
    """udev writes a model's spaces as underscores, and lsblk does so in some releases."""
    wanted, seen = (" ".join(text.replace("_", " ").lower().split()) for text in (pattern, model))
    return fnmatchcase(seen, "*".join(map(glob.escape, wanted.split("*"))))


def is_one_disk(one: Disk, other: Disk) -> bool:
    """Whether two entries of one inventory are surely paths to the same disk."""
    return compare(vars(one), vars(other)) is Sameness.SAME


def may_be_one_disk(one: Disk, other: Disk) -> bool:
    return compare(vars(one), vars(other)) is not Sameness.DIFFERENT


def each_once(disks: Iterable[Disk], is_repeat: Callable[[Disk, Disk], bool] = is_one_disk) -> list[Disk]:
    """Keep the first path to each disk."""
    firsts: list[Disk] = []
    for disk in disks:
        if not any(is_repeat(disk, first) for first in firsts):
            firsts.append(disk)
    return firsts


def named_by_order(node: Node) -> Iterator[tuple[str, str]]:
    """Yield each name in the design that the kernel hands out in the order of discovery, and its prefix."""
    for name, device in node.physical_devices.items():
        if not device.match and name not in node.hardware.device_aliases and (found := _NAME_BY_ORDER.match(name)):
            yield name, found[1]


def find_nic(node: Node, name: str, nics: Sequence[Nic]) -> Nic:
    return _find("NIC", node, name, nics)


def describe(device: Disk | Nic) -> str:
    if isinstance(device, Nic):
        facts = [device.mac]
    else:
        facts = [f"{device.size / 1e9:.1f} GB"]
        facts += [f"{label} {value}" for label, value in (("serial", device.serial), ("WWN", device.wwn)) if value]
    return f"{device.name} ({', '.join([*facts, *device.bus_addresses])})"


def _with_match(name: str, match: DiskMatch) -> str:
    return f"{name} ({', '.join(f'{key} {value}' for key, value in match if value)})"


def _candidates(node: Node, name: str, disks: Sequence[Disk]) -> list[Disk]:
    match = node.physical_devices[name].match
    return [disk for disk in disks if fits(match, disk)] if match else _named(node, name, disks)


def _picked(node: Node, wanted: str, disks: Sequence[Disk]) -> Disk:
    """Deal the disks out to the entries that have `pick`, and return the one that `wanted` gets.

    The result depends neither on the order of the design's keys nor on the order in which the kernel found the disks.
    """
    devices = node.physical_devices
    picks = {name: device.match for name, device in devices.items() if device.match and device.match.pick}
    named = [disk for name in devices.keys() - picks.keys() for disk in _candidates(node, name, disks)]
    free = [
        disk
        for disk in each_once(sorted(disks, key=_place))
        if not any(disk is other or is_one_disk(disk, other) for other in named)
    ]
    choices = {name: _candidates(node, name, free) for name in picks}
    dealt: dict[str, Disk] = {}
    # An entry with little choice goes first, so that one with much does not take its only disk.
    for name in sorted(picks, key=lambda name: (devices[name].keep, len(choices[name]), name)):
        if left := [disk for disk in choices[name] if disk not in dealt.values()]:
            dealt[name] = (min if picks[name].pick == "smallest" else max)(left, key=lambda disk: disk.size)
    what = _with_match(wanted, picks[wanted])
    if wanted not in dealt:
        problem = (
            "other entries have every disk that matches" if _candidates(node, wanted, disks) else "no disk matches"
        )
        raise DrydockError(f"{problem} {what}. The machine has: {'; '.join(map(describe, disks)) or 'none'}")
    if devices[wanted].keep and (spare := [disk for disk in choices[wanted] if disk not in dealt.values()]):
        raise DrydockError(
            f"{what} is to be kept, and could as well mean {'; '.join(map(describe, spare))}. "
            "Give each disk that fits an entry of its own, or narrow the match"
        )
    return dealt[wanted]


def _place(disk: Disk) -> tuple[list[str], str, str, str]:
    """Of two disks of one size, the one in the first bay goes first. So a replacement takes its forerunner's part."""
    lasting = sorted((address for address in disk.bus_addresses if not address.startswith("scsi@")), reverse=True)
    return lasting, disk.serial or "", disk.wwn or "", disk.name


def _named(node: Node, name: str, seen: Sequence[_Device]) -> list[_Device]:
    if alias := node.hardware.device_aliases.get(name):
        return [device for device in seen if _is_at(alias, device.bus_addresses)]
    return [device for device in seen if device.name == name.removeprefix("/dev/")]


def _find(kind: str, node: Node, name: str, seen: Sequence[_Device]) -> _Device:
    alias, matches = node.hardware.device_aliases.get(name), _named(node, name, seen)
    if alias is None:
        return _only(kind, name, matches, seen)
    if kind == "NIC" and alias.address.startswith("regexp:"):
        # Airship Drydock gives a pattern the first NIC that it fits, and existing designs count on that.
        matches = sorted(matches, key=lambda device: device.bus_addresses)[:1]
    return _only(kind, f"{name} ({alias.bus_type}@{alias.address})", matches, seen)


def _only(kind: str, wanted: str, matches: Sequence[_Device], seen: Sequence[_Device]) -> _Device:
    if len(matches) == 1:
        return matches[0]
    disks = _disks_among(matches)
    if disks and all(is_one_disk(disks[0], disk) for disk in disks):
        return matches[0]
    problem = f"{len(matches)} {kind}s match" if matches else f"no {kind} matches"
    listed = "; ".join(map(describe, matches or seen)) or "none"
    is_in_doubt = disks and all(may_be_one_disk(disks[0], disk) for disk in disks)
    doubt = (
        ". They may be paths to one disk, but that is not certain: name one by a device alias" if is_in_doubt else ""
    )
    raise DrydockError(f"{problem} {wanted}. The machine has: {listed}{doubt}")


def _disks_among(devices: Sequence[Disk | Nic]) -> list[Disk]:
    return [device for device in devices if isinstance(device, Disk)]


def _is_at(alias: DeviceAlias, bus_addresses: Sequence[str]) -> bool:
    bus = f"{alias.bus_type.lower()}@"
    addresses = [address.removeprefix(bus).lower() for address in bus_addresses if address.startswith(bus)]
    if not alias.address.startswith("regexp:"):
        return alias.address.lower() in addresses
    try:
        return any(re.match(alias.address.removeprefix("regexp:"), address) for address in addresses)
    except re.error as error:
        raise DrydockError(f"the alias address {alias.address!r} is not a regular expression: {error}") from error
