"""Where a reading's BIOS settings and Secure Boot differ from the design."""

from drydock.actions.drift.comparisons import Report, Unchecked, drift
from drydock.actions.hardware.bios.planning import UNKNOWN, planned
from drydock.objects.hardware.reading import HardwareReading, Part
from drydock.objects.site import Node


def of_settings(node: Node, reading: HardwareReading, now: float) -> Report:
    difference = planned(node, reading, installs=False)
    for field in difference.fields if difference else ():
        part = Part.SECURE_BOOT if field.field == Part.SECURE_BOOT else Part.BIOS
        if field.before != UNKNOWN:
            yield drift(part.value, field.field.removeprefix("bios."), field.after or "", field.before or "", now)
        elif part not in reading.faults:
            yield Unchecked(part.value, f"the machine reports nothing that {field.field} can be compared with")
