"""The `direct` driver: it labels and drains nodes through the Kubernetes API server.

It uses server-side apply. The server then remembers which labels and cordons are Drydock's, and removes only those.
"""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar
from urllib.parse import quote, urlencode

import requests
from oslo_config import cfg

from drydock.drivers.kubernetes import kubeconfig
from drydock.drivers.kubernetes.interface import ClusterNode, RemainingPod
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
# A server-side apply removes the fields that its manager no longer sets, so labels and cordons have a manager each.
_LABEL_MANAGER, _CORDON_MANAGER = "drydock", "drydock-drain"
_BOOT_ANNOTATION = "drydock-cordoned-in-boot"
_CONTENT_TYPES = {"PATCH": "application/apply-patch+yaml", "POST": "application/json"}
_QUOTED_CHARACTERS = 500

_Object = Mapping[str, Any]


class DirectDriver:
    """The Kubernetes driver that talks to the API server itself."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: _OPTIONS}

    def __init__(self, environment: Environment) -> None:
        section = environment.conf[SECTION]
        path = section.kubeconfig
        self._server = kubeconfig.from_file(Path(path).absolute(), section.context) if path else kubeconfig.from_pod()
        self._http = limited_session(LimitedAdapter(section.timeout, environment.threads, tls=self._server.tls))
        self._where = f"Kubernetes at {without_password(self._server.url)}"

    def set_labels(self, node_name: str, labels: Mapping[str, str]) -> None:
        if (node := self.find_node(node_name)) is None:
            raise DrydockError(f"the node {node_name} was not found in {self._where}")
        self._apply(node, _LABEL_MANAGER, {"labels": dict(labels)} if labels else {})

    def find_node(self, node_name: str) -> ClusterNode | None:
        status, reply = self._call("GET", _path_of(node_name))
        # A 404 from a proxy, or for a wrong path, must not let a node go down undrained.
        if status == 404 and (reply.get("details") or {}).get("kind") == "nodes":
            return None
        return _node_from(self._expect("Node", status, reply))

    def cordon(self, node: ClusterNode) -> None:
        self._apply(
            node, _CORDON_MANAGER, {"annotations": {_BOOT_ANNOTATION: node.boot_id}}, spec={"unschedulable": True}
        )

    def uncordon(self, node: ClusterNode) -> ClusterNode:
        return self._apply(node, _CORDON_MANAGER, {})

    def evict_pods(self, node: ClusterNode) -> Sequence[RemainingPod]:
        query = urlencode({"fieldSelector": f"spec.nodeName={node.name}"})
        pods = self._expect("PodList", *self._call("GET", f"/api/v1/pods?{query}")).get("items") or ()
        return [self._evict(pod["metadata"]) for pod in pods if _must_move(pod)]

    def close(self) -> None:
        self._http.close()

    def _evict(self, pod: _Object) -> RemainingPod:
        namespace, name = pod["namespace"], pod["name"]
        if pod.get("deletionTimestamp"):
            return RemainingPod(f"{namespace}/{name}")
        # Without the uid, this could evict a StatefulSet's new pod of the same name from another node.
        eviction = {"metadata": {"name": name}, "deleteOptions": {"preconditions": {"uid": pod["uid"]}}}
        status, reply = self._call(
            "POST",
            f"/api/v1/namespaces/{quote(namespace, safe='')}/pods/{quote(name, safe='')}/eviction",
            {"apiVersion": "policy/v1", "kind": "Eviction", **eviction},
        )
        if status in (200, 201):
            return RemainingPod(f"{namespace}/{name}")
        causes = (reply.get("details") or {}).get("causes") or ()
        if status in (401, 403) and not any(cause.get("reason") == "NamespaceTerminating" for cause in causes):
            raise self._fault(status, reply)
        said = "; ".join(str(one.get("message")) for one in causes or [reply])
        return RemainingPod(f"{namespace}/{name}", said[:_QUOTED_CHARACTERS])

    def _apply(self, node: ClusterNode, manager: str, metadata: _Object, **parts: _Object) -> ClusterNode:
        # Without the uid, an apply would create the Node anew if it had just been deleted.
        body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name, "uid": node.uid, **metadata}}
        # With `force`, the design wins over a value that someone else gave to one of its labels.
        path = f"{_path_of(node.name)}?fieldManager={manager}&force=true"
        return _node_from(self._expect("Node", *self._call("PATCH", path, body | parts)))

    def _call(self, method: str, path: str, body: _Object | None = None) -> tuple[int, _Object]:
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
            raise fault(f"cannot reach {self._where}: {cause}") from error
        try:
            reply = response.json()
        except ValueError:
            reply = None
        if not isinstance(reply, dict):
            raise self._fault(response.status_code, {})
        return response.status_code, reply

    def _expect(self, kind: str, status: int, reply: _Object) -> _Object:
        if status != 200 or reply.get("kind") != kind:
            raise self._fault(status, reply)
        return reply

    def _fault(self, status: int, reply: _Object) -> DrydockError:
        said = str(reply.get("message") or "its reply is not the Kubernetes object that was asked for")
        fault = TransientError if status >= 500 or status in (409, 429) else DrydockError
        return fault(f"{self._where} answered HTTP {status}: {said[:_QUOTED_CHARACTERS]}")


def _path_of(node_name: str) -> str:
    return f"/api/v1/nodes/{quote(node_name, safe='')}"


def _node_from(node: _Object) -> ClusterNode:
    metadata, status = node["metadata"], node.get("status", {})
    ready = next((one["status"] for one in status.get("conditions", ()) if one["type"] == "Ready"), "Unknown")
    labelled = _managed(metadata, _LABEL_MANAGER).get("f:metadata", {}).get("f:labels", {})
    # Whoever uncordons the node takes this field from Drydock, but leaves the annotation.
    is_held = "f:unschedulable" in _managed(metadata, _CORDON_MANAGER).get("f:spec", {})
    return ClusterNode(
        name=metadata["name"],
        uid=metadata["uid"],
        labels=metadata.get("labels", {}),
        own_labels=frozenset(key.removeprefix("f:") for key in labelled if key.startswith("f:")),
        ready={"True": True, "False": False}.get(ready),
        boot_id=status.get("nodeInfo", {}).get("bootID", ""),
        cordoned=node.get("spec", {}).get("unschedulable", False),
        cordoned_in_boot=metadata.get("annotations", {}).get(_BOOT_ANNOTATION, "") if is_held else None,
    )


def _managed(metadata: _Object, manager: str) -> _Object:
    entries = metadata.get("managedFields", ())
    return next((entry.get("fieldsV1", {}) for entry in entries if entry.get("manager") == manager), {})


def _must_move(pod: _Object) -> bool:
    """A DaemonSet's pod or a static pod's mirror would come straight back, and a finished one runs nothing."""
    metadata = pod["metadata"]
    owners = [owner["kind"] for owner in metadata.get("ownerReferences", ()) if owner.get("controller")]
    return not (
        "DaemonSet" in owners
        or "kubernetes.io/config.mirror" in metadata.get("annotations", {})
        or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    )
