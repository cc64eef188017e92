"""Drives that the ramdisk cannot see. A BMC can often name them, since it speaks to the RAID controller."""

from collections.abc import Iterator, Sequence
from typing import Any

from drydock.drivers.hardware.reading import read_hardware
from drydock.drivers.node.netboot.ramdisk import inventory_of
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import Say
from drydock.objects.erasure.levels import Erase
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import Part
from drydock.objects.hardware.storage import Controller
from drydock.objects.machines import Disk
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.progress import Key, Namespace

HIDDEN_DRIVES: Key[Sequence[dict[str, Any]]] = Namespace("netboot", was_flat=False).key("hidden_drives", ())
_READ_SECONDS = 120
_IN_A_VOLUME = "It is a member of the volume {}. At most the part that the volume shows was overwritten."
_IN_NO_VOLUME = "It is in no volume, so it was not seen or erased."


def list_hidden_drives(context: StepContext, oob: Oob) -> Outcome:
    """This runs once the ramdisk is up, since a controller tells the BMC nothing before its self-test has ended."""
    if Erase.of(context.task.options) is Erase.SIGNATURES:
        return Done()
    try:
        with time_limit(min(seconds_left() / 2, _READ_SECONDS)):
            reading = read_hardware(context, oob, frozenset({Part.STORAGE}))
        fault = reading.faults.get(Part.STORAGE)
    except DrydockError as error:
        seconds_left()  # A call that was stopped has learnt nothing, and must be made again.
        fault = str(error)
    if fault is not None:
        return Done(effects=[Say(f"Warning: the BMC cannot name any drives behind a RAID controller: {fault}")])
    return Done(progress=HIDDEN_DRIVES.to(list(hidden_drives(reading.storage or (), inventory_of(context).disks))))


def hidden_drives(controllers: Sequence[Controller], seen: Sequence[Disk]) -> Iterator[dict[str, Any]]:
    serials = {disk.serial for disk in seen if disk.serial}
    for controller in controllers:
        for drive in controller.drives:
            volumes = [volume for volume in controller.volumes if drive.id in volume.drives]
            arrays = [volume.name or volume.id for volume in volumes if not volume.is_raw]
            is_held_back = drive.is_spare or drive.is_foreign or (controller.levels and not volumes)
            if drive.serial not in serials and (arrays or is_held_back):
                yield {
                    "behind": controller.name or controller.id,
                    "drive": drive.model_dump(include={"id", "model", "serial", "size"}),
                    "note": _IN_A_VOLUME.format(", ".join(arrays)) if arrays else _IN_NO_VOLUME,
                }
