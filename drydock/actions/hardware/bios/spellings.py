"""A plan has no registry, so a reading tells it that a design's `UEFI Mode` is the machine's `Uefi`."""

from contextlib import suppress

from drydock.actions.hardware.bios.resolution import resolve
from drydock.drivers.abilities import ability
from drydock.drivers.hardware.settings import SettingsWriter
from drydock.drivers.oob.interface import Oob
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.site import Node


def with_spellings(node: Node, reading: HardwareReading, oob: Oob) -> HardwareReading:
    """Ask the registry about the values that seem to differ. If it cannot be read, they go on seeming so."""
    design, current = node.hardware.bios, reading.bios.attributes if reading.bios else {}
    if (guess := resolve(design, current, None)).now:
        with suppress(DrydockError), time_limit(seconds_left() / 2):
            known = resolve(design, current, ability(oob, SettingsWriter).read_registry(node.bmc)).wanted
            spellings = {f"{name}={guess.wanted[name]}": known[name] for name in guess.now if name in known}
            return reading.model_copy(update={"spellings": spellings})
    return reading
