"""Each name refers to a document that exists. A reference that no node relies on draws a warning."""

from collections.abc import Iterator

from drydock.design.compile.assembly import of_kind
from drydock.design.compile.rules.rule import Fault, Rule, Scope, link_id, network_id, node_id
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import DocumentId, FieldPath
from drydock.objects.findings import Level
from drydock.objects.hosts import HostProfile
from drydock.objects.networks import Network

_Reference = tuple[DocumentId, FieldPath, str, str | None]


def check(scope: Scope) -> Iterator[Fault]:
    for node in scope.site.nodes.values():
        if problem := scope.missing("Network", node.primary_network):
            yield Fault(node_id(node.name), ("primary_network",), problem)
    for identity, field, kind, name in _idle_references(scope):
        if problem := scope.missing(kind, name):
            yield Fault(identity, field, problem, Level.WARNING)
    yield from _route_domains(scope)


def _idle_references(scope: Scope) -> Iterator[_Reference]:
    site = scope.site
    for name, link in site.links.items():
        yield link_id(name), ("trunking", "default_network"), "Network", link.trunking.default_network
        yield from ((link_id(name), ("allowed_networks", n), "Network", n) for n in link.allowed_networks)
    for name, rack in site.racks.items():
        yield from ((DocumentId("Rack", name), ("local_networks", n), "Network", n) for n in rack.local_networks)
    if site.racks:  # Most sites name racks without describing any.
        yield from ((node_id(node.name), ("metadata", "rack"), "Rack", node.rack) for node in site.nodes.values())
    for name, action in site.boot_actions.items():
        for position, one in enumerate(action.node_filter.filter_set if action.node_filter else ()):
            for node in sorted(one.node_names):
                field = ("node_filter", "filter_set", position, "node_names", node)
                yield DocumentId("BootAction", name), field, "BaremetalNode", node
    for identity, profile in scope.unused_profiles.items():
        yield from (found for found in _of_profile(identity, profile) if not (found[3] or "").startswith(("!", "-1")))


def _of_profile(identity: DocumentId, profile: HostProfile) -> Iterator[_Reference]:
    yield identity, ("hardware_profile",), "HardwareProfile", profile.hardware_profile
    yield identity, ("primary_network",), "Network", profile.primary_network
    yield identity, ("oob", "network"), "Network", profile.oob.get("network")
    for name, interface in profile.interfaces.items():
        if interface:
            yield identity, ("interfaces", name, "device_link"), "NetworkLink", interface.device_link
            yield from ((identity, ("interfaces", name, "networks", n), "Network", n) for n in interface.networks)


def _route_domains(scope: Scope) -> Iterator[Fault]:
    networks = of_kind(scope.documents, Network)
    domains = {network.routedomain: None for network in networks.values() if network.routedomain}
    for name, network in networks.items():
        for position, route in enumerate(network.routes):
            if (domain := route.routedomain) and domain not in domains:
                detail = f"no network is in route domain {quoted(domain)}{did_you_mean(domain, domains)}"
                yield Fault(network_id(name), ("routes", position, "routedomain"), detail, Level.WARNING)


RULE = Rule("DD5002", "References", "Correct the name, or add the document that it refers to.", check)
