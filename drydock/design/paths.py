"""Follows and spells the way to a value inside a document."""

import re
from collections.abc import Mapping

from pydantic import BaseModel

from drydock.objects.documents import FieldPath

_PLAIN_KEY = re.compile(r"[\w!/@:+-]+", re.ASCII)
_LONGEST_QUOTE = 80


def follow(value: object, path: FieldPath) -> FieldPath:
    """Return as much of `path` as plain data or a model holds, with list items by position."""
    found: list[str | int] = []
    for step in path:
        if isinstance(value, BaseModel) and step in value.model_fields_set:
            value = getattr(value, str(step))
        elif isinstance(value, Mapping) and step in value:
            value = value[step]
        elif isinstance(value, list | tuple) and (position := _position(value, step)) is not None:
            value, step = value[position], position
        else:
            break
        found.append(step)
    return tuple(found)


def _position(items: list[object] | tuple[object, ...], step: str | int) -> int | None:
    if isinstance(step, int):
        return step if step < len(items) else None
    for position, item in enumerate(items):
        name = item.get("name") if isinstance(item, dict) else getattr(item, "name", item)
        if name == step:
            return position
    return None


def spelled(path: FieldPath) -> str:
    """Return `path` as in `addressing[0].address`."""
    steps = (f".{s}" if isinstance(s, str) and _PLAIN_KEY.fullmatch(s) else f"[{quoted(s)}]" for s in path)
    return "".join(steps).removeprefix(".")


def quoted(value: str | int | None) -> str:
    """Return a design's text in a form that is short and has no control characters."""
    if isinstance(value, str) and len(value) > _LONGEST_QUOTE:
        return f"{value[:_LONGEST_QUOTE]!r}..."
    return repr(value)
