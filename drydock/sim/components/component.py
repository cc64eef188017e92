"""What a part of a simulated machine can add to its BMC, and the moments that it hears of."""

from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager
from typing import TYPE_CHECKING, TypeVar

from drydock.sim.messages import Document, Reply, Request

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

Kind = TypeVar("Kind", bound="Component")
Result = TypeVar("Result")


class Component:
    """One part of one machine. Each method is called under the machine's lock, and may raise a `RefusalError`."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        self.machine = machine

    def members(self, path: str) -> Document:
        """Return what to add to another's resource: a link in the service root, the System or the Manager, say."""
        return {}

    def document(self, path: str) -> Document | None:
        """Return a resource of its own. The BMC adds the vendor's ETag, and checks a PATCH against it."""
        return None

    def outage(self) -> int | None:
        """While the BMC restarts, return the status that any request draws, or 0 to hang up. Its sessions are lost."""
        return None

    def intercept(self, request: Request) -> Reply | None:
        """Answer or refuse any authenticated request before anything else sees it."""
        return None

    def write(self, request: Request) -> Reply | None:
        """Carry out a POST, PATCH or DELETE, or return None if it is not for this part."""
        return None

    def powered_on(self) -> None:
        """The self-test begins."""

    def self_test_ended(self) -> None:
        """The self-test has run to its end, and nothing has booted yet. A power cut before that skips this."""

    def powered_off(self) -> None:
        """The power was on, and has been cut."""


class Components:
    """All the parts of one machine. `components[Kind]` gives one of them."""

    def __init__(self, parts: Iterable[Component], lock: AbstractContextManager[object]) -> None:
        self._parts = list(parts)
        self._lock = lock

    def __getitem__(self, kind: type[Kind]) -> Kind:
        return next(part for part in self._parts if isinstance(part, kind))

    def each(self, call: Callable[[Component], Result]) -> list[Result]:
        with self._lock:
            return [call(part) for part in self._parts]

    def first(self, call: Callable[[Component], Result | None]) -> Result | None:
        with self._lock:
            return next((result for part in self._parts if (result := call(part)) is not None), None)

    def completed(self, path: str, document: Document) -> Document:
        """Return `document` with what the parts add to it."""
        for members in self.each(lambda part: part.members(path)):
            document = document | members
        return document
