"""Keeps open the consoles that are wanted, and shares their output through the store.

It runs beside the dispatcher and no task waits for it, so a console that cannot be had fails nothing.
"""

import logging
import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from uuid import uuid4

from drydock.console.line import Line, Open
from drydock.objects.console.state import Demand, Update
from drydock.store.console.holders import Holders
from drydock.store.database import DatabaseUnavailableError

LOG = logging.getLogger(__name__)
_WATCHED_SECONDS = 0.05
_IDLE_SECONDS = 0.5
_AFTER_A_FAULT_SECONDS = 1.0
# A recording starts this long after the boot device was set, so that its login does not compete with the power-on.
_HEAD_START_SECONDS = 1.0
_AFTER_A_CRASH_SECONDS = 60.0
_HAND_BACK_SECONDS = 2.0
# Recordings share the processor and the database's write lock with the installs. So a round, which comes once in
# _IDLE_SECONDS, does a fixed amount for them however many there are.
_OPENINGS_A_ROUND, _PIECES_A_ROUND = 5, 20


@dataclass(frozen=True, slots=True)
class KeeperSettings:
    records_installs: bool
    max_recordings: int
    lease_seconds: float


@contextmanager
def keeping_consoles(holders: Holders, open_console: Open, settings: KeeperSettings) -> Iterator[None]:
    stop = threading.Event()
    thread = threading.Thread(target=_Keeper(holders, open_console, settings).run, args=(stop,), name="consoles")
    thread.daemon = True
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join(2 * _HAND_BACK_SECONDS)


class _Keeper:
    """The loop that makes all of this process's console writes, in batches."""

    def __init__(self, holders: Holders, open_console: Open, settings: KeeperSettings) -> None:
        self._holders = holders
        self._open_console = open_console
        self._settings = settings
        self._id = uuid4().hex
        self._lines: dict[str, Line] = {}
        self._wanted_since: dict[str, float] = {}
        self._booting: Mapping[str, str] = {}
        self._retrying: Collection[str] = ()
        self._renewed = self._next_round = 0.0

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                stop.wait(self._turn())
            except DatabaseUnavailableError:  # The dispatcher logs that.
                stop.wait(_AFTER_A_FAULT_SECONDS)
            except Exception:
                LOG.exception("The consoles will be tried again")
                stop.wait(_AFTER_A_CRASH_SECONDS)
        self._hand_back()

    def _turn(self) -> float:
        """Return how long to wait before the next."""
        if is_round := time.monotonic() >= self._next_round:
            self._next_round = time.monotonic() + _IDLE_SECONDS
            self._booting = self._holders.booting() if self._settings.records_installs else {}
            self._retrying = self._holders.retrying([line.demand.task_id or "" for line in self._live()])
        demands = self._holders.demands(self._booting)
        for name, line in self._lines.items():
            # A BMC has few sessions, and the recording may hold the one that its task needs.
            line.follow(demands.get(name), gives_way=line.demand.task_id in self._retrying)
        has_input = any(demand.has_input for name, demand in demands.items() if name in self._lines)
        self._exchange(has_input, _PIECES_A_ROUND if is_round else 0)
        self._claim(demands, _OPENINGS_A_ROUND if is_round else 0)
        return _WATCHED_SECONDS if any(line.demand.is_watched for line in self._lines.values()) else _IDLE_SECONDS

    def _live(self) -> list[Line]:
        return [line for line in self._lines.values() if not line.is_given_up]

    def _exchange(self, has_input: bool, pieces: int) -> None:
        now, lease_seconds = time.monotonic(), self._settings.lease_seconds
        closed = [name for name, line in self._lines.items() if line.is_closing and not line.reader.thread.is_alive()]
        waiting = (line for line in self._lines.values() if line.reader.has_output)
        due = sorted(waiting, key=lambda line: line.flushed)[:pieces]
        updates = {
            name: update
            for name, line in self._lines.items()
            if (update := line.update(line in due or line.demand.is_watched or line.is_closing))
        }
        if updates or has_input or (self._lines and now >= self._renewed + lease_seconds / 3):
            held, self._renewed = self._holders.exchange(self._id, lease_seconds, updates), now
            for name, line in self._lines.items():
                if name not in held:
                    line.follow(None)
                elif held[name]:
                    line.reader.send(held[name])
                line.stored(updates.get(name, Update()))
        if closed:
            self._holders.release(closed, self._id)
            for name in closed:
                del self._lines[name]

    def _claim(self, demands: Mapping[str, Demand], openings: int) -> None:
        now = time.monotonic()
        self._wanted_since = {name: self._wanted_since.get(name, now) for name in demands}
        free = [name for name, demand in demands.items() if demand.is_free and name not in self._lines]
        watched = [name for name in free if demands[name].is_watched]
        due = [name for name in free if name not in watched and now >= self._wanted_since[name] + _HEAD_START_SECONDS]
        room = max(self._settings.max_recordings - len(self._live()), 0)
        if names := watched + due[: min(room, openings)]:
            for name, is_abandoned in self._holders.claim(names, self._id, self._settings.lease_seconds).items():
                self._lines[name] = Line(name, self._open_console, demands[name], is_abandoned)

    def _hand_back(self) -> None:
        for line in self._lines.values():
            line.follow(None)
        ends = time.monotonic() + _HAND_BACK_SECONDS
        for line in self._lines.values():
            line.reader.thread.join(max(ends - time.monotonic(), 0))
        with suppress(DatabaseUnavailableError):
            self._exchange(has_input=False, pieces=0)
