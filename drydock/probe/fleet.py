"""Sums up a fleet: which firmware versions and settings differ among the machines of one model."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

from drydock.objects.hardware.reading import HardwareReading, Part

_COMPARED = {Part.FIRMWARE, Part.BIOS, Part.SECURE_BOOT}
# Attributes that name one machine, and so differ by nature.
_OWN = re.compile(
    r"serial_?n(um|o)|(service|asset)_?tag$|uuid|guid|(host|server|initiator)_?name|mac_?addr|ip(v[46])?_?addr|wwp?n",
    re.I,
)


def summary(readings: Mapping[str, tuple[str | None, str | None, HardwareReading]]) -> list[dict[str, Any]]:
    """Take each node's vendor, model and reading. Return an entry for each model, the most numerous first."""
    models: dict[tuple[str | None, str | None], dict[str, HardwareReading]] = defaultdict(dict)
    for name, (vendor, model, reading) in readings.items():
        models[vendor, model][name] = reading
    return [
        {
            "vendor": vendor,
            "model": model,
            "nodes": list(machines),
            "unread": [name for name, reading in machines.items() if reading.faults.keys() & _COMPARED],
            "differences": _differences(machines),
        }
        for (vendor, model), machines in sorted(models.items(), key=lambda entry: -len(entry[1]))
    ]


def _differences(machines: Mapping[str, HardwareReading]) -> list[dict[str, Any]]:
    """A machine that lacks a component or a setting is left out of its comparison."""
    # The type is part of the key, since Python takes 1 and True for equal.
    holders: dict[tuple[str, str], dict[tuple[type, object], list[str]]] = defaultdict(lambda: defaultdict(list))
    for node, reading in machines.items():
        for kind, name, value in _facts(reading):
            holders[kind, name][type(value), value].append(node)
    return [
        {
            "kind": kind,
            "name": name,
            "values": [
                {"value": value, "nodes": nodes}
                for (_, value), nodes in sorted(values.items(), key=lambda entry: -len(entry[1]))
            ],
        }
        for (kind, name), values in holders.items()
        if len(values) > 1
    ]


def _facts(reading: HardwareReading) -> Iterator[tuple[str, str, object]]:
    versions: dict[str, set[str]] = defaultdict(set)
    for image in reading.firmware or ():
        versions[image.component].add(image.version)
    yield from (("firmware", component, ", ".join(sorted(found))) for component, found in versions.items())
    attributes = reading.bios.attributes if reading.bios else {}
    yield from (("bios", name, value) for name, value in attributes.items() if not _is_own(name))
    if secure_boot := reading.secure_boot:
        authorities = secure_boot.authorities
        facts = {
            "enabled": secure_boot.enabled,
            "mode": secure_boot.mode,
            "authorities": None if authorities is None else "; ".join(sorted(authorities)),
        }
        yield from (("secure_boot", name, value) for name, value in facts.items() if value is not None)


@lru_cache(maxsize=8192)
def _is_own(name: str) -> bool:
    return bool(_OWN.search(name))
