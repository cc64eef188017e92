"""The orchestrator's loop. One thread claims tasks and stores their results, in batches; pools run the steps."""

import logging
import queue
import threading
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from drydock.logs import about_task
from drydock.metrics import Metrics
from drydock.objects.site import Site
from drydock.objects.work import Claim, Settlement
from drydock.orchestrator.call import Call
from drydock.orchestrator.leases import Leases
from drydock.orchestrator.pools import ThreadPool
from drydock.orchestrator.registry import ActionRegistry
from drydock.orchestrator.results import Results
from drydock.store.database import DatabaseUnavailableError
from drydock.store.store import Store

LOG = logging.getLogger(__name__)
_SHORTEST_PAUSE_SECONDS = 0.005
# A transaction costs about the same for one result as for fifty. With this many calls running, wait briefly for more.
_CROWD = 8
_GATHERING_SECONDS = 0.02
_AFTER_A_FAULT_SECONDS = 1.0
_HAND_BACK_SECONDS = 2.0


@dataclass(frozen=True, slots=True)
class DispatcherSettings:
    """The dispatcher's pool sizes and intervals."""

    threads: Mapping[str, int]
    """By `Pool`. Each OOB driver gets the number given for `oob`."""
    lease_seconds: float
    poll_seconds: float
    abandon_seconds: float = 10.0
    """How long a call may overrun before its thread is given up."""


class Dispatcher:
    """The loop that claims due tasks, hands their steps to thread pools, and stores the results."""

    def __init__(
        self,
        store: Store,
        registry: ActionRegistry,
        site_of: Callable[[str], Site],
        settings: DispatcherSettings,
        metrics: Metrics,
    ) -> None:
        self._store = store
        self._registry = registry
        self._site_of = site_of
        self._settings = settings
        self._metrics = metrics
        self._pools: dict[str, ThreadPool] = {}
        self._returned: queue.SimpleQueue[tuple[Call, Settlement | None]] = queue.SimpleQueue()
        self._leases = Leases(store.claims, settings.lease_seconds, self._held)
        self._results = Results(store.settlements.commit, self._leases.prove_database)
        self._to_release: list[Claim] = []
        self._next_review = 0.0
        self._wake = threading.Event()
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._loop, name="dispatcher", daemon=True)

    def start(self) -> None:
        # Tasks may wait in the pool of a driver that has since been removed. They must be run, to fail.
        for name in {*self._registry.pools, *self._store.claims.pools_in_use()}:
            self._pools[name] = ThreadPool(name, self._settings.threads.get(name.partition(".")[0], 1), self._run)
        self._store.settlements.apply_cap()
        self._store.database.on_work(self._wake.set)
        self._leases.start()
        self._thread.start()

    def stop(self) -> None:
        """End the running calls and give their tasks back, so that another orchestrator can go on at once."""
        self._stopping.set()
        self._wake.set()
        self._thread.join()

    def _run(self, call: Call) -> None:
        try:
            settlement = call.run(self._site_of, self._metrics)
        except BaseException as error:  # Even a driver's sys.exit() must not leave a task without an answer.
            with about_task(call.claim.task):
                LOG.exception("The call crashed")
            settlement = call.failure(f"internal error ({type(error).__name__}): the service's log has the details")
        self._returned.put((call, settlement))
        self._wake.set()

    def _loop(self) -> None:
        while not self._stopping.is_set():
            self._wake.clear()
            try:
                self._wake.wait(self._turn())
                if sum(len(pool.calls) for pool in self._pools.values()) >= _CROWD:
                    self._stopping.wait(_GATHERING_SECONDS)
            except DatabaseUnavailableError as error:
                LOG.warning("%s", error)
                self._stopping.wait(_AFTER_A_FAULT_SECONDS)
            except Exception:
                LOG.exception("The dispatcher will try again")
                self._stopping.wait(_AFTER_A_FAULT_SECONDS)
        self._hand_back()

    def _turn(self) -> float:
        """Return how long to wait if nothing happens."""
        self._collect()
        self._abandon_overrunning_calls()
        self._store_results()
        self._leases.vouch()
        if time.monotonic() >= self._next_review:
            self._store.claims.review_set_aside()
            self._next_review = time.monotonic() + self._settings.lease_seconds / 3
        pause = min(self._claim(), self._settings.poll_seconds, self._next_review - time.monotonic())
        pause = min(pause, self._leases.busy_interval) if self._calls() else pause
        return max(min(pause, _AFTER_A_FAULT_SECONDS) if self._results.waiting else pause, _SHORTEST_PAUSE_SECONDS)

    def _collect(self) -> None:
        while not self._returned.empty():
            call, settlement = self._returned.get()
            if not self._pools[call.claim.pool].returned(call):
                continue
            if settlement is None:
                self._to_release.append(call.claim)
            else:
                self._results.waiting.append(settlement)

    def _abandon_overrunning_calls(self) -> None:
        limit = time.monotonic() - self._settings.abandon_seconds
        for call in [call for call in self._calls() if call.ends < limit]:
            with about_task(call.claim.task):
                LOG.error("Giving up the thread: its driver ignores the time limit")
            call.stop.set()
            self._pools[call.claim.pool].abandon(call)
            self._results.waiting.append(
                call.failure("timed out, and the driver's call could not be stopped: it may still act")
            )

    def _store_results(self) -> None:
        self._results.store()
        if self._to_release:
            self._store.claims.release(self._to_release)
            self._to_release = []

    def _held(self) -> tuple[list[Call], list[Claim]]:
        return self._calls(), [result.claim for result in self._results.waiting]

    def _claim(self) -> float:
        room = {name: free for name, pool in sorted(self._pools.items()) if (free := pool.room) > 0}
        if not room:
            return self._settings.poll_seconds
        lease_ends = time.monotonic() + self._settings.lease_seconds
        claims, pause = self._store.claims.claim(room, self._settings.lease_seconds)
        for claim in claims:
            self._pools[claim.pool].start(Call(claim, self._registry.cursor_for, lease_ends))
        return self._settings.poll_seconds if pause is None else pause

    def _hand_back(self) -> None:
        for call in self._calls():
            call.stop.set()
        ends = time.monotonic() + _HAND_BACK_SECONDS
        while self._calls() and time.monotonic() < ends:
            self._wake.wait(0.05)
            self._wake.clear()
            self._collect()
        self._leases.stop()
        # A call that is still running keeps its lease until that expires, since it may yet act.
        try:
            self._store_results()
            self._leases.sign_off()
        except DatabaseUnavailableError as error:
            LOG.warning("Leases are left to expire: %s", error)
        for pool in self._pools.values():
            pool.close()

    def _calls(self) -> list[Call]:
        """The thread that renews the leases calls this too, so it works on copies."""
        return [call for pool in self._pools.values() for call in pool.calls.copy()]
