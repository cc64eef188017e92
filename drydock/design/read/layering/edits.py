"""Deckhand's paths, and changes to data that leave the original as it was."""

import re
from typing import Any

from drydock.design.limits import MAX_DEPTH
from drydock.design.paths import spelled
from drydock.objects.documents import FieldPath
from drydock.objects.errors import DrydockError

ABSENT: Any = object()

_STEP = re.compile(
    r"""\.?\[(?P<index>[0-9]{1,4})\]"""
    r"""|\.?\[(?P<q>['"])(?P<bracketed>.*?)(?P=q)\]"""
    r"""|\.(?P<r>['"])(?P<quoted>.*?)(?P=r)"""
    r"""|\.(?P<plain>[^.\[\]*'"]+)"""
)


def parse_path(text: object) -> FieldPath:
    """Read the part of JSONPath that names one value: `.`, `.a.b[0]`, `$.a['b.c']`."""
    if not isinstance(text, str):
        raise ValueError("must be text")
    rest = text.removeprefix("$")
    rest = "" if rest == "." else rest if rest[:1] in ("", ".", "[") else f".{rest}"
    steps: list[str | int] = []
    while rest:
        if len(steps) == MAX_DEPTH or not (step := _STEP.match(rest)):
            raise ValueError("must be a path to one value, such as .a.b[0] or .a['b.c'], with no wildcard or filter")
        steps.append(
            int(step["index"]) if step["index"] else step["plain"] or step["quoted"] or step["bracketed"] or ""
        )
        rest = rest[step.end() :]
    return tuple(steps)


def shown(path: FieldPath) -> str:
    return f".{spelled(path)}"


def value_at(data: Any, path: FieldPath) -> Any:
    """Return the value, or ABSENT."""
    for step in path:
        in_list = isinstance(data, list) and isinstance(step, int) and step < len(data)
        if not in_list and not (isinstance(data, dict) and step in data):
            return ABSENT
        data = data[step]
    return data


def with_value(data: Any, path: FieldPath, value: object) -> Any:
    """Put `value` at `path`, making the maps and list slots on the way. ABSENT removes what is there."""
    if not path:
        return {} if value is ABSENT else value
    step, rest = path[0], path[1:]
    kind = list if isinstance(step, int) else dict
    if data not in (None, {}) and not isinstance(data, kind):
        raise DrydockError(
            f"the path reaches {shown(path)} in something that is not a {'list' if kind is list else 'map'}"
        )
    copy: Any = kind(data or ())
    if isinstance(step, int):
        copy += [{} for _ in range(len(copy), step + 1)]
    if value is ABSENT and not rest:
        del copy[step]
    else:
        copy[step] = with_value(copy[step] if isinstance(step, int) else copy.get(step), rest, value)
    return copy


def merged(parent: object, child: object) -> object:
    """Maps merge recursively. Anything else, a list too, is the child's."""
    if isinstance(parent, dict) and isinstance(child, dict):
        return parent | {key: merged(parent.get(key), value) for key, value in child.items()}
    return child
