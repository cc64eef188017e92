"""Builds an order's partitions, arrays, volumes and filesystems, and mounts them."""

import json
import secrets
import uuid
from collections.abc import Sequence
from pathlib import Path

from drydock.agent import disks
from drydock.agent.orders import Filesystem, InstallOrder, Partition, PartitionedDisk, RaidArray, VolumeGroup
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_PARTITION_TYPES = {
    "bios_boot": "21686148-6449-6E6F-744E-656564454649",
    "esp": "C12A7328-F81F-11D2-BA4B-00A0C93EC93B",
    "linux": "0FC63DAF-8483-4772-8E79-3D69D8477DE4",
    "lvm": "E6D6D379-F507-44C2-A23C-238F2A3DF928",
    "raid": "A19D880F-05FC-4D3B-A006-743F0F84911E",
    "swap": "0657FD6D-A4AB-43C4-84E5-0933C84B4F4F",
}


class Storage:
    """The block devices and filesystems of one install."""

    def __init__(self, shell: Shell, order: InstallOrder) -> None:
        self._shell = shell
        self._order = order
        self._devices: dict[str, str] = {}
        self._filesystems: list[Filesystem] = [{**entry, "uuid": _uuid_for(entry)} for entry in order["filesystems"]]
        self.boot_disks: list[tuple[str, PartitionedDisk]] = []

    def check_group_names(self, disk_names: Sequence[str]) -> None:
        """Two volume groups of one name would leave the installed system unable to activate either."""
        wanted = {group["name"] for group in self._order["volume_groups"]}
        if not wanted:
            return
        ours = {path for name in disk_names for path in (f"/dev/{name}", *disks.partitions_of(name).values())}
        report = self._shell.run("pvs", "--readonly", "--reportformat=json", "--options=pv_name,vg_name")
        for volume in json.loads(report)["report"][0]["pv"]:
            if volume["vg_name"] in wanted and volume["pv_name"].startswith("/") and volume["pv_name"] not in ours:
                raise OrderError(
                    f"{volume['pv_name']} is not part of this install but holds a volume group named "
                    f"{volume['vg_name']}: erase that disk, or give the new group another name"
                )

    def build(self) -> None:
        for disk in self._order["disks"]:
            self._partition(disk)
        for array in self._order["raid_arrays"]:
            self._create_array(array)
        for group in self._order["volume_groups"]:
            self._create_group(group)
        for filesystem in self._filesystems:
            self._shell.run(*mkfs_command(filesystem), self._devices[filesystem["device"]])
        # GRUB names the root filesystem by UUID only if udev has made a link for it.
        self._shell.run("udevadm", "trigger", "--settle", *self._devices.values())

    def device(self, identifier: str) -> str:
        return self._devices[identifier]

    def mount(self, root: Path) -> None:
        # The design's mount options are left out, since `ro` or `noexec` would stop the install.
        for filesystem in _in_mount_order(self._filesystems):
            if filesystem["mountpoint"]:
                place = root / filesystem["mountpoint"].lstrip("/")
                place.mkdir(parents=True, exist_ok=True)
                self._shell.run("mount", "-t", filesystem["type"], self._devices[filesystem["device"]], place)

    def fstab(self) -> str:
        return fstab(self._filesystems)

    def _partition(self, disk: PartitionedDisk) -> None:
        name = disks.confirm(self._shell, disk)
        device = f"/dev/{name}"
        disks.erase(self._shell, name)
        sector = int(self._shell.run("blockdev", "--getss", device))
        table = partition_table(device, disk["partitions"], sector)
        self._shell.run("sfdisk", "--quiet", "--lock", "--wipe-partitions=always", device, stdin=table)
        if disk["boots"]:
            self.boot_disks.append((device, disk))
            if self._order["boot_mode"] == "bios":
                # Some BIOSes pass over a disk whose protective MBR has no active partition.
                self._shell.run("sfdisk", "--quiet", "--lock", "--activate", device, "1")
        self._shell.run("udevadm", "settle")
        made = disks.partitions_of(name)
        for partition in disk["partitions"]:
            if partition["number"] not in made:
                raise OrderError(f"the kernel does not see the new partition {partition['name']} on {device}")
            self._devices[partition["id"]] = made[partition["number"]]

    def _create_array(self, array: RaidArray) -> None:
        device = f"/dev/md/{array['name']}"
        members = [self._devices[member] for member in array["members"]]
        self._shell.run(
            *("mdadm", "--create", device, "--run", "--metadata=1.2", "--homehost=any", f"--level={array['level']}"),
            *([f"--size={array['member_size'] // 1024}K"] if array["level"] else []),
            *(f"--data-offset={array['data_offset'] // 1024}K", f"--raid-devices={len(members)}", *members),
        )
        self._shell.run("udevadm", "settle")
        if array["level"]:
            # The first synchronisation would slow the install, so it is left to the installed system.
            Path("/sys/block", Path(device).resolve().name, "md/sync_action").write_text("frozen")
        self._shell.run("wipefs", "--all", device)
        self._devices[array["id"]] = device

    def _create_group(self, group: VolumeGroup) -> None:
        members = [self._devices[member] for member in group["members"]]
        only_these = f"--devices={','.join(members)}"
        # The service assumed this alignment and extent size when it sized the volumes.
        geometry = ("--dataalignment=1m", "--physicalextentsize=4m")
        self._shell.run("vgcreate", only_these, "--yes", *geometry, group["name"], *members)
        for volume in group["volumes"]:
            sized = (f"--name={volume['name']}", f"--size={volume['size']}b")
            self._shell.run("lvcreate", only_these, "--yes", "--wipesignatures=y", *sized, group["name"])
            self._devices[volume["id"]] = f"/dev/{group['name']}/{volume['name']}"


def partition_table(device: str, partitions: Sequence[Partition], sector: int) -> str:
    """Return a script for sfdisk, which takes a partition's number from the end of its device name."""
    lines = ["label: gpt"]
    for partition in partitions:
        fields = [
            f"start={partition['start'] // sector}",
            f"size={partition['size'] // sector}",
            f"type={_PARTITION_TYPES[partition['role']]}",
            f'name="{partition["name"]}"',
            *([f"uuid={partition['uuid']}"] if partition["uuid"] else []),
        ]
        lines.append(f"{device}p{partition['number']}: {', '.join(fields)}")
    return "\n".join([*lines, ""])


def mkfs_command(filesystem: Filesystem) -> list[str]:
    kind, identifier = filesystem["type"], _uuid_for(filesystem)
    command = {
        "swap": ["mkswap", "--force", "--uuid", identifier],
        "vfat": ["mkfs.vfat", "-I", "-i", identifier.replace("-", "")],
        "xfs": ["mkfs.xfs", "-q", "-f", "-m", f"uuid={identifier}"],
    }.get(kind, [f"mkfs.{kind}", "-q", "-F", "-U", identifier])
    return command + (["-n" if kind == "vfat" else "-L", filesystem["label"]] if filesystem["label"] else [])


def fstab(filesystems: Sequence[Filesystem]) -> str:
    lines = []
    for entry in _in_mount_order(filesystems):
        if entry["mountpoint"] or entry["type"] == "swap":
            check = 0 if entry["type"] in ("swap", "xfs") else 1 if entry["mountpoint"] == "/" else 2
            place = entry["mountpoint"] or "none"
            lines.append(f"UUID={entry['uuid']} {place} {entry['type']} {entry['options']} 0 {check}\n")
    return "".join(lines)


def _in_mount_order(filesystems: Sequence[Filesystem]) -> list[Filesystem]:
    return sorted(filesystems, key=lambda entry: entry["mountpoint"] or "none")


def _uuid_for(filesystem: Filesystem) -> str:
    """Return the UUID in the letter case of udev's links, which fstab must match."""
    if filesystem["type"] == "vfat":
        return str(filesystem["uuid"] or f"{secrets.token_hex(2)}-{secrets.token_hex(2)}").upper()
    return str(filesystem["uuid"] or uuid.uuid4()).lower()
