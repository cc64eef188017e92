"""Holds JSON against what the release gave, where keys may have been added and nothing else may change."""


def losses(old, new, path=""):
    """Return a line for each part of `old` that `new` lacks or has changed."""
    if isinstance(old, dict) and isinstance(new, dict):
        gone = [f"{path}/{key} is gone" for key in old if key not in new]
        return gone + [line for key in old if key in new for line in losses(old[key], new[key], f"{path}/{key}")]
    if isinstance(old, list) and isinstance(new, list):
        if len(old) != len(new):
            return [f"{path} had {len(old)} items and has {len(new)}"]
        return [line for index, item in enumerate(old) for line in losses(item, new[index], f"{path}/{index}")]
    return [] if old == new and type(old) is type(new) else [f"{path} was {old!r} and is {new!r}"]
