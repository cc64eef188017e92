"""Turns the text of a design into the value that a machine takes."""

from drydock.design.suggestions import did_you_mean
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.attributes import Value
from drydock.objects.hardware.bios_design import number_in, switch_of
from drydock.objects.hardware.settings import Definition
from drydock.objects.wording import listed

_PAIRS = (
    ("true", "false"),
    ("True", "False"),
    ("Enabled", "Disabled"),
    ("Enable", "Disable"),
    ("On", "Off"),
    ("Yes", "No"),
)


class BadValueError(DrydockError):
    """An attribute cannot have the value. The message goes on from the attribute's name."""


def typed(text: str, definition: Definition, current: Value) -> Value:
    """Return the value with its registry's type, and spelt as the machine spells its `current` one."""
    if text == str(current) and current is not None:
        return current  # Real machines have values that their own registry would not allow.
    match definition.type:
        case "Enumeration":
            return _choice(text, definition, current)
        case "Integer":
            return _integer(text, definition)
        case "Boolean":
            if (switch := switch_of(text)) is None:
                raise BadValueError(f"is on or off, and not {text!r}")
            return switch
        case _:
            if not _is_within(len(text), definition):
                raise BadValueError(f"takes {_bounds(definition)} characters, and {text!r} has {len(text)}")
            return text


def guessed(text: str, current: Value) -> Value:
    """Return the value where there is no registry to ask, by the type of the `current` one."""
    switch = switch_of(text)
    if isinstance(current, bool):
        return text if switch is None else switch
    if isinstance(current, int):
        return text if (number := number_in(text)) is None else number
    for on, off in _PAIRS:
        if switch is not None and current in (on, off):
            return on if switch else off
    return text


def is_same(one: Value, other: Value, definition: Definition | None = None) -> bool:
    """An enumeration's value has two names, an empty text may read as null, and sushy-tools reads all as text."""
    if type(one) is type(other) and one == other:
        return True
    if definition and definition.choices:
        return any(str(one) in names and str(other) in names for names in definition.choices)
    if isinstance(one, int) or isinstance(other, int):
        return str(one).lower() == str(other).lower()
    return {one, other} == {"", None}


def _choice(text: str, definition: Definition, current: Value) -> Value:
    choices, switch = definition.choices, switch_of(text)
    # Supermicro reads and takes the names of the setup screen, and has numbers for the values' own.
    column = int(any(current == shown for _, shown in choices) and all(current != name for name, _ in choices))
    if not choices:
        return text
    for found in (
        [one for one in choices if one[column] == text],
        [one for one in choices if text in one],
        [one for one in choices if text.lower() in map(str.lower, one)],
        [one for one in choices if switch is not None and switch in map(switch_of, one)],
    ):
        if len(found) == 1:
            return found[0][column]
    names = [one[column] for one in choices]
    raise BadValueError(f"has no value {text!r}, only {listed(names)}{did_you_mean(text, names)}")


def _integer(text: str, definition: Definition) -> int:
    number, bounds = number_in(text), _bounds(definition)
    if number is None or not _is_within(number, definition):
        raise BadValueError(f"is a whole number{bounds and f', {bounds}'}, and cannot be {text!r}")
    if rest := (number - (definition.lowest or 0)) % definition.step:
        raise BadValueError(
            f"goes in steps of {definition.step}, and cannot be {number}; did you mean {number - rest}?"
        )
    return number


def _is_within(number: int, definition: Definition) -> bool:
    lowest, highest = definition.lowest, definition.highest
    return (lowest is None or number >= lowest) and (highest is None or number <= highest)


def _bounds(definition: Definition) -> str:
    lowest, highest = definition.lowest, definition.highest
    if lowest is None or highest is None:
        return f"at least {lowest}" if lowest is not None else f"at most {highest}" if highest is not None else ""
    return f"from {lowest} to {highest}"
