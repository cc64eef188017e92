"""The HardwareProfile, HostProfile and BaremetalNode documents."""

from typing import Annotated, Literal

from pydantic import AliasChoices, BeforeValidator, Field

from drydock.objects.fields import BareBoolean, Closed, Mac, Open

CREDENTIAL_KEYS = ("credential", "credential_env", "credential_file")
OOB_KEYS = {
    "type": "The driver: `ipmi`, `redfish`, `libvirt`, `manual` or a plugin's name.",
    "network": "The Network on which the node's address is its BMC's.",
    "port": "The BMC's port, if it is not the protocol's usual one.",
    "account": "The user name on the BMC.",
    "credential": "The password.",
    "credential_env": "In place of `credential`: a variable of the service that starts with `DRYDOCK_SECRET_`.",
    "credential_file": "In place of `credential`: a file under `[design] secrets_dir`.",
    "system_id": "Redfish: the Id or the path of the system, if the BMC has several.",
    "use_ssl": "Redfish: `false` for plain HTTP.",
    "verify": "Redfish: `false` accepts any certificate.",
    "ca_file": "Redfish: the CA certificates that vouch for the BMC.",
    "fingerprint": "Redfish: the fingerprint of the BMC's certificate.",
    "virtual_media": "Redfish: `true` boots the installer from a virtual CD, with no DHCP or PXE.",
    "libvirt_uri": "libvirt: a `qemu+ssh://` URI.",
}
"""What the built-in drivers read from `oob`. The map is open, since a plugin may read more."""


class DeviceAlias(Open):
    address: str
    bus_type: str
    dev_type: str | None = None


class Hugepages(Open):
    size: str
    count: int = Field(ge=0)


class HardwareProfile(Closed):
    vendor: str | None = None
    generation: str | None = None
    hw_version: str | None = None
    bios_version: str | None = None
    boot_mode: Literal["bios", "uefi"] | None = None
    bootstrap_protocol: Literal["pxe", "usb", "hdd"] | None = None
    pxe_interface: int | None = None
    device_aliases: dict[str, DeviceAlias] = Field(default_factory=dict)
    cpu_sets: dict[str, str] = Field(default_factory=dict)
    hugepages: dict[str, Hugepages] = Field(default_factory=dict)


class Sriov(Open):
    vf_count: int = 0
    trustedmode: bool = Field(default=False, validation_alias=AliasChoices("trustedmode", "trustmode"))


class Interface(Open):
    device_link: str | None = None
    slaves: tuple[str, ...] = ()
    networks: tuple[str, ...] = ()
    sriov: Sriov | None = None


class Filesystem(Closed):
    mountpoint: str | None = None
    fstype: str = "ext4"
    mount_options: str = "defaults"
    fs_uuid: str | None = None
    fs_label: str | None = None


class Partition(Closed):
    name: str
    size: str | None = None
    bootable: bool = False
    part_uuid: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    volume_group: str | None = None
    raid_array: str | None = None
    filesystem: Filesystem | None = None


class DiskMatch(Closed):
    """Exactly one disk of the machine must fit all that is given."""

    serial: str | None = None
    wwn: str | None = None
    min_size: str | None = None
    max_size: str | None = None
    kind: Literal["hdd", "ssd", "nvme"] | None = None


class PhysicalDevice(Open):
    labels: dict[str, str] = Field(default_factory=dict)
    match: DiskMatch | None = None
    keep: bool = False
    volume_group: str | None = None
    raid_array: str | None = None
    partitions: tuple[Partition, ...] = ()


class LogicalVolume(Open):
    name: str
    size: str | None = None
    lv_uuid: str | None = None
    filesystem: Filesystem | None = None


class VolumeGroup(Open):
    vg_uuid: str | None = None
    logical_volumes: tuple[LogicalVolume, ...] = ()


class RaidArray(Closed):
    level: int = 1
    volume_group: str | None = None
    filesystem: Filesystem | None = None


class Storage(Open):
    physical_devices: dict[str, PhysicalDevice | None] = Field(default_factory=dict)
    raid_arrays: dict[str, RaidArray | None] = Field(default_factory=dict)
    volume_groups: dict[str, VolumeGroup | None] = Field(default_factory=dict)


def _flag_or_text(value: object) -> object:
    """Only `true` and `false` are flags: `intel_iommu: on` must reach the kernel as written."""
    if isinstance(value, BareBoolean):
        return value.truth if value.lower() in ("true", "false") else str(value)
    return value


KernelValue = Annotated[str | bool | None, BeforeValidator(_flag_or_text)]


class Platform(Closed):
    image: str | None = None
    kernel: str | None = None
    kernel_params: dict[str, KernelValue] = Field(default_factory=dict)


class HostMetadata(Closed):
    tags: tuple[str, ...] = ()
    owner_data: dict[str, str | None] = Field(default_factory=dict)
    rack: str | None = None
    boot_mac: Mac | None = None
    protected: bool = False


class HostProfile(Closed):
    host_profile: str | None = None
    hardware_profile: str | None = None
    primary_network: str | None = None
    oob: dict[str, str | None] = Field(default_factory=dict, repr=False)
    interfaces: dict[str, Interface | None] = Field(default_factory=dict)
    storage: Storage = Storage()
    platform: Platform = Platform()
    metadata: HostMetadata = HostMetadata()


class Address(Open):
    network: str
    address: str

    @property
    def is_static(self) -> bool:
        return self.address != "dhcp"


class BaremetalNode(HostProfile):
    addressing: tuple[Address, ...] = Field(min_length=1)
