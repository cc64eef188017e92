"""Keeps open the consoles that are wanted, and shares their output through the store.

It runs beside the dispatcher and no task waits for it, so a console that cannot be had fails nothing.
"""

import logging
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from uuid import uuid4

from drydock.console.reader import Reader
from drydock.drivers.hardware.console import ConsoleSession
from drydock.objects.console.state import ConsoleState, Demand, Update
from drydock.store.console.holders import Holders
from drydock.store.database import DatabaseUnavailableError

LOG = logging.getLogger(__name__)
_WATCHED_SECONDS = 0.05
_IDLE_SECONDS = 0.5
_AFTER_A_FAULT_SECONDS = 1.0
# A recording starts this long after the boot device was set, so that its login does not compete with the power-on.
_HEAD_START_SECONDS = 1.0
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
_HAND_BACK_SECONDS = 2.0

Open = Callable[[str, bool], ConsoleSession]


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


class _Line:
    """A console that this process holds, through any number of tries."""

    def __init__(self, name: str, open_console: Open, demand: Demand, is_abandoned: bool) -> None:
        self._name = name
        self._open_console = open_console
        # A recording never throws a person off the console. It ends only a session that the service itself left.
        self._may_be_ours = is_abandoned
        self._told: tuple[ConsoleState, str | None] = ConsoleState.CONNECTING, None
        self._failures = 0
        self._next_try: float | None = None
        self.demand = demand
        self.is_closing = False
        self.reader = self._try(demand.is_watched)

    def follow(self, demand: Demand | None) -> None:
        """Close the console if nobody wants it, and try again if it has failed and the time has come."""
        if demand is None or self.is_closing:
            self.is_closing = True
            self.reader.stop()
            return
        before, self.demand = self.demand, demand
        if self._told[0] is not ConsoleState.UNAVAILABLE or self.reader.thread.is_alive():
            return
        if self._next_try is None:
            self._failures = 0 if self.reader.was_open else self._failures + 1
            self._may_be_ours |= self.reader.was_open
            pause = min(_FIRST_PAUSE_SECONDS * 2 ** min(self._failures, 16), _LONGEST_PAUSE_SECONDS)
            # A refused password is not tried again, since that would lock the account that the install needs.
            self._next_try = time.monotonic() + pause if self.reader.may_recover else float("inf")
        is_asked = demand.state is ConsoleState.CONNECTING
        if is_asked or demand.task_id not in (None, before.task_id) or time.monotonic() >= self._next_try:
            self.reader, self._next_try = self._try(is_asked), None
            self._told = (ConsoleState.CONNECTING, None) if is_asked else self._told

    def update(self, with_text: bool) -> Update | None:
        status = self.reader.status
        # During a further try, the reason why the last one failed says more than "connecting".
        is_news = status != self._told and status[0] is not ConsoleState.CONNECTING and not self.is_closing
        text = self.reader.take_output() if with_text or is_news else ""
        if is_news:
            return Update(text, self.demand.task_id, *status)
        return Update(text, self.demand.task_id) if text else None

    def stored(self, update: Update) -> None:
        if update.state:
            self._told = update.state, update.reason

    def _try(self, take_over: bool) -> Reader:
        take_over, self._may_be_ours = take_over or self._may_be_ours, False
        return Reader(self._name, partial(self._open_console, self._name, take_over))


class _Keeper:
    """The loop that makes all of this process's console writes, in batches."""

    def __init__(self, holders: Holders, open_console: Open, settings: KeeperSettings) -> None:
        self._holders = holders
        self._open_console = open_console
        self._settings = settings
        self._id = uuid4().hex
        self._lines: dict[str, _Line] = {}
        self._wanted_since: dict[str, float] = {}
        self._renewed = self._flushed = 0.0

    def run(self, stop: threading.Event) -> None:
        while not stop.is_set():
            try:
                stop.wait(self._turn())
            except DatabaseUnavailableError:  # The dispatcher logs that.
                stop.wait(_AFTER_A_FAULT_SECONDS)
            except Exception:
                LOG.exception("The consoles will be tried again")
                stop.wait(_LONGEST_PAUSE_SECONDS)
        self._hand_back()

    def _turn(self) -> float:
        """Return how long to wait before the next."""
        demands = self._holders.demands(self._settings.records_installs)
        for name, line in self._lines.items():
            line.follow(demands.get(name))
        self._exchange(any(demand.has_input for name, demand in demands.items() if name in self._lines))
        self._claim(demands)
        return _WATCHED_SECONDS if any(line.demand.is_watched for line in self._lines.values()) else _IDLE_SECONDS

    def _exchange(self, has_input: bool) -> None:
        now, lease_seconds = time.monotonic(), self._settings.lease_seconds
        closed = [name for name, line in self._lines.items() if line.is_closing and not line.reader.thread.is_alive()]
        flushes = now >= self._flushed + _IDLE_SECONDS
        self._flushed = now if flushes else self._flushed
        updates = {
            name: update
            for name, line in self._lines.items()
            if (update := line.update(flushes or line.demand.is_watched or line.is_closing))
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

    def _claim(self, demands: Mapping[str, Demand]) -> None:
        now = time.monotonic()
        self._wanted_since = {name: self._wanted_since.get(name, now) for name in demands}
        free = [name for name, demand in demands.items() if demand.is_free and name not in self._lines]
        watched = [name for name in free if demands[name].is_watched]
        due = [name for name in free if name not in watched and now >= self._wanted_since[name] + _HEAD_START_SECONDS]
        if names := watched + due[: max(self._settings.max_recordings - len(self._lines), 0)]:
            for name, is_abandoned in self._holders.claim(names, self._id, self._settings.lease_seconds).items():
                self._lines[name] = _Line(name, self._open_console, demands[name], is_abandoned)

    def _hand_back(self) -> None:
        for line in self._lines.values():
            line.follow(None)
        ends = time.monotonic() + _HAND_BACK_SECONDS
        for line in self._lines.values():
            line.reader.thread.join(max(ends - time.monotonic(), 0))
        with suppress(DatabaseUnavailableError):
            self._exchange(has_input=False)
