"""The parts of MAAS's replies that the driver reads. Other fields come and go between versions, and are dropped."""

import re
from enum import IntEnum

from pydantic import AliasChoices, AliasPath, BaseModel, ConfigDict, Field

from drydock.objects.identity import Identity


class Status(IntEnum):
    """Only the numbers can be compared: the names follow no pattern."""

    NEW = 0
    COMMISSIONING = 1
    FAILED_COMMISSIONING = 2
    READY = 4
    DEPLOYED = 6
    BROKEN = 8
    DEPLOYING = 9
    ALLOCATED = 10
    FAILED_DEPLOYMENT = 11
    RELEASING = 12
    FAILED_RELEASING = 13
    ERASING = 14
    FAILED_ERASING = 15
    TESTING = 21
    FAILED_TESTING = 22


ABORTABLE = frozenset({Status.COMMISSIONING, Status.TESTING, Status.DEPLOYING, Status.ERASING})
BUSY = ABORTABLE | {Status.RELEASING}
"""MAAS moves a machine out of these by itself."""
RELEASABLE = frozenset(
    {
        Status.ALLOCATED,
        Status.DEPLOYED,
        Status.BROKEN,
        Status.FAILED_DEPLOYMENT,
        Status.FAILED_RELEASING,
        Status.FAILED_ERASING,
    }
)
FAILED = frozenset(
    {Status.FAILED_COMMISSIONING, Status.FAILED_TESTING, Status.FAILED_DEPLOYMENT, Status.FAILED_ERASING}
)
"""MAAS leaves a machine running in its own ramdisk after these."""
UNCOMMISSIONED = frozenset({Status.NEW, Status.FAILED_COMMISSIONING, Status.FAILED_TESTING})
_DISCOVERED = 6


class _Reply(BaseModel):
    model_config = ConfigDict(frozen=True, extra="ignore")


class Created(_Reply):
    id: int


class Named(_Reply):
    id: int
    name: str


class User(_Reply):
    username: str
    is_superuser: bool


class Version(_Reply):
    version: str | None = None

    @property
    def number(self) -> str | None:
        """Such as `3.4.10`. A region that has not heard from a controller yet does not know."""
        found = re.match(r"\d+\.\d+[.\d]*", self.version or "")
        return found[0] if found else None

    def is_before(self, major: int, minor: int) -> bool:
        return self.number is not None and tuple(map(int, self.number.split(".")[:2])) < (major, minor)


class BootResource(_Reply):
    name: str
    architecture: str


class Vlan(_Reply):
    id: int
    vid: int
    fabric_id: int
    name: str | None = None
    mtu: int
    dhcp_on: bool = False
    primary_rack: str | None = None
    secondary_rack: str | None = None
    relay_vlan: Created | None = None

    @property
    def path(self) -> str:
        return f"fabrics/{self.fabric_id}/vlans/{self.vid}/"


class Fabric(Named):
    vlans: tuple[Vlan, ...] = Field(min_length=1)

    @property
    def untagged(self) -> Vlan:
        """The one that the fabric was born with. Its `vid` may have been changed from 0."""
        return min(self.vlans, key=lambda vlan: vlan.id)


class Subnet(Named):
    cidr: str
    vlan: Vlan
    gateway_ip: str | None = None
    dns_servers: tuple[str, ...] | None = None


class IpRange(_Reply):
    type: str
    start_ip: str
    end_ip: str
    subnet: Created


class StaticRoute(Created):
    source: Created
    destination: Created
    gateway_ip: str
    metric: int


class _Holder(_Reply):
    system_id: str
    hostname: str


class AddressInUse(_Reply):
    ip: str
    alloc_type: int
    node_summary: _Holder | None = None

    @property
    def is_taken(self) -> bool:
        """An address that MAAS has only observed on the network can still be assigned."""
        return self.alloc_type != _DISCOVERED


class SshKey(_Reply):
    key: str


class Tag(_Reply):
    kernel_opts: str | None = None


class Tagged(_Reply):
    added: int


class PowerParameters(_Reply):
    """The password that comes with these is not kept."""

    power_address: str | None = None
    node_id: str | None = None


class Link(_Reply):
    ip_address: str | None = None


class Interface(Named):
    type: str
    mac_address: str | None = None
    vlan: Vlan | None = None
    links: tuple[Link, ...] = ()


class Space(Created):
    """A disk or a volume group."""

    available_size: int


class BlockDevice(Named):
    size: int
    serial: str | None = None
    model: str | None = None
    id_path: str | None = None
    tags: tuple[str, ...] = ()


class Raid(_Reply):
    virtual_device: Created


class Service(_Reply):
    name: str
    status: str


class PowerReading(_Reply):
    state: str


class ScriptResult(_Reply):
    name: str
    output: str | None = None
    stdout: str | None = None


class ProbedDisk(_Reply):
    id: str
    removable: bool = False
    partitions: tuple[object, ...] | None = None


class Resources(_Reply):
    """What the commissioning script prints, which is LXD's description of a machine."""

    disks: tuple[ProbedDisk, ...] = Field(
        validation_alias=AliasChoices(AliasPath("resources", "storage", "disks"), AliasPath("storage", "disks"))
    )


class ScriptResults(_Reply):
    results: tuple[ScriptResult, ...]


class _HardwareInfo(_Reply):
    system_serial: str | None = None


class Host(_Reply):
    """What machines and rack controllers have in common."""

    system_id: str = Field(pattern=r"^[A-Za-z0-9-]+$")
    hostname: str
    fqdn: str
    hardware_uuid: str | None = None
    hardware_info: _HardwareInfo = _HardwareInfo()
    interface_set: tuple[Interface, ...] = ()

    @property
    def nics(self) -> list[Interface]:
        return [interface for interface in self.interface_set if interface.type == "physical"]

    @property
    def identity(self) -> Identity:
        return Identity.of(self.hardware_uuid, self.hardware_info.system_serial, [nic.mac_address for nic in self.nics])

    def __str__(self) -> str:
        return f"{self.hostname} ({self.system_id})"


class Controller(Host):
    service_set: tuple[Service, ...] = ()

    @property
    def faults(self) -> list[str]:
        states = {service.name: service.status for service in self.service_set}
        return [
            f"{name} is {states.get(name, 'missing')}"
            for name in ("rackd", "http", "tftp", "dhcpd")
            if states.get(name) not in ("running", "off")
        ]


class Machine(Host):
    status: int
    status_name: str
    status_message: str | None = None
    commissioning_status_name: str | None = None
    testing_status_name: str | None = None
    owner: str | None = None
    locked: bool = False
    power_type: str | None = None
    power_state: str = "unknown"
    bios_boot_method: str | None = None
    distro_series: str | None = None
    cpu_count: int = 0
    memory: int = 0
    tag_names: tuple[str, ...] = ()
    boot_interface: Interface | None = None
    physicalblockdevice_set: tuple[BlockDevice, ...] = ()

    @property
    def path(self) -> str:
        return f"machines/{self.system_id}/"

    @property
    def parts_path(self) -> str:
        """Where its interfaces, disks and results are."""
        return f"nodes/{self.system_id}/"

    @property
    def boot_mac(self) -> str | None:
        return self.boot_interface.mac_address if self.boot_interface else None

    @property
    def boot_ip(self) -> str | None:
        links = self.boot_interface.links if self.boot_interface else ()
        return next((link.ip_address for link in links if link.ip_address), None)

    @property
    def holds_system(self) -> bool:
        return self.status == Status.DEPLOYED or (self.status == Status.BROKEN and bool(self.distro_series))

    @property
    def is_new_though_passed(self) -> bool:
        """MAAS takes the first commissioning after an unfinished enlistment for that enlistment, which ends in New.

        See the `enlisting` mark in metadataserver/api.py. An abort ends in New too, but shows in a script's status.
        """
        has_passed = self.commissioning_status_name == "Passed" and self.testing_status_name != "Aborted"
        return self.status == Status.NEW and has_passed

    @property
    def state(self) -> str:
        """With MAAS's latest event, which gives the reason for a failure."""
        is_news = self.status_message and self.status_message != self.status_name
        return f"{self.status_name} ({self.status_message})" if is_news else self.status_name
