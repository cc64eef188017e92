"""What sysfs says of where a disk is attached."""

from pathlib import Path

from drydock.agent.block.sameness import Report
from drydock.agent.erase.drive import has_raid_model
from drydock.agent.hardware import SYS, read

# The SCSI channels on which these drivers put volumes. They pass single drives through on the others.
_VOLUME_CHANNELS = {"megaraid_sas": (2, 3), "mpt2sas": (1,), "mpt3sas": (1,), "aacraid": (0,)}
_RAID_CLASS = "0x0104"


def unit_of(name: str, sys: Path = SYS) -> str:
    """Name the device that presents a disk: an NVMe subsystem, or a SCSI target with all its units."""
    device = (sys / "block" / name / "device").resolve()
    return str(device.parent if device.parent.name.startswith("target") else device)


def namespace_of(name: str, sys: Path = SYS) -> int:
    """The number in a namespace's name is not its ID."""
    return int(read(sys / "block" / name / "nsid") or 0)


def firmware_of(name: str, sys: Path = SYS) -> str | None:
    device = sys / "block" / name / "device"
    return read(device / "firmware_rev") or read(device / "rev")


def is_ata(name: str, sys: Path = SYS) -> bool:
    """A SATA drive gives this vendor behind a SAS adapter too."""
    return read(sys / "block" / name / "device/vendor") == "ATA"


def is_raid_volume(disk: Report, sys: Path = SYS) -> bool:
    device = (sys / "block" / disk["name"] / "device").resolve()
    # hpsa and smartpqi give a level for a volume, and other words for a drive.
    if has_raid_model(disk["model"]) or (read(device / "raid_level") or "").startswith("RAID"):
        return True
    if device.name.count(":") != 3 or not device.parent.name.startswith("target"):
        return False
    host, channel, *_ = device.name.split(":")
    return int(channel) in _VOLUME_CHANNELS.get(read(sys / f"class/scsi_host/host{host}/proc_name") or "", ())


def raid_controllers(sys: Path = SYS) -> list[str]:
    """A controller shows nothing of a drive that is in no volume, such as a spare. So its presence is all we know."""
    return [
        f"{device.name} ({(device / 'driver').resolve().name if (device / 'driver').exists() else 'no driver'})"
        for device in sorted(sys.glob("bus/pci/devices/*"))
        if (read(device / "class") or "").startswith(_RAID_CLASS)
    ]
