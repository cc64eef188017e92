"""What the built-in node drivers cannot make of a storage design, as far as it shows without the machine.

They refuse it before any write. Validation warns of it, since another driver may manage.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from drydock.objects.documents import FieldPath
from drydock.objects.hosts import Filesystem, LogicalVolume, Partition, PhysicalDevice, RaidArray
from drydock.objects.site import Node

ESP_MOUNTPOINT = "/boot/efi"
MOST_PARTITIONS = 127
_LABEL_LENGTHS = {"ext2": 16, "ext3": 16, "ext4": 16, "xfs": 12, "vfat": 11, "swap": 15}
_UUID = r"[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}"
_FAT_ID = r"[0-9a-fA-F]{4}-[0-9a-fA-F]{4}"
_LVM_NAME = r"[A-Za-z0-9_+][A-Za-z0-9_+.-]{0,62}"
# From "Valid names" in lvm(8).
_LVM_RESERVED = r"snapshot|pvmove|.*_(cdata|cmeta|corig|mlog|mimage|pmspare|rimage|rmeta|tdata|tmeta|vorigin|vdata)"
_PLAIN_PATH = r"/|(/(?!\.\.?(/|$))[^\s/\\\x00]+)+"


@dataclass(frozen=True, slots=True)
class Place:
    """A part of a storage design."""

    field: FieldPath
    what: str

    def fault(self, key: str, problem: str) -> "Limit":
        return Limit((*self.field, key), f"{self.what} {problem}")


@dataclass(frozen=True, slots=True)
class Limit:
    """One thing that cannot be made."""

    field: FieldPath
    detail: str


def storage_limits(node: Node) -> Iterator[Limit]:
    for name, device in node.physical_devices.items():
        if (count := len(device.partitions)) > MOST_PARTITIONS:
            disk = Place(("storage", "physical_devices", name), f"disk {name}")
            yield disk.fault("partitions", f"has {count} partitions, and {MOST_PARTITIONS} is the most")
    users: list[PhysicalDevice | Partition | RaidArray] = [*node.physical_devices.values(), *node.raid_arrays.values()]
    users += [part for device in node.physical_devices.values() for part in device.partitions]
    # A group that is used and not described is made all the same.
    for name in dict.fromkeys([*node.volume_groups, *filter(None, (user.volume_group for user in users))]):
        group = Place(("storage", "volume_groups", name), f"volume group {name}")
        yield from _check(group, "name", name, _LVM_NAME, "a name that LVM accepts")
    uuids: dict[tuple[str, str], str] = {}
    for place, holder in holders(node):
        yield from _holder_limits(place, holder)
        inner = Place((*place.field, "filesystem"), place.what)
        if holder.filesystem:
            yield from _filesystem_limits(inner, holder.filesystem)
        given = (
            (place, "part_uuid", holder.part_uuid if isinstance(holder, Partition) else None),
            (inner, "fs_uuid", holder.filesystem.fs_uuid if holder.filesystem else None),
        )
        for where, key, value in given:
            if value and (first := uuids.setdefault((key, value.lower()), place.what)) != place.what:
                yield where.fault(key, f"has the {key} of {first}, so either could be mounted for the other")


def holders(node: Node) -> Iterator[tuple[Place, Partition | RaidArray | LogicalVolume]]:
    """Yield whatever can hold a filesystem."""
    for name, device in node.physical_devices.items():
        for part in device.partitions:
            field = ("storage", "physical_devices", name, "partitions", part.name)
            yield Place(field, f"partition {part.name} of disk {name}"), part
    for name, array in node.raid_arrays.items():
        yield Place(("storage", "raid_arrays", name), f"RAID array {name}"), array
    for name, group in node.volume_groups.items():
        for volume in group.logical_volumes:
            field = ("storage", "volume_groups", name, "logical_volumes", volume.name)
            yield Place(field, f"logical volume {volume.name} of {name}"), volume


def mountpoint_of(filesystem: Filesystem) -> str | None:
    if filesystem.fstype == "swap" or filesystem.mountpoint in (None, "", "none"):
        return None
    return str(filesystem.mountpoint).rstrip("/") or "/"


def type_of(filesystem: Filesystem) -> str:
    return "vfat" if filesystem.fstype == "fat32" else filesystem.fstype


def _holder_limits(place: Place, holder: Partition | RaidArray | LogicalVolume) -> Iterator[Limit]:
    name = str(place.field[-1])
    if isinstance(holder, Partition):
        yield from _check(
            place, "name", name, r'(?:(?!["\\])[ -~]){1,36}', "at most 36 ASCII characters, with no quote"
        )
        yield from _check(place, "part_uuid", holder.part_uuid, _UUID, "a UUID")
        return
    if isinstance(holder, RaidArray):
        yield from _check(place, "name", name, r"[A-Za-z_][A-Za-z0-9_-]{0,25}", "at most 26 letters, digits, _ and -")
    else:
        yield from _check(place, "name", name, f"(?!{_LVM_RESERVED}){_LVM_NAME}", "a name that LVM accepts")
    if holder.filesystem and mountpoint_of(holder.filesystem) == ESP_MOUNTPOINT:
        detail = f"firmware cannot read {place.what}. Leave {ESP_MOUNTPOINT} out: each boot disk gets its own"
        yield Limit((*place.field, "filesystem", "mountpoint"), detail)


def _filesystem_limits(place: Place, filesystem: Filesystem) -> Iterator[Limit]:
    kind, mountpoint = type_of(filesystem), mountpoint_of(filesystem)
    if kind not in _LABEL_LENGTHS:
        yield place.fault("fstype", f"has the fstype {kind!r}. Choose one of {', '.join(_LABEL_LENGTHS)}")
        return
    if mountpoint == ESP_MOUNTPOINT and kind != "vfat":
        yield place.fault("fstype", f"is mounted at {ESP_MOUNTPOINT}, so its fstype must be vfat")
    if mountpoint == "/" and kind == "vfat":
        yield place.fault("fstype", "is mounted at /, and vfat cannot hold a system's links and owners")
    yield from _check(place, "mountpoint", mountpoint, _PLAIN_PATH, "a plain absolute path with no spaces")
    yield from _check(place, "mount_options", filesystem.mount_options, r"[!-~]+", "a list with commas and no spaces")
    length = _LABEL_LENGTHS[kind]
    label = rf"[ -~]{{1,{length}}}", f"at most {length} ASCII characters for {kind}"
    yield from _check(place, "fs_label", filesystem.fs_label, *label)
    uuid = (_FAT_ID, "of the form 1A2B-3C4D for vfat") if kind == "vfat" else (_UUID, "a UUID")
    yield from _check(place, "fs_uuid", filesystem.fs_uuid, *uuid)


def _check(place: Place, key: str, value: str | None, pattern: str, wanted: str) -> Iterator[Limit]:
    if value is not None and not re.fullmatch(pattern, value):
        yield place.fault(key, f"has the {key} {value!r}, which must be {wanted}")
