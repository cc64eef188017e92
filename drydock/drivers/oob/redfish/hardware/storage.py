"""A System's storage controllers, drives and volumes."""

from collections.abc import Mapping

from drydock.drivers.oob.redfish.hardware.health import health_of
from drydock.drivers.oob.redfish.hardware.resources import Resources, at_most, id_of, last_segment, objects, words
from drydock.drivers.oob.redfish.replies import Document, link, links, member, strings, text
from drydock.objects.hardware.reading import Severity, one_line
from drydock.objects.hardware.storage import Controller, Drive, Volume

# VolumeType is what Redfish had before RAIDType. It does not tell RAID5 from RAID6, so those stay unknown.
_OLDER_LEVELS: dict[str | None, str] = {"NonRedundant": "RAID0", "Mirrored": "RAID1", "SpannedMirrors": "RAID10"}
# An iLO names a volume in the form of a UUID.
_WWN_FORMATS = ("NAA", "EUI", "UUID")


def read_storage(resources: Resources) -> tuple[Controller, ...] | None:
    if (collection := link(resources.system, "Storage")) is None:
        return None
    return tuple(read_controller(resources, storage) for storage in resources.members(collection))


def read_controller(resources: Resources, storage: Document) -> Controller:
    drives = drives_of(resources, storage)
    ids = {_key(link(drive)): id_of(drive) for drive in drives}
    volumes = resources.members(link(storage, "Volumes"))
    levels = _levels(resources, storage)
    times = apply_times(resources, storage) if levels else []
    return Controller(
        id=id_of(storage),
        name=words(storage, "Name"),
        levels=levels,
        drives=tuple(map(_drive, drives)),
        volumes=tuple(_volume(volume, ids) for volume in volumes),
        health=health_of(storage),
        needs_reboot="OnReset" in times and "Immediate" not in times,
    )


def drives_of(resources: Resources, storage: Document) -> list[Document]:
    """Empty bays are listed too. Each drive keeps the path that its controller gives, which a request must repeat."""
    entries = at_most(objects(storage, "Drives"), link(storage))
    if len(entries) > 1:
        expanded = {link(one): one for one in objects(resources.with_parts(storage), "Drives")}
        entries = [expanded.get(link(entry), entry) for entry in entries]
    drives = ({**drive, "@odata.id": link(entry)} for entry in entries if (drive := resources.whole(entry)))
    return [drive for drive in drives if text(drive, "Status", "State") != "Absent"]


def apply_times(resources: Resources, storage: Document) -> list[str]:
    return strings(resources.get(link(storage, "Volumes")), "@Redfish.OperationApplyTimeSupport", "SupportedValues")


def raid_status(drive: Document) -> str | None:
    """Dell's word for what a drive is to its controller, such as Ready, NonRAID or Foreign."""
    return text(drive, "Oem", "Dell", "DellPhysicalDisk", "RaidStatus")


def _levels(resources: Resources, storage: Document) -> tuple[str, ...]:
    if not link(storage, "Volumes"):
        return ()
    controllers = objects(storage, "StorageControllers") or resources.members(link(storage, "Controllers"))
    levels = (level for controller in controllers for level in strings(controller, "SupportedRAIDTypes"))
    return tuple(dict.fromkeys(one_line(level) for level in levels if level != "None"))


def _drive(drive: Document) -> Drive:
    protocol, media = (words(drive, "Protocol") or "").lower(), (words(drive, "MediaType") or "").lower()
    is_failing = Severity.WARNING if drive.get("FailurePredicted") is True else None
    return Drive(
        id=id_of(drive),
        name=words(drive, "Name"),
        model=words(drive, "Model"),
        serial=words(drive, "SerialNumber"),
        size=_size(drive),
        media={"smr": "hdd"}.get(media, media) or None,
        protocol={"pcie": "nvme"}.get(protocol, protocol) or None,  # Dell calls NVMe by its bus.
        health=Severity.worst([health_of(drive), is_failing]),
        is_foreign=raid_status(drive) == "Foreign",
        is_pass_through=raid_status(drive) == "NonRAID",
        is_spare=text(drive, "HotspareType") not in (None, "None"),
    )


def _volume(volume: Document, drive_ids: Mapping[str, str]) -> Volume:
    kind, level = text(volume, "VolumeType"), words(volume, "RAIDType")
    # A Dell lists each plain disk as a volume too (tests/mockups/dell of github.com/NVIDIA/libredfish).
    is_raw = kind == "RawDevice" or level == "None"
    names = (one for one in objects(volume, "Identifiers") if text(one, "DurableNameFormat") in _WWN_FORMATS)
    paths = links(volume, "Links", "Drives")
    return Volume(
        id=id_of(volume),
        name=words(volume, "DisplayName") or words(volume, "Name"),
        level=None if is_raw else level or _OLDER_LEVELS.get(kind),
        size=_size(volume),
        drives=tuple(drive_ids.get(_key(path)) or one_line(last_segment(path)) for path in paths),
        is_raw=is_raw,
        wwn=words(next(names, None), "DurableName"),
        health=health_of(volume),
    )


def _size(document: Document) -> int | None:
    size = member(document, "CapacityBytes")
    return size if type(size) is int and 0 < size < 2**63 else None


def _key(path: str | None) -> str:
    """An iLO gives one path with and without a final slash, and in either case."""
    return (path or "").rstrip("/").lower()
