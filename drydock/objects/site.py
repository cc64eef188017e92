"""A design after inheritance: what each node is meant to be."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field

from drydock.objects.boot_actions import BootAction
from drydock.objects.cluster_documents import Cluster, ClusterTemplate
from drydock.objects.documents import Rack, Region
from drydock.objects.fields import normalise_mac
from drydock.objects.filters import FilterIndex, NodeFilter
from drydock.objects.hosts import Address, Cable, HardwareProfile, Interface, PhysicalDevice, RaidArray, VolumeGroup
from drydock.objects.identity import Identity
from drydock.objects.networks import Network, NetworkLink
from drydock.objects.strategies import DeploymentStrategy


@dataclass(frozen=True, slots=True)
class Bmc:
    """How to reach one machine's management controller."""

    type: str | None
    address: str | None
    """The node's static address on `oob.network`."""
    settings: Mapping[str, str] = field(repr=False)
    """The node's whole `oob` map, credential included."""
    node_name: str | None = None
    expected: Identity | None = None
    """The machine that it must lead to. The engine sets this for the calls that are to be refused otherwise."""

    @property
    def machine_name(self) -> str | None:
        """What the machine is called where it has no address of its own, as on a hypervisor."""
        return self.settings.get("system_id") or self.node_name

    @property
    def mac(self) -> str | None:
        """`oob.mac` in lower case with colons, if it is given and is a MAC."""
        with suppress(ValueError):
            return normalise_mac(self.settings.get("mac", ""))
        return None


@dataclass(frozen=True, slots=True)
class Node:
    name: str
    domain: str
    host_profile: str | None
    hardware_profile: str | None
    hardware: HardwareProfile
    primary_network: str | None
    bmc: Bmc
    addressing: tuple[Address, ...]
    interfaces: Mapping[str, Interface]
    physical_devices: Mapping[str, PhysicalDevice]
    volume_groups: Mapping[str, VolumeGroup]
    image: str | None
    kernel: str | None
    kernel_params: Mapping[str, str | bool]
    tags: tuple[str, ...]
    labels: Mapping[str, str]
    rack: str | None
    rack_labels: Mapping[str, str]
    boot_mac: str | None
    protected: bool
    raid_arrays: Mapping[str, RaidArray] = field(default_factory=dict)
    cluster: Mapping[str, object] | None = None
    """The template variable of that name. It is set only while a member is being installed."""
    cabling: Mapping[str, Cable] = field(default_factory=dict)
    serial: str | None = None
    position: float | None = None
    install_only: tuple[str, ...] = ()
    user_data: str | None = field(default=None, repr=False)
    """The template, not yet rendered."""
    user_data_format: str = "cloud-init"
    talos_endpoint: str | None = None
    kexec: bool | None = None

    @property
    def fqdn(self) -> str:
        return f"{self.name}.{self.domain}"

    @property
    def kernel_arguments(self) -> list[str]:
        # The kernel applies `hugepages` to the size that precedes it.
        first = [key for key in ("hugepagesz", "hugepages") if key in self.kernel_params]
        keys = first + [key for key in self.kernel_params if key not in first]
        return [key if self.kernel_params[key] is True else f"{key}={self.kernel_params[key]}" for key in keys]

    def address_on(self, network: str) -> Address | None:
        return next((entry for entry in self.addressing if entry.network == network), None)


@dataclass(frozen=True, slots=True)
class Site:
    region: Region
    racks: Mapping[str, Rack]
    links: Mapping[str, NetworkLink]
    networks: Mapping[str, Network]
    """With route domains expanded."""
    boot_actions: Mapping[str, BootAction]
    nodes: Mapping[str, Node]
    """In document order."""
    strategies: Mapping[str, DeploymentStrategy] = field(default_factory=dict)
    cluster_templates: Mapping[str, ClusterTemplate] = field(default_factory=dict)
    clusters: Mapping[str, Cluster] = field(default_factory=dict)
    secrets: frozenset[str] = field(default=frozenset(), repr=False)
    """Those that substitutions put in ordinary fields, and that must be masked when the site is shown."""
    _boot_action_index: FilterIndex = field(init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        filters = {name: action.node_filter for name, action in self.boot_actions.items()}
        object.__setattr__(self, "_boot_action_index", FilterIndex(filters))

    def select(self, node_filter: NodeFilter | None) -> list[Node]:
        index = FilterIndex({"": node_filter})
        return [node for node in self.nodes.values() if node_filter is None or index.matching(node)]

    def boot_actions_of(self, node: Node) -> dict[str, BootAction]:
        return {name: self.boot_actions[name] for name in self._boot_action_index.matching(node)}
