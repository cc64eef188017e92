"""One console that this process holds: when it is tried, when it gives way, and when it is given up."""

import math
import time
from collections.abc import Callable
from functools import partial

from drydock.console.reader import Reader
from drydock.drivers.hardware.console import ConsoleSession
from drydock.objects.console.state import ConsoleState, Demand, Update

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 1.0, 60.0
# Each try is a login. A session that ends sooner than this counts as a failed one.
_STEADY_SECONDS = 60.0
_TRIES_OF_A_RECORDING = 6
_GAVE_WAY = "it was closed to free a session, while the task's calls were failing"

Open = Callable[[str, bool], ConsoleSession]


class Line:
    """A console that this process holds, through any number of tries."""

    def __init__(self, name: str, open_console: Open, demand: Demand, is_abandoned: bool) -> None:
        self._name = name
        self._open_console = open_console
        self._told: tuple[ConsoleState, str | None] = ConsoleState.CONNECTING, None
        self._failures = 0
        self._next_try: float | None = None
        self.demand = demand
        self.is_closing = False
        self.flushed = -math.inf
        # A recording never throws a person off the console. It ends only a session that a dead service has left.
        self.reader = self._try(take_over=demand.is_watched or is_abandoned)

    @property
    def is_given_up(self) -> bool:
        """Such a line has no thread and no session. It only keeps the reason."""
        return self._next_try == math.inf

    def follow(self, demand: Demand | None, gives_way: bool = False) -> None:
        """Close the console if nobody wants it, and try again if it has failed and the time has come."""
        if demand is None or self.is_closing:
            self.is_closing = True
            self.reader.stop()
            return
        before, self.demand = self.demand, demand
        if gives_way and not demand.is_watched:
            # A login that is broken off would leave its session on the BMC.
            if self.reader.status[0] is ConsoleState.OPEN:
                self.reader.stop(_GAVE_WAY)
            return
        if self._told[0] is not ConsoleState.UNAVAILABLE or self.reader.thread.is_alive():
            return
        if self._next_try is None:
            self._next_try = time.monotonic() + self._pause()
        is_asked = demand.state is ConsoleState.CONNECTING
        if is_new := is_asked or demand.task_id not in (None, before.task_id):
            self._failures = 0
        if is_new or time.monotonic() >= self._next_try:
            take_over = is_asked or (demand.is_watched and self.reader.seconds_open > 0)
            self.reader, self._next_try = self._try(take_over), None
            self._told = (ConsoleState.CONNECTING, None) if is_asked else self._told

    def update(self, with_text: bool) -> Update | None:
        status = self.reader.status
        # During a further try, the reason why the last one failed says more than "connecting".
        is_news = status != self._told and status[0] is not ConsoleState.CONNECTING and not self.is_closing
        if text := self.reader.take_output() if with_text or is_news else "":
            self.flushed = time.monotonic()
        if is_news:
            return Update(text, self.demand.task_id, *status)
        return Update(text, self.demand.task_id) if text else None

    def stored(self, update: Update) -> None:
        if update.state:
            self._told = update.state, update.reason

    def _pause(self) -> float:
        self._failures = 1 if self.reader.seconds_open >= _STEADY_SECONDS else self._failures + 1
        # A refused password is not tried again, since that would lock the account that the install needs.
        if not self.reader.may_recover or (self._failures >= _TRIES_OF_A_RECORDING and not self.demand.is_watched):
            return math.inf
        return min(_FIRST_PAUSE_SECONDS * 2.0 ** min(self._failures - 1, 16), _LONGEST_PAUSE_SECONDS)

    def _try(self, take_over: bool) -> Reader:
        return Reader(self._name, partial(self._open_console, self._name, take_over), self.demand.is_watched)
