"""/versions, /health and /metrics. None of them stores anything."""

import threading
from contextlib import suppress

import falcon
from cachetools import TTLCache, cached
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from drydock.api.access import OPEN, needs
from drydock.api.limits import Limited
from drydock.api.views import PREFIX
from drydock.drivers.node.interface import NodeDriver
from drydock.metrics import Metrics
from drydock.net.limits import time_limit
from drydock.net.waiting import CrowdedError, waiting_for
from drydock.objects.errors import DrydockError
from drydock.store.database import DatabaseUnavailableError
from drydock.store.store import Store

_PROVISIONER_SECONDS = 10
_ROWS_LISTED = 100


class Versions:
    """`/versions`: the versions of the API."""

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.media = {"v1.0": {"path": PREFIX, "status": "stable"}}


class HealthCheck:
    """Finds what keeps all tasks from running, and the stored rows that cannot be read."""

    def __init__(self, store: Store, driver: NodeDriver) -> None:
        self._store = store
        self._driver = driver
        # Anybody may ask for health, and must not be able to load the provisioner that way.
        recent: TTLCache[object, list[str]] = TTLCache(1, _PROVISIONER_SECONDS)
        self._of_provisioner = cached(recent, condition=threading.Condition())(self._ask_provisioner)

    def faults(self) -> list[str]:
        try:
            own = [] if self._store.claims.live_orchestrators() else ["no orchestrator is running"]
        except DatabaseUnavailableError as error:
            own = [str(error)]
        try:
            with waiting_for("the provisioner's health check"):
                return own + self._of_provisioner()
        except CrowdedError as error:
            return [*own, str(error)]

    def unreadable_rows(self) -> list[str]:
        with suppress(DatabaseUnavailableError):  # `faults` reports that.
            return self._store.unreadable()
        return []

    def _ask_provisioner(self) -> list[str]:
        try:
            with time_limit(_PROVISIONER_SECONDS):
                self._driver.check_health()
        except DrydockError as error:
            return [str(error)]
        return []


class Health:
    """`/health`: whether tasks can run. A row that is set aside does not count, since the others go on."""

    def __init__(self, health: HealthCheck) -> None:
        self._health = health

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.status = 503 if self._health.faults() else 204


class ExtendedHealth:
    """`/health/extended`: why tasks cannot run, and which rows are set aside."""

    def __init__(self, health: HealthCheck) -> None:
        self._health = health

    @needs("health_data", Limited.NOTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        faults, rows = self._health.faults(), self._health.unreadable_rows()
        listed = [{"message": text, "error": True, "kind": "SimpleMessage"} for text in faults + rows[:_ROWS_LISTED]]
        response.status = 503 if faults else 200
        response.media = {
            "kind": "Status",
            "apiVersion": "v1.0",
            "metadata": {},
            "status": "Failure" if faults else "Success",
            "message": "Drydock cannot run tasks" if faults else "Some stored rows cannot be read" if rows else "",
            "reason": "HealthCheck",
            "details": {"errorCount": len(faults) + len(rows), "messageList": listed},
            "code": response.status,
        }


class MetricsPage:
    """`/metrics`, for Prometheus."""

    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics
        self._scraping = threading.Lock()

    @needs("health_data", Limited.NOTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        for status, count in self._store.reports.unfinished_by_status().items():
            self._metrics.queue_depth.labels(status).set(count)
        self._metrics.orchestrators.set(self._store.claims.live_orchestrators())
        for state, count in self._store.nodes.count_by_state().items():
            self._metrics.nodes.labels(state).set(count)
        backlogs = self._store.outbox.backlogs()
        response.content_type = CONTENT_TYPE_LATEST
        with self._scraping:
            # A receiver that has been removed must not keep its last value.
            self._metrics.webhook_backlog.clear()
            self._metrics.webhook_delay.clear()
            for receiver, backlog in backlogs.items():
                self._metrics.webhook_backlog.labels(receiver).set(backlog.events)
                self._metrics.webhook_delay.labels(receiver).set(backlog.seconds)
            response.data = generate_latest(self._metrics.registry)
