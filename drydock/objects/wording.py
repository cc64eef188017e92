"""Lists in messages, and their order."""

import re
from collections.abc import Collection
from itertools import islice


def listed(items: Collection[str], limit: int = 20, separator: str = ", ") -> str:
    """Join the first `limit` items, and say how many more there are."""
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return separator.join(islice(items, limit)) + more


def natural_order(name: str) -> list[str]:
    """Return a sort key by which rack 2 comes before rack 10."""
    return [part.zfill(20) if part.isdecimal() else part for part in re.split(r"(\d+)", name)]
