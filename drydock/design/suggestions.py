"""The "did you mean" at the end of a message."""

from collections.abc import Iterable
from difflib import get_close_matches
from itertools import islice

# Each comparison is slow, and a design may hold thousands of names and thousands of misses.
_CANDIDATES_COMPARED = 500
_LONGEST_WORD = 100


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """Return a clause to append that names the closest of `known`, or nothing if none is close."""
    by_lower_case = {name.lower(): name for name in islice(known, _CANDIDATES_COMPARED)}
    close = get_close_matches(word[:_LONGEST_WORD].lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[close[0]]!r}?" if close else ""
