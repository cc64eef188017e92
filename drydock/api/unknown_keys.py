"""Keys in a request's body that nothing reads. Airship Drydock ignores them, so only a likely slip is refused."""

import re
from collections.abc import Collection, Iterable
from difflib import get_close_matches

from drydock.objects.errors import BadRequestError
from drydock.objects.filters import Filter, NodeFilter

_LIKENESS = 0.8
_LONGEST_KEY = 100
_KEYS_COMPARED = 100
# One of these, in the place of a filter, would leave the task with every node.
_SELECTORS = (
    *NodeFilter.model_fields,
    *Filter.model_fields,
    *("filter", "node", "nodes", "node_list", "hosts", "hostnames", "racks", "tags"),
)


def unknown_keys(given: Iterable[str], known: Collection[str], nested: Collection[str] = ()) -> list[str]:
    """Return the keys that are not `known`. Raise for one that is nearly so, or that belongs inside a `rollout`."""
    unknown = [key for key in given if key not in known]
    if len(unknown) > _KEYS_COMPARED:
        raise BadRequestError(f"Invalid request: it has more than the limit of {_KEYS_COMPARED} unknown keys")
    advice = {
        **{_plain(key): "Nodes are selected with node_filter" for key in _SELECTORS},
        **{_plain(key): f"{key} belongs inside rollout" for key in nested},
        **{_plain(key): f"Did you mean {key}?" for key in known},
    }
    for key in unknown:
        if close := get_close_matches(_plain(key), advice, 1, _LIKENESS):
            raise BadRequestError(f"Invalid request: there is no key {key[:_LONGEST_KEY]!r}. {advice[close[0]]}")
    return [key[:_LONGEST_KEY] for key in unknown]


def _plain(key: str) -> str:
    return re.sub(r"[\W_]", "", key[:_LONGEST_KEY].lower())
