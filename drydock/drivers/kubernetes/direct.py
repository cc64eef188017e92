"""The `direct` driver: it labels and drains nodes through the Kubernetes API server."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar
from urllib.parse import quote, urlencode

import requests
from oslo_config import cfg

from drydock.drivers.kubernetes import kubeconfig
from drydock.drivers.kubernetes.nodes import Nodes, Object
from drydock.drivers.plugin import Environment
from drydock.net.http import LimitedAdapter, limited_session, root_cause, without_password
from drydock.net.limits import OutOfTimeError
from drydock.net.refusals import retry_after
from drydock.objects.errors import BusyError, DrydockError, TransientError

SECTION = "kubernetes_driver"
_OPTIONS = (
    cfg.StrOpt("kubeconfig", help="The kubeconfig to use. Unset, the service account of the pod that Drydock runs in."),
    cfg.StrOpt("context", help="The kubeconfig's context, instead of its current one."),
    cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one request to Kubernetes may take in all."),
)
_CONTENT_TYPES = {"PATCH": "application/apply-patch+yaml", "POST": "application/json"}
_QUOTED_CHARACTERS = 500


class DirectDriver(Nodes):
    """The Kubernetes driver that talks to the API server itself."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: _OPTIONS}

    def __init__(self, environment: Environment) -> None:
        self._server = _ApiServer(environment)
        super().__init__(self._server)

    def set_labels(self, node_name: str, labels: Mapping[str, str]) -> None:
        if (node := self.find_node(node_name)) is None:
            raise DrydockError(f"the node {node_name} was not found in {self._server.where}")
        self.label(node, labels)

    def close(self) -> None:
        self._server.close()


class _ApiServer:
    """The `Api` over HTTP."""

    def __init__(self, environment: Environment) -> None:
        section = environment.conf[SECTION]
        path = section.kubeconfig
        self._server = kubeconfig.from_file(Path(path).absolute(), section.context) if path else kubeconfig.from_pod()
        self._http = limited_session(LimitedAdapter(section.timeout, environment.threads, tls=self._server.tls))
        self.where = f"Kubernetes at {without_password(self._server.url)}"

    def read_node(self, name: str) -> Object | None:
        status, reply = self._call("GET", _path_of(name))
        # A 404 from a proxy, or for a wrong path, must not let a node go down undrained.
        if status == 404 and (reply.get("details") or {}).get("kind") == "nodes":
            return None
        return self._expect("Node", status, reply)

    def apply_node(self, node: Object, manager: str) -> Object:
        path = f"{_path_of(node['metadata']['name'])}?fieldManager={manager}&force=true"
        return self._expect("Node", *self._call("PATCH", path, node))

    def list_pods(self, field_selector: str) -> Sequence[Object]:
        query = urlencode({"fieldSelector": field_selector})
        return self._expect("PodList", *self._call("GET", f"/api/v1/pods?{query}")).get("items") or ()

    def post_eviction(self, path: str, eviction: Object) -> str | None:
        status, reply = self._call("POST", path, eviction)
        if status in (200, 201):
            return None
        causes = (reply.get("details") or {}).get("causes") or ()
        if status in (401, 403) and not any(cause.get("reason") == "NamespaceTerminating" for cause in causes):
            raise self._fault(status, reply)
        return "; ".join(str(one.get("message")) for one in causes or [reply])[:_QUOTED_CHARACTERS]

    def close(self) -> None:
        self._http.close()

    def _call(self, method: str, path: str, body: Object | None = None) -> tuple[int, Object]:
        token = self._server.token()
        headers = {"Content-Type": _CONTENT_TYPES[method]} if body else {}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        data = json.dumps(body) if body else None
        try:
            response = self._http.request(
                method, self._server.url + path, data=data, headers=headers, allow_redirects=False
            )
        except (requests.RequestException, OutOfTimeError) as error:
            cause = root_cause(error)
            fault = DrydockError if "certificate" in cause or isinstance(error, ValueError) else TransientError
            raise fault(f"cannot reach {self.where}: {cause}") from error
        try:
            reply = response.json()
        except ValueError:
            reply = None
        # An eviction, the only POST, is waited for whatever its answer: its 429 comes from a disruption budget.
        if response.status_code in (429, 503) and method != "POST":
            fault_text = str(self._fault(response.status_code, reply if isinstance(reply, dict) else {}))
            raise BusyError(fault_text, retry_after(response))
        if not isinstance(reply, dict):
            raise self._fault(response.status_code, {})
        return response.status_code, reply

    def _expect(self, kind: str, status: int, reply: Object) -> Object:
        if status != 200 or reply.get("kind") != kind:
            raise self._fault(status, reply)
        return reply

    def _fault(self, status: int, reply: Object) -> DrydockError:
        said = str(reply.get("message") or "its reply is not the Kubernetes object that was asked for")
        fault = TransientError if status >= 500 or status in (409, 429) else DrydockError
        return fault(f"{self.where} answered HTTP {status}: {said[:_QUOTED_CHARACTERS]}")


def _path_of(node_name: str) -> str:
    return f"/api/v1/nodes/{quote(node_name, safe='')}"
