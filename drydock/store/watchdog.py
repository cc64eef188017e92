"""Ends the waits for a PostgreSQL that keeps its connections open and does not answer.

A frozen server enforces none of its own timeouts, its kernel still answers keepalives, and libpq has no limit on a
reply. So a thread watches the waits, and shuts down the socket of one that must end. The driver then reports a lost
connection, which the rest of the store knows how to handle.
"""

import os
import socket
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from typing import Any

import psycopg2
import psycopg2.extensions

_LOOK_SECONDS = 0.5
_SUSPICIOUS_SECONDS = 1.0
_PROBE_SECONDS = 3.0
_BETWEEN_PROBES_SECONDS = 2.0
_STATEMENT_SECONDS = 30.0
_STOPPING_SECONDS = 5.0


@dataclass(slots=True, eq=False)
class _Use:
    """One thread's use of the database, and when its latest statement began."""

    since: float
    is_patient: bool
    connection: "WatchedConnection | None" = None


class _Thread(threading.local):
    use: _Use | None = None


_this_thread = _Thread()


class WatchedConnection(psycopg2.extensions.connection):  # type: ignore[misc]
    """A connection that another thread can cut. Each statement takes a cursor, the pool's ping included."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # libpq may close its own descriptor at any time, and the number would then be some other file's.
        self._line = socket.socket(fileno=os.dup(self.fileno()))

    def cursor(self, *args: Any, **kwargs: Any) -> Any:
        if use := _this_thread.use:
            use.connection, use.since = self, time.monotonic()
        return super().cursor(*args, **kwargs)

    def cut(self) -> None:
        with suppress(OSError):
            self._line.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        super().close()
        self._line.close()


class Watchdog:
    """Tells a slow statement from a silent server, by asking the server something else on a new connection."""

    def __init__(self, connect: Callable[[], WatchedConnection]) -> None:
        self._connect = connect
        self._uses: set[_Use] = set()
        self._lock = threading.Lock()
        self._thread: threading.Thread | None = None
        self._answered = self._probed = float("-inf")
        self._is_stopping = False
        self.is_silent = False
        """While this is set, nobody should call the server. The watchdog clears it."""

    @contextmanager
    def watching(self, is_patient: bool) -> Iterator[None]:
        """A patient statement may take any time, for as long as the server answers others."""
        use, outer = _Use(time.monotonic(), is_patient), _this_thread.use
        with self._lock:
            self._uses.add(use)
            # It starts on demand, so that a process that was forked gets one of its own.
            if not (self._thread and self._thread.is_alive()):
                self._thread = threading.Thread(target=self._watch, name="watchdog", daemon=True)
                self._thread.start()
        _this_thread.use = use
        try:
            yield
            self._answered = time.monotonic()
        finally:
            _this_thread.use = outer
            with self._lock:
                self._uses.remove(use)

    def hurry(self) -> None:
        """The process is stopping. The first statement that takes long from now on is the last."""
        self._is_stopping = True

    def _watch(self) -> None:
        while True:
            time.sleep(_LOOK_SECONDS)
            with self._lock:
                if not self._uses and (self._is_stopping or not self.is_silent):
                    self._thread = None
                    return
            if self._is_stopping:
                self.is_silent |= bool(self._older_than(_STOPPING_SECONDS))
            elif self.is_silent or self._is_time_to_probe():
                self.is_silent = not self._server_answers()
            for use in self._older_than(0 if self.is_silent else _STATEMENT_SECONDS):
                if use.connection and (self.is_silent or not use.is_patient):
                    use.connection.cut()

    def _is_time_to_probe(self) -> bool:
        return time.monotonic() > self._probed + _BETWEEN_PROBES_SECONDS and bool(self._older_than(_SUSPICIOUS_SECONDS))

    def _older_than(self, seconds: float) -> list[_Use]:
        with self._lock:
            return [use for use in self._uses if use.since + seconds <= time.monotonic()]

    def _server_answers(self) -> bool:
        """A quick refusal is an answer too. A pooler accepts a connection by itself, so a statement must follow."""
        began = time.monotonic()
        try:
            with closing(self._connect()) as connection:
                timer = threading.Timer(_PROBE_SECONDS, connection.cut)
                timer.start()
                try:
                    connection.cursor().execute("SELECT 1")
                finally:
                    timer.cancel()
            return True
        except psycopg2.Error:
            return time.monotonic() < began + _SUSPICIOUS_SECONDS or self._answered > began
        finally:
            self._probed = time.monotonic()
