"""/versions, /health and /metrics. None of them stores anything."""

import falcon
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest

from drydock.api.access import OPEN, needs
from drydock.api.views import PREFIX
from drydock.metrics import Metrics
from drydock.store.database import DatabaseUnavailableError
from drydock.store.store import Store


class Versions:
    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.media = {"v1.0": {"path": PREFIX, "status": "stable"}}


class Health:
    def __init__(self, store: Store) -> None:
        self._store = store

    @needs(OPEN)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.status = 503 if _faults(self._store) else 204


class ExtendedHealth:
    def __init__(self, store: Store) -> None:
        self._store = store

    @needs("health_data")
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        faults = [{"message": fault, "error": True, "kind": "SimpleMessage"} for fault in _faults(self._store)]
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


def _faults(store: Store) -> list[str]:
    try:
        return [] if store.claims.live_orchestrators() else ["no orchestrator is running"]
    except DatabaseUnavailableError as error:
        return [str(error)]
