"""A hardware reading as JSON, in the one form that the API and `drydock probe` share."""

from typing import Any

from drydock.objects.hardware.reading import HardwareReading, SecureBoot


def hardware_view(reading: HardwareReading) -> dict[str, Any]:
    """A list or a map that is not known is empty. `unread` says why, unless the BMC simply lacks it."""
    health, bios, secure_boot = reading.health, reading.bios, reading.secure_boot or SecureBoot()
    lists = reading.model_dump(mode="json", include={"firmware", "storage", "log"})
    return {
        "health": health and health.status.value,
        "health_problems": list(health.problems) if health else [],
        "firmware": lists["firmware"] or [],
        "bios": bios.attributes if bios else {},
        "bios_pending": bios.pending if bios else {},
        "storage": lists["storage"] or [],
        "secure_boot": secure_boot.active if secure_boot.enabled is None else secure_boot.enabled,
        "secure_boot_active": secure_boot.active,
        "secure_boot_mode": secure_boot.mode,
        "secure_boot_authorities": None if secure_boot.authorities is None else list(secure_boot.authorities),
        "log": lists["log"] or [],
        "unread": {part.value: why for part, why in reading.faults.items()},
    }
