"""The JSON that passes between the service and the agent: the hello, and the orders. Sizes are in bytes.

A ramdisk outlives the release that built it, so a key is never removed and never changes its meaning. To add one that
an agent must not ignore, raise `VERSION` and give the new number to just those orders that use the key.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

FIRST_VERSION = 1
"""The version of a hello or an order that names none."""
VERSION = 3
"""The newest version of order that this agent carries out."""
RESCUE_VERSION = 2
"""The first version that has the order to rescue."""
IMAGES_VERSION = 3
"""The first version that has whole-disk images and user data."""
ASKS_FIRST = "asks_first"
"""The ability to ask the service just before the first write to a disk."""
LINGERS = "lingers"
"""The ability to keep calling the service after the order has ended."""
ERASES_COPIES = "erases_copies"
"""The ability to erase signatures that wipefs does not see: further copies, and those inside other volumes."""
KNOWS_PATHS = "knows_paths"
"""The ability to set a system up for a disk that it reaches over several paths."""
CHECKS_FIRST = "checks_first"
"""The ability to set the clock, and to check an install's links, addresses and packages before the first write."""
SERVES_SSH = "serves_ssh"
"""The ability to let an order's `ssh_keys` log in while it is carried out."""
READS_COMPONENTS = "reads_components"
"""The ability to report DIMMs, PCI devices, link speeds and drives' health."""
PROVES_ERASURE = "proves_erasure"
"""The ability to verify an erasure with marks, and to report what ran on each disk."""
STANDS_BY = "stands_by"
"""The ability to wait after a task that gave no order, and then to say hello to the next task or to power off."""
KEXECS = "kexecs"
"""The ability to jump into a root filesystem that it has installed."""
ABILITIES = (
    ASKS_FIRST,
    LINGERS,
    ERASES_COPIES,
    KNOWS_PATHS,
    CHECKS_FIRST,
    SERVES_SSH,
    READS_COMPONENTS,
    PROVES_ERASURE,
    STANDS_BY,
    KEXECS,
)
Move = Literal["hello", "power_off"]
"""What the service can ask of an agent that stands by."""


class Hello(TypedDict):
    """An agent's first message: what its machine has, and what the agent can do."""

    inventory: Mapping[str, Any]
    order_version: int
    abilities: Sequence[str]
    is_listening: bool
    """Whether the NICs' neighbours and speeds are still to come, in a report of the kind `nics`."""


class Disk(TypedDict):
    """What identifies a disk, whose name may change between boots."""

    name: str
    size: int
    serial: str | None
    wwn: str | None
    bus_addresses: list[str]


class Partition(TypedDict):
    """A GPT partition. Other entries refer to a partition, an array or a volume by its `id`."""

    id: str
    number: int
    name: str
    start: int
    size: int
    role: str
    uuid: str | None


class PartitionedDisk(Disk):
    """A disk that an install overwrites."""

    boots: bool
    partitions: list[Partition]


class RaidArray(TypedDict):
    """A software RAID array."""

    id: str
    name: str
    level: int
    members: list[str]
    data_offset: int
    member_size: int


class Volume(TypedDict):
    """An LVM logical volume."""

    id: str
    name: str
    size: int


class VolumeGroup(TypedDict):
    """An LVM volume group."""

    name: str
    members: list[str]
    volumes: list[Volume]


class Filesystem(TypedDict):
    """A filesystem, or swap space, on the block device whose `id` is `device`."""

    device: str
    type: str
    mountpoint: str | None
    options: str
    uuid: str | None
    label: str | None


class RootImage(TypedDict):
    """The root filesystem to unpack. `path` is a URL path on the service."""

    path: str
    sha256: str
    size: int
    format: str
    mirrors: NotRequired[list[str]]
    """Root URLs of caches that may have `path` too. Nobody vouches for them."""


class UefiLoader(TypedDict):
    """The program in a whole-disk image that UEFI firmware is to start."""

    partition: int
    path: str
    """As firmware writes it, with backslashes."""


class WholeDisk(TypedDict):
    """How to write an `image` that is a whole disk. Its file is the disk's bytes, compressed with zstd."""

    disk: int
    """The index in `disks` of the one that takes it. That entry has no partitions."""
    size: int
    sector_size: int
    piece_size: int
    pieces: list[str]
    """The SHA-256 of each piece of the compressed file, so that none is written unchecked."""
    config_drive_start: int
    """The config drive has `CONFIG_DRIVE_SIZE` bytes from here."""
    loader: UefiLoader | None
    loader_chain: list[tuple[str, Any]]
    """The path and the `secure_boot.loaders.Loader` of that program, and then of the GRUB that it starts."""


CONFIG_DRIVE_SIZE = 64 * 2**20


class File(TypedDict):
    """A boot action's file or systemd unit."""

    path: str
    mode: int
    base64: str


class AptRepository(TypedDict):
    """A source of packages for the new system."""

    name: str
    url: str
    key: str | None
    options: list[str]
    distributions: list[str]
    subrepos: list[str]
    components: list[str]


class Signals(TypedDict):
    """Where boot actions report, and the `id` and `name` of each that must."""

    url: str
    key: str
    actions: list[dict[str, str]]


class ConfigDrive(TypedDict):
    """The FAT filesystem from which a whole-disk image configures itself. It holds secrets."""

    label: str
    files: dict[str, str]
    """The text of each file, by its path below the top."""
    token_mark: str
    """The text that stands in the files for the agent's token."""


class SystemSettings(TypedDict):
    """The part of an install order that all nodes share."""

    admin_user: str
    authorized_keys: list[str]
    ntp_servers: list[str]
    http_proxy: str | None
    no_proxy: list[str]
    repositories: list[AptRepository]
    remove_unlisted_repositories: bool


class Terms(TypedDict):
    """The part that every kind of order has."""

    version: int
    """The oldest version that can express this order."""
    asks_first: bool
    """Whether the service counts on the agent to ask before its first write."""
    rescue_keys: list[str]
    """SSH keys that may log in to the ramdisk if the order fails."""
    ssh_keys: list[str]
    """SSH keys that may log in to the ramdisk as soon as it has the order."""


DEVICE_KINDS = ("ethernets", "bonds", "vlans", "bridges")
"""The sections of an order's `netplan`."""
SECURE_BOOT_VERSION = 3
"""The first version that installs signed loaders."""
BRIDGES_VERSION = 3
"""The first version that checks the addresses of a bridge, and takes name servers from one."""


class InstallOrder(Terms, SystemSettings):
    """An order to write a system to the disks."""

    kind: Literal["install"]
    hostname: str
    fqdn: str
    boot_mode: Literal["bios", "uefi"]
    image: RootImage
    whole_disk: NotRequired[WholeDisk]
    """Needs `IMAGES_VERSION`."""
    disks: list[PartitionedDisk]
    raid_arrays: list[RaidArray]
    volume_groups: list[VolumeGroup]
    filesystems: list[Filesystem]
    netplan: Mapping[str, Any]
    check_network: bool
    """Whether to refuse the install if the node has no link, or another machine has its address."""
    kernel_arguments: list[str]
    files: list[File]
    units: list[File]
    packages: list[str]
    signals: Signals
    secure_boot: NotRequired[bool]
    """Whether the system must start under Secure Boot, though that may be off now. It needs `SECURE_BOOT_VERSION`."""
    config_drive: NotRequired[ConfigDrive]
    """For a whole-disk image. It needs `IMAGES_VERSION`."""
    user_data: NotRequired[str]
    """For the cloud-init of a root filesystem. It is a secret, and needs `IMAGES_VERSION`."""
    kexec: NotRequired[bool]
    """Whether to jump into the system once the report is taken. That report's `result` has `kexec` if it will."""


class EraseOrder(Terms):
    """An order to remove partition tables and signatures. A `full` one also overwrites every byte."""

    kind: Literal["erase"]
    full: bool
    disks: list[Disk]
    purge: bool
    """Whether the drives must erase themselves, with their own commands. That needs `PURGE_VERSION`."""


PURGE_VERSION = 2
Level = Literal["clear", "purge"]


def level_of(order: EraseOrder) -> Level | None:
    """None stands for signatures alone."""
    return "purge" if order.get("purge") else "clear" if order.get("full") else None


class ErasedDisk(TypedDict):
    """What was done to one disk of an order. There is one only for a disk whose marks were all gone afterwards."""

    name: str
    other_paths: list[str]
    """The order's other disks that turned out to be this one."""
    firmware: str | None
    is_raid_volume: bool
    method: str
    tool: str
    seconds: int
    marks: int
    notes: list[str]


class UnwritableDisk(TypedDict):
    """A drive that is in no inventory and no order, since it is read-only or shows no capacity."""

    name: str
    model: str | None
    serial: str | None


class Evidence(TypedDict):
    """The `result` of an erase order that went beyond signatures."""

    disks: list[ErasedDisk]
    raid_controllers: list[str]
    unwritable: list[UnwritableDisk]


class RescueOrder(Terms):
    """An order to let the `ssh_keys` in, and to leave the disks to whoever logs in."""

    kind: Literal["rescue"]


Order = InstallOrder | EraseOrder | RescueOrder


def array_size(level: int, count: int, each: int) -> int:
    """Return the size of a RAID array of `count` members, of which it uses `each` bytes."""
    return {0: each * count, 1: each, 5: each * (count - 1), 6: each * (count - 2), 10: each * count // 2}[level]


def too_old(needed: int, known: int) -> str:
    return (
        f"the ramdisk is too old: it knows orders up to version {known}, and this one needs {needed}. "
        "Rebuild it with `drydock image build --only ramdisk`. No disk was written"
    )
