"""Renews an orchestrator's leases from a thread of its own, so that a commit which waits for its turn costs none."""

import logging
import threading
import time
from collections.abc import Callable, Sequence
from uuid import uuid4

from drydock.objects.work import Claim
from drydock.orchestrator.call import Call
from drydock.store.database import DatabaseUnavailableError
from drydock.store.queue.claims import Claims

LOG = logging.getLogger(__name__)
# Renewing leases is also how a running call hears of a cancel.
_BUSY_SECONDS = 1.0
# Twice as long as any statement may take.
_STUCK_SECONDS = 60.0

Held = Callable[[], tuple[Sequence[Call], Sequence[Claim]]]
"""Returns the running calls, and the claims whose results wait to be stored."""


class Leases:
    """Keeps the leases for as long as the dispatcher gets its work done. A stuck one must lose its tasks to others."""

    def __init__(self, claims: Claims, seconds: float, held: Held) -> None:
        self._claims = claims
        self._seconds = seconds
        self._held = held
        self.busy_interval = min(seconds / 3, _BUSY_SECONDS)
        self._id = str(uuid4())
        self._renewed = self._vouched = time.monotonic()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="leases", daemon=True)

    def start(self) -> None:
        self.renew()
        self.vouch()
        self._thread.start()

    def vouch(self) -> None:
        """Note that the dispatcher is at work."""
        self._vouched = time.monotonic()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join()

    def prove_database(self) -> None:
        """Make a small write that waits its turn as a commit does, so that a long wait is not blamed on a result."""
        self._claims.await_turn()
        self.renew()

    def sign_off(self) -> None:
        self._claims.sign_off(self._id)

    def renew(self) -> None:
        (calls, waiting), asked = self._held(), time.monotonic()
        held = self._claims.renew(self._id, [*(call.claim for call in calls), *waiting], self._seconds)
        self._renewed = asked
        for call in calls:
            task = call.claim.task
            is_cancelled = held.get((task.id, call.claim.lease))
            # A call whose lease ran out stays stopped after a renewal, since its step may already have seen the flag.
            if is_cancelled is None or (is_cancelled and task.cancelled is None) or call.stop.is_set():
                call.stop.set()
            call.stop.lease_ends = asked + self._seconds

    def _loop(self) -> None:
        while not self._stopping.wait(self.busy_interval):
            now = time.monotonic()
            is_due = any(self._held()) or now + self.busy_interval > self._renewed + self._seconds / 3
            try:
                if is_due and now < self._vouched + self._seconds + _STUCK_SECONDS:
                    self.renew()
            except DatabaseUnavailableError as error:
                LOG.debug("The leases were not renewed: %s", error)
            except Exception:
                LOG.exception("The leases were not renewed")
