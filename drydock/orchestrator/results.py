"""Keeps steps' results until they are stored. An outage loses none, and one that cannot be stored stops no other."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace

from cachetools import LRUCache

from drydock.logs import about_task
from drydock.objects.work import Settlement
from drydock.orchestrator.scheduling import scheduled
from drydock.store.database import DatabaseUnavailableError

LOG = logging.getLogger(__name__)
_TRIES = 3
_TASKS_REMEMBERED = 1000


class Results:
    """The results that wait to be stored. Only the dispatcher calls this."""

    def __init__(
        self, commit: Callable[[Sequence[Settlement]], list[Settlement]], prove_database: Callable[[], None]
    ) -> None:
        """`prove_database` makes some small write, and raises DatabaseUnavailableError if it cannot."""
        self._commit = commit
        self._prove_database = prove_database
        self.waiting: list[Settlement] = []
        # By task, since a lease can run out during a long try, and the step then yields the same result again.
        self._failed_tries: LRUCache[str, int] = LRUCache(_TASKS_REMEMBERED)

    def store(self) -> None:
        """Raise DatabaseUnavailableError only if the database takes no write at all."""
        has_suspect = any(one.claim.task.id in self._failed_tries for one in self.waiting)
        if len(self.waiting) > 1 and not has_suspect and self._try(self.waiting) is None:
            self.waiting = []
        for settlement in list(self.waiting):
            if self._settle(settlement):
                self.waiting = [one for one in self.waiting if one is not settlement]

    def _settle(self, settlement: Settlement) -> bool:
        """Return False if it deserves another try, after the other tasks have had their turn."""
        task = settlement.claim.task
        if self._failed_tries.get(task.id, 0) >= _TRIES:
            cause = f"the database broke off {_TRIES} tries, while it took other writes"
        elif (error := self._try([settlement])) is None:
            return True
        elif isinstance(error, DatabaseUnavailableError):
            self._failed_tries[task.id] = self._failed_tries.get(task.id, 0) + 1
            with about_task(task):
                LOG.warning("The result was not stored: %s", error)
            return False
        else:
            cause = type(error).__name__
            with about_task(task):
                LOG.error("The result cannot be stored", exc_info=error)
        failure = settlement.if_refused(f"its result could not be stored ({cause})")
        if error := self._try([replace(settlement, transition=failure)]):
            with about_task(task):
                LOG.error("Its failure cannot be stored either, so its lease is left to expire", exc_info=error)
        return True

    def _try(self, settlements: Sequence[Settlement]) -> Exception | None:
        """Return the fault, if it may be these results' own. One that is too large looks just like an outage."""
        try:
            lost = {one.claim.task.id for one in self._commit(list(map(scheduled, settlements)))}
        except DatabaseUnavailableError as error:
            self._prove_database()
            return error
        except Exception as error:  # noqa: BLE001 - the caller logs it, once it knows whose fault it is.
            return error
        for task in (one.claim.task for one in settlements):
            if task.id in lost:
                with about_task(task):
                    LOG.warning("The task has passed to another orchestrator, so its result here is dropped")
            else:
                self._failed_tries.pop(task.id, None)
        return None
