"""The requests that labelling and draining need, made with kubectl on a control plane."""

import json
from collections.abc import Sequence
from typing import Any

from drydock.drivers.cluster.kubeadm.session import Session, fault_of, parsed
from drydock.drivers.kubernetes.interface import kubernetes_name
from drydock.drivers.kubernetes.nodes import Object

_AS_JSON = ("--output=json", "--show-managed-fields")


class Kubectl:
    """The `Api` of a cluster that Drydock reaches only over SSH."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def read_node(self, name: str) -> Object | None:
        found = self._session.kubectl("get", "node", kubernetes_name(name), "--ignore-not-found", *_AS_JSON)
        return parsed(found) if found.strip() else None

    def apply_node(self, node: Object, manager: str) -> Object:
        # The server validates it. To do so itself, kubectl would first download the server's schemas.
        options = ("--server-side", "--force-conflicts", f"--field-manager={manager}", "--validate=false", *_AS_JSON)
        applied: Object = parsed(self._session.kubectl("apply", *options, "--filename=-", text=json.dumps(node)))
        return applied

    def list_pods(self, field_selector: str) -> Sequence[Object]:
        options = ("--all-namespaces", f"--field-selector={field_selector}", "--output=json")
        return parsed(self._session.kubectl("get", "pods", *options)).get("items") or ()

    def post_eviction(self, path: str, eviction: Object) -> str | None:
        # kubectl repeats a request for as long as the server asks it to, which would hold the step's thread.
        arguments = ("create", f"--raw={path}", "--filename=-", "--request-timeout=20s")
        reply = self._session.ask(lambda member: arguments, json.dumps(eviction))
        return str(fault_of(reply)) if reply.status else None

    def patch_node(self, name: str, patch: dict[str, Any]) -> None:
        self._session.kubectl("patch", "node", kubernetes_name(name), "--type=merge", f"--patch={json.dumps(patch)}")
