"""What is known about physical machines, as opposed to what a design wants of them."""

from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from drydock.objects.fields import Mac
from drydock.objects.identity import Identity
from drydock.objects.life_cycle import NodeState as NodeState

ShortText = Annotated[str, Field(max_length=256, pattern=r"^[^\x00-\x1f\x7f]*$")]
BootMode = Literal["bios", "uefi"]


class PowerState(StrEnum):
    ON = "on"
    OFF = "off"
    CHANGING = "changing"


class BootDevice(StrEnum):
    NETWORK = "network"
    DISK = "disk"


class _Observed(BaseModel):
    """Unknown keys are dropped, so that a newer ramdisk works with an older service."""

    model_config = ConfigDict(frozen=True, extra="ignore")


class Disk(_Observed):
    name: ShortText
    """The kernel's name for this boot, such as `sda`."""
    size: int = Field(ge=0)
    blank: bool
    """Whether it holds no partition table and no other signature."""
    serial: ShortText | None = None
    wwn: ShortText | None = None
    model: ShortText | None = None
    rotational: bool = False
    bus_addresses: tuple[ShortText, ...] = ()
    """In the form of a device alias: `scsi@0:2.0.0`, `pci@0000:01:00.0`, `path@pci-0000:3b:00.0-scsi-0:2:0:0`.

    A `scsi` address begins with a host number, which can change between boots. A `path` is a name in /dev/disk/by-path.
    """
    transport: ShortText | None = None
    """As lsblk names it, such as `sata`, `sas`, `fc`, `nvme` or `usb`. A RAID controller's volume has none."""
    sector_size: int | None = Field(default=None, ge=0)
    """Of a logical sector, in bytes. Older ramdisks report neither this, nor the transport, nor a `path`."""


class Neighbour(_Observed):
    """The switch at the other end of a cable, as it announces itself through LLDP."""

    chassis: ShortText | None = None
    port: ShortText | None = None
    name: ShortText | None = None


class Nic(_Observed):
    name: ShortText
    mac: Mac
    bus_addresses: tuple[ShortText, ...] = ()
    neighbour: Neighbour | None = None


class Inventory(_Observed):
    """What the agent reports. It comes from an untrusted machine."""

    uuid: ShortText | None = None
    serial: ShortText | None = None
    vendor: ShortText | None = None
    product: ShortText | None = None
    boot_mode: BootMode
    boot_mac: Mac | None = None
    boot_ip: ShortText | None = None
    bmc_address: ShortText | None = None
    """As the machine's own BMC gave it, in band."""
    cpu_count: int = Field(ge=0)
    cpu_model: ShortText | None = None
    memory_mib: int = Field(ge=0)
    disks: tuple[Disk, ...] = Field(max_length=1024)
    """Fixed, writable disks: no optical, removable or virtual media."""
    nics: tuple[Nic, ...] = Field(max_length=1024)

    @property
    def identity(self) -> Identity:
        return Identity.of(self.uuid, self.serial, [nic.mac for nic in self.nics])


def _known_or_unknown(stored: object) -> object:
    return stored if stored in tuple(NodeState) else NodeState.UNKNOWN


class ImageRef(BaseModel):
    """One version of an image: what its name stood for at some moment."""

    model_config = ConfigDict(frozen=True)

    name: str
    sha256: str
    format: str


@dataclass(frozen=True, slots=True)
class NodeLock:
    """A person's order that nothing may disrupt a node. It is stored, so no design can take it away."""

    reason: str
    user: str | None
    since: float

    def __str__(self) -> str:
        return f"locked by {self.user} on {datetime.fromtimestamp(self.since, UTC):%Y-%m-%d %H:%M} UTC: {self.reason}"


class Labelling(BaseModel):
    """The labels and rack that a relabel last gave a deployed node."""

    model_config = ConfigDict(frozen=True)

    over: str
    """The digest of the design that the node was deployed from at the time."""
    labels: dict[str, str]
    rack: str | None


class NodeStanding(BaseModel):
    """The part of a NodeRecord that is quick to read for a whole site."""

    model_config = ConfigDict(frozen=True)

    name: str
    state: Annotated[NodeState, BeforeValidator(_known_or_unknown)]
    power: PowerState | None = None
    design_digest: str | None = None
    """The design that the node was last deployed from."""
    relabelled: Labelling | None = None

    @property
    def labelling(self) -> Labelling | None:
        """`relabelled`, unless the node has since been deployed from another design."""
        return self.relabelled if self.relabelled and self.relabelled.over == self.design_digest else None


class NodeRecord(NodeStanding):
    """A node's name bound to one machine, and what was last done to it."""

    identity: Identity
    """As the BMC reported it."""
    bmc: str | None
    """Where that BMC was reached."""
    boot_mac: str | None = None
    inventory: Inventory | None = None
    inventory_at: float | None = None
    """When the machine reported it."""
    inspected_at: float | None = None
    """When its devices got their names, and its NICs listened for their neighbours."""
    owned_disks: tuple[Disk, ...] = ()
    """Disks that Drydock has ordered written, or that were blank when it did. Stored with the order."""
    outfit: str | None = None
    """A digest of the data disks and firewall that a cluster added to its last install."""
    host_key: str | None = None
    """The public SSH host key that its system reported at its first boot."""
    image: ImageRef | None = None
    """What was last installed on it, where the node driver knows its images by digest."""

    @property
    def identifiers(self) -> frozenset[str]:
        """Where neither the BMC nor the design names the machine, its first inventory does."""
        known = self.identity.keys | Identity.of(macs=[self.boot_mac]).keys
        return known or (self.inventory.identity.keys if self.inventory else known)
