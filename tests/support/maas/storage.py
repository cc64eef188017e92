"""The calls that lay out a machine's disks."""

import re

from tests.support.maas.machine import ALIGNMENT, machine_in
from tests.support.maas.protocol import chosen, found, require, route

_FILESYSTEMS = ("ext2", "ext4", "xfs", "fat32", "vfat", "swap", "ramfs", "tmpfs", "btrfs", "zfsroot")
_RAID_SUPERBLOCK = 128 * 2**10


@route("POST", "machines/{}/", "set_storage_layout")
def set_layout(region, params, key):
    machine = machine_in(region, key, "Ready")
    layouts = {"blank": machine.blank_storage, "flat": machine.flat_storage}
    require(params["storage_layout"] in layouts, "storage_layout")
    layouts[params["storage_layout"]]()
    return machine.view()


@route("GET", "nodes/{}/blockdevices/{}/")
def read_disk(region, params, key, disk_id):
    machine = machine_in(region, key)
    return machine.disk_view(found(machine.disks, disk_id, "BlockDevice"))


@route("POST", "nodes/{}/blockdevices/{}/", "set_boot_disk")
def set_boot_disk(region, params, key, disk_id):
    machine = machine_in(region, key, "Ready")
    machine.boot_disk = found(machine.disks, disk_id, "BlockDevice")
    return "OK"


def _check_uuid(params):
    digits = params.get("uuid", "").replace("-", "").lower()
    require("uuid" not in params or re.fullmatch(r"[0-9a-f]{12}4[0-9a-f]{3}[89ab][0-9a-f]{15}", digits), "uuid")


def _size(params, available):
    match = re.fullmatch(r"(\d+)(G?)", params.get("size", str(available)))
    require(match, "size")
    size = int(match[1]) * (10**9 if match[2] else 1) // ALIGNMENT * ALIGNMENT
    require(size >= ALIGNMENT, "size", f"Ensure this value is greater than or equal to {ALIGNMENT}.")
    require(size <= available, "size", "There is not enough free space.")
    return size


@route("POST", "nodes/{}/blockdevices/{}/partitions/")
def create_partition(region, params, key, disk_id):
    machine = machine_in(region, key, "Ready")
    disk = found(machine.disks, disk_id, "BlockDevice")
    _check_uuid(params)
    require(disk["type"] == "physical", "block_device", "Cannot create a partition table on a logical volume.")
    return machine.add_partition(disk, _size(params, machine.available(disk)), params.flag("bootable"))


def _holder(machine, disk_id, partition_id):
    disk = found(machine.disks, disk_id, "BlockDevice")
    return found({one["id"]: one for one in disk["partitions"]}, partition_id, "Partition") if partition_id else disk


@route("POST", "nodes/{}/blockdevices/{}/", "format")
@route("POST", "nodes/{}/blockdevices/{}/partition/{}", "format")
def make_filesystem(region, params, key, disk_id, partition_id=None):
    holder = _holder(machine_in(region, key, "Ready", "Allocated"), disk_id, partition_id)
    require(params["fstype"] in _FILESYSTEMS, "fstype")
    _check_uuid(params)
    require(not holder.get("partitions"), "__all__", "Cannot format block device with a partition table.")
    holder["filesystem"] = {name: params[name] for name in ("fstype", "label", "uuid") if name in params}
    return holder


@route("POST", "nodes/{}/blockdevices/{}/", "mount")
@route("POST", "nodes/{}/blockdevices/{}/partition/{}", "mount")
def mount(region, params, key, disk_id, partition_id=None):
    machine = machine_in(region, key, "Ready", "Allocated")
    holder, point = _holder(machine, disk_id, partition_id), params["mount_point"]
    require(holder["filesystem"], "__all__", "Cannot mount an unformatted partition or block device.")
    if holder["filesystem"]["fstype"] != "swap":
        require(point.startswith("/"), "mount_point")
        require(point not in machine.mounts(), "__all__", f"Another filesystem is already mounted at {point}.")
    holder["filesystem"] |= {"mount_point": point, "mount_options": params.get("mount_options", "")}
    return holder


def _take_members(machine, params, fstype):
    disks = {key: disk for key, disk in machine.disks.items() if not disk["filesystem"] and not disk["partitions"]}
    parts = {one["id"]: one for disk in machine.disks.values() for one in disk["partitions"] if not one["filesystem"]}
    members = [chosen(disks, key, "block_devices") for key in params.all("block_devices")]
    members += [chosen(parts, key, "partitions") for key in params.all("partitions")]
    require(members, "__all__", "At least one valid block device or partition is required.")
    for member in members:
        member["filesystem"] = {"fstype": fstype}
    return [member["size"] for member in members]


@route("POST", "nodes/{}/volume-groups/")
def create_group(region, params, key):
    machine = machine_in(region, key, "Ready")
    sizes = _take_members(machine, params, "lvm-pv")
    size = (sum(sizes) // ALIGNMENT - len(sizes)) * ALIGNMENT
    return region.add(machine.groups, "group", name=params["name"], size=size, available_size=size)


@route("GET", "nodes/{}/volume-group/{}/")
def read_group(region, params, key, group_id):
    return found(machine_in(region, key).groups, group_id, "VolumeGroup")


@route("POST", "nodes/{}/volume-group/{}/", "create_logical_volume")
def create_volume(region, params, key, group_id):
    machine = machine_in(region, key, "Ready")
    group = found(machine.groups, group_id, "VolumeGroup")
    taken = [disk["name"].partition("-")[2] for disk in machine.disks.values()]
    require(params["name"] not in taken, "__all__", "Block device with this Node config and Name already exists.")
    require(group["available_size"], "__all__", "The volume group cannot hold any more logical volumes.")
    size = _size(params, group["available_size"])
    group["available_size"] -= size
    volume = machine.add_disk(f"{group['name']}-{params['name']}", size, "virtual")
    return {name: volume[name] for name in ("id", "name", "size")}


@route("POST", "nodes/{}/raids/")
def create_raid(region, params, key):
    machine = machine_in(region, key, "Ready")
    require(params["level"] in ("raid-0", "raid-1", "raid-5", "raid-6", "raid-10"), "level")
    sizes = _take_members(machine, params, "raid")
    count = len(sizes)
    share = {"raid-0": count, "raid-1": 1, "raid-5": count - 1, "raid-6": count - 2, "raid-10": count // 2}
    size = min(sizes) * share[params["level"]] - _RAID_SUPERBLOCK
    return {"size": size, "virtual_device": machine.add_disk(params["name"], size, "virtual")}
