"""The interface of a Kubernetes driver."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Protocol, runtime_checkable

from drydock.drivers.plugin import Environment, Plugin

NAMESPACE = "drydock.kubernetes_drivers"


class KubernetesDriver(Plugin, Protocol):
    """A plugin that sets the labels of Kubernetes nodes."""

    def __init__(self, environment: Environment) -> None: ...

    def set_labels(self, node_name: str, labels: Mapping[str, str]) -> None:
        """Make `labels`, which are valid, the node's labels. Never creates a node. Repeating it changes nothing."""


@dataclass(frozen=True, slots=True)
class ClusterNode:
    """A Node, as the cluster reports it."""

    name: str
    uid: str
    labels: Mapping[str, str]
    own_labels: frozenset[str]
    """The keys that `set_labels` has set, and would remove."""
    ready: bool | None
    """None if its kubelet does not report."""
    boot_id: str
    """As its kubelet last reported it."""
    cordoned: bool
    cordoned_in_boot: str | None
    """If Drydock holds a cordon on it, the `boot_id` at that time."""


@dataclass(frozen=True, slots=True)
class RemainingPod:
    """A pod that is still on a node which is being drained."""

    name: str
    """With its namespace."""
    refusal: str | None = None
    """Why it could not be evicted. None if it has been, and is shutting down."""


@runtime_checkable
class NodeReader(Protocol):
    """An optional ability of a driver: reading a Node, so that its labels can be checked for drift."""

    def find_node(self, node_name: str) -> ClusterNode | None:
        """Return None only if the cluster itself says that it has no such node."""


@runtime_checkable
class Drainer(NodeReader, Protocol):
    """An optional ability of a driver: draining a node before it goes down."""

    def cordon(self, node: ClusterNode) -> None:
        """Place Drydock's cordon, beside anyone else's, and keep `node.boot_id` with it."""

    def uncordon(self, node: ClusterNode) -> ClusterNode:
        """Lift Drydock's cordon, if any, and nobody else's. Return the node as it then is."""

    def evict_pods(self, node: ClusterNode) -> Sequence[RemainingPod]:
        """Ask once for each pod that can move, within its disruption budget. Return those that have not yet gone."""


def kubernetes_name(node_name: str) -> str:
    """Return the name of a node's Node. The kubelet registers its host name in lower case."""
    return node_name.lower()
