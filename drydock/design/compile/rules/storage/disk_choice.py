"""Each entry of `physical_devices` can mean a disk of its own, and the same one in every boot."""

import itertools
from collections.abc import Iterator
from contextlib import suppress

from drydock.agent.block.sameness import bare_wwn
from drydock.design.compile.rules.rule import Fault, Rule, node_id
from drydock.design.compile.rules.storage.volumes import size_of
from drydock.design.layout.devices import is_model, named_by_order
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.findings import Level
from drydock.objects.hosts import DiskMatch, PhysicalDevice
from drydock.objects.site import Node
from drydock.objects.sizes import Size

_DEVICES = ("storage", "physical_devices")
_NO_LIMIT = 2**80


def _faults(node: Node) -> Iterator[Fault]:
    identity, devices = node_id(node.name), node.physical_devices
    for (first, one), (name, other) in itertools.combinations(devices.items(), 2):
        if one.keep and other.keep:
            continue
        if one.match and other.match and (_shuts_out(one.match, other.match) or _shuts_out(other.match, one.match)):
            detail = (
                f"this match and that of {quoted(first)} cannot each fit one disk of their own, since whatever fits "
                "the one fits the other. Give both `pick: smallest`, or tell the disks apart by serial, wwn or alias"
            )
            yield Fault(identity, (*_DEVICES, name, "match"), detail)
        elif not one.match and not other.match and _meaning(node, first) == _meaning(node, name):
            yield Fault(identity, (*_DEVICES, name), f"it is the same disk as {quoted(first)}", Level.WARNING)
    for name, device in devices.items():
        yield from (Fault(identity, (*_DEVICES, name, "match"), detail) for detail in _size_faults(device))
        if device.match and (volume := device.match.volume) and volume not in node.hardware.raid:
            detail = (
                f"the hardware profile's raid has no volume {quoted(volume)}{did_you_mean(volume, node.hardware.raid)}"
            )
            yield Fault(identity, (*_DEVICES, name, "match", "volume"), detail)
    by_order = list(named_by_order(node))
    for name, prefix in by_order:
        if len(devices) > 1 and (prefix == "sd" or sum(prefix == other for _, other in by_order) > 1):
            detail = "the kernel hands out this name in an order that differs between boots and between servers"
            yield Fault(identity, (*_DEVICES, name), detail, Level.WARNING)


def _meaning(node: Node, name: str) -> str:
    alias = node.hardware.device_aliases.get(name)
    return f"{alias.bus_type}@{alias.address}".lower() if alias else name.removeprefix("/dev/")


def _shuts_out(one: DiskMatch, other: DiskMatch) -> bool:
    """Whether `one` can have just one disk, and no other disk fits `other`."""
    return _covers(one, other) and (not one.pick or bool(one.serial or one.wwn or one.volume))


def _covers(wide: DiskMatch, narrow: DiskMatch) -> bool:
    """Whether every disk that fits `narrow` fits `wide`."""
    (least, most), (inner_least, inner_most) = _bounds(wide), _bounds(narrow)
    return (
        (not wide.serial or wide.serial == narrow.serial)
        and (not wide.wwn or bare_wwn(wide.wwn) == bare_wwn(narrow.wwn or ""))
        and (wide.kind in (None, narrow.kind) or (wide.kind, narrow.kind) == ("ssd", "nvme"))
        and wide.volume in (None, narrow.volume)
        and (not wide.model or is_model(wide.model, narrow.model or ""))
        and least <= inner_least
        and inner_most <= most
    )


def _size_faults(device: PhysicalDevice) -> Iterator[str]:
    if device.match:
        least, most = _bounds(device.match)
        needed = sum(size.amount for size in map(size_of, device.partitions) if size and not size.is_share)
        if least > most:
            yield "no disk can match, since min_size is more than max_size"
        elif needed > most:
            yield f"the partitions need {needed / 1e9:.0f} GB, which is more than max_size"


def _bounds(match: DiskMatch) -> tuple[int, int]:
    return _amount(match.min_size, 0), _amount(match.max_size, _NO_LIMIT)


def _amount(text: str | None, otherwise: int) -> int:
    # Another rule reports a size that is not a plain one.
    with suppress(ValueError):
        if not (size := Size.parse(text or "")).is_share:
            return size.amount
    return otherwise


RULE = Rule(
    "DD2008",
    "Disk Choice",
    "Name each disk by a match that fits it alone or has a pick, or by a device alias with bus_type path.",
    lambda scope: scope.each_node(_faults, "storage", "hardware_profile"),
)
