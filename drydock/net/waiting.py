"""Keeps the threads that wait for one silent far end from using up a pool that other work needs.

Code that calls a far end says so with `waiting_for`. Whoever runs that code says, with `waiting_in`, how many threads
may wait, and what becomes of a thread's place meanwhile.
"""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from drydock.net.limits import STOP_CHECK_SECONDS, seconds_left
from drydock.objects.errors import BusyError

SILENT_SECONDS = 3.0
"""A far end that has finished no call for this long counts as silent."""

Meanwhile = Callable[[], AbstractContextManager[object]]


class CrowdedError(BusyError):
    """The call was not made, since too many others are waiting."""


@dataclass(slots=True)
class _FarEnd:
    heard: float
    waiting: int = 0


class WaitingRoom:
    """Counts the threads that wait for each far end."""

    def __init__(self, for_each: int, in_all: int) -> None:
        self._for_each = for_each
        self._free = in_all
        self._far_ends: dict[str, _FarEnd] = {}
        self._changed = threading.Condition()

    @contextmanager
    def seat(self, name: str) -> Iterator[None]:
        """When its seats are taken, wait for one while the far end keeps answering, and otherwise refuse at once."""
        began = time.monotonic()
        with self._changed:
            while (far_end := self._far_ends.get(name) or _FarEnd(began)).waiting >= self._for_each or not self._free:
                if time.monotonic() >= far_end.heard + SILENT_SECONDS:
                    crowd = f"{far_end.waiting} calls" if self._free else "too many calls to this and other servers"
                    raise CrowdedError(f"{name} was not called, since {crowd} have had no answer yet")
                self._changed.wait(min(seconds_left(), STOP_CHECK_SECONDS))
            self._far_ends[name] = far_end
            far_end.waiting += 1
            self._free -= 1
        try:
            yield
        finally:
            with self._changed:
                far_end.heard = time.monotonic()
                far_end.waiting -= 1
                self._free += 1
                if not far_end.waiting:
                    del self._far_ends[name]
                self._changed.notify_all()


_current: ContextVar[tuple[WaitingRoom, Meanwhile] | None] = ContextVar("waiting_room", default=None)


@contextmanager
def waiting_in(room: WaitingRoom, meanwhile: Meanwhile) -> Iterator[None]:
    """Have each `waiting_for` in this block take a seat in `room`, and run inside `meanwhile()`."""
    token = _current.set((room, meanwhile))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def waiting_for(far_end: str) -> Iterator[None]:
    """Mark a block that only waits for `far_end`, which messages will name. Hold no lock while entering it."""
    if (current := _current.get()) is None:
        yield
        return
    room, meanwhile = current
    token = _current.set(None)
    try:
        # The seat is left first. The threads that wait for it may hold every place, and this one needs its place back.
        with ExitStack() as afterwards, room.seat(far_end):
            afterwards.enter_context(meanwhile())
            yield
    finally:
        _current.reset(token)
