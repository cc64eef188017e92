"""Builds an order's partitions, arrays, volumes and filesystems, and mounts them."""

from collections.abc import Sequence
from pathlib import Path

from drydock.agent import disks
from drydock.agent.block import signatures
from drydock.agent.block.filesystems import mkfs_command, uuid_for
from drydock.agent.block.multipath import SharedDisk
from drydock.agent.orders import Filesystem, InstallOrder, Partition, PartitionedDisk, RaidArray, VolumeGroup
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_DEVICE_TIMEOUT = "x-systemd.device-timeout="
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
        self._filesystems: list[Filesystem] = [{**entry, "uuid": uuid_for(entry)} for entry in order["filesystems"]]
        self.boot_disks: list[tuple[str, PartitionedDisk]] = []
        self.shared_disks: list[SharedDisk] = []

    def build(self) -> None:
        for disk in self._order["disks"]:
            if disk["partitions"]:
                self._partition(disk)
        for array in self._order["raid_arrays"]:
            self._create_array(array)
        for group in self._order["volume_groups"]:
            self._create_group(group)
        for filesystem in self._filesystems:
            self._shell.run(*mkfs_command(self._shell, filesystem), self._devices[filesystem["device"]])
        # GRUB names the root filesystem by UUID only if udev has made a link for it.
        if self._devices:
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

    def clear(self, disk: PartitionedDisk) -> str:
        """Find the disk afresh, erase its signatures, and return its name in this boot."""
        name = disks.confirm(self._shell, disk)
        for shared in self.shared_disks:
            if name in shared.spares:
                raise OrderError(
                    f"{name} shows what was just written to {shared.used}, so they are two paths to the same disk, "
                    "though no serial or WWN said so. Name only one of them in the design"
                )
        disks.erase(self._shell, name)
        return name

    def _partition(self, disk: PartitionedDisk) -> None:
        name = self.clear(disk)
        device = f"/dev/{name}"
        sector = int(self._shell.run("blockdev", "--getss", device))
        table = partition_table(device, disk["partitions"], sector)
        self._shell.run("sfdisk", "--quiet", "--lock", "--wipe-partitions=always", device, stdin=table)
        if disk["boots"]:
            self.boot_disks.append((device, disk))
            if self._order["boot_mode"] == "bios":
                # Some BIOSes pass over a disk whose protective MBR has no active partition.
                self._shell.run("sfdisk", "--quiet", "--lock", "--activate", device, "1")
        self._shell.run("udevadm", "settle")
        if spares := disks.other_paths(self._shell, name):
            self.shared_disks.append(SharedDisk(name, tuple(spares)))
        made = disks.partitions_of(name)
        for partition in disk["partitions"]:
            if partition["number"] not in made:
                raise OrderError(f"the kernel does not see the new partition {partition['name']} on {device}")
            self._add(partition["id"], made[partition["number"]])

    def _add(self, identifier: str, device: str) -> None:
        """A new device may line up with one from long before the last table, whose signatures nothing led to."""
        signatures.erase(Path(device))
        self._shell.run("udevadm", "settle")
        self._devices[identifier] = device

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
        self._add(array["id"], device)

    def _create_group(self, group: VolumeGroup) -> None:
        members = [self._devices[member] for member in group["members"]]
        only_these = f"--devices={','.join(members)}"
        # The service assumed this alignment and extent size when it sized the volumes.
        geometry = ("--dataalignment=1m", "--physicalextentsize=4m")
        self._shell.run("vgcreate", only_these, "--yes", *geometry, group["name"], *members)
        for volume in group["volumes"]:
            sized = (f"--name={volume['name']}", f"--size={volume['size']}b")
            self._shell.run("lvcreate", only_these, "--yes", "--wipesignatures=y", *sized, group["name"])
            self._add(volume["id"], f"/dev/{group['name']}/{volume['name']}")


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


def fstab(filesystems: Sequence[Filesystem]) -> str:
    lines = []
    for entry in _in_mount_order(filesystems):
        if entry["mountpoint"] or entry["type"] == "swap":
            check = 0 if entry["type"] in ("swap", "xfs") else 1 if entry["mountpoint"] == "/" else 2
            place = entry["mountpoint"] or "none"
            lines.append(f"UUID={entry['uuid']} {place} {entry['type']} {_patient(entry)} 0 {check}\n")
    return "".join(lines)


def _patient(entry: Filesystem) -> str:
    """systemd gives up on a device after 90 s, and then drops to its emergency shell or leaves a `nofail` mount out."""
    options = entry["options"]
    return options if entry["mountpoint"] == "/" or _DEVICE_TIMEOUT in options else f"{options},{_DEVICE_TIMEOUT}10min"


def _in_mount_order(filesystems: Sequence[Filesystem]) -> list[Filesystem]:
    return sorted(filesystems, key=lambda entry: entry["mountpoint"] or "none")
