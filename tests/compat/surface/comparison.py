"""Tells which differences between two surfaces would break a program that was written against the older one.

A surface maps paths such as `commands > drydock > plan > --json` to a few facts about that part. Parts may be added.
A fact must stay as it is, unless `_RULES` says how it may move.
"""

SEPARATOR = " > "


def at(*steps):
    return SEPARATOR.join(map(str, steps))


def _grows(old, new):
    return set(old or ()) <= set(new or ())


def _shrinks(old, new):
    return set(new or ()) <= set(old or ())


def _keeps_order(old, new):
    return [name for name in new or () if name in (old or ())] == (old or [])


def _stays(old, new):
    return old is None or old == new


_RULES = {
    # What a caller must pass, or a plugin must implement.
    "required": lambda old, new: old or not new,
    "includes": _grows,
    "limited_to": lambda old, new: new is None or (old is not None and _grows(old, new)),
    "gives": lambda old, new: old is None or (new is not None and _shrinks(old, new)),
    "restrictions": _shrinks,
    "order": _keeps_order,
    "least": lambda old, new: new is None or (old is not None and new <= old),
    "most": lambda old, new: new is None or (old is not None and new >= old),
}


def breaks(old, new):
    """Return a line for each incompatible change."""
    found = []
    for path, before in old.items():
        if path in new:
            for fact in sorted(before.keys() | new[path].keys()):
                was, now = before.get(fact), new[path].get(fact)
                if not _RULES.get(fact, _stays)(was, now):
                    found.append(f"{path}: {fact} was {was!r} and is {now!r}")
        elif _parent(path) in new or _parent(path) not in old:
            found.append(f"{path} is gone")
    added = (path for path in new if path not in old and _parent(path) in old)
    return found + [f"{path} is new and required" for path in added if new[path].get("required")]


def facts(**given):
    """Leave out what does not apply."""
    return {name: value for name, value in given.items() if value is not None and value is not False and value != []}


def default_of(value):
    """Only plain defaults are compared, since the text of any other changes with its class."""
    is_plain = value is None or isinstance(value, str | int | float) or value in ((), [])
    return repr(getattr(value, "value", value)) if is_plain else None


def _parent(path):
    return path.rpartition(SEPARATOR)[0]
