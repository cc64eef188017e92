"""Tells what Drydock put on a machine from what somebody else did."""

from collections import Counter
from collections.abc import Iterable, Sequence

from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Nic, NodeRecord


def foreign_disks(disks: Iterable[Disk], record: NodeRecord) -> list[Disk]:
    """Return those that hold data which Drydock cannot account for."""
    return [disk for disk in disks if not disk.blank and not any(is_same_disk(disk, own) for own in record.owned_disks)]


def refuse_foreign(disks: Iterable[Disk], record: NodeRecord) -> None:
    if foreign := foreign_disks(disks, record):
        raise DrydockError(
            f"{describe(foreign)} holds data that Drydock did not write. "
            f"To overwrite it, name {record.name} in the task's approve_wipes"
        )


def is_same_disk(one: Disk, other: Disk) -> bool:
    """By the strongest mark that both have: kernel names change from boot to boot."""
    if one.size != other.size:
        return False
    marks = [(a, b) for a, b in ((one.wwn, other.wwn), (one.serial, other.serial)) if a and b]
    if marks:
        return all(a == b for a, b in marks)
    if one.bus_addresses or other.bus_addresses:
        return set(one.bus_addresses) == set(other.bus_addresses)
    return one.name == other.name


def as_inspected(disks: Sequence[Disk], inspected: Sequence[Disk]) -> tuple[Disk, ...]:
    """Give each disk its earlier name and address, so that `sda` in a design stays one disk however the kernel counts.

    Only a serial or WWN can vouch for that. The agent finds the disk again by the same marks.
    """

    def marks(disk: Disk) -> tuple[object, ...]:
        return disk.serial, disk.wwn, disk.size

    now, then = Counter(map(marks, disks)), Counter(map(marks, inspected))
    places = {
        marks(disk): {"name": disk.name, "bus_addresses": disk.bus_addresses}
        for disk in inspected
        if (disk.serial or disk.wwn) and now[marks(disk)] == then[marks(disk)] == 1
    }
    return tuple(disk.model_copy(update=places.get(marks(disk))) for disk in disks)


def nics_as_inspected(nics: Sequence[Nic], inspected: Sequence[Nic]) -> tuple[Nic, ...]:
    """The same MAC is the same NIC, whatever new firmware calls it. Only an inspection listens for its neighbour."""
    now, then = Counter(nic.mac for nic in nics), Counter(nic.mac for nic in inspected)
    known = {nic.mac: nic for nic in inspected if now[nic.mac] == then[nic.mac] == 1}
    return tuple(known.get(nic.mac, nic) for nic in nics)


def describe(disks: Sequence[Disk]) -> str:
    return ", ".join(
        f"{disk.name} ({disk.size / 1e9:.0f} GB{f', serial {disk.serial}' if disk.serial else ''})" for disk in disks
    )
