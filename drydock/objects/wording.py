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


def duration(minutes: int) -> str:
    """Return a text such as "2 days 5 minutes"."""
    hours, minutes = divmod(minutes, 60)
    days, hours = divmod(hours, 24)
    parts = ((days, "day"), (hours, "hour"), (minutes, "minute"))
    return " ".join(f"{count} {unit}{'' if count == 1 else 's'}" for count, unit in parts if count) or "0 minutes"
