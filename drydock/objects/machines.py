"""What is known about physical machines, as opposed to what a design wants of them."""

import base64
import hashlib
import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from enum import StrEnum
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from drydock.objects.fields import Mac
from drydock.objects.identity import Identity, Kind, are_distinct
from drydock.objects.life_cycle import NodeState as NodeState
from drydock.objects.mail import Ramdisk

ShortText = Annotated[str, Field(max_length=256, pattern=r"^[^\x00-\x1f\x7f]*$")]
BootMode = Literal["bios", "uefi"]
# The names that the kernel and udev give to a NIC on USB.
_USB_NAME = re.compile(r"usb\d+|idrac|enx[0-9a-f]{12}|en\w+\du\d\w*")

# A machine wrote this, and people paste it into a shell. An Ed25519 key is 51 bytes, so its base64 has no padding.
_KNOWN_HOST = re.compile(r"([0-9a-f.:]+) (ssh-ed25519 [A-Za-z0-9+/]{68})")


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


class DiskHealth(_Observed):
    """What a drive says of itself through SMART."""

    passed: bool
    """The drive's own verdict. A drive that fails it expects to die soon."""
    power_on_hours: int | None = Field(default=None, ge=0)
    wear_percent: int | None = Field(default=None, ge=0)
    """How much of a solid-state drive's rated life is used. It can pass 100."""
    media_errors: int | None = Field(default=None, ge=0)
    """NVMe's media errors, ATA's reallocated sectors, or SCSI's grown defects."""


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
    content_id: ShortText | None = None
    """The UUIDs of its partition table or of whatever else fills it, which every path to it shows alike."""
    health: DiskHealth | None = None
    """None if it has no SMART, as with a RAID controller's volume or a virtual disk."""
    volume: ShortText | None = None
    """The volume of the design's `raid` that it is. The service adds this, from what the BMC says."""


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
    speed_mbps: int | None = Field(default=None, ge=0)
    """0 if it has no link, and None if the speed is not known."""


class Dimm(_Observed):
    """A memory module, as the firmware's SMBIOS table describes it."""

    slot: ShortText
    size_mib: int = Field(ge=0)
    type: ShortText | None = None
    speed_mts: int | None = Field(default=None, ge=0)
    """The speed that it runs at, in megatransfers a second."""
    vendor: ShortText | None = None
    part_number: ShortText | None = None
    serial: ShortText | None = None


class PciDevice(_Observed):
    """One function of a PCI card, or of a controller on the board."""

    address: ShortText
    kind: ShortText
    """`gpu`, `accelerator`, `network`, `storage` or `other`. A BMC's own display adapter counts as a `gpu`."""
    id: ShortText
    """The vendor's and the device's number, such as `10de:20b5`."""
    vendor: ShortText | None = None
    model: ShortText | None = None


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
    bmc_mac: Mac | None = None
    cpu_count: int = Field(ge=0)
    cpu_model: ShortText | None = None
    memory_mib: int = Field(ge=0)
    disks: tuple[Disk, ...] = Field(max_length=1024)
    """Fixed, writable disks: no optical, removable or virtual media."""
    nics: tuple[Nic, ...] = Field(max_length=1024)
    dimms: tuple[Dimm, ...] = Field(default=(), max_length=1024)
    """The slots that are filled. Older ramdisks and MAAS report neither these, nor PCI devices, speeds or health."""
    pci_devices: tuple[PciDevice, ...] = Field(default=(), max_length=1024)
    """Without the bridges and the processors' own peripherals, of which a server has hundreds."""

    @property
    def identity(self) -> Identity:
        """A BMC shows itself to its host as a USB NIC, often with one MAC on every host. That MAC is left out."""
        has_cards = any(nic.bus_addresses for nic in self.nics)

        def is_on_usb(nic: Nic) -> bool:
            return not nic.bus_addresses and (has_cards or _USB_NAME.fullmatch(nic.name) is not None)

        macs = [nic.mac for nic in self.nics if nic.mac == self.boot_mac or not is_on_usb(nic)]
        return Identity.of(self.uuid, self.serial, macs)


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


class Login(BaseModel):
    """Where root can log in to one boot of the ramdisk."""

    model_config = ConfigDict(frozen=True)

    address: str
    host_key: str

    @classmethod
    def of(cls, known_host: str) -> "Login | None":
        """Read a line of known_hosts, or return None if it is not one."""
        if found := _KNOWN_HOST.fullmatch(known_host):
            with suppress(ValueError):
                return cls(address=str(ipaddress.ip_address(found[1])), host_key=found[2])
        return None

    @property
    def fingerprint(self) -> str:
        """As ssh shows it at the first connection."""
        digest = hashlib.sha256(base64.b64decode(self.host_key.split()[1])).digest()
        return f"SHA256:{base64.b64encode(digest).decode().rstrip('=')}"

    def __str__(self) -> str:
        return f"ssh root@{self.address} (host key {self.host_key}, fingerprint {self.fingerprint})"


class Rescue(BaseModel):
    """A node's stay in rescue mode, and what it takes to put the node back as it was."""

    model_config = ConfigDict(frozen=True)

    former_state: NodeState
    had_system: bool
    """Whether it was installed, or ran somebody's system. If not, it is left off afterwards."""
    boot_mode: BootMode | None
    """The mode to ask its BMC for. None keeps the present one."""
    since: float
    login: Login | None
    """None from the moment that a task sets about stopping that ramdisk."""
    keys: tuple[str, ...] = ()
    """The public keys that may log in."""

    def login_to(self, boot: Ramdisk | None) -> Login | None:
        """There is a `boot` until a task sees that the machine is off. Each one has a host key of its own."""
        if boot is None or self.login is None:
            return None
        return self.login if boot.known_host is None else Login.of(boot.known_host)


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
    written_disks: tuple[Disk, ...] = ()
    """Those that its last install was ordered to write, if its design had a `pick`."""
    outfit: str | None = None
    """A digest of the data disks and firewall that a cluster added to its last install."""
    host_key: str | None = None
    """The public SSH host key that its system reported at its first boot."""
    image: ImageRef | None = None
    """What was last installed on it, where the node driver knows its images by digest."""
    serial: str | None = None
    """The design's `metadata.serial`, as `boot_mac` is the design's."""
    rescue: Rescue | None = None
    ramdisk_until: float | None = None
    """If its last boot was an inspection that left it waiting in the ramdisk: when that ramdisk is to power it off."""
    shared_identifiers: frozenset[str] = Field(default=frozenset(), exclude=True)
    """Those of `identifiers` that another machine has too. The store keeps them, and ignores a step's changes."""

    @property
    def reported(self) -> Identity:
        """`identity`, without the values that have been found to be placeholders since it was stored."""
        return self.identity.updated(Identity())

    @property
    def inspected(self) -> Identity:
        """What the machine said of itself at its last boot."""
        return self.inventory.identity if self.inventory else Identity()

    @property
    def identifiers(self) -> frozenset[str]:
        """The keys of all that its BMC, its design and the machine itself know it by."""
        return self.reported.keys | Identity.of(macs=[self.boot_mac]).keys | self.inspected.keys

    @property
    def own_bmc_address(self) -> str | None:
        """The address of its BMC, unless that controls several machines or has none."""
        address, _, rest = (self.bmc or "").partition(" ")
        return address if address and "system " not in rest else None

    def is_distinct_from(self, other: "NodeRecord") -> bool:
        """Whether what was seen of the two shows two machines. What their designs say does not count."""
        shared = self.shared_identifiers | other.shared_identifiers
        return (
            are_distinct(self.reported, other.reported, shared)
            or are_distinct(self.inspected, other.inspected, shared)
            or any(
                not one.identity.is_ipmi_guid and one.reported.uuid_differs_from(another.inspected)
                for one, another in ((self, other), (other, self))
            )
        )

    def clash_with(self, other: "NodeRecord") -> str | None:
        """Name what shows that the two nodes are bound to one machine, or return None if they are not.

        Two BMCs that nothing tells apart are taken for two machines if the nodes are known by different MACs, or if
        all that they have in common is known to be shared.
        """
        for one, another in ((self, other), (other, self)):
            is_listed_there = one.boot_mac in set(another.identity.macs) - set(one.identity.macs)
            if one.boot_mac and (one.boot_mac == another.boot_mac or is_listed_there):
                return f"{Kind.MAC} {one.boot_mac}"
        common = self.identifiers & other.identifiers
        if not common or self.is_distinct_from(other):
            return None
        mine, theirs = ({key for key in one.identifiers if key.startswith(Kind.MAC)} for one in (self, other))
        is_known_to_be_shared = common <= self.shared_identifiers | other.shared_identifiers
        if self.bmc != other.bmc and (is_known_to_be_shared or (mine and theirs and mine.isdisjoint(theirs))):
            return None
        return self.describe(common)

    def describe(self, keys: frozenset[str]) -> str:
        """Name those of its identifiers that are among `keys`."""
        own = self.inspected
        known = (
            (self.reported, keys),
            (Identity.of(own.uuid, own.serial, [*own.macs, self.boot_mac]), keys - self.reported.keys),
        )
        return ", ".join(identity.describe(wanted) for identity, wanted in known if identity.keys & wanted)
