"""The Systems that were read a moment ago. Such a reading serves the rest of its step, and may serve the next ones."""

import threading
import time
from collections.abc import Hashable
from dataclasses import dataclass, field

from cachetools import LRUCache

from drydock.drivers.oob.redfish.replies import Document
from drydock.drivers.step_calls import StepCall, current_call

_FRESH_SECONDS = 2.0
_MOST_READINGS = 256


@dataclass(slots=True)
class Reading:
    """A System as one reply showed it."""

    path: str
    document: Document
    call: StepCall
    """The latest call to have used it."""
    at: float = field(default_factory=time.monotonic)


class Readings:
    """The latest readings of all of a driver's BMCs, by the transport's `epoch` and the System's path.

    A write or a login begins another epoch, and there is none without a session. Another BMC that has taken over the
    address refuses the session's token, and the login that follows has the machine checked again.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._latest: LRUCache[Hashable, Reading] = LRUCache(_MOST_READINGS)

    def note(self, epoch: object, path: str, document: Document | None) -> None:
        """None stands for a read that has begun, and may fail."""
        with self._lock:
            if epoch is None or document is None or (call := current_call()) is None:
                self._latest.pop((epoch, path), None)
            else:
                self._latest[epoch, path] = Reading(path, document, call)

    def fresh(self, epoch: object, path: str | None) -> Reading | None:
        with self._lock:
            reading = self._latest.get((epoch, path))
        call = current_call()
        if not (reading and call and call.may_rely_on(reading.call)) or time.monotonic() >= reading.at + _FRESH_SECONDS:
            return None
        # What is done to a running machine would do the most harm to a wrong one, so it has a check in its own step.
        if reading.call is not call and reading.document.get("PowerState") != "Off":
            return None
        reading.call = call
        return reading
