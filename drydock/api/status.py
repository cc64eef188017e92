"""/versions, /health and /metrics. None of them stores anything."""

import threading

import falcon
from cachetools import TTLCache, cached
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from drydock.api.access import OPEN, needs
from drydock.api.views import PREFIX
from drydock.drivers.node.interface import NodeDriver
from drydock.metrics import Metrics
from drydock.net.limits import time_limit
from drydock.objects.errors import DrydockError
from drydock.store.database import DatabaseUnavailableError
from drydock.store.store import Store

_PROVISIONER_SECONDS = 10


class Versions:
    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.media = {"v1.0": {"path": PREFIX, "status": "stable"}}


class HealthCheck:
    """What keeps tasks from running."""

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
        return own + self._of_provisioner()

    def _ask_provisioner(self) -> list[str]:
        try:
            with time_limit(_PROVISIONER_SECONDS):
                self._driver.check_health()
        except DrydockError as error:
            return [str(error)]
        return []


class Health:
    def __init__(self, health: HealthCheck) -> None:
        self._health = health

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.status = 503 if self._health.faults() else 204


class ExtendedHealth:
    def __init__(self, health: HealthCheck) -> None:
        self._health = health

    @needs("health_data")
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        faults = [{"message": fault, "error": True, "kind": "SimpleMessage"} for fault in self._health.faults()]
        response.status = 503 if faults else 200
        response.media = {
            "kind": "Status",
            "apiVersion": "v1.0",
            "metadata": {},
            "status": "Failure" if faults else "Success",
            "message": "Drydock cannot run tasks" if faults else "",
            "reason": "HealthCheck",
            "details": {"errorCount": len(faults), "messageList": faults},
            "code": response.status,
        }


class MetricsPage:
    def __init__(self, store: Store, metrics: Metrics) -> None:
        self._store = store
        self._metrics = metrics

    @needs("health_data")
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        for status, count in self._store.reports.unfinished_by_status().items():
            self._metrics.queue_depth.labels(status).set(count)
        self._metrics.orchestrators.set(self._store.claims.live_orchestrators())
        response.content_type = CONTENT_TYPE_LATEST
        response.data = generate_latest(self._metrics.registry)
