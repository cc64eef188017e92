"""Tells what Drydock put on a machine from what somebody else did, and follows each disk from boot to boot.

Kernel names and SCSI host numbers follow the order in which drivers load, so neither is evidence in a later boot.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence

from drydock.agent.block.sameness import is_marked, real_serial, real_wwn
from drydock.design.layout.devices import find_disk, fits, is_one_disk
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Nic, NodeRecord
from drydock.objects.site import Node

_NEWCOMER = "-new"


def foreign_disks(disks: Iterable[Disk], record: NodeRecord) -> list[Disk]:
    """Return those that hold data which Drydock cannot account for."""
    present = record.inventory.disks if record.inventory else ()
    return [disk for disk in disks if not disk.blank and not _is_owned(disk, present, record.owned_disks)]


def refuse_foreign(disks: Iterable[Disk], record: NodeRecord) -> None:
    if foreign := foreign_disks(disks, record):
        raise DrydockError(
            f"{describe(foreign)} holds data that Drydock did not write. "
            f"To overwrite it, name {record.name} in the task's approve_wipes"
        )


def picks(node: Node) -> list[str]:
    return [name for name, one in node.physical_devices.items() if one.match and one.match.pick and not one.keep]


def refuse_moved_picks(node: Node, targets: Sequence[Disk], record: NodeRecord) -> None:
    """Raise if a pick has passed from a disk of the last install to one that the node has since filled with its data.

    That happens when a system disk dies, and the next smallest is a data disk. Such a disk counts as Drydock's own.
    """
    present, lost = record.inventory.disks if record.inventory else (), _left_behind(targets, record)
    for name in picks(node) if lost else ():
        disk = find_disk(node, name, present)
        is_filled = disk in targets and not disk.blank and _is_owned(disk, present, record.owned_disks)
        if is_filled and not _is_owned(disk, present, record.written_disks):
            raise DrydockError(
                f"the design's {name} would now pick {describe([disk])}, which holds data, while the last install was "
                f"on {describe(lost)}. Replace that disk, or name the one to overwrite by its serial"
            )


def refuse_moved_keep(node: Node, targets: Sequence[Disk], record: NodeRecord) -> None:
    """Raise if a disk that a pick kept at the last install may now be among those to write or erase.

    A system disk that is replaced with a larger one changes which is the smallest. No approval of a wipe covers that.
    """
    present, lost = record.inventory.disks if record.inventory else (), _left_behind(targets, record)
    spared = [disk for disk in targets if not disk.blank and not _is_owned(disk, present, record.written_disks)]
    for name, device in node.physical_devices.items() if lost else ():
        if not (device.keep and device.match and device.match.pick):
            continue
        kept = find_disk(node, name, present)
        is_new = kept.blank and not _is_owned(kept, present, record.owned_disks)
        has_moved = is_new or _is_owned(kept, present, record.written_disks)
        # Otherwise a disk that came after the install is a replacement, which a mirror may have filled since.
        doubted = [disk for disk in spared if has_moved or _is_owned(disk, present, record.owned_disks)]
        if doubted := [disk for disk in doubted if fits(device.match, disk)]:
            raise DrydockError(
                f"{describe(doubted)} holds data, and may be what the design's {name} was to keep: the picks have "
                f"moved since the last install, which was on {describe(lost)}. Name the disk to keep by its serial"
            )


def _left_behind(targets: Sequence[Disk], record: NodeRecord) -> list[Disk]:
    """Return the disks of the last install that are not among `targets`."""
    present = record.inventory.disks if record.inventory else ()
    return [old for old in record.written_disks if not any(_is_owned(disk, present, [old]) for disk in targets)]


def still_owned(disks: Sequence[Disk], record: NodeRecord) -> tuple[Disk, ...]:
    """Whatever appears on a disk that is blank now will be somebody else's."""
    return tuple(disk for disk in disks if not disk.blank and _is_owned(disk, disks, record.owned_disks))


def as_inspected(disks: Sequence[Disk], inspected: Sequence[Disk]) -> tuple[Disk, ...]:
    """Give each disk its earlier name and address, so that `sda` in a design stays one disk however the kernel counts.

    A disk is known by its serial and WWN, and where those do not single it out, by where it is attached. A new disk
    takes the name of the one whose place it took. The result is in the order of `disks`.
    """
    earlier, _ = _follow(disks, inspected)
    # A disk that has lost one of its paths is not gone.
    gone = [old for old in inspected if not any(is_one_disk(old, found) for found in earlier.values())]
    for disk in (disk for disk in disks if disk not in earlier and real_wwn(disk.wwn)):
        # A volume that was grown is still the same one, wherever it now is.
        if grown := next((old for old in gone if (old.serial, old.wwn) == (disk.serial, disk.wwn)), None):
            earlier[disk] = grown
            gone.remove(grown)
    now, then = _Places(disks), _Places(inspected)
    for disk in disks:
        replaced = [old for old in gone if disk not in earlier and _is_one_place(now.of(disk), then.of(old))]
        if len(replaced) == 1:
            earlier[disk] = replaced[0]
            gone.remove(replaced[0])

    def named(disk: Disk) -> Disk:
        if disk in earlier:
            return _named_as(disk, earlier[disk])
        others = [old for old in inspected if old not in gone or _is_one_place(now.of(disk), then.of(old)) is False]
        return _named_unlike(disk, others)

    return tuple(map(named, disks))


def as_reinspected(disks: Sequence[Disk], inspected: Sequence[Disk]) -> tuple[Disk, ...]:
    """A new inspection takes the kernel's names afresh only if a disk has come, gone or moved.

    Otherwise `sdb: {keep: true}` could pass to another disk between a destroy and the next install.
    """
    earlier, _ = _follow(disks, inspected)
    now, then = _Places(disks), _Places(inspected)
    is_unchanged = len(disks) == len(earlier) == len(inspected) and not any(
        old.name.endswith(_NEWCOMER) or _is_one_place(now.of(disk), then.of(old)) is False
        for disk, old in earlier.items()
    )
    return as_inspected(disks, inspected) if is_unchanged else tuple(disks)


def refuse_reshuffled(node: Node, disks: Sequence[Disk], inspected: Sequence[Disk]) -> None:
    """Raise if the design names a disk that has become indistinguishable from one that holds data."""
    _, lost = _follow(disks, inspected)
    for name, device in node.physical_devices.items():
        try:
            old = None if device.match else find_disk(node, name, inspected)
        except DrydockError:
            continue  # The step that needs this disk says that it is missing.
        if old in lost and any(not disk.blank for disk in lost[old]):
            raise DrydockError(
                f"cannot tell which of {describe(lost[old])} is the design's {name}: their names or addresses have "
                "changed since the inspection, and no serial, WWN or path tells them apart. Rebuild the ramdisk if it "
                "is old, inspect the node again, and name the disk by a device alias with bus_type path"
            )


def nics_as_inspected(nics: Sequence[Nic], inspected: Sequence[Nic]) -> tuple[Nic, ...]:
    """The same MAC is the same NIC, whatever new firmware calls it. Only an inspection listens for its neighbour."""
    now, then = Counter(nic.mac for nic in nics), Counter(nic.mac for nic in inspected)
    known = {nic.mac: nic for nic in inspected if now[nic.mac] == then[nic.mac] == 1}
    return tuple(known.get(nic.mac, nic) for nic in nics)


def describe(disks: Sequence[Disk]) -> str:
    return ", ".join(
        f"{disk.name} ({disk.size / 1e9:.0f} GB{f', serial {disk.serial}' if disk.serial else ''})" for disk in disks
    )


class _Places:
    """The addresses of some disks that outlast a boot, less those that several of them have."""

    def __init__(self, disks: Iterable[Disk]) -> None:
        self._counts = Counter(place for disk in disks for place in self._all_of(disk))

    def of(self, disk: Disk) -> set[str]:
        return {place for place in self._all_of(disk) if self._counts[place] <= 1}

    @staticmethod
    def _all_of(disk: Disk) -> set[str]:
        return {re.sub(r"^scsi@\d+:", "scsi@", address) for address in disk.bus_addresses}


def _is_one_place(here: set[str], there: set[str]) -> bool | None:
    """Judge by the most exact kind of address that both have. Return None if they have no kind in common."""
    for bus in ("path@", "pci@", "scsi@"):
        ours, theirs = ({place for place in places if place.startswith(bus)} for places in (here, there))
        if ours and theirs:
            return not ours.isdisjoint(theirs)
    return None


def _is_owned(disk: Disk, present: Sequence[Disk], owned: Sequence[Disk]) -> bool:
    candidates = [own for own in owned if _look_alike(own, disk)]
    twins = [other for other in present if _look_alike(other, disk) and not is_one_disk(other, disk)]
    if not twins and any(_share_a_mark(own, disk) for own in candidates):
        return True
    here, then = _Places([disk, *twins]).of(disk), _Places(candidates)
    verdicts = [_is_one_place(here, then.of(own)) for own in candidates]
    # Where no place can be compared, it is Drydock's only if all that look like it are.
    return any(verdicts) or verdicts.count(None) > len(twins)


def _look_alike(one: Disk, other: Disk) -> bool:
    marks = ((one.wwn, other.wwn), (one.serial, other.serial))
    return one.size == other.size and all(a == b for a, b in marks if a and b)


def _share_a_mark(one: Disk, other: Disk) -> bool:
    return bool((real_wwn(one.wwn) and other.wwn) or (real_serial(one.serial) and other.serial))


def _follow(disks: Sequence[Disk], inspected: Sequence[Disk]) -> tuple[dict[Disk, Disk], dict[Disk, list[Disk]]]:
    """Return what each disk was at the inspection, and for each inspected disk that was lost track of, its suspects."""
    groups: dict[object, tuple[list[Disk], list[Disk]]] = defaultdict(lambda: ([], []))
    for side, listed in enumerate((disks, inspected)):
        for disk in listed:
            groups[disk.serial, disk.wwn, disk.size][side].append(disk)
    earlier: dict[Disk, Disk] = {}
    lost: dict[Disk, list[Disk]] = {}
    for now, then in groups.values():
        is_one = all(is_one_disk(group[0], disk) for group in (now, then) for disk in group)
        here, there = _Places(now), _Places(then)
        left, places = list(then), {old: there.of(old) for old in then}
        for disk in now:
            place = here.of(disk)
            if found := next((old for old in left if _is_one_place(place, places[old])), None):
                earlier[disk] = found
                left.remove(found)
        rest = [disk for disk in now if disk not in earlier]
        if rest and not (is_one and is_marked(vars(rest[0]))):
            rest = [disk for disk in rest if any(_is_one_place(here.of(disk), places[old]) is None for old in left)]
            rest, left = sorted(rest, key=_in_this_boot), sorted(left, key=_in_this_boot)
            if not is_one and list(map(_in_this_boot, rest)) != list(map(_in_this_boot, left)):
                lost |= dict.fromkeys(left, rest)
                continue
        earlier |= zip(rest, left, strict=False)
    return earlier, lost


def _in_this_boot(disk: Disk) -> list[str]:
    return [disk.name, *(address for address in disk.bus_addresses if address.startswith("scsi@"))]


def _named_as(disk: Disk, old: Disk) -> Disk:
    addresses = old.bus_addresses
    if not any(address.startswith("path@") for address in addresses):
        # The ramdisk that inspected it was too old to report these.
        addresses += tuple(address for address in disk.bus_addresses if address.startswith("path@"))
    return disk.model_copy(update={"name": old.name, "bus_addresses": addresses})


def _named_unlike(disk: Disk, others: Sequence[Disk]) -> Disk:
    """A newcomer must not answer to a name or a host number by which the design means one of `others`."""
    name = disk.name
    while any(other.name == name for other in others):
        name += _NEWCOMER
    taken = {address for other in others for address in other.bus_addresses if address.startswith("scsi@")}
    addresses = tuple(address for address in disk.bus_addresses if address not in taken)
    return disk.model_copy(update={"name": name, "bus_addresses": addresses})
