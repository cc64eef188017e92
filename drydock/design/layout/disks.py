"""Fits a node's storage design to the disks of one machine, down to the byte, before anything is written."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from drydock.agent.block.sameness import on_one_controller
from drydock.agent.orders import array_size
from drydock.design.layout.devices import describe, each_once, find_disk, is_one_disk, may_be_one_disk
from drydock.design.layout.storage_faults import storage_faults
from drydock.design.layout.storage_limits import ESP_MOUNTPOINT, MOST_PARTITIONS, mountpoint_of, storage_limits, type_of
from drydock.design.layout.whole_disk import refuse_unhonoured
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import Filesystem, Partition, PhysicalDevice, RaidArray, VolumeGroup
from drydock.objects.machines import BootMode, Disk, Inventory
from drydock.objects.site import Node
from drydock.objects.sizes import MIB, Size

_EXTENT = 4 * MIB
_LVM_HEADER = MIB
_RAID_HEADER = 16 * MIB
# The loader's partition comes first on the disk and last in the table, so the design's own are numbered from 1.
_LOADER_NUMBER = MOST_PARTITIONS + 1
_LOADER_SIZES = {"bios": MIB, "uefi": 256 * MIB}
_SMALL_SECTOR = 512


@dataclass(frozen=True, slots=True)
class PlacedPartition:
    """A partition with its offset and size in bytes."""

    id: str
    """How the rest of the layout refers to this block device, since kernel names change between boots."""
    number: int
    name: str
    start: int
    size: int
    role: str
    """linux, swap, lvm, raid, esp or bios_boot."""
    uuid: str | None = None


@dataclass(frozen=True, slots=True)
class PlacedDisk:
    """A disk of the machine, with the partitions that it gets."""

    disk: Disk
    boots: bool
    partitions: tuple[PlacedPartition, ...]


@dataclass(frozen=True, slots=True)
class PlacedArray:
    """A software RAID array over placed devices."""

    id: str
    name: str
    level: int
    members: tuple[str, ...]
    data_offset: int
    member_size: int
    """Both are fixed here, not left to mdadm, so that the array's size is known."""


@dataclass(frozen=True, slots=True)
class PlacedVolume:
    """A logical volume with its size in bytes."""

    id: str
    name: str
    size: int


@dataclass(frozen=True, slots=True)
class PlacedGroup:
    """A volume group over placed devices."""

    name: str
    members: tuple[str, ...]
    volumes: tuple[PlacedVolume, ...]


@dataclass(frozen=True, slots=True)
class PlacedFilesystem:
    """A filesystem, or swap space, on a placed device."""

    device: str
    type: str
    mountpoint: str | None = None
    options: str = "defaults"
    uuid: str | None = None
    label: str | None = None


@dataclass(slots=True)
class DiskLayout:
    """All the storage of one install. Each list is built on those above it."""

    disks: list[PlacedDisk] = field(default_factory=list)
    arrays: list[PlacedArray] = field(default_factory=list)
    groups: list[PlacedGroup] = field(default_factory=list)
    filesystems: list[PlacedFilesystem] = field(default_factory=list)
    image_disk: Disk | None = None
    """The one of `disks` that takes a whole-disk image, and so gets no partitions from the design."""


def choose_disks(node: Node, inventory: Inventory) -> dict[str, Disk]:
    """Return the disks that an install overwrites, by their names in the design."""
    for path, detail in storage_faults(node):
        raise DrydockError(f"{'.'.join(map(str, path))}: {detail}")
    chosen: dict[str, Disk] = {}
    for name in node.physical_devices:
        disk = find_disk(node, name, inventory.disks)
        for other, taken in chosen.items():
            _refuse_one_disk_twice(node, other, taken, name, disk)
        chosen[name] = disk
    return {name: disk for name, disk in chosen.items() if _is_written(node.physical_devices[name])}


def kept_disks(node: Node, inventory: Inventory) -> list[Disk]:
    """Return the disks that the design keeps, under every name that may lead to one.

    A missing one is an error, since it could be any of the others.
    """
    kept = [find_disk(node, name, inventory.disks) for name, device in node.physical_devices.items() if device.keep]
    return [disk for disk in inventory.disks if any(may_be_one_disk(disk, one) for one in kept)]


def erasable_disks(node: Node, inventory: Inventory) -> list[Disk]:
    """Return each disk that the design does not keep, by one of its paths.

    Raise if one that the design installs on would be spared out of doubt: the node's system would outlive the erase.
    """
    kept = kept_disks(node, inventory)
    named = [find_disk(node, name, inventory.disks) for name, device in node.physical_devices.items() if device.keep]
    for name, disk in _written_and_present(node, inventory):
        if disk in kept and not any(is_one_disk(disk, one) for one in named):
            raise DrydockError(
                f"{name} cannot be erased, since {describe(disk)} may be another path to a disk that the design keeps. "
                "If the ramdisk is old, a new one may tell them apart: run `drydock image build --only ramdisk`"
            )
    return each_once(disk for disk in inventory.disks if disk not in kept)


def _written_and_present(node: Node, inventory: Inventory) -> Iterator[tuple[str, Disk]]:
    for name, device in node.physical_devices.items():
        # A machine can be erased although its system disk is gone.
        with suppress(DrydockError):
            if _is_written(device):
                yield name, find_disk(node, name, inventory.disks)


def lay_out_disks(node: Node, inventory: Inventory, raid_allowance: int = _RAID_HEADER) -> DiskLayout:
    """`raid_allowance` is what a volume group on an array leaves unused of each member, for the array's header."""
    if node.hardware.boot_mode not in (None, inventory.boot_mode):
        raise DrydockError(
            f"the machine booted in {inventory.boot_mode} mode, but hardware profile {node.hardware_profile} has "
            f"boot_mode {node.hardware.boot_mode}: change the one or the other"
        )
    for limit in storage_limits(node):
        raise DrydockError(limit.detail)
    refuse_unhonoured(node)
    builder = _Builder(inventory.boot_mode, raid_allowance)
    boot_disks = _boot_disks(node)
    for name, disk in choose_disks(node, inventory).items():
        if node.physical_devices[name].image:
            builder.add_image_disk(disk)
        else:
            builder.add_disk(name, disk, _partitions_of(node.physical_devices[name]), boots=name in boot_disks)
    for name, array in node.raid_arrays.items():
        builder.add_array(name, array)
    for name, group in node.volume_groups.items():
        builder.add_group(name, group)
    return builder.finish()


def _refuse_one_disk_twice(node: Node, first_name: str, first: Disk, second_name: str, second: Disk) -> None:
    kept = [node.physical_devices[name].keep for name in (first_name, second_name)]
    if all(kept) or not may_be_one_disk(first, second):
        return
    names = f"{first_name} and {second_name}"
    if first is second:
        raise DrydockError(f"{names} are the same disk: {describe(first)}")
    both = f"{describe(first)} and {describe(second)}"
    if is_one_disk(first, second):
        raise DrydockError(f"{names} are the same disk, reached over two paths: {both}. Name it once")
    # On one controller they are most likely its volumes, and if both are to be overwritten no data is at stake.
    if any(kept) or not on_one_controller(vars(first), vars(second)):
        raise DrydockError(
            f"{names} may be two paths to the same disk, since {both} have one size and share a serial, a WWN or "
            "their contents' UUID. Writing to one could destroy the other: use another disk, or give each its own"
        )


def _is_written(device: PhysicalDevice) -> bool:
    return device.image or bool(_partitions_of(device))


def _partitions_of(device: PhysicalDevice) -> tuple[Partition, ...]:
    if owner := device.volume_group or device.raid_array:
        # Given a partition table, the disk can hold a boot loader, and no other tool takes it for empty.
        return (Partition(name=owner[:36], size=">1m", volume_group=device.volume_group, raid_array=device.raid_array),)
    return device.partitions


def _boot_disks(node: Node) -> set[str]:
    """Return the disks that get a boot loader: those that the design marks, and those that hold the kernel."""
    holders: dict[str | None, set[str]] = {}
    marked = set()
    for name, device in node.physical_devices.items():
        if device.labels.get("bootdrive") == "true" or any(partition.bootable for partition in device.partitions):
            marked.add(name)
        for partition in _partitions_of(device):
            for filesystem in _filesystems_on(node, partition):
                holders.setdefault(mountpoint_of(filesystem), set()).add(name)
    return marked | holders.get(ESP_MOUNTPOINT, set()) | (holders.get("/boot") or holders.get("/", set()))


def _filesystems_on(node: Node, partition: Partition) -> Iterator[Filesystem]:
    holder = node.raid_arrays.get(partition.raid_array or "", partition)
    if holder.filesystem:
        yield holder.filesystem
    if group := node.volume_groups.get(holder.volume_group or ""):
        yield from (volume.filesystem for volume in group.logical_volumes if volume.filesystem)


class _Builder:
    """Builds a DiskLayout, from the disks upwards."""

    def __init__(self, boot_mode: BootMode, raid_allowance: int) -> None:
        self._raid_allowance = raid_allowance
        self._boot_mode = boot_mode
        self._layout = DiskLayout()
        self._group_members: dict[str, dict[str, int]] = {}
        self._array_members: dict[str, dict[str, int]] = {}
        self._added_esps: list[str] = []
        self._sectors: dict[str, int] = {}
        """The sector size of each partition and array, or 0 if it was not reported."""

    def add_disk(self, name: str, disk: Disk, wanted: Sequence[Partition], boots: bool) -> None:
        # A MiB at each end holds the two copies of the GPT and keeps every partition aligned.
        start, end = MIB, disk.size // MIB * MIB - MIB
        placed = []
        if boots and (self._boot_mode == "bios" or not any(_role(partition) == "esp" for partition in wanted)):
            placed.append(self._loader_partition(name, start))
            start += placed[0].size
        for number, partition in enumerate(wanted, start=1):
            what = f"partition {partition.name} of disk {name} ({disk.name})"
            size = _allocate(what, partition.size, total=disk.size, left=end - start, unit=MIB)
            device = f"disk {name}, partition {number}"
            placed.append(
                PlacedPartition(device, number, partition.name, start, size, _role(partition), partition.part_uuid)
            )
            self._sectors[device] = disk.sector_size or 0
            self._use(device, size, partition)
            start += size
        self._layout.disks.append(PlacedDisk(disk, boots, tuple(placed)))

    def add_image_disk(self, disk: Disk) -> None:
        self._layout.image_disk = disk
        self._layout.disks.append(PlacedDisk(disk, boots=True, partitions=()))

    def add_array(self, name: str, array: RaidArray) -> None:
        what = f"RAID array {name}"
        members = self._array_members[name]
        header = self._raid_allowance if array.volume_group else _RAID_HEADER
        count, each = len(members), min(members.values()) - header
        if each < _RAID_HEADER:
            raise DrydockError(f"{what} needs members of at least {(header + _RAID_HEADER) // MIB} MiB")
        self._layout.arrays.append(PlacedArray(what, name, array.level, tuple(members), header, each))
        self._sectors[what] = max(self._sectors[member] for member in members)
        self._use(what, array_size(array.level, count, each), array)

    def add_group(self, name: str, group: VolumeGroup) -> None:
        members = self._group_members.pop(name, None)
        if not members:
            raise DrydockError(f"volume group {name} has no disk or partition")
        if len(sectors := {self._sectors[member] for member in members} - {0}) > 1:
            raise DrydockError(
                f"volume group {name} would have members with sectors of {min(sectors)} and of {max(sectors)} bytes, "
                "which LVM refuses: give each kind a group of its own"
            )
        left = total = sum((size - _LVM_HEADER) // _EXTENT * _EXTENT for size in members.values())
        volumes: list[PlacedVolume] = []
        for volume in group.logical_volumes:
            what = f"logical volume {volume.name} of {name}"
            if any(other.name == volume.name for other in volumes):
                raise DrydockError(f"{what} is given twice")
            volumes.append(PlacedVolume(what, volume.name, _allocate(what, volume.size, total, left, _EXTENT)))
            left -= volumes[-1].size
            if volume.filesystem:
                self._layout.filesystems.append(_place_filesystem(what, volume.filesystem))
        self._layout.groups.append(PlacedGroup(name, tuple(members), tuple(volumes)))

    def finish(self) -> DiskLayout:
        for name in list(self._group_members):
            self.add_group(name, VolumeGroup())
        filesystems = self._layout.filesystems
        mounts = Counter(filesystem.mountpoint for filesystem in filesystems if filesystem.mountpoint)
        if repeated := [mountpoint for mountpoint, count in mounts.items() if count > 1]:
            raise DrydockError(f"more than one filesystem is mounted at {', '.join(repeated)}")
        if "/" not in mounts and not self._layout.image_disk:
            raise DrydockError("no partition or logical volume has the mountpoint /")
        booting = [placed.disk for placed in self._layout.disks if placed.boots]
        if self._boot_mode == "bios" and all((disk.sector_size or 0) > _SMALL_SECTOR for disk in booting):
            raise DrydockError(
                f"a BIOS cannot boot from {describe(booting[0])}, which has sectors of {booting[0].sector_size} bytes: "
                "boot the machine in uefi mode, or put /boot on another disk"
            )
        for index, device in enumerate(self._added_esps):
            if index == 0 and ESP_MOUNTPOINT not in mounts:
                # nofail: a mirrored system must come up without this disk.
                filesystems.append(PlacedFilesystem(device, "vfat", ESP_MOUNTPOINT, "umask=0077,nofail"))
            else:
                filesystems.append(PlacedFilesystem(device, "vfat"))
        return self._layout

    def _loader_partition(self, disk_name: str, start: int) -> PlacedPartition:
        device = f"disk {disk_name}, boot loader"
        role = "esp" if self._boot_mode == "uefi" else "bios_boot"
        if role == "esp":
            self._added_esps.append(device)
        return PlacedPartition(device, _LOADER_NUMBER, role, start, _LOADER_SIZES[self._boot_mode], role)

    def _use(self, device: str, size: int, use: Partition | RaidArray) -> None:
        if isinstance(use, Partition) and use.raid_array:
            self._array_members.setdefault(use.raid_array, {})[device] = size
        elif use.volume_group:
            self._group_members.setdefault(use.volume_group, {})[device] = size
        elif use.filesystem:
            self._layout.filesystems.append(_place_filesystem(device, use.filesystem))


def _allocate(what: str, text: str | None, total: int, left: int, unit: int) -> int:
    """Return the size as a multiple of `unit`. A size in bytes is rounded up, and a percentage down."""
    if text is None:
        raise DrydockError(f"{what} has no size")
    try:
        size = Size.parse(text)
    except ValueError as error:
        raise DrydockError(f"{what}: {error}") from error
    least = size.least_bytes(total)
    least = least // unit * unit if size.is_share else -(-least // unit) * unit
    if max(least, unit) > left:
        raise DrydockError(
            f"{what} does not fit: {text} is {least // MIB} MiB, and {max(left, 0) // MIB} of {total // MIB} MiB "
            "are left"
        )
    if size.takes_the_rest:
        return left
    if least == 0:
        raise DrydockError(f"{what} would be empty: its size is {text}")
    return least


def _role(partition: Partition) -> str:
    if partition.raid_array:
        return "raid"
    if partition.volume_group:
        return "lvm"
    if partition.filesystem and mountpoint_of(partition.filesystem) == ESP_MOUNTPOINT:
        return "esp"
    return "swap" if partition.filesystem and partition.filesystem.fstype == "swap" else "linux"


def _place_filesystem(device: str, wanted: Filesystem) -> PlacedFilesystem:
    marks = wanted.fs_uuid, wanted.fs_label
    return PlacedFilesystem(device, type_of(wanted), mountpoint_of(wanted), wanted.mount_options, *marks)
