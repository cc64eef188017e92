"""Gives a Ready machine the node's partitions, arrays, volumes and filesystems.

MAAS's own layouts would decide the filesystem of `/` and the shape of its volume group, so everything is built on
the blank one. This only changes MAAS's plan: no disk is written before the deployment.
"""

import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

from drydock.design.layout.devices import is_one_disk
from drydock.design.layout.disks import DiskLayout, PlacedDisk, PlacedFilesystem, PlacedGroup, lay_out_disks
from drydock.design.layout.whole_disk import image_device
from drydock.drivers.node.maas.client import Client, Form
from drydock.drivers.node.maas.models import Created, Machine, Raid, Space
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import VolumeGroup
from drydock.objects.machines import Inventory
from drydock.objects.site import Node
from drydock.objects.sizes import MIB

_ESP_BYTES = 512 * MIB
# MAAS rounds to 4 MiB and has overheads of its own. A last piece that comes this near to the end takes all there is.
_NEARLY_FULL_BYTES = 64 * MIB
_LEAST_PARTITION_BYTES = 4 * MIB
# MAAS reckons with 128 KiB, but its installer leaves the data offset to mdadm, which takes up to 129 MiB a member.
_RAID_ALLOWANCE = 256 * MIB
# MAAS takes no other kind: UUID4Field in maasserver/forms/__init__.py.
_UUID_4 = re.compile(r"[0-9a-f]{8}-?[0-9a-f]{4}-?4[0-9a-f]{3}-?[89ab][0-9a-f]{3}-?[0-9a-f]{12}", re.IGNORECASE)


def unsupported_storage(node: Node) -> Iterator[str]:
    """Say what the node's design asks for and MAAS cannot do."""
    yield from unkept_disks(node)
    yield from unwritten_images(node)
    volumes = [volume for group in node.volume_groups.values() for volume in group.logical_volumes]
    for name, count in Counter(volume.name for volume in volumes).items():
        if count > 1:
            yield f"MAAS cannot have two logical volumes named {name} on a machine, even in different groups"
    partitions = [partition for device in node.physical_devices.values() for partition in device.partitions]
    filesystems = [part.filesystem for parts in (partitions, volumes, node.raid_arrays.values()) for part in parts]
    if any(filesystem and filesystem.fstype == "ext3" for filesystem in filesystems):
        yield "MAAS cannot make an ext3 filesystem"
    uuids = [
        *(("part_uuid", partition.part_uuid) for partition in partitions),
        *(("vg_uuid", group.vg_uuid) for group in node.volume_groups.values()),
        *(("lv_uuid", volume.lv_uuid) for volume in volumes),
        *(("fs_uuid", filesystem.fs_uuid) for filesystem in filesystems if filesystem),
    ]
    for key, uuid in uuids:
        if uuid and not _UUID_4.fullmatch(uuid):
            yield f"MAAS cannot set the {key} {uuid}: it takes only a version 4 UUID, and so none for vfat"


def unkept_disks(node: Node) -> Iterator[str]:
    for name, device in node.physical_devices.items():
        if device.keep:
            yield f"MAAS cannot promise to keep disk {name}: its installer and its eraser are given every disk"


def unwritten_images(node: Node) -> Iterator[str]:
    if (name := image_device(node)) is not None:
        yield f"MAAS cannot write a whole-disk image to disk {name}: `image: true` needs the netboot driver"


class NodeStorage:
    """Making one checks the design against the machine's disks, and changes nothing."""

    def __init__(self, client: Client, node: Node, machine: Machine, inventory: Inventory) -> None:
        if faults := list(unsupported_storage(node)):
            raise DrydockError("; ".join(faults))
        self._client = client
        self._node = node
        self._machine = machine
        self._layout = _lay_out(node, inventory)
        for partition in (partition for disk in self._layout.disks for partition in disk.partitions):
            if partition.size < _LEAST_PARTITION_BYTES and partition.role != "bios_boot":
                raise DrydockError(f"MAAS cannot make partition {partition.name}: its least is 4 MiB")
        self._disk_ids = {disk.name: disk.id for disk in machine.physicalblockdevice_set}
        self._partitions: dict[str, int] = {}
        self._devices: dict[str, int] = {}
        self._paths: dict[str, str] = {}
        """These three are by the layout's name for a block device."""

    def apply(self) -> None:
        """It starts from blank disks, so whatever an earlier try left behind is gone."""
        client, machine, layout = self._client, self._machine, self._layout
        client.post(machine.path, "set_storage_layout", {"storage_layout": "blank"})
        client.post(self._device_path(self._disk_ids[_boot_disk(layout).disk.name]), "set_boot_disk")
        for disk in layout.disks:
            self._add_partitions(disk)
        for array in layout.arrays:
            form = {"name": array.name, "level": f"raid-{array.level}", **self._members(array.members)}
            self._note_device(array.id, client.create(Raid, f"{machine.parts_path}raids/", form).virtual_device.id)
        for group in layout.groups:
            self._add_group(group)
        for filesystem in layout.filesystems:
            self._add_filesystem(filesystem)

    def _add_partitions(self, placed: PlacedDisk) -> None:
        path = self._device_path(self._disk_ids[placed.disk.name])
        # MAAS adds GRUB's own partition by itself.
        for partition in (partition for partition in placed.partitions if partition.role != "bios_boot"):
            size = partition.size
            form: Form = {
                "size": self._or_the_rest(size, path) if partition is placed.partitions[-1] else size,
                "uuid": partition.uuid,
                # On GPT this flag makes a partition the EFI system partition.
                "bootable": partition.role == "esp",
            }
            made = self._client.create(Created, f"{path}partitions/", form).id
            self._partitions[partition.id], self._paths[partition.id] = made, f"{path}partition/{made}"

    def _add_group(self, group: PlacedGroup) -> None:
        parts, wanted = self._machine.parts_path, self._node.volume_groups.get(group.name, VolumeGroup())
        form = {"name": group.name, "uuid": wanted.vg_uuid, **self._members(group.members)}
        path = f"{parts}volume-group/{self._client.create(Created, f'{parts}volume-groups/', form).id}/"
        # MAAS believes an array to be larger than it will be, so there it is not asked how much is left.
        is_on_raid = any(array.id in group.members for array in self._layout.arrays)
        for volume, given in zip(group.volumes, wanted.logical_volumes, strict=True):
            may_grow = volume is group.volumes[-1] and not is_on_raid
            size = self._or_the_rest(volume.size, path) if may_grow else volume.size
            form = {"name": volume.name, "uuid": given.lv_uuid, "size": size}
            self._note_device(volume.id, self._client.create(Created, path, form, op="create_logical_volume").id)

    def _add_filesystem(self, filesystem: PlacedFilesystem) -> None:
        path, is_fat = self._paths[filesystem.device], filesystem.type == "vfat"
        form = {"fstype": "fat32" if is_fat else filesystem.type, "label": filesystem.label, "uuid": filesystem.uuid}
        self._client.post(path, "format", form)
        if mountpoint := "none" if filesystem.type == "swap" else filesystem.mountpoint:
            self._client.post(path, "mount", {"mount_point": mountpoint, "mount_options": filesystem.options})

    def _or_the_rest(self, size: int, holder_path: str) -> int:
        available = self._client.get(Space, holder_path).available_size
        return available if available - size < _NEARLY_FULL_BYTES else size

    def _members(self, members: Sequence[str]) -> Form:
        return {
            "partitions": [self._partitions[member] for member in members if member in self._partitions],
            "block_devices": [self._devices[member] for member in members if member in self._devices],
        }

    def _note_device(self, name: str, device_id: int) -> None:
        self._devices[name], self._paths[name] = device_id, self._device_path(device_id)

    def _device_path(self, device_id: int) -> str:
        return f"{self._machine.parts_path}blockdevices/{device_id}/"


def _lay_out(node: Node, inventory: Inventory) -> DiskLayout:
    """Return the common layout, with EFI partitions of the size that MAAS gives them."""
    # MAAS goes by how the machine boots, so existing designs have never had to get `boot_mode` right.
    node = replace(node, hardware=node.hardware.model_copy(update={"boot_mode": None}))
    added = {
        partition.id: (placed.disk, _ESP_BYTES - partition.size)
        for placed in lay_out_disks(node, inventory, _RAID_ALLOWANCE).disks
        for partition in placed.partitions
        # The design's own partitions are numbered from 1.
        if partition.role == "esp" and partition.number > len(placed.partitions)
    }
    # Each path to a disk shrinks alike, or they would pass for two disks.
    extra = {path.name: more for disk, more in added.values() for path in inventory.disks if is_one_disk(disk, path)}
    disks = tuple(disk.model_copy(update={"size": disk.size - extra.get(disk.name, 0)}) for disk in inventory.disks)
    layout = lay_out_disks(node, inventory.model_copy(update={"disks": disks}), _RAID_ALLOWANCE)
    layout.disks = [
        replace(
            placed, partitions=tuple(replace(p, size=_ESP_BYTES) if p.id in added else p for p in placed.partitions)
        )
        for placed in layout.disks
    ]
    return layout


def _boot_disk(layout: DiskLayout) -> PlacedDisk:
    """MAAS has one. Of several that could boot, it is the one with the most of what booting needs."""
    devices = {filesystem.mountpoint: filesystem.device for filesystem in layout.filesystems}

    def holds(disk: PlacedDisk) -> list[bool]:
        own = {partition.id for partition in disk.partitions}
        return [disk.boots, *(devices.get(mountpoint) in own for mountpoint in ("/boot/efi", "/boot", "/"))]

    return max(layout.disks, key=holds)
