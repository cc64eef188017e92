"""The `direct` driver: labels go straight to the Kubernetes API server.

It uses server-side apply. The server then remembers which labels are Drydock's, and removes only those.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote

import requests
from oslo_config import cfg

from drydock.drivers.kubernetes import kubeconfig
from drydock.drivers.plugin import Environment
from drydock.net.http import LimitedAdapter, limited_session, root_cause, without_password
from drydock.net.limits import OutOfTimeError
from drydock.objects.errors import DrydockError, TransientError

SECTION = "kubernetes_driver"
_OPTIONS = (
    cfg.StrOpt("kubeconfig", help="The kubeconfig to use. Unset, the service account of the pod that Drydock runs in."),
    cfg.StrOpt("context", help="The kubeconfig's context, instead of its current one."),
    cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one request to Kubernetes may take in all."),
)
# With `force`, the design wins over a value that someone else gave to one of its labels.
_APPLY = "?fieldManager=drydock&force=true"
_QUOTED_CHARACTERS = 500


class DirectDriver:
    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: _OPTIONS}

    def __init__(self, environment: Environment) -> None:
        section = environment.conf[SECTION]
        path = section.kubeconfig
        self._server = kubeconfig.from_file(Path(path).absolute(), section.context) if path else kubeconfig.from_pod()
        self._http = limited_session(LimitedAdapter(section.timeout, environment.threads, tls=self._server.tls))
        self._where = f"Kubernetes at {without_password(self._server.url)}"

    def set_labels(self, node_name: str, labels: Mapping[str, str]) -> None:
        path = f"/api/v1/nodes/{quote(node_name, safe='')}"
        found = self._call("GET", path).get("metadata")
        if not isinstance(found, dict) or not found.get("uid"):
            raise DrydockError(f"{self._where} did not answer with the Node {node_name}")
        # Without the uid, an apply would create the Node anew if it had just been deleted.
        metadata = {"name": node_name, "uid": found["uid"]} | ({"labels": dict(labels)} if labels else {})
        self._call("PATCH", path + _APPLY, json.dumps({"apiVersion": "v1", "kind": "Node", "metadata": metadata}))

    def close(self) -> None:
        self._http.close()

    def _call(self, method: str, path: str, body: str | None = None) -> Mapping[str, Any]:
        token = self._server.token()
        headers = {"Content-Type": "application/apply-patch+yaml"} if body else {}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        try:
            response = self._http.request(
                method, self._server.url + path, data=body, headers=headers, allow_redirects=False
            )
        except (requests.RequestException, OutOfTimeError) as error:
            cause = root_cause(error)
            fault = DrydockError if "certificate" in cause or isinstance(error, ValueError) else TransientError
            raise fault(f"cannot reach {self._where}: {cause}") from error
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if response.status_code == 200 and isinstance(reply, dict):
            return reply
        said = reply.get("message") if isinstance(reply, dict) else "its reply is not a Kubernetes object"
        fault = TransientError if response.status_code >= 500 or response.status_code in (409, 429) else DrydockError
        raise fault(f"{self._where} answered HTTP {response.status_code}: {str(said)[:_QUOTED_CHARACTERS]}")
