"""Holds a design's BIOS settings against one machine's attributes and registry."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

from drydock.actions.hardware.bios.values import BadValueError, guessed, is_same, typed
from drydock.design.suggestions import did_you_mean
from drydock.objects.hardware.attributes import Attributes, Value
from drydock.objects.hardware.bios_design import NEUTRAL_NAMES, attributes_meant, neutral_name, shown, switch_of
from drydock.objects.hardware.settings import Condition, Definition, Dependency, Registry


@dataclass(slots=True)
class Resolution:
    """A design's settings under a machine's own names and types."""

    wanted: Attributes = field(default_factory=dict)
    now: list[str] = field(default_factory=list)
    """The attributes that differ, and can be written."""
    later: list[str] = field(default_factory=list)
    """Those that may become writable once the others have been applied."""
    faults: list[str] = field(default_factory=list)


def resolve(design: Mapping[str, str], current: Attributes, registry: Registry | None) -> Resolution:
    """Without a registry only the names and the types can be checked."""
    result, keys = Resolution(), dict[str, str]()
    for key, text in design.items():
        names = attributes_meant(key, current) or attributes_meant(key, registry or ())
        if not names:
            result.faults.append(_unknown(key, current, registry or {}))
        for name in names:
            try:
                value = _value(text, current.get(name), (registry or {}).get(name))
            except BadValueError as error:
                result.faults.append(f"{_named(key, name)} {error}")
                continue
            if result.wanted.setdefault(name, value) != value:
                result.faults.append(f"bios.{keys[name]} and bios.{key} give {name} different values")
            keys.setdefault(name, key)
    _sort_out(result, keys, current, registry or {})
    return result


def _value(text: str, current: Value, definition: Definition | None) -> Value:
    if definition is None:
        value = guessed(text, current)
        if isinstance(current, int) and isinstance(value, str):
            raise BadValueError(f"is {'on or off' if isinstance(current, bool) else 'a number'}, and not {text!r}")
        return value
    if definition.type == "Password" or definition.is_write_only:
        raise BadValueError("cannot be read back, so nothing could show that it was set")
    return typed(text, definition, current)


def _sort_out(result: Resolution, keys: Mapping[str, str], current: Attributes, registry: Registry) -> None:
    target, waiting = current | result.wanted, {}
    for name, value in result.wanted.items():
        definition, label = registry.get(name) or Definition(""), _named(keys[name], name)
        locked_now, locked_then = (_lock(definition, values, registry) for values in (current, target))
        if name in current and is_same(value, current[name], definition):
            # It would be overwritten as a side effect of another setting, and could not be set back.
            forced = next(_holding(definition, target, registry, forcing=True), None)
            if locked_then and forced and not is_same(value, forced[0].forced_value, definition):
                result.faults.append(f"{label} is always {shown(forced[0].forced_value)} while {forced[1]}")
        elif locked_then:
            result.faults.append(f"{label} is read-only while {locked_then}")
        elif definition.is_read_only and not locked_now:
            result.faults.append(f"{label} is read-only{_instead(name, current, registry)}")
        elif locked_now or name not in current:
            waiting[name] = label
        else:
            result.now.append(name)
    if result.now or result.faults:
        result.later = list(waiting)
    else:
        result.faults += [
            f"{label} is in the BIOS's registry, but this machine does not offer it as it is built and set"
            for label in waiting.values()
        ]


def _lock(definition: Definition, values: Attributes, registry: Registry) -> str | None:
    """Say what makes an attribute read-only, given the values of the others."""
    return next((why for _, why in _holding(definition, values, registry, forcing=False)), None)


def _holding(
    definition: Definition, values: Attributes, registry: Registry, forcing: bool
) -> Iterator[tuple[Dependency, str]]:
    def holds(one: Condition) -> bool:
        if one.attribute not in values:
            return False
        return is_same(values[one.attribute], one.value, registry.get(one.attribute)) is one.is_equal

    for dependency in definition.dependencies:
        if (dependency.forced_value is not None) is forcing:
            true = list(filter(holds, dependency.conditions))
            if true and (not dependency.needs_all or len(true) == len(dependency.conditions)):
                yield dependency, " and ".join(map(str, true))


def _named(key: str, name: str) -> str:
    return f"bios.{key}" if key == name else f"bios.{key} ({name})"


def _unknown(key: str, current: Attributes, registry: Registry) -> str:
    if meaning := neutral_name(key):
        return f"bios.{key}: no setting of this BIOS is known to mean {meaning}. Use the vendor's own name"
    # A Supermicro name without its number is nearer to the right one than any count of letters would show.
    numbered = [name for name in current if name.lower().startswith(key.lower()) and len(name) - len(key) in (5, 6)]
    hint = did_you_mean(key, numbered) or did_you_mean(key, [*NEUTRAL_NAMES, *current]) or did_you_mean(key, registry)
    return f"bios.{key} is no setting of this BIOS{hint}"


def _instead(name: str, current: Attributes, registry: Registry) -> str:
    if "secureboot" in name.lower() and switch_of(current.get(name)) is not None:
        return "; did you mean the profile's secure_boot?"
    writable = (one for one in current if one in registry and not registry[one].is_read_only)
    return did_you_mean(name, writable)
