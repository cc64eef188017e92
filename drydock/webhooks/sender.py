"""Delivers events to each receiver in order, from a thread of its own, so that a dead one holds up nothing else."""

import logging
import random
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from uuid import uuid4

from drydock.net.limits import time_limit
from drydock.objects.errors import BusyError, DrydockError
from drydock.store.database import DatabaseUnavailableError
from drydock.store.queue.outbox import Delivery, Outbox
from drydock.webhooks.receiver import Receiver

LOG = logging.getLogger(__name__)
_POLL_SECONDS = 0.25
_AFTER_A_FAULT_SECONDS = 1.0
_FIRST_PAUSE_SECONDS = 0.5
_LONGEST_PAUSE_SECONDS = 30.0
_LONGEST_RETRY_AFTER_SECONDS = 600.0
_HAND_BACK_SECONDS = 2.0


@contextmanager
def delivering(outbox: Outbox, receivers: Sequence[Receiver], lease_seconds: float, timeout: float) -> Iterator[None]:
    """Enter this before any task runs: a new receiver gets the events from here on."""
    outbox.enrol([receiver.name for receiver in receivers])
    stop = threading.Event()
    senders = [_Sender(outbox, receiver, lease_seconds, timeout, stop) for receiver in receivers]
    threads = [threading.Thread(target=sender.run, name="webhook", daemon=True) for sender in senders]
    for thread in threads:
        thread.start()
    try:
        yield
    finally:
        stop.set()
        ends = time.monotonic() + _HAND_BACK_SECONDS
        for thread in threads:
            thread.join(max(ends - time.monotonic(), 0))


class _Sender:
    """The loop that serves one receiver. It sends an event only once the one before has been stored as taken."""

    def __init__(
        self, outbox: Outbox, receiver: Receiver, lease_seconds: float, timeout: float, stop: threading.Event
    ) -> None:
        self._outbox = outbox
        self._receiver = receiver
        self._stop = stop
        self._holder = uuid4().hex
        # A request that begins just before a renewal is due still ends within the lease.
        self._lease_seconds = lease_seconds + timeout
        self._renewal_seconds = lease_seconds / 3
        self._renewed = float("-inf")
        self._delivered = 0
        self._failures = 0
        self._next_try = 0.0

    def run(self) -> None:
        while not self._stop.is_set():
            try:
                self._stop.wait(self._turn())
            except DatabaseUnavailableError:  # The dispatcher logs that.
                self._stop.wait(_AFTER_A_FAULT_SECONDS)
            except Exception:
                LOG.exception("The webhook %s will be tried again", self._receiver.name)
                self._stop.wait(_LONGEST_PAUSE_SECONDS)
        with suppress(DatabaseUnavailableError):
            self._outbox.release(self._receiver.name, self._holder)

    def _turn(self) -> float:
        """Return how long to wait before the next."""
        if time.monotonic() >= self._renewed + self._renewal_seconds and not self._renew():
            return min(self._renewal_seconds, _AFTER_A_FAULT_SECONDS)
        delivery = self._outbox.next_after(self._delivered) if time.monotonic() >= self._next_try else None
        if delivery is None or not self._send(delivery):
            return _POLL_SECONDS
        self._delivered = delivery.number
        self._renew()
        return 0

    def _renew(self) -> bool:
        """Store the receiver's place and extend the lease. Return whether it is ours."""
        asked, self._renewed = time.monotonic(), float("-inf")
        place = self._outbox.hold(self._receiver.name, self._holder, self._lease_seconds, self._delivered)
        if place is not None:
            self._delivered, self._renewed = place, asked
        return place is not None

    def _send(self, delivery: Delivery) -> bool:
        name = self._receiver.name
        try:
            # A process that was frozen past its lease sends nothing on waking, since another may have gone ahead.
            with time_limit(self._renewed + self._lease_seconds - time.monotonic(), self._stop):
                self._receiver.send(delivery)
        except DrydockError as error:
            if not self._failures and not self._stop.is_set():
                LOG.warning("The webhook %s did not take event %d, which will wait: %s", name, delivery.number, error)
            self._failures += 1
            self._next_try = time.monotonic() + _pause(error, self._failures)
            return False
        if self._failures:
            LOG.info("The webhook %s takes events again", name)
        self._failures = 0
        return True


def _pause(error: DrydockError, failures: int) -> float:
    if isinstance(error, BusyError) and error.retry_after:
        return min(error.retry_after, _LONGEST_RETRY_AFTER_SECONDS)
    return min(_FIRST_PAUSE_SECONDS * 2.0 ** min(failures - 1, 16), _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
