"""The log of what really happened to a simulated machine, for comparing with what the service says."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from drydock.objects.machines import PowerState

Running = Literal["nothing", "firmware", "ramdisk", "system"]
Content = Literal["blank", "drydock", "foreign"]
"""Who wrote a disk's data, if it has any."""


class Happening(StrEnum):
    MADE = "made"
    RESET_ASKED = "reset asked"
    RESET_DONE = "reset done"
    BOOT_DEVICE_SET = "boot device set"
    BMC_MOVED = "BMC moved"
    BMC_FIRST_READ = "BMC first read"
    """The first read of the System since the BMC moved. Until then nobody could know of the move."""
    PASSWORD_SET = "password set"
    POWERED_ON = "powered on"
    POWERED_OFF = "powered off"
    SETTING_APPLIED = "setting applied"
    FIRMWARE_RECEIVED = "firmware received"
    FIRMWARE_APPLIED = "firmware applied"
    FLASH_BROKEN = "flash broken"
    """The power was cut, or the BMC was reset, while firmware was being written."""
    BOOTED = "booted"
    STALLED = "stalled"
    WRITE_ASKED = "write asked"
    INSTALL_BEGUN = "install begun"
    INSTALL_DONE = "install done"
    ERASED = "erased"
    DRIVE_ERASED = "drive erased"
    """All of one disk's data is really gone, and not only its signatures."""
    INSTALLED_BY_HAND = "installed by hand"
    VOLUME_MADE = "volume made"
    VOLUME_DELETED = "volume deleted"
    DISK_REPLACED = "disk replaced"


@dataclass(frozen=True, slots=True)
class Entry:
    """One happening, and the machine as it was just afterwards."""

    time: float
    """By the wall clock, like the times in a task."""
    what: Happening
    detail: str
    """The type of a reset, the boot device, the name of a disk, or what the firmware's screen says."""
    address: str | None
    """The address at which a request reached the BMC."""
    power: PowerState
    running: Running
    hostname: str | None
    disks: Mapping[str, Content]
    """By serial number."""
