"""Bounds how many requests are worked on at once. One that waits for a far end gives up its place meanwhile."""

import threading
from collections import deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from drydock.net.waiting import WaitingRoom, waiting_in

_SEATS_PER_PLACE = 3


class Places:
    """WSGI middleware that lets `count` requests work at once, in their order of arrival."""

    def __init__(self, app: WSGIApplication, count: int) -> None:
        self._app = app
        self._room = WaitingRoom(count, count * _SEATS_PER_PLACE)
        self.threads = count * (1 + _SEATS_PER_PLACE)
        """With this many threads, the requests that wait leave one for each place."""
        self._free = count
        # A semaphore would let the thread that has just left a place take it again, ahead of those that wait.
        self._queue: deque[threading.Event] = deque()
        self._lock = threading.Lock()

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        self._take()
        try:
            with waiting_in(self._room, self._given_up):
                return self._app(environ, start_response)
        finally:
            self._leave()

    @contextmanager
    def _given_up(self) -> Iterator[None]:
        self._leave()
        try:
            yield
        finally:
            self._take()

    def _take(self) -> None:
        with self._lock:
            if self._free:
                self._free -= 1
                return
            self._queue.append(turn := threading.Event())
        turn.wait()

    def _leave(self) -> None:
        with self._lock:
            if self._queue:
                self._queue.popleft().set()
            else:
                self._free += 1
