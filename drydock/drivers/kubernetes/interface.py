"""The interface of a Kubernetes driver."""

from collections.abc import Mapping
from typing import Protocol

from drydock.drivers.plugin import Environment, Plugin

NAMESPACE = "drydock.kubernetes_drivers"


class KubernetesDriver(Plugin, Protocol):
    def __init__(self, environment: Environment) -> None: ...

    def set_labels(self, node_name: str, labels: Mapping[str, str]) -> None:
        """Make `labels`, which are valid, the node's labels. Never creates a node. Repeating it changes nothing."""
