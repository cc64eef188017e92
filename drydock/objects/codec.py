"""Turns values into versioned JSON for the database, and back. A value that has no version is in format 1."""

import json
from collections.abc import Callable
from contextlib import suppress
from typing import Any, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from drydock.objects.errors import ConflictError

VERSION_KEY = "format_version"

T = TypeVar("T")
R = TypeVar("R")
Json = dict[str, Any]
Upgrade = Callable[[Json], Json]


class UnreadableError(ConflictError):
    """A stored value is damaged, or was written by a later release."""


class Format(Generic[T]):
    """How one kind of value is stored: as a JSON object of its fields, with the version beside them.

    The first of `upgrades` turns format 1 into format 2, and so on. They run on reading, so they reach encrypted
    values too, and no row has to be rewritten. `build` makes the value from the upgraded fields. By default these are
    validated, and a key that a dataclass lacks is refused, since it may be an option that must not be ignored.
    """

    def __init__(self, what: str, kind: type[T], *upgrades: Upgrade, build: Callable[[Json], T] | None = None) -> None:
        self._what = what
        self._upgrades = upgrades
        self.version = len(upgrades) + 1
        # Pydantic takes no configuration for a dataclass itself, but passes a union's on to its members.
        union: Any = kind | None
        self._adapter: TypeAdapter[Any] = TypeAdapter(union, config=ConfigDict(extra="forbid"))
        self._build: Callable[[Json], T] = build or self._adapter.validate_python

    def write(self, value: T) -> Json:
        return {**self._adapter.dump_python(value), VERSION_KEY: self.version}

    def write_text(self, value: T) -> str:
        return json.dumps(self.write(value), separators=(",", ":"))

    def read(self, stored: object) -> T:
        """Take JSON, parsed or as text. Raise UnreadableError unless all of it can be read."""
        return self.read_with(self._build, stored)

    def read_with(self, build: Callable[[Json], R], stored: object) -> R:
        """Like `read`, for a caller that makes something cheaper of the upgraded fields."""
        try:
            version, fields = _parsed(stored)
            if version not in range(1, self.version + 1):
                raise UnreadableError(f"format {version!r:.20} is unknown to this release, which writes {self.version}")
            return build(self._upgraded(version, fields))
        except (UnreadableError, ValueError, TypeError, LookupError, AttributeError) as error:
            raise UnreadableError(f"{self._what} cannot be read: {_cause_of(error)}") from None

    def salvage(self, stored: object, blank: T) -> T:
        """Return `blank` with each stored field that can be read. Use it to show a value, never to act on it."""
        with suppress(UnreadableError):
            return self.read(stored)
        kept = self.write(blank)
        with suppress(ValueError, TypeError, LookupError, AttributeError):
            for key, value in self._upgraded(*_parsed(stored)).items():
                with suppress(UnreadableError):
                    blank = self.read(kept | {key: value})
                    kept[key] = value
        return blank

    def _upgraded(self, version: int, fields: Json) -> Json:
        for upgrade in self._upgrades[version - 1 :]:
            fields = upgrade(fields)
        return fields


def _parsed(stored: object) -> tuple[int, Json]:
    """Return the version and the other fields. A bare list is in format 1, and counts as the field `items`."""
    value: Any = json.loads(stored) if isinstance(stored, str | bytes) else stored
    fields: Json = {"items": value} if isinstance(value, list) else {**value}
    return fields.pop(VERSION_KEY, 1), fields


def _cause_of(error: Exception) -> str:
    """Name the field at fault, but never quote its value, which may be a secret."""
    if isinstance(error, ValidationError):
        first = error.errors()[0]
        fault = "is unknown to this release" if first["type"] == "unexpected_keyword_argument" else "is not valid"
        return f"{'.'.join(map(str, first['loc'])):.100} {fault}"
    return str(error) if isinstance(error, UnreadableError) else "the JSON is malformed, or has another shape"
