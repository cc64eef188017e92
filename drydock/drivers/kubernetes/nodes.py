"""How Drydock labels, cordons and drains a Node, whether it reaches Kubernetes over HTTP or through kubectl.

It writes by server-side apply. The server then knows which labels and cordons are Drydock's, and removes only those.
"""

from collections.abc import Mapping, Sequence
from typing import Any, Protocol
from urllib.parse import quote

from drydock.drivers.kubernetes.interface import ClusterNode, RemainingPod, kubernetes_name

# A server-side apply removes the fields that its manager no longer sets, so each kind of change has its own.
_LABEL_MANAGER, _CLUSTER_LABEL_MANAGER, _CORDON_MANAGER = "drydock", "drydock-cluster", "drydock-drain"
_BOOT_ANNOTATION = "drydock-cordoned-in-boot"

Object = Mapping[str, Any]


class Api(Protocol):
    """The four requests to an API server that `Nodes` needs."""

    def read_node(self, name: str) -> Object | None:
        """Return the Node with its managed fields, or None only if the cluster itself says that it has no such Node."""

    def apply_node(self, node: Object, manager: str) -> Object:
        """Apply by force, so that the design wins over a value that someone else gave to one of its labels."""

    def list_pods(self, field_selector: str) -> Sequence[Object]: ...

    def post_eviction(self, path: str, eviction: Object) -> str | None:
        """Return the reason if the eviction is refused."""


class Nodes:
    """A cluster's Nodes. It is a `Drainer`."""

    def __init__(self, api: Api) -> None:
        self._api = api

    def find_node(self, node_name: str) -> ClusterNode | None:
        node = self._api.read_node(kubernetes_name(node_name))
        return None if node is None else node_from(node)

    def label(self, node: ClusterNode, labels: Mapping[str, str]) -> None:
        """Set the labels that the node's own document gives it."""
        self._apply(node, _LABEL_MANAGER, {"labels": dict(labels)} if labels else {})

    def label_as_member(self, node: ClusterNode, labels: Mapping[str, str]) -> None:
        """Set the labels that its place in a cluster gives it. `label` leaves these alone."""
        self._apply(node, _CLUSTER_LABEL_MANAGER, {"labels": dict(labels)} if labels else {})

    def cordon(self, node: ClusterNode) -> None:
        mark = {"annotations": {_BOOT_ANNOTATION: node.boot_id}}
        self._apply(node, _CORDON_MANAGER, mark, spec={"unschedulable": True})

    def uncordon(self, node: ClusterNode) -> ClusterNode:
        return self._apply(node, _CORDON_MANAGER, {})

    def evict_pods(self, node: ClusterNode) -> Sequence[RemainingPod]:
        pods = self._api.list_pods(f"spec.nodeName={node.name}")
        return [self._evict(pod["metadata"]) for pod in pods if _must_move(pod)]

    def _evict(self, pod: Object) -> RemainingPod:
        namespace, name = pod["namespace"], pod["name"]
        if pod.get("deletionTimestamp"):
            return RemainingPod(f"{namespace}/{name}")
        # Without the uid, this could evict a StatefulSet's new pod of the same name from another node.
        eviction = {"metadata": {"name": name}, "deleteOptions": {"preconditions": {"uid": pod["uid"]}}}
        path = f"/api/v1/namespaces/{quote(namespace, safe='')}/pods/{quote(name, safe='')}/eviction"
        refusal = self._api.post_eviction(path, {"apiVersion": "policy/v1", "kind": "Eviction", **eviction})
        return RemainingPod(f"{namespace}/{name}", refusal)

    def _apply(self, node: ClusterNode, manager: str, metadata: Object, **parts: Object) -> ClusterNode:
        # Without the uid, an apply would create the Node anew if it had just been deleted.
        body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name, "uid": node.uid, **metadata}}
        return node_from(self._api.apply_node(body | parts, manager))


def node_from(node: Object) -> ClusterNode:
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


def _managed(metadata: Object, manager: str) -> Object:
    entries = metadata.get("managedFields", ())
    return next((entry.get("fieldsV1", {}) for entry in entries if entry.get("manager") == manager), {})


def _must_move(pod: Object) -> bool:
    """A DaemonSet's pod or a static pod's mirror would come straight back, and a finished one runs nothing."""
    metadata = pod["metadata"]
    owners = [owner["kind"] for owner in metadata.get("ownerReferences", ()) if owner.get("controller")]
    return not (
        "DaemonSet" in owners
        or "kubernetes.io/config.mirror" in metadata.get("annotations", {})
        or pod.get("status", {}).get("phase") in ("Succeeded", "Failed")
    )
