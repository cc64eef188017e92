"""Refuses a design that is small as written and too large once its documents are combined.

Profiles are copied to nodes, boot actions apply to many nodes, and a route domain joins every pair of its networks. So
each is counted first, in time that is linear in the text. A stored design is never checked again.
"""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence

from drydock.design import limits
from drydock.design.compile.assembly import of_kind
from drydock.design.limits import TooLargeError
from drydock.objects.boot_actions import BootAction
from drydock.objects.cluster_documents import Cluster
from drydock.objects.documents import Document
from drydock.objects.filters import Filter, excess_in
from drydock.objects.hosts import BaremetalNode, HostProfile
from drydock.objects.networks import Network
from drydock.objects.site import Site
from drydock.objects.strategies import DeploymentStrategy


def check_documents(documents: Sequence[Document]) -> None:
    _check_inheritance(of_kind(documents, HostProfile), of_kind(documents, BaremetalNode))
    _check_route_domains(of_kind(documents, Network))
    filters = values = 0
    for place, listed in _filters_in(documents):
        if excess := excess_in(listed):
            raise TooLargeError(f"{place}: {excess}")
        filters += len(listed) or 1
        values += sum(one.size for one in listed)
    _at_most(filters, limits.MAX_FILTERS, "the design has", "filters, with one for each boot action that has none")
    _at_most(values, limits.MAX_FILTER_VALUES, "the design's filters list", "values")


def check_boot_actions(site: Site) -> None:
    received = 0
    for node in site.nodes.values():
        received += sum(len(action.assets) or 1 for action in site.boot_actions_of(node).values())
        _at_most(received, limits.MAX_ASSETS_RECEIVED, "the nodes together receive", "assets of boot actions")


def _at_most(count: int, limit: int, subject: str, things: str) -> None:
    if count > limit:
        raise TooLargeError(f"{subject} more than the limit of {limit:,} {things}")


def _filters_in(documents: Sequence[Document]) -> Iterator[tuple[str, Sequence[Filter]]]:
    for name, action in of_kind(documents, BootAction).items():
        yield f"BootAction {name}", action.node_filter.filter_set if action.node_filter else ()
    for name, cluster in of_kind(documents, Cluster).items():
        yield from ((f"Cluster {name}", one.node_filter.filter_set) for one in cluster.node_groups if one.node_filter)
    for name, strategy in of_kind(documents, DeploymentStrategy).items():
        for group in strategy.groups:
            yield f"DeploymentStrategy {name}", [selector.as_filter() for selector in group.selectors]


def _check_inheritance(profiles: Mapping[str, HostProfile], nodes: Mapping[str, BaremetalNode]) -> None:
    """An entry that a child replaces or removes counts too, since the merge has to read it."""
    counted: dict[str | None, tuple[int, int]] = {}
    total = 0
    for node_name, node in nodes.items():
        name, chain = node.host_profile, {}
        while name is not None and name in profiles and name not in counted and name not in chain:
            chain[name] = profiles[name]
            name = chain[name].host_profile
        entries, depth = counted.get(name, (0, 0))
        for link in reversed(chain):
            entries, depth = counted[link] = entries + _entries_of(chain[link]), depth + 1
            total += entries
        entries += _entries_of(node)
        total += entries
        subject = f"BaremetalNode {node_name} has"
        _at_most(depth, limits.MAX_PROFILE_CHAIN, subject, "host profiles above it")
        _at_most(entries, limits.MAX_ENTRIES_PER_NODE, f"{subject}, with its profiles,", _ENTRIES)
        _at_most(total, limits.MAX_ENTRIES, "after inheritance the nodes and profiles have", _ENTRIES)


_ENTRIES = "labels, tags, parameters, interfaces, volumes and other entries"


def _entries_of(host: HostProfile) -> int:
    storage, platform, metadata = host.storage, host.platform, host.metadata
    count = len(host.oob) + len(platform.kernel_params) + len(platform.install_only) + len(metadata.tags)
    count += len(metadata.owner_data) + len(host.interfaces) + len(storage.physical_devices) + len(storage.raid_arrays)
    count += sum(len(one.slaves) + len(one.networks) for one in host.interfaces.values() if one)
    count += sum(1 + len(one.logical_volumes) for one in storage.volume_groups.values() if one)
    for device in filter(None, storage.physical_devices.values()):
        count += len(device.labels) + sum(1 + len(partition.labels) for partition in device.partitions)
    return count


def _check_route_domains(networks: Mapping[str, Network]) -> None:
    members = Counter(network.routedomain for network in networks.values() if network.routedomain)
    reached = ({route.routedomain for route in network.routes} for network in networks.values())
    routes = sum(members[domain] for domains in reached for domain in domains if domain)
    _at_most(routes, limits.MAX_DOMAIN_ROUTES, "the route domains make", "routes")
