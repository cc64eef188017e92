"""Finds the drivers that the configuration names, among the installed entry points."""

from dataclasses import dataclass
from typing import Any

from oslo_config import cfg
from stevedore import ExtensionManager

from drydock.config.files import named_options
from drydock.drivers.cluster import interface as cluster
from drydock.drivers.kubernetes import interface as kubernetes
from drydock.drivers.node import interface as node
from drydock.drivers.oob import interface as oob
from drydock.objects.errors import ConfigurationError

_AIRSHIP_PACKAGE = "drydock_provisioner."
_AIRSHIP_CLASSES = {
    "PyghmiDriver": "ipmi",
    "RedfishDriver": "redfish",
    "LibvirtDriver": "libvirt",
    "ManualDriver": "manual",
    "MaasNodeDriver": "maas",
    "PromenadeDriver": "promenade",
}


@dataclass(frozen=True, slots=True)
class DriverClasses:
    node: type[node.NodeDriver]
    oob: dict[str, type[oob.OobDriver]]
    kubernetes: type[kubernetes.KubernetesDriver]
    cluster: dict[str, type[cluster.ClusterDriver]]
    node_name: str

    @classmethod
    def of(cls, conf: cfg.ConfigOpts) -> "DriverClasses":
        uses_maas = ("maasdriver", "maas_api_url") in named_options(conf)
        nodes, oobs, clusters = (Installed(kind.NAMESPACE) for kind in (node, oob, kubernetes))
        wanted = [_short(name) for line in conf.plugins.oob_driver or () for name in line.replace(",", " ").split()]
        node_name = _short(conf.plugins.node_driver or ("maas" if uses_maas else "netboot"))
        return cls(
            nodes.named(node_name, "node_driver"),
            {name: oobs.named(name, "oob_driver") for name in wanted} or oobs.working,
            clusters.named(_short(conf.plugins.kubernetes_driver), "kubernetes_driver"),
            Installed(cluster.NAMESPACE).working,
            node_name,
        )


class Installed:
    """A driver that cannot be imported matters only if the configuration names it."""

    def __init__(self, namespace: str) -> None:
        self._broken: dict[str, BaseException] = {}
        manager: Any = ExtensionManager(namespace, on_load_failure_callback=self._note_failure)
        self.working: dict[str, Any] = {extension.name: extension.plugin for extension in manager}

    def named(self, name: str, option: str) -> Any:
        if name in self._broken:
            raise ConfigurationError(f"[plugins] {option}: {name} cannot be loaded: {self._broken[name]}")
        if name not in self.working:
            known = ", ".join(sorted(self.working))
            raise ConfigurationError(f"[plugins] {option}: there is no driver {name}; these are installed: {known}")
        return self.working[name]

    def _note_failure(self, manager: object, entry_point: Any, error: BaseException) -> None:
        self._broken[entry_point.name] = error


def _short(name: str) -> str:
    """Accept the dotted paths of Airship Drydock's configuration."""
    return _AIRSHIP_CLASSES.get(name.rpartition(".")[2], name) if name.startswith(_AIRSHIP_PACKAGE) else name
