"""A Promenade whose replies are those of the real one. It asks for no token."""

from collections.abc import Mapping
from http import HTTPStatus
from urllib.parse import unquote

from drydock.objects.labels import label_faults
from drydock.sim.faults import Fault
from drydock.sim.machine import SimulatedMachine
from drydock.sim.server import Exchange

_LABELS_PATH = "/api/v1.0/node-labels/"
_SUCCESS = {
    "kind": "Status",
    "apiVersion": "v1.0",
    "metadata": {},
    "details": {"errorCount": 0, "messageList": []},
    "status": "Success",
    "message": "",
    "reason": "Update node labels",
    "code": "200 OK",
}


class SimulatedPromenade:
    """Every node of the design is in its cluster from the start, whether or not it has been deployed."""

    def __init__(self, machines: Mapping[str, SimulatedMachine]) -> None:
        self.labels: dict[str, dict[str, str]] = {name: {} for name in machines}
        self.delay_seconds = 0.0
        self.calls: list[str] = []
        """The node named in each request to set labels."""
        self._machines = machines

    def __call__(self, exchange: Exchange) -> None:
        if exchange.path == "/api/v1.0/health":
            return exchange.reply(204)
        if not exchange.path.startswith(_LABELS_PATH):
            return _fail(exchange, 404, None, "HTTPRouteNotFound")
        if exchange.command != "PUT":
            return _fail(exchange, 405, None, "HTTPMethodNotAllowed")
        name = unquote(exchange.path.removeprefix(_LABELS_PATH))
        self.calls.append(name)
        exchange.pause(self.delay_seconds)
        if not exchange.body or exchange.headers.get("Content-Type") != "application/json":
            return _fail(exchange, 400, "Invalid Input Error", "InvalidFormatError")
        if not isinstance(labels := exchange.json(), dict):
            return _fail(exchange, 400, "JSON could not be decoded", "InvalidFormatError")
        if name not in self.labels:
            return _fail(exchange, 404, "Node not found", "NodeNotFoundException")
        return self._replace_labels(exchange, name, labels)

    def _replace_labels(self, exchange: Exchange, name: str, labels: Mapping[str, object]) -> None:
        faults = self._machines[name].faults
        if Fault.PROMENADE_HANGS in faults:
            return exchange.hang()
        if Fault.PROMENADE_TRICKLES in faults:
            return exchange.trickle()
        given = {key: value for key, value in labels.items() if isinstance(value, str)}
        is_valid = all(isinstance(value, str | None) for value in labels.values()) and not any(label_faults(given))
        if Fault.PROMENADE_FAILS in faults or not is_valid:
            return _fail(exchange, 503, "Kubernetes API Error", "KubernetesApiError")
        kept = {key: value for key, value in self.labels[name].items() if "kubernetes.io" in key and key not in labels}
        self.labels[name] = kept | given
        return exchange.reply(200, _SUCCESS)


def _fail(exchange: Exchange, status: int, message: str | None, error_type: str) -> None:
    body = {
        "kind": "status",
        "apiVersion": "v1.0",
        "metadata": {},
        "status": "Failure",
        "message": message,
        "reason": None,
        "details": {"errorType": error_type, "errorCount": 1, "messageList": [{"message": None, "error": True}]},
        "code": f"{status} {HTTPStatus(status).phrase}",
        "retry": False,
    }
    exchange.reply(status, body)
