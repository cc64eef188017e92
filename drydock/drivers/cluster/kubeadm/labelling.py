"""The step that keeps a Node's labels and taints as the design has them."""

import json
from typing import Any

from drydock.drivers.cluster.kubeadm.configs import taints_of
from drydock.drivers.cluster.kubeadm.kubectl import Kubectl
from drydock.drivers.cluster.kubeadm.session import Session
from drydock.drivers.kubernetes.nodes import Nodes, Object, node_from
from drydock.objects.cluster_documents import WORKER
from drydock.objects.clusters import Member
from drydock.objects.errors import TransientError
from drydock.objects.labels import label_faults
from drydock.objects.outcomes import Done, Outcome

MANAGED = "drydock/managed"
"""The annotation that lists Drydock's taints, which server-side apply cannot own singly.

The first release listed its labels there too. The server does not know those as ours, so they stay until they go.
"""
_ZONE = "topology.kubernetes.io/zone"


def label_node(session: Session) -> Outcome:
    kubectl, member = Kubectl(session), session.member
    if (found := kubectl.read_node(member.node)) is None:
        raise TransientError("Kubernetes has no such Node")
    of_group = {key for group in session.cluster.spec.node_groups if group.name == member.group for key in group.labels}
    own = {key: value for key, value in member.labels.items() if key not in of_group}
    labels = _labels_of(member)
    if patch := _patch_for(found, labels, taints_of(member)):
        kubectl.patch_node(member.node, patch)
    nodes, node = Nodes(kubectl), node_from(found)
    nodes.label_as_member(node, {key: value for key, value in labels.items() if key not in own})
    nodes.label(node, own)
    return Done()


def _labels_of(member: Member) -> dict[str, str]:
    zone = {_ZONE: member.rack} if member.rack and not any(label_faults({_ZONE: member.rack})) else {}
    role = {"node-role.kubernetes.io/worker": ""} if WORKER in member.roles else {}
    return zone | role | member.labels


def _patch_for(node: Object, labels: dict[str, str], taints: list[dict[str, str]]) -> dict[str, Any] | None:
    metadata = node["metadata"]
    before = json.loads(metadata.get("annotations", {}).get(MANAGED, '{"labels": [], "taints": []}'))
    managed = {"labels": [key for key in before["labels"] if key in labels], "taints": sorted(map(_identity, taints))}
    dropped = {key: None for key in before["labels"] if key not in labels}
    patch: dict[str, Any] = {"metadata": {"labels": dropped, "annotations": {MANAGED: json.dumps(managed)}}}
    present, ours = node["spec"].get("taints", []), {*before["taints"], *managed["taints"]}
    if _values([taint for taint in present if _identity(taint) in ours]) == _values(taints):
        return None if before == managed else patch
    # A patch replaces the whole list, so it must fail if somebody has changed the Node meanwhile.
    patch["metadata"]["resourceVersion"] = metadata["resourceVersion"]
    return patch | {"spec": {"taints": [taint for taint in present if _identity(taint) not in ours] + taints}}


def _identity(taint: dict[str, str]) -> str:
    return f"{taint['key']}:{taint['effect']}"


def _values(taints: list[dict[str, str]]) -> dict[str, str]:
    return {_identity(taint): taint.get("value", "") for taint in taints}
