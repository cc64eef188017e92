"""Typed keys into a task's progress. Each driver or feature has a namespace of its own."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, Protocol, TypeVar

from drydock.objects.tasks import LASTING

T = TypeVar("T")


class _HasProgress(Protocol):
    @property
    def progress(self) -> Mapping[str, Any]: ...


@dataclass(frozen=True, slots=True)
class Key(Generic[T]):
    """One JSON value in a task's progress."""

    name: str
    default: T
    former_name: str

    def of(self, holder: _HasProgress) -> T:
        value: T = holder.progress.get(self.name, holder.progress.get(self.former_name, self.default))
        return value

    def is_set(self, holder: _HasProgress) -> bool:
        return self.name in holder.progress or self.former_name in holder.progress

    def to(self, value: T) -> dict[str, Any]:
        """Return the `progress` of an outcome that stores `value`. Join several with `|`."""
        return {self.name: value}


@dataclass(frozen=True, slots=True)
class Namespace:
    name: str
    was_flat: bool = True
    """Whether tasks of format 1, which had no namespaces, may hold its keys under their bare names."""

    def key(self, name: str, default: T, *, lasting: bool = False) -> Key[T]:
        """A `lasting` value outlives the stage that stored it."""
        prefix = LASTING if lasting else ""
        full = f"{prefix}{self.name}.{name}"
        return Key(full, default, f"{prefix}{name}" if self.was_flat else full)
