"""From typed documents to a Site: inheritance, kernel parameter references and route domains."""

from collections.abc import Mapping, Sequence
from typing import TypeVar

from drydock.design.inheritance import NO_PROFILE, inherit
from drydock.objects.boot_actions import BootAction
from drydock.objects.documents import Document, DocumentId, Rack, Region
from drydock.objects.errors import DrydockError
from drydock.objects.fields import Closed
from drydock.objects.findings import Finding, Level
from drydock.objects.hosts import BaremetalNode, HardwareProfile, HostProfile
from drydock.objects.networks import Network, NetworkLink, Route
from drydock.objects.site import Bmc, Node, Site

_Spec = TypeVar("_Spec", bound=Closed)
_HARDWARE_REFERENCE = "hardwareprofile:"


def assemble(documents: Sequence[Document]) -> tuple[Site, list[Finding]]:
    """Return the site, and an error for each node that had to be left out of it."""
    racks = _of_kind(documents, Rack)
    networks = _with_domain_routes(_of_kind(documents, Network))
    hardware = _of_kind(documents, HardwareProfile)
    profiles = _Profiles(_of_kind(documents, HostProfile))
    nodes: dict[str, Node] = {}
    findings = []
    for name, spec in _of_kind(documents, BaremetalNode).items():
        try:
            nodes[name] = _node(
                name, spec, inherit(profiles.resolve(spec.host_profile), spec), hardware, networks, racks
            )
        except DrydockError as error:
            identity = DocumentId("BaremetalNode", name)
            findings.append(Finding("DD000", Level.ERROR, f"{identity}: {error}", (identity,)))
    regions = list(_of_kind(documents, Region).values())
    site = Site(
        region=regions[-1] if regions else Region(),
        racks=racks,
        links=_of_kind(documents, NetworkLink),
        networks=networks,
        boot_actions=_of_kind(documents, BootAction),
        nodes=nodes,
    )
    return site, findings


def _of_kind(documents: Sequence[Document], kind: type[_Spec]) -> dict[str, _Spec]:
    found: dict[str, _Spec] = {}
    for document in documents:
        if document.id.kind == kind.__name__ and isinstance(document.spec, kind):
            found.setdefault(document.id.name, document.spec)
    return found


class _Profiles:
    """Resolves each profile once, and only if a node uses it."""

    def __init__(self, declared: Mapping[str, HostProfile]) -> None:
        self._declared = declared
        self._resolved: dict[str | None, HostProfile] = {None: NO_PROFILE}

    def resolve(self, name: str | None) -> HostProfile:
        chain: list[str] = []
        while name is not None and name not in self._resolved:
            if name in chain:
                raise DrydockError(f"its host profiles form a cycle: {' -> '.join([*chain, name])}")
            if name not in self._declared:
                raise DrydockError(f"host_profile {name!r} does not exist")
            chain.append(name)
            name = self._declared[name].host_profile
        profile = self._resolved[name]
        for link in reversed(chain):
            profile = self._resolved[link] = inherit(profile, self._declared[link])
        return profile


def _node(
    name: str,
    spec: BaremetalNode,
    host: HostProfile,
    hardware_profiles: Mapping[str, HardwareProfile],
    networks: Mapping[str, Network],
    racks: Mapping[str, Rack],
) -> Node:
    if host.hardware_profile is None:
        raise DrydockError("neither it nor its host profiles name a hardware_profile")
    hardware = hardware_profiles.get(host.hardware_profile)
    if hardware is None:
        raise DrydockError(f"hardware_profile {host.hardware_profile!r} does not exist")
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
        bmc=Bmc(oob.get("type"), bmc_address, oob),
        addressing=spec.addressing,
        interfaces={key: value for key, value in host.interfaces.items() if value is not None},
        physical_devices={key: value for key, value in host.storage.physical_devices.items() if value is not None},
        volume_groups={key: value for key, value in host.storage.volume_groups.items() if value is not None},
        image=host.platform.image,
        kernel=host.platform.kernel,
        kernel_params={key: _kernel_value(value, hardware) for key, value in host.platform.kernel_params.items()},
        tags=host.metadata.tags,
        labels={key: value or "" for key, value in host.metadata.owner_data.items()},
        rack=host.metadata.rack,
        rack_labels=rack.labels if rack else {},
        boot_mac=spec.metadata.boot_mac,
        protected=host.metadata.protected,
    )


def _kernel_value(value: str | bool | None, hardware: HardwareProfile) -> str | bool:
    """Resolve a reference to the hardware profile. One that resolves to nothing is left for validation to report."""
    if value is None:
        return True
    if isinstance(value, bool) or not value.startswith(_HARDWARE_REFERENCE):
        return value
    section, _, key = value.removeprefix(_HARDWARE_REFERENCE).partition(".")
    if section == "cpuset":
        return hardware.cpu_sets.get(key, value)
    name, _, attribute = key.rpartition(".")
    if section == "hugepages" and name in hardware.hugepages and attribute in ("size", "count"):
        return str(getattr(hardware.hugepages[name], attribute))
    return value


def _with_domain_routes(networks: Mapping[str, Network]) -> dict[str, Network]:
    expanded = {}
    for name, network in networks.items():
        first_per_domain = {route.routedomain: route for route in reversed(network.routes) if route.routedomain}
        added = tuple(
            Route(subnet=other.cidr, gateway=route.gateway, metric=route.metric)
            for other_name, other in networks.items()
            if other_name != name
            and (route := first_per_domain.get(other.routedomain or ""))
            and route.gateway
            and route.metric is not None
        )
        expanded[name] = network.model_copy(update={"routes": network.routes + added}) if added else network
    return expanded
