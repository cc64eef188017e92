"""Takes a value out of one document and puts it into another."""

from collections.abc import Callable, Iterator

from drydock.design.read.layering.edits import ABSENT, shown, value_at, with_value
from drydock.design.read.layering.instructions import Destination, SubstitutionSource
from drydock.design.templates import sandbox
from drydock.objects.errors import DrydockError

Warn = Callable[[str], None]


def taken(data: object, src: SubstitutionSource, warn: Warn) -> object:
    """Return what `src` picks from its document's data."""
    value = value_at(data, src.path) if isinstance(data, dict) else data
    if value is ABSENT or value is None:
        raise DrydockError(f"its source, {src.schema_} {src.name}, has nothing at {shown(src.path)}")
    if src.pattern is None:
        return value
    if not isinstance(value, str):
        raise DrydockError(f"src.pattern needs text, and {shown(src.path)} of {src.name} is not")
    part = _run("extract", "src.pattern", pattern=src.pattern, group=src.match_group, text=value)
    if part is not None:
        return part
    place = f"{shown(src.path)} of {src.name}"
    if _run("extract", "src.pattern", pattern=src.pattern, group=0, text=value) is not None:
        raise DrydockError(f"group {src.match_group} of src.pattern matches nothing in {place}")
    # Deckhand does the same (jsonpath_replace in deckhand/common/utils.py).
    warn(f"src.pattern matches nothing in {place}, so the whole value is taken")
    return value


def placed(data: object, dest: Destination, value: object, warn: Warn) -> object:
    """Return `data` with `value` in it. If a pattern matches nothing, that is `data` itself."""
    if dest.pattern is None:
        return with_value(data, dest.path, value)
    target = value_at(data, dest.path)
    if not isinstance(value, str):
        raise DrydockError("dest.pattern needs a source that is text")
    if target is ABSENT or not (dest.recurse or isinstance(target, str)):
        raise DrydockError(f"dest.pattern needs text at {shown(dest.path)}, or dest.recurse and a map or list")
    depth = dest.recurse.depth if dest.recurse else 0
    texts = list(dict.fromkeys(_texts(target, depth)))
    replaced = _run("replace", "dest.pattern", pattern=dest.pattern, replacement=value, texts=texts)
    assert isinstance(replaced, list)
    changes = {old: new for old, new in zip(texts, replaced, strict=True) if old != new}
    if not isinstance(target, str) and (passed_over := [old for old in changes if dest.pattern not in old]):
        # Deckhand searches maps and lists for the pattern's own text (_execute_replace in deckhand/common/utils.py).
        warn("under dest.recurse the pattern must occur as plain text, so a value that only matches it is left alone")
        for old in passed_over:
            del changes[old]
    return with_value(data, dest.path, _changed(target, depth, changes)) if changes else data


def holds_result(data: object, dest: Destination, value: object = None) -> bool:
    """Whether `data` looks as it would after the substitution. `value` is what is put there, if that is known."""
    target = value_at(data, dest.path)
    if target is ABSENT or target is None:
        return False
    if dest.pattern is None:
        return True
    texts = _texts(target, dest.recurse.depth if dest.recurse else 0)
    # The value itself may hold the pattern.
    return not any(dest.pattern in (text.replace(value, "") if isinstance(value, str) else text) for text in texts)


def _run(job: str, field: str, **arguments: object) -> object:
    try:
        return sandbox.run(job, **arguments)
    except DrydockError as error:
        raise type(error)(f"{field} failed: {error}") from error


def _texts(value: object, depth: int) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif depth and isinstance(value, dict | list):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member, depth - 1)


def _changed(value: object, depth: int, changes: dict[str, str]) -> object:
    if depth and isinstance(value, dict):
        return {key: _changed(member, depth - 1, changes) for key, member in value.items()}
    if depth and isinstance(value, list):
        return [_changed(member, depth - 1, changes) for member in value]
    return changes.get(value, value) if isinstance(value, str) else value
