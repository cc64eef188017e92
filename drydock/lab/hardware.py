"""What a guest is made of."""

import uuid
from dataclasses import dataclass
from typing import Literal

from drydock.objects.machines import BootMode
from drydock.objects.sizes import GIB


@dataclass(frozen=True, slots=True)
class Disk:
    """One disk, on a controller of its own. Its file is sparse."""

    serial: str
    size: int
    bus: Literal["virtio", "nvme", "scsi"] = "virtio"
    sector_size: int = 512
    paths: int = 1
    """How many SCSI controllers lead to it."""


@dataclass(frozen=True, slots=True)
class Hardware:
    """One guest's parts, and the identifiers that follow from its number."""

    number: int
    """From 1. It sets the guest's name, UUID, MACs and BMC address."""
    bmc: Literal["redfish", "ipmi"] = "redfish"
    boot_mode: BootMode = "bios"
    secure_boot: bool = False
    """Whether its UEFI firmware starts only what Microsoft's authorities have signed."""
    disks: tuple[Disk, ...] = (Disk("system", 32 * GIB),)
    nic_count: int = 1
    """The NICs on the lab's bridge."""
    cables: tuple[tuple[int, int], ...] = ()
    """A further NIC for each: the UDP ports at its own end and at the far one. A bridge would drop LACP's frames."""
    cpus: int = 1
    memory_mib: int = 1536
    clock_error: float = 0
    """Seconds by which the hardware clock is ahead, until the guest sets it."""
    guid_is_uuid: bool = True
    """Whether an IPMI BMC's GUID is the machine's UUID. On many boards the two are unrelated."""

    @property
    def name(self) -> str:
        return f"node{self.number}"

    @property
    def uuid(self) -> str:
        return str(uuid.uuid5(uuid.NAMESPACE_DNS, f"{self.name}.lab.invalid"))

    @property
    def guid(self) -> str:
        return self.uuid if self.guid_is_uuid else str(uuid.uuid5(uuid.NAMESPACE_DNS, f"bmc.{self.name}.lab.invalid"))

    @property
    def macs(self) -> list[str]:
        return [f"52:54:00:00:{self.number:02x}:{index:02x}" for index in range(self.nic_count + len(self.cables))]

    @property
    def bmc_address(self) -> str:
        return f"127.0.1.{self.number}"
