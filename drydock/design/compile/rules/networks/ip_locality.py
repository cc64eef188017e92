"""Static addresses lie inside their network, and so do gateways, unless they are link-local or `on_link`."""

from collections.abc import Iterator

from drydock.design.compile.assembly import of_kind
from drydock.design.compile.rules.rule import (
    Fault,
    Rule,
    Scope,
    error_if,
    network_id,
    node_id,
)
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.findings import Level
from drydock.objects.networks import Network


def check(scope: Scope) -> Iterator[Fault]:
    if not scope.has_any("Network"):
        yield Fault(None, (), "No networks found.", Level.WARNING)
    if not scope.has_any("BaremetalNode"):
        yield Fault(None, (), "No baremetal_nodes found.", Level.WARNING)
    # The declared routes: those that a route domain adds repeat a gateway that is checked here.
    for name, network in of_kind(scope.documents, Network).items():
        for position, route in enumerate(network.routes):
            if route.gateway is None:
                yield Fault(network_id(name), ("routes", position), "the route has no gateway")
            elif problem := _unreachable(scope, route.gateway, route.on_link, name):
                yield Fault(network_id(name), ("routes", position, "gateway"), problem)
    for name, spec in scope.declared_nodes.items():
        for position, entry in enumerate(spec.addressing):
            if problem := scope.missing("Network", entry.network):
                yield Fault(node_id(name), ("addressing", position, "network"), problem, error_if(entry.is_static))
            elif entry.is_static and (problem := _misplaced(scope, entry.address, entry.network)):
                yield Fault(node_id(name), ("addressing", position, "address"), problem)


def _unreachable(scope: Scope, text: str, on_link: bool, network: str) -> str | None:
    gateway, subnet = scope.address(text), scope.subnets.get(network)
    if gateway is None:
        hint = "; leave out the zone, as the route goes on the network's own device" if "%" in text else ""
        return f"{quoted(text)} is not an IP address{hint}"
    if subnet is None or gateway in subnet:
        return None
    outside = f"{text} is outside network {network} ({subnet})"
    if gateway.version != subnet.version:
        return f"{outside}; IPv{gateway.version} needs a Network of its own, which may have the same vlan"
    if on_link or gateway.is_link_local or subnet.num_addresses == 1:
        return None
    return f"{outside}; if it is reached directly all the same, set on_link: true"


def _misplaced(scope: Scope, text: str, network: str) -> str | None:
    address, subnet = scope.address(text), scope.subnets.get(network)
    if address is None:
        return f"{quoted(text)} is not an IP address{did_you_mean(text, ['dhcp'])}"
    if subnet and address not in subnet:
        return f"{text} is outside network {network} ({subnet})"
    return None


RULE = Rule("DD2002", "IP Locality Check", "Use addresses and gateways from the network that they belong to.", check)
