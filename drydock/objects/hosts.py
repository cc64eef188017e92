"""The HardwareProfile, HostProfile and BaremetalNode documents."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, AliasChoices, BeforeValidator, Field, model_validator

from drydock.objects.fields import BareBoolean, Closed, Mac, Open
from drydock.objects.hardware.bios_design import BiosSettings
from drydock.objects.hardware.firmware_design import FirmwareBaseline
from drydock.objects.hardware.raid_design import RaidVolumes

CREDENTIAL_KEYS = ("credential", "credential_env", "credential_file")
OLD_CREDENTIAL_KEYS = ("old_credential_env", "old_credential_file")
INSTALL_ONLY_FIELDS = ("authorized_keys", "dns", "ntp_servers", "proxy", "repositories", "user_data")
PRIVILEGE_LEVELS = ("ADMINISTRATOR", "OPERATOR", "USER")
"""Those of an IPMI session. The first is ipmitool's default."""
CONSOLE_WAYS = ("ssh", "ipmi", "none")
OOB_KEYS = {
    "type": "The driver: `ipmi`, `redfish`, `libvirt`, `manual` or a plugin's name.",
    "network": "The Network on which the node's address is its BMC's.",
    "mac": "The MAC of the BMC's own port. The netboot driver's DHCP server gives it the BMC's address.",
    "port": "The BMC's port, if it is not the protocol's usual one.",
    "account": "The user name on the BMC.",
    "privilege_level": "For `ipmi`, the level to log in at: `ADMINISTRATOR` (the default), `OPERATOR` or `USER`.",
    "credential": "The password.",
    "credential_env": "In place of `credential`: a variable of the service that starts with `DRYDOCK_SECRET_`.",
    "credential_file": "In place of `credential`: a file under `[design] secrets_dir`.",
    "old_credential_env": "Like `credential_env`, for the old or factory password that `set_bmc_passwords` replaces.",
    "old_credential_file": "Like `credential_file`, in place of `old_credential_env`.",
    "system_id": "Redfish: the Id or the path of the system, if the BMC has several. libvirt: the domain's name.",
    "cipher_suite": "IPMI: the cipher suite's number.",
    "use_ssl": "Redfish: `false` for plain HTTP.",
    "verify": "Redfish: `false` accepts any certificate.",
    "ca_file": "Redfish: the CA certificates that vouch for the BMC.",
    "fingerprint": "Redfish: the fingerprint of the BMC's certificate.",
    "tls_ciphers": "Redfish: an OpenSSL cipher list, for a BMC that has only old ciphers.",
    "tls_min_version": "Redfish: the oldest TLS version to accept, from `1.0` to `1.3`.",
    "tls_legacy_renegotiation": "Redfish: `true` accepts a BMC whose TLS lacks secure renegotiation.",
    "virtual_media": "Redfish: `true` boots the installer from a virtual CD, with no DHCP or PXE.",
    "console": "`none` keeps Drydock off the console. Redfish: `ipmi` in place of `ssh` takes serial-over-LAN.",
    "console_port": "Redfish: the port of the console's SSH or IPMI, if it is not the usual one.",
    "ssh_fingerprint": "Redfish: the fingerprint of the BMC's SSH host key, as in `SHA256:...`, for the console.",
    "libvirt_uri": "libvirt: a `qemu+ssh://` URI.",
}
"""What the built-in drivers read from `oob`. The map is open, since a plugin may read more."""


class DeviceAlias(Open):
    """A name for the disk or NIC at a bus address."""

    address: str
    """Such as `0000:01:00.0` or `0:2.0.0`. For a NIC also `regexp:PATTERN`."""
    bus_type: str
    """Such as `pci` or `scsi`. With `path`, the address is a disk's name in `/dev/disk/by-path`."""
    dev_type: str | None = None
    """For information."""


class Hugepages(Open):
    """For kernel parameters, as `hardwareprofile:hugepages.NAME.size` and `.count`."""

    size: str
    """Such as `1G`."""
    count: int = Field(ge=0)


class HardwareProfile(Closed):
    """A model of server."""

    vendor: str | None = None
    model: str | None = None
    """As its BMC reports it, and `drydock probe` shows it. `firmware` needs it, and goes to no other model."""
    generation: str | None = None
    hw_version: str | None = None
    bios_version: str | None = None
    """A note. It flashes nothing."""
    firmware: FirmwareBaseline = Field(default_factory=dict)
    """The wanted firmware, by component: `bmc`, `bios`, or a name from the BMC's inventory, which may have `*`."""
    boot_mode: Literal["bios", "uefi"] | None = None
    """The netboot driver refuses a machine that boots the other way."""
    bootstrap_protocol: Literal["pxe", "usb", "hdd"] | None = None
    pxe_interface: int | None = None
    device_aliases: dict[str, DeviceAlias] = Field(default_factory=dict)
    cpu_sets: dict[str, str] = Field(default_factory=dict)
    """Such as `2-3`. For kernel parameters, as `hardwareprofile:cpuset.NAME`."""
    hugepages: dict[str, Hugepages] = Field(default_factory=dict)
    bios: BiosSettings = Field(default_factory=dict)
    """BIOS settings by the vendor's names, or `smt`, `sriov`, `virtualization` and `iommu`, which are `on` or `off`."""
    secure_boot: bool | None = None
    """Whether UEFI Secure Boot is to be on. Without this key it is left as it is."""
    raid: RaidVolumes = Field(default_factory=dict)
    """The volumes of its hardware RAID controllers, by name."""

    @model_validator(mode="after")
    def _check_model(self) -> Self:
        if self.firmware and not (self.model or "").strip():
            raise ValueError("`firmware` needs `model`, so that its files go to no other kind of machine")
        return self


class Sriov(Open):
    """Passed to templates."""

    vf_count: int = 0
    trustedmode: bool = Field(default=False, validation_alias=AliasChoices("trustedmode", "trustmode"))
    """Also spelt `trustmode`."""


class Interface(Open):
    device_link: str | None = None
    """The name of a NetworkLink."""
    slaves: tuple[str, ...] = ()
    """Device aliases or NIC names."""
    networks: tuple[str, ...] = ()
    """Networks that the link allows."""
    bridges: dict[str, str | None] = Field(default_factory=dict)
    """By the bridge's name: one of `networks`. The bridge takes that network's device, and the node's address on it."""
    sriov: Sriov | None = None


class Filesystem(Closed):
    mountpoint: str | None = None
    """An absolute path. Absent, or `none`, for swap."""
    fstype: str = "ext4"
    mount_options: str = "defaults"
    fs_uuid: str | None = None
    fs_label: str | None = None


class Partition(Closed):
    """Holds a filesystem, or belongs to a volume group or a RAID array."""

    name: str
    size: str | None = None
    """Such as `30g`, `512MiB`, `40%`, or `>10g` for all that is left."""
    bootable: bool = False
    """Put a boot loader on this disk."""
    part_uuid: str | None = None
    labels: dict[str, str] = Field(default_factory=dict)
    volume_group: str | None = None
    raid_array: str | None = None
    filesystem: Filesystem | None = None


class DiskMatch(Closed):
    """Exactly one disk of the machine must fit all that is given, unless `pick` chooses among several."""

    serial: str | None = None
    wwn: str | None = None
    min_size: str | None = None
    max_size: str | None = None
    kind: Literal["hdd", "ssd", "nvme"] | None = None
    volume: str | None = None
    """The name of a volume in the HardwareProfile's `raid`."""
    model: str | None = None
    """As `drydock node show` lists it, in any case. `*` stands for any text."""
    pick: Literal["smallest", "largest"] | None = None
    """Take this one of the disks that fit, and that no other entry has."""


class PhysicalDevice(Open):
    """A disk: partitioned, given whole to a volume group, a RAID array or an image, or kept."""

    labels: dict[str, str] = Field(default_factory=dict)
    match: DiskMatch | None = None
    """Find the disk by these facts in place of its name."""
    keep: bool = False
    """Never write to this disk."""
    image: bool = False
    """This disk takes `platform.image`, which is the image of a whole disk."""
    volume_group: str | None = None
    raid_array: str | None = None
    partitions: tuple[Partition, ...] = ()


class LogicalVolume(Open):
    name: str
    size: str | None = None
    """As for a partition."""
    lv_uuid: str | None = None
    filesystem: Filesystem | None = None


class VolumeGroup(Open):
    vg_uuid: str | None = None
    logical_volumes: tuple[LogicalVolume, ...] = ()


class RaidArray(Closed):
    """A software RAID array of the disks and partitions that name it."""

    level: int = 1
    volume_group: str | None = None
    filesystem: Filesystem | None = None


class Storage(Open):
    physical_devices: dict[str, PhysicalDevice | None] = Field(default_factory=dict)
    """By device alias or kernel name."""
    raid_arrays: dict[str, RaidArray | None] = Field(default_factory=dict)
    volume_groups: dict[str, VolumeGroup | None] = Field(default_factory=dict)


def _flag_or_text(value: object) -> object:
    """Only `true` and `false` are flags: `intel_iommu: on` must reach the kernel as written."""
    if isinstance(value, BareBoolean):
        return value.truth if value.lower() in ("true", "false") else str(value)
    return value


KernelValue = Annotated[str | bool | None, BeforeValidator(_flag_or_text)]


def _install_only_field(name: str) -> str:
    if name.removeprefix("!") not in INSTALL_ONLY_FIELDS:
        raise ValueError(f"it must be one of {', '.join(INSTALL_ONLY_FIELDS)}")
    return name


class Platform(Closed):
    image: str | None = None
    """The name of an operating system image."""
    kernel: str | None = None
    kernel_params: dict[str, KernelValue] = Field(default_factory=dict)
    """`true` gives a bare flag, and anything else `key=value`."""
    user_data: str | None = Field(default=None, repr=False)
    """A template of the configuration for the first boot. It is treated as a secret."""
    user_data_format: Literal["cloud-init", "ignition", "talos"] = "cloud-init"
    """What configures the image at its first boot. The last two need a whole-disk image."""
    kexec: bool | None = None
    """Whether the installer jumps into the new system, in place of a restart. By default, as `[netboot] kexec` says."""
    talos_endpoint: str | None = None
    """`HOST:PORT` at which the service reaches Talos's API, if that is not the primary address and port 50000."""
    install_only: tuple[Annotated[str, AfterValidator(_install_only_field)], ...] = ()
    """Any of `authorized_keys`, `dns`, `ntp_servers`, `proxy`, `repositories`, `user_data`. They plan no reinstall."""


class HostMetadata(Closed):
    tags: tuple[str, ...] = ()
    owner_data: dict[str, str | None] = Field(default_factory=dict)
    """The node's labels."""
    rack: str | None = None
    position: float | None = Field(default=None, ge=0, le=1000)
    """The lowest unit that the machine takes up in its rack, such as `12` or `12.5`. For people. Not inherited."""
    boot_mac: Mac | None = None
    """The MAC that the node boots from. Not inherited."""
    serial: str | None = None
    """The serial number of the machine that is meant, or a Dell's service tag. Not inherited."""
    protected: bool = False
    """Destructive actions refuse the node."""


class HostProfile(Closed):
    """What several nodes have in common."""

    host_profile: str | None = None
    """The profile to inherit from."""
    hardware_profile: str | None = None
    """The name of a HardwareProfile. Each node needs one."""
    primary_network: str | None = None
    """The Network that gives the default route and the DNS domain."""
    oob: dict[str, str | None] = Field(default_factory=dict, repr=False)
    """How to reach the BMC."""
    interfaces: dict[str, Interface | None] = Field(default_factory=dict)
    storage: Storage = Field(default_factory=Storage)
    platform: Platform = Field(default_factory=Platform)
    metadata: HostMetadata = Field(default_factory=HostMetadata)


class Address(Open):
    network: str
    address: str
    """An IP address, or `dhcp`."""

    @property
    def is_static(self) -> bool:
        return self.address != "dhcp"


class Cable(Closed):
    """Where a NIC is meant to be plugged in. `drydock drift` and `drydock punch-list` check it."""

    switch: str = Field(min_length=1)
    """The switch's LLDP system name, with or without its domain, or its chassis ID."""
    port: str = Field(min_length=1)
    """The port's LLDP ID, such as `Ethernet12`."""


class BaremetalNode(HostProfile):
    """One machine. Its name is its host name."""

    addressing: tuple[Address, ...] = Field(min_length=1)
    """Its addresses, that of its BMC among them. Not inherited."""
    cabling: dict[str, Cable] = Field(default_factory=dict)
    """By device alias or NIC name. Not inherited."""
