"""One try at one console: a thread that opens it, and then passes text both ways until it ends."""

import logging
import queue
import threading
import time
from collections.abc import Callable
from contextlib import closing

from drydock.drivers.hardware.console import ConsoleSession
from drydock.logs import about
from drydock.net.limits import time_limit
from drydock.objects.console.state import ConsoleState
from drydock.objects.console.text import ConsoleDecoder, lines_of
from drydock.objects.errors import BusyError, DrydockError, TransientError

LOG = logging.getLogger(__name__)
_OPEN_SECONDS = 60.0
_BUSY_SECONDS, _BUSY_PAUSE_SECONDS = 20.0, 2.0
_READ_SECONDS = 0.1
_REASON_CHARACTERS = 600
# That is several seconds of the fastest serial line. It bounds memory while the database is away.
_MAX_UNSTORED_CHARACTERS = 2**16


class Reader:
    """The only user of a console's session. Its methods never wait."""

    def __init__(self, name: str, open_console: Callable[[], ConsoleSession], is_patient: bool) -> None:
        self.status: tuple[ConsoleState, str | None] = ConsoleState.CONNECTING, None
        self.may_recover = False
        """Once it is unavailable: whether another try could help."""
        self.seconds_open = 0.0
        self._busy_seconds = _BUSY_SECONDS if is_patient else 0
        self._why_stopped = "it was closed"
        self._name = name
        self._open_console = open_console
        self._lock = threading.Lock()
        self._output = ""
        self._input: queue.SimpleQueue[str] = queue.SimpleQueue()
        self._stop = threading.Event()
        self.thread = threading.Thread(target=self._run, name="console", daemon=True)
        self.thread.start()

    @property
    def has_output(self) -> bool:
        return bool(self._output)

    def take_output(self) -> str:
        with self._lock:
            output, self._output = self._output, ""
        return output

    def send(self, keys: str) -> None:
        self._input.put(keys)

    def stop(self, why: str | None = None) -> None:
        self._why_stopped = why or self._why_stopped
        self._stop.set()

    def _run(self) -> None:
        with about(node=self._name):
            try:
                with time_limit(_OPEN_SECONDS, self._stop):
                    session = self._open_when_free()
                with closing(session):
                    self.status = ConsoleState.OPEN, None
                    self._pass_text(session)
                self.may_recover, self.status = True, (ConsoleState.UNAVAILABLE, self._why_stopped)
            except DrydockError as error:
                LOG.debug("The console is unavailable: %s", error)
                self.may_recover = isinstance(error, TransientError)
                self.status = ConsoleState.UNAVAILABLE, " ".join(lines_of(str(error)))[:_REASON_CHARACTERS]
            except Exception as error:
                LOG.exception("The console crashed")
                self.status = ConsoleState.UNAVAILABLE, f"internal error ({type(error).__name__})"

    def _open_when_free(self) -> ConsoleSession:
        """A BMC that says "not now" gets a little time, so that a person is not sent away for that."""
        ends = time.monotonic() + self._busy_seconds
        while True:
            try:
                return self._open_console()
            except BusyError as error:
                pause = max(error.retry_after or 0, _BUSY_PAUSE_SECONDS)
                if time.monotonic() + pause > ends or self._stop.wait(pause):
                    raise

    def _pass_text(self, session: ConsoleSession) -> None:
        decoder, began = ConsoleDecoder(), time.monotonic()
        while not self._stop.is_set():
            self.seconds_open = time.monotonic() - began
            if data := session.read(_READ_SECONDS):
                text = decoder.decode(data)
                with self._lock:
                    self._output = (self._output + text)[-_MAX_UNSTORED_CHARACTERS:]
            while not self._input.empty():
                session.write(self._input.get())
