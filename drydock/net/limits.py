"""A total time limit on whatever the current thread is doing."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass

from drydock.objects.errors import TransientError

STOP_CHECK_SECONDS = 0.5


class OutOfTimeError(TransientError):
    """The call used up its time, or its task was stopped."""


@dataclass(frozen=True, slots=True)
class _Limit:
    """A deadline on the monotonic clock, and an event that ends the work sooner."""

    ends: float
    stop: threading.Event | None


_current: ContextVar[_Limit | None] = ContextVar("time_limit", default=None)


@contextmanager
def time_limit(seconds: float, stop: threading.Event | None = None) -> Iterator[None]:
    """End the calls made inside after `seconds`, or once `stop` is set. An inner limit only shortens an outer one."""
    ends = time.monotonic() + seconds
    outer = _current.get()
    token = _current.set(_Limit(min(ends, outer.ends), stop or outer.stop) if outer else _Limit(ends, stop))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def uninterrupted(seconds: float) -> Iterator[None]:
    """Replace the current limit, for a short call that must not be left half done."""
    token = _current.set(_Limit(time.monotonic() + seconds, None))
    try:
        yield
    finally:
        _current.reset(token)


@contextmanager
def holding(lock: threading.Lock) -> Iterator[None]:
    """Like `with lock`, but the wait counts against the limit."""
    while not lock.acquire(timeout=min(seconds_left(), STOP_CHECK_SECONDS)):
        continue
    try:
        yield
    finally:
        lock.release()


def seconds_left() -> float:
    """Return the time that remains, or raise OutOfTimeError when there is none."""
    limit = _current.get()
    if limit is None:
        return float("inf")
    if limit.stop is not None and limit.stop.is_set():
        raise OutOfTimeError("the call was stopped")
    left = limit.ends - time.monotonic()
    if left <= 0:
        raise OutOfTimeError("no complete reply in time")
    return left
