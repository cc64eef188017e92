"""Holds a design's `raid` against a machine's controllers: which volumes stay, and what makes the others.

A volume that matches is kept, whatever its name. Another is deleted only if its drives are needed. A plain disk that
is listed as a volume, a volume of unknown level, a hot spare and a foreign drive are never touched.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from drydock.agent.block.sameness import bare_wwn
from drydock.design.layout.devices import each_once
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.raid_design import RaidVolume
from drydock.objects.hardware.storage import Controller, Drive, Volume
from drydock.objects.hosts import DiskMatch
from drydock.objects.machines import Disk
from drydock.objects.site import Node
from drydock.objects.wording import listed, natural_order

Storage = Sequence[Controller]
_Bay = tuple[str, str]
"""A controller's id and a drive's."""
_WELL = (None, "OK")


class Found(NamedTuple):
    """A volume that a machine has."""

    controller: Controller
    volume: Volume


def kept_volumes(wanted: Mapping[str, RaidVolume], storage: Storage) -> dict[str, Found]:
    """Return the volume that stands for each of the design's. As many as possible are matched, by name first."""
    present = [Found(controller, volume) for controller in storage for volume in controller.volumes]
    present.sort(
        key=lambda found: (natural_order(found.controller.id), min(map(natural_order, found.volume.drives), default=[]))
    )
    fitting = {
        name: [place for place, one in enumerate(present) if _matches(spec, one)] for name, spec in wanted.items()
    }
    by_name: dict[int, str] = {}
    for name, places in fitting.items():
        by_name |= dict.fromkeys([place for place in places if present[place].volume.name == name][:1], name)
    owners: dict[int, str] = {}

    def claim(name: str, tried: set[int]) -> bool:
        """Take a free volume, or else one whose owner can move to another."""
        for place in sorted(fitting[name], key=owners.__contains__):
            if place not in tried and place not in by_name:
                tried.add(place)
                if place not in owners or claim(owners[place], tried):
                    owners[place] = name
                    return True
        return False

    for name in (name for name in wanted if name not in by_name.values()):
        claim(name, set())
    return {name: present[place] for place, name in (by_name | owners).items()}


def operations(node: Node, storage: Storage) -> list[Operation]:
    """Return what brings the machine to its design, in order. Raise DrydockError if nothing can."""
    wanted = node.hardware.raid
    kept = kept_volumes(wanted, storage)
    if not (missing := [name for name in wanted if name not in kept]):
        return []
    for name, other in _may_hold_kept_data(node, kept).items():
        raise DrydockError(
            f"the design keeps the volume {other}, and {kept[name].volume} could be that as well as raid.{name}, so no "
            "volume can be changed. Tell them apart by their drives' facts, or give it its name on the BMC"
        )
    if not any(controller.levels for controller in storage):
        raise DrydockError("its BMC lists no RAID controller. Some list them only while the machine is on")
    taken = {(found.controller.id, drive) for found in kept.values() for drive in found.volume.drives}
    taken |= {*_untouchable(storage), *_kept_by_design(node, storage, kept)}
    # A volume that shares a drive with something that stays cannot be deleted, so its other drives are not free.
    arrays = [{(one.id, drive) for drive in volume.drives} for one in storage for volume in one.volumes]
    for _ in arrays:
        taken = taken.union(*(bays for bays in arrays if bays & taken))
    deletions: dict[tuple[str, str], Operation] = {}
    others: list[Operation] = []
    # The volume with the least to choose from goes first.
    for name in sorted(missing, key=lambda name: sum(len(_usable(wanted[name], one, taken)) for one in storage)):
        controller, drives = _choose(name, wanted[name], storage, taken)
        taken |= {(controller.id, drive.id) for drive in drives}
        for volume in _in_the_way(controller, drives):
            members = _members(controller, volume)
            deletions[controller.id, volume.id] = _on(controller, members, kind="delete", volume=volume)
        if plain := [drive for drive in drives if drive.is_pass_through]:
            others.append(_on(controller, plain, kind="convert"))
        others.append(_on(controller, drives, kind="create", name=name, level=wanted[name].raid_type))
    return [*deletions.values(), *others]


def disks_of_volumes(node: Node, storage: Storage, disks: Sequence[Disk]) -> dict[str, str]:
    """Return the design's volume for each of the kernel's names that is surely one.

    A volume is known by its WWN. Not every BMC gives that, and then only a size that nothing else has will do.
    """
    serials = {drive.serial for controller in storage for drive in controller.drives} - {None}
    sizes = [volume.size for controller in storage for volume in controller.volumes if not volume.is_raw]
    names: dict[str, str] = {}
    kept = kept_volumes(node.hardware.raid, storage)
    in_doubt = _may_hold_kept_data(node, kept)
    for name, (_, volume) in ((name, found) for name, found in kept.items() if name not in in_doubt):
        found = [disk for disk in disks if volume.wwn and bare_wwn(disk.wwn or "") == bare_wwn(volume.wwn)]
        if not found and sizes.count(volume.size) == 1:
            found = [disk for disk in disks if disk.size == volume.size and disk.serial not in serials]
        if len(each_once(found)) == 1:
            names |= {disk.name: name for disk in found}
    return names


def _matches(spec: RaidVolume, found: Found) -> bool:
    """An array that has lost a drive still matches. It needs a new drive, and not a wipe."""
    controller, volume = found
    lost = spec.drives.count - len(volume.drives)
    has_count = lost == 0 or (0 < lost <= spec.can_lose and volume.health not in _WELL)
    is_there = volume.level == spec.raid_type and spec.controller in (None, controller.id)
    return (
        is_there and has_count and all(spec.drives.fits(one, if_unknown=True) for one in _members(controller, volume))
    )


def _may_hold_kept_data(node: Node, kept: Mapping[str, Found]) -> dict[str, str]:
    """Map each volume that an install may write on to one with `keep: true` that it could really be."""
    wanted = node.hardware.raid
    devices = node.physical_devices.values()
    precious = [device.match.volume for device in devices if device.keep and device.match and device.match.volume]

    def could_be(name: str, other: str) -> bool:
        found, theirs = kept[name], kept.get(other)
        if found.volume.name == name or (theirs and theirs.volume.name == other):
            return False
        could_swap = theirs is None or _matches(wanted[name], theirs)
        return found.volume.name == other or (could_swap and _matches(wanted[other], found))

    return {name: other for name in kept if name not in precious for other in precious if could_be(name, other)}


def _untouchable(storage: Storage) -> Iterator[_Bay]:
    for controller in storage:
        arrays = [volume for volume in controller.volumes if not volume.is_raw]
        # A volume that does not name its drives could be on any of them.
        is_opaque = any(not volume.drives for volume in arrays)
        unknown = {drive for volume in arrays if volume.level is None for drive in volume.drives}
        for drive in controller.drives:
            if is_opaque or drive.id in unknown or drive.is_spare or drive.is_foreign:
                yield controller.id, drive.id


def _kept_by_design(node: Node, storage: Storage, kept: Mapping[str, Found]) -> Iterator[_Bay]:
    """Yield the drives behind each disk with `keep: true`. Raise if it is not certain which those are."""
    arrays = sum(not volume.is_raw for controller in storage for volume in controller.volumes)
    for name, device in node.physical_devices.items():
        match = device.match or DiskMatch()
        # One of the design's volumes is safe if it is there, or if there is no other that it could be.
        if not device.keep or (match.volume and (match.volume in kept or arrays == len(kept))):
            continue
        if not (bays := [(one.id, drive) for one in storage for drive in _drives_behind(match, one)]):
            raise DrydockError(
                f"the design keeps the disk {name}, and the BMC does not show which drives hold it, so no volume can "
                "be changed. Give it a match with its drive's serial, its volume's wwn, or a volume that is there"
            )
        yield from bays


def _drives_behind(match: DiskMatch, controller: Controller) -> Iterator[str]:
    yield from (drive.id for drive in controller.drives if match.serial and match.serial == drive.serial)
    for volume in controller.volumes:
        if match.wwn and bare_wwn(match.wwn) == bare_wwn(volume.wwn or ""):
            yield from volume.drives


def _usable(spec: RaidVolume, controller: Controller, taken: set[_Bay]) -> list[Drive]:
    if spec.raid_type not in controller.levels or spec.controller not in (None, controller.id):
        return []
    free = (drive for drive in controller.drives if (controller.id, drive.id) not in taken)
    return [drive for drive in free if drive.health in _WELL and spec.drives.fits(drive)]


def _choose(name: str, spec: RaidVolume, storage: Storage, taken: set[_Bay]) -> tuple[Controller, list[Drive]]:
    """Prefer the drives that cost the fewest volumes, then drives of one size, then small ones in the first bays."""
    options = []
    for controller in storage:
        in_use = {drive: 1 if volume.is_raw else 2 for volume in controller.volumes for drive in volume.drives}
        usable = _usable(spec, controller, taken)
        usable.sort(key=lambda drive: (in_use.get(drive.id, 0), drive.size or 0, natural_order(drive.id)))
        # Controllers do not mix media or protocols in a volume.
        groups: dict[object, list[Drive]] = defaultdict(list)
        for drive in usable:
            groups[drive.media, drive.protocol].append(drive)
            groups[drive.media, drive.protocol, drive.size].append(drive)
        for drives in (group[: spec.drives.count] for group in groups.values() if len(group) >= spec.drives.count):
            sizes = {drive.size or 0 for drive in drives}
            cost = (len(_in_the_way(controller, drives)), len(sizes), max(sizes), natural_order(controller.id))
            options.append((cost, controller, sorted(drives, key=lambda drive: natural_order(drive.id))))
    if not options:
        has = "; ".join(_described(controller, taken) for controller in storage if controller.levels)
        raise DrydockError(f"no controller can make raid.{name}, a {spec} of one kind. The machine has: {has}")
    _, controller, drives = min(options, key=lambda option: option[0])
    return controller, drives


def _in_the_way(controller: Controller, drives: Sequence[Drive]) -> list[Volume]:
    ids = {drive.id for drive in drives}
    return [volume for volume in controller.volumes if not volume.is_raw and ids.intersection(volume.drives)]


def _members(controller: Controller, volume: Volume) -> list[Drive]:
    known = {drive.id: drive for drive in controller.drives}
    return [known.get(drive) or Drive(id=drive) for drive in sorted(volume.drives, key=natural_order)]


def _on(controller: Controller, drives: Sequence[Drive], **fields: object) -> Operation:
    place = {"controller": controller.id, "drives": drives, "needs_reboot": controller.needs_reboot}
    return Operation.model_validate(place | fields)


def _described(controller: Controller, taken: set[_Bay]) -> str:
    def facts(drive: Drive) -> str:
        state = (
            "foreign: import or clear it on the BMC" if drive.is_foreign else "hot spare" if drive.is_spare else None
        )
        state = state or ("in use" if (controller.id, drive.id) in taken else None)
        size, health = drive.size and f"{drive.size / 1e9:.0f} GB", drive.health not in _WELL and drive.health
        return (
            f"{drive.id} ({', '.join(str(one) for one in (size, drive.media, drive.protocol, health, state) if one)})"
        )

    drives = listed([facts(drive) for drive in controller.drives], limit=24) or "no drive"
    return f"{controller.id}, which offers {', '.join(controller.levels)}, with {drives}"
