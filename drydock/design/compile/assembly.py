"""From typed documents to a Site: inheritance, kernel parameter references and route domains."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import TypeVar

from drydock.design.compile.inheritance import NO_PROFILE, inherit
from drydock.objects.boot_actions import BootAction
from drydock.objects.cluster_documents import Cluster, ClusterTemplate
from drydock.objects.documents import Document, Rack, Region
from drydock.objects.fields import Closed
from drydock.objects.hosts import BaremetalNode, HardwareProfile, HostProfile
from drydock.objects.networks import Network, NetworkLink, Route
from drydock.objects.site import Bmc, Node, Site
from drydock.objects.strategies import DeploymentStrategy

_Spec = TypeVar("_Spec", bound=Closed)
HARDWARE_REFERENCE = "hardwareprofile:"


def assemble(documents: Sequence[Document]) -> Site:
    """Return the site. A node whose profiles cannot be resolved is left out, for the rules to report."""
    racks = of_kind(documents, Rack)
    networks = _with_domain_routes(of_kind(documents, Network))
    hardware = of_kind(documents, HardwareProfile)
    profiles = Profiles(of_kind(documents, HostProfile))
    nodes: dict[str, Node] = {}
    for name, spec in of_kind(documents, BaremetalNode).items():
        if (profile := profiles.resolve(spec.host_profile)) is None:
            continue
        host = inherit(profile, spec)
        if host.hardware_profile in hardware:
            nodes[name] = _node(name, spec, host, hardware[host.hardware_profile], networks, racks)
    regions = list(of_kind(documents, Region).values())
    return Site(
        region=regions[-1] if regions else Region(),
        racks=racks,
        links=of_kind(documents, NetworkLink),
        networks=networks,
        boot_actions=of_kind(documents, BootAction),
        nodes=nodes,
        strategies=of_kind(documents, DeploymentStrategy),
        cluster_templates=of_kind(documents, ClusterTemplate),
        clusters=of_kind(documents, Cluster),
    )


def of_kind(documents: Sequence[Document], kind: type[_Spec]) -> dict[str, _Spec]:
    found: dict[str, _Spec] = {}
    for document in documents:
        if document.id.kind == kind.__name__ and isinstance(document.spec, kind):
            found.setdefault(document.id.name, document.spec)
    return found


class Profiles:
    """A site's host profiles, each merged with its parents on first use."""

    def __init__(self, declared: Mapping[str, HostProfile]) -> None:
        self._declared = declared
        self._resolved: dict[str | None, HostProfile | None] = {None: NO_PROFILE}

    def resolve(self, name: str | None) -> HostProfile | None:
        """Return None if the chain of parents has a missing link or is a cycle."""
        chain: dict[str, HostProfile] = {}
        while name is not None and name in self._declared and name not in self._resolved and name not in chain:
            chain[name] = self._declared[name]
            name = chain[name].host_profile
        profile = self._resolved.get(name)
        for link in reversed(chain):
            profile = self._resolved[link] = inherit(profile, chain[link]) if profile else None
        return profile


def _node(
    name: str,
    spec: BaremetalNode,
    host: HostProfile,
    hardware: HardwareProfile,
    networks: Mapping[str, Network],
    racks: Mapping[str, Rack],
) -> Node:
    primary = networks.get(host.primary_network or "")
    rack = racks.get(host.metadata.rack or "")
    oob = {key: value for key, value in host.oob.items() if value is not None}
    bmc_address = next((a.address for a in spec.addressing if a.network == oob.get("network") and a.is_static), None)
    return Node(
        name=name,
        domain=primary.dns.domain if primary else "local",
        host_profile=spec.host_profile,
        hardware_profile=host.hardware_profile,
        hardware=hardware,
        primary_network=host.primary_network,
        bmc=Bmc(oob.get("type"), bmc_address, oob, name),
        addressing=spec.addressing,
        cabling=spec.cabling,
        interfaces={key: value for key, value in host.interfaces.items() if value is not None},
        physical_devices={key: value for key, value in host.storage.physical_devices.items() if value is not None},
        raid_arrays={key: value for key, value in host.storage.raid_arrays.items() if value is not None},
        volume_groups={key: value for key, value in host.storage.volume_groups.items() if value is not None},
        image=host.platform.image,
        kernel=host.platform.kernel,
        kernel_params={key: _kernel_value(value, hardware) for key, value in host.platform.kernel_params.items()},
        install_only=host.platform.install_only,
        user_data=host.platform.user_data,
        user_data_format=host.platform.user_data_format,
        talos_endpoint=host.platform.talos_endpoint,
        kexec=host.platform.kexec,
        tags=host.metadata.tags,
        labels={key: value or "" for key, value in host.metadata.owner_data.items()},
        rack=host.metadata.rack,
        rack_labels=rack.labels if rack else {},
        boot_mac=spec.metadata.boot_mac,
        serial=spec.metadata.serial,
        position=spec.metadata.position,
        protected=host.metadata.protected,
    )


def _kernel_value(value: str | bool | None, hardware: HardwareProfile) -> str | bool:
    """Resolve a reference to the hardware profile. One that resolves to nothing is left for validation to report."""
    if value is None:
        return True
    if isinstance(value, bool) or not value.startswith(HARDWARE_REFERENCE):
        return value
    section, _, key = value.removeprefix(HARDWARE_REFERENCE).partition(".")
    if section == "cpuset":
        return hardware.cpu_sets.get(key, value)
    name, _, attribute = key.rpartition(".")
    if section == "hugepages" and name in hardware.hugepages and attribute in ("size", "count"):
        return str(getattr(hardware.hugepages[name], attribute))
    return value


def _with_domain_routes(networks: Mapping[str, Network]) -> dict[str, Network]:
    expanded, members = {}, defaultdict(list)
    for position, (name, network) in enumerate(networks.items()):
        members[network.routedomain].append((position, name, network))
    for name, network in networks.items():
        first_per_domain = {route.routedomain: route for route in reversed(network.routes) if route.routedomain}
        added = tuple(
            Route(subnet=other.cidr, gateway=route.gateway, metric=route.metric)
            for _, other_name, other in sorted(member for domain in first_per_domain for member in members[domain])
            if other_name != name
            and other.ip_version == network.ip_version
            and (route := first_per_domain.get(other.routedomain or ""))
            and route.gateway
            and route.metric is not None
        )
        expanded[name] = network.model_copy(update={"routes": network.routes + added}) if added else network
    return expanded
