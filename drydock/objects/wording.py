"""Lists in messages."""

from collections.abc import Collection
from itertools import islice


def listed(items: Collection[str], limit: int = 20, separator: str = ", ") -> str:
    """Join the first `limit` items, and say how many more there are."""
    more = f" and {len(items) - limit} more" if len(items) > limit else ""
    return separator.join(islice(items, limit)) + more
