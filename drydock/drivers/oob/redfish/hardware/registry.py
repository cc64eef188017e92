"""Finds and reads the registry of a System's BIOS attributes."""

import re
from collections import defaultdict
from typing import Any

from drydock.drivers.oob.redfish.replies import Document, link, member, text
from drydock.drivers.oob.redfish.system import Host
from drydock.objects.hardware.settings import Condition, Definition, Dependency, Registry

_OF_A_BIOS = re.compile(r"bios.*attribute", re.I)


def read_registry(host: Host) -> Registry | None:
    service = host.service
    if (bios := service.get_if_present(link(host.document, "Bios"))) is None:
        return None
    # Only some BMCs list it under the name that Bios gives. Dell and Supermicro have another version in it, and a
    # GB200 gives no name (tests/mockups of github.com/NVIDIA/libredfish).
    named, paths = text(bios, "AttributeRegistry"), service.members(link(service.root, "Registries"))
    exact = [path for path in paths if path.rstrip("/").rpartition("/")[2] == named]
    for path in exact or filter(_OF_A_BIOS.search, paths):
        places = _objects(service.get_if_present(path), "Location")
        for place in sorted(places, key=lambda one: not (text(one, "Language") or "").startswith("en"))[:1]:
            if definitions := definitions_in(service.get_if_present(text(place, "Uri"))):
                return definitions
    return None


def definitions_in(registry: Document | None) -> Registry:
    dependencies = defaultdict(list)
    for entry in _objects(registry, "RegistryEntries", "Dependencies"):
        if dependency := _dependency(member(entry, "Dependency")):
            dependencies[text(entry, "Dependency", "MapToAttribute")].append(dependency)
    return {
        name: _definition(entry, tuple(dependencies[name]))
        for entry in _objects(registry, "RegistryEntries", "Attributes")
        if (name := text(entry, "AttributeName"))
    }


def _definition(entry: Document, dependencies: tuple[Dependency, ...]) -> Definition:
    kind = text(entry, "Type") or "String"
    keys = ("LowerBound", "UpperBound") if kind == "Integer" else ("MinLength", "MaxLength")
    lowest, highest = (_number(entry.get(key)) for key in keys)
    names = ((one.get("ValueName"), text(one, "ValueDisplayName")) for one in _objects(entry, "Value"))
    return Definition(
        kind,
        choices=tuple((str(name), shown or str(name)) for name, shown in names if name is not None),
        is_read_only=entry.get("ReadOnly") is True or entry.get("Immutable") is True,
        is_write_only=entry.get("WriteOnly") is True,
        lowest=lowest,
        # A GB200 gives the largest 64-bit number as -1.
        highest=None if highest is not None and highest < (lowest or 0) else highest,
        step=max(_number(entry.get("ScalarIncrement")) or 1, 1),
        dependencies=dependencies,
    )


def _dependency(mapping: object) -> Dependency | None:
    """Return None for one that only changes the setup screen, or that is in a form which is left to the BMC."""
    sources, value = _objects(mapping, "MapFrom"), member(mapping, "MapToValue")
    effect = text(mapping, "MapToProperty")
    if not (effect == "CurrentValue" and _is_plain(value)) and not (effect == "ReadOnly" and value in (True, "true")):
        return None
    conditions = tuple(
        Condition(name, one["MapFromCondition"] == "EQU", one["MapFromValue"])
        for one in sources
        if (name := text(one, "MapFromAttribute")) and one.get("MapFromProperty") == "CurrentValue"
        if one.get("MapFromCondition") in ("EQU", "NEQ") and _is_plain(one.get("MapFromValue"))
    )
    terms = {term for one in sources if (term := text(one, "MapTerms"))}
    if not conditions or len(conditions) < len(sources) or not (terms <= {"AND"} or terms <= {"OR"}):
        return None
    # A Dell names no term. It lists alternatives, except that "is not this, is not that" can only mean both.
    is_exclusion = len({one.attribute for one in conditions}) == 1 and not any(one.is_equal for one in conditions)
    needs_all = terms == {"AND"} or (not terms and is_exclusion)
    return Dependency(conditions, needs_all, value if effect == "CurrentValue" else None)


def _objects(document: object, *keys: str) -> list[Document]:
    entries = member(document, *keys)
    return [one for one in entries if isinstance(one, dict)] if isinstance(entries, list) else []


def _number(value: Any) -> int | None:
    return value if isinstance(value, int) and not isinstance(value, bool) else None


def _is_plain(value: object) -> bool:
    return isinstance(value, str | int)
