"""Query options."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import falcon

from drydock.objects.errors import BadRequestError

MAX_BODY_BYTES = 4 * 2**20
_LARGEST = 2**62


@dataclass(frozen=True, slots=True)
class Page:
    """The options `limit` and `marker`. A caller who gives neither gets the whole list."""

    limit: int | None
    marker: str | None
    """The last item of the page before."""

    @classmethod
    def of(cls, request: falcon.Request) -> Self:
        return cls(number(request, "limit", least=1), request.get_param("marker") or None)

    def after_marker(self, names: Iterable[str]) -> list[str]:
        """Names are sorted here, since the order of a database depends on its locale."""
        return sorted(name for name in names if self.marker is None or name > self.marker)


def flag(request: falcon.Request, name: str) -> bool:
    value = (request.get_param(name) or "false").lower()
    if value not in ("true", "t", "yes", "y", "on", "1", "false", "f", "no", "n", "off", "0"):
        raise BadRequestError(f"The option {name} must be true or false")
    return value in ("true", "t", "yes", "y", "on", "1")


def number(request: falcon.Request, name: str, least: int = 0) -> int | None:
    if not request.get_param(name):
        return None
    value = number_or(request, name, least - 1)
    if value < least:
        raise BadRequestError(f"The option {name} must be a whole number, at least {least}")
    return value


def number_or(request: falcon.Request, name: str, default: int) -> int:
    """For the options in which Airship Drydock takes anything but a number as absent."""
    try:
        return min(int(request.get_param(name) or ""), _LARGEST)
    except ValueError:
        return default
