"""Reads a System's hardware part by part, so that one which fails or hangs does not cost the others."""

from collections.abc import Callable, Collection, Mapping
from functools import partial

from drydock.drivers.oob.parts import read_parts
from drydock.drivers.oob.redfish.hardware.bios_state import read_bios, read_secure_boot
from drydock.drivers.oob.redfish.hardware.health import read_health
from drydock.drivers.oob.redfish.hardware.inventory import read_firmware
from drydock.drivers.oob.redfish.hardware.logs import read_log
from drydock.drivers.oob.redfish.hardware.resources import Resources, words
from drydock.drivers.oob.redfish.hardware.storage import read_storage
from drydock.drivers.oob.redfish.system import Host
from drydock.objects.hardware.reading import HardwareReading, Part

# Those that take the most requests come last.
_READERS: Mapping[Part, Callable[[Resources], object]] = {
    Part.HEALTH: read_health,
    Part.BIOS: read_bios,
    Part.SECURE_BOOT: read_secure_boot,
    Part.LOG: read_log,
    Part.FIRMWARE: read_firmware,
    Part.STORAGE: read_storage,
}


def read_over_redfish(host: Host, parts: frozenset[Part], secrets: Collection[str]) -> HardwareReading:
    resources = Resources(host)
    readers: dict[Part, Callable[[], object]]
    readers = {part: partial(read, resources) for part, read in _READERS.items() if part in parts}
    if parts == {Part.SECURE_BOOT}:
        readers[Part.SECURE_BOOT] = partial(read_secure_boot, resources, True)
    reading = read_parts(readers, secrets, lambda: words(resources.manager, "DateTime"))
    names = {
        "vendor": words(resources.system, "Manufacturer") or words(resources.root, "Vendor"),
        "model": words(resources.system, "Model") or words(resources.root, "Product"),
    }
    return reading.model_copy(update=names)
