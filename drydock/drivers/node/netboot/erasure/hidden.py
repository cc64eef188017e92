"""Drives that the ramdisk cannot see. A BMC can often name them, since it speaks to the RAID controller."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from drydock.drivers.hardware.reading import try_to_read_hardware
from drydock.drivers.node.netboot.ramdisk import inventory_of
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import Say
from drydock.objects.erasure.levels import Erase
from drydock.objects.errors import TransientError
from drydock.objects.hardware.reading import Part
from drydock.objects.hardware.storage import Controller, Drive
from drydock.objects.machines import Disk
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.progress import Key, Namespace

HIDDEN_DRIVES: Key[Sequence[dict[str, Any]]] = Namespace("netboot", was_flat=False).key("hidden_drives", ())
_READ_SECONDS = 120
_TRIES = 3
_SHORTEST_PART = 8
_IN_A_VOLUME = "It is a member of the volume {}. At most the part that the volume shows was overwritten."
_IN_NO_VOLUME = "It is in no volume, so it was not seen or erased."
_UNSEEN = "The BMC lists it, but the ramdisk saw no disk with its serial. It may not have been erased."


def list_hidden_drives(context: StepContext, oob: Oob) -> Outcome:
    """This runs once the ramdisk is up, since a controller tells the BMC nothing before its self-test has ended."""
    if Erase.of(context.task.options) is Erase.SIGNATURES:
        return Done()
    with time_limit(min(seconds_left() / 2, _READ_SECONDS)):
        reading = try_to_read_hardware(context, oob, frozenset({Part.STORAGE}))
    if (fault := reading.faults.get(Part.STORAGE)) is None:
        found = hidden_drives(reading.storage or (), inventory_of(context).disks)
        return Done(progress=HIDDEN_DRIVES.to(list(found)))
    # What is left out of a certificate now cannot be added later.
    if context.task.run.failed_tries + 1 < _TRIES:
        raise TransientError(fault)
    unknown = {"behind": "any RAID controller", "note": f"The BMC could not be asked for its drives: {fault}"}
    said = Say(f"Warning: the BMC cannot name any drives behind a RAID controller: {fault}")
    return Done(progress=HIDDEN_DRIVES.to([unknown]), effects=[said])


def hidden_drives(controllers: Sequence[Controller], seen: Sequence[Disk]) -> Iterator[dict[str, Any]]:
    """A drive is named unless the ramdisk saw it, since many a BMC gives no RAID levels or no members of a volume."""
    serials = [_bare(disk.serial) for disk in seen]
    for controller in controllers:
        for drive in controller.drives:
            is_seen = any(_is_one_serial(_bare(drive.serial), serial) for serial in serials)
            if note := _why_hidden(drive, controller, is_seen):
                named = drive.model_dump(include={"id", "model", "serial", "size"})
                yield {"behind": controller.name or controller.id, "drive": named, "note": note}


def _why_hidden(drive: Drive, controller: Controller, is_seen: bool) -> str | None:
    arrays = [volume for volume in controller.volumes if not volume.is_raw]
    own = [volume for volume in arrays if drive.id in volume.drives]
    # An array may go by the serial of its first member. Some BMCs list a plain drive as a volume of one.
    if own and (not is_seen or any(len(volume.drives) > 1 for volume in own)):
        return _IN_A_VOLUME.format(", ".join(map(str, own)))
    if is_seen:
        return None
    is_in_some = any(drive.id in volume.drives for volume in controller.volumes)
    is_unused = controller.levels and not is_in_some and all(volume.drives for volume in arrays)
    if drive.is_spare or drive.is_foreign or is_unused:
        return _IN_NO_VOLUME
    return _UNSEEN if drive.serial or (arrays and not is_in_some) else None


def _bare(serial: str | None) -> str:
    return re.sub(r"[\W_]", "", serial or "").upper()


def _is_one_serial(one: str, other: str) -> bool:
    """One side may give only what is on the drive's label, and the other a maker's prefix or a board's number too."""
    short, long = sorted((one, other), key=len)
    return bool(short) and (short == long or (len(short) >= _SHORTEST_PART and short in long))
