"""The threads that run requests. A request that waits for a far end keeps its thread, and gives up its place."""

import queue
import threading
from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, TypeVar

from drydock.net.limits import time_limit
from drydock.net.waiting import WaitingRoom, waiting_in

T = TypeVar("T")
_Job = tuple[Callable[[], Any], Future[Any]]
_SEATS_PER_PLACE = 7


class Workers:
    """Works on `places` jobs at once, oldest first. The standard executor would wait for a hung one at exit."""

    def __init__(self, places: int) -> None:
        self._room = WaitingRoom(places, places * _SEATS_PER_PLACE)
        self._lock = threading.Lock()
        self._free = places
        self._in_line: deque[_Job | threading.Event] = deque()
        """Jobs that have not begun, and an event for each that has come back from a wait."""
        self._started: queue.SimpleQueue[_Job | None] = queue.SimpleQueue()
        self._threads = self._jobs = 0
        self._closed = threading.Event()

    def submit(self, work: Callable[[], T]) -> Future[T]:
        future: Future[T] = Future()
        with self._lock:
            self._in_line.append((work, future))
            self._fill_places()
        return future

    def close(self) -> None:
        """Stop the calls to far ends, and let each thread end after its job."""
        self._closed.set()
        with self._lock:
            for _ in range(self._threads):
                self._started.put(None)

    def _fill_places(self) -> None:
        while self._free and self._in_line:
            if isinstance(first := self._in_line.popleft(), threading.Event):
                first.set()
            elif self._closed.is_set():
                continue
            else:
                if self._jobs == self._threads:
                    threading.Thread(target=self._serve, name="request", daemon=True).start()
                    self._threads += 1
                self._jobs += 1
                self._started.put(first)
            self._free -= 1

    def _serve(self) -> None:
        with time_limit(float("inf"), self._closed), waiting_in(self._room, self._place_given_up):
            while job := self._started.get():
                _run(*job)
                del job  # An idle thread must not keep a large reply alive.
                with self._lock:
                    self._jobs -= 1
                    self._free += 1
                    self._fill_places()

    @contextmanager
    def _place_given_up(self) -> Iterator[None]:
        with self._lock:
            self._free += 1
            self._fill_places()
        try:
            yield
        finally:
            with self._lock:
                self._in_line.appendleft(turn := threading.Event())
                self._fill_places()
            turn.wait()


def _run(work: Callable[[], T], future: Future[T]) -> None:
    if future.set_running_or_notify_cancel():
        try:
            future.set_result(work())
        except BaseException as error:  # noqa: BLE001 - whoever awaits the future raises it.
            future.set_exception(error if isinstance(error, Exception) else RuntimeError(type(error).__name__))
