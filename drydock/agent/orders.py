"""The JSON that passes between the service and the agent: the hello, and the orders. Sizes are in bytes.

A ramdisk outlives the release that built it, so a key is never removed and never changes its meaning. To add one that
an agent must not ignore, raise `VERSION` and give the new number to just those orders that use the key.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NotRequired, TypedDict

FIRST_VERSION = 1
"""The version of a hello or an order that names none."""
VERSION = 2
"""The newest version of order that this agent carries out."""
RESCUE_VERSION = 2
"""The first version that has the order to rescue."""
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
ABILITIES = (
    ASKS_FIRST,
    LINGERS,
    ERASES_COPIES,
    KNOWS_PATHS,
    CHECKS_FIRST,
    SERVES_SSH,
    READS_COMPONENTS,
    PROVES_ERASURE,
)


class Hello(TypedDict):
    """An agent's first message: what its machine has, and what the agent can do."""

    inventory: Mapping[str, Any]
    order_version: int
    abilities: Sequence[str]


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


class InstallOrder(Terms, SystemSettings):
    """An order to write a system to the disks."""

    kind: Literal["install"]
    hostname: str
    fqdn: str
    boot_mode: Literal["bios", "uefi"]
    image: RootImage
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
