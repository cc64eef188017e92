"""Which of a node's networks give it a default route, and the routes that each network adds."""

from collections.abc import Iterator
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from drydock.objects.networks import Network
from drydock.objects.site import Node, Site

_EVERYWHERE = {4: "0.0.0.0/0", 6: "::/0"}


@dataclass(frozen=True, slots=True)
class PlacedRoute:
    """A route as the kernel is given it."""

    to: IPv4Network | IPv6Network
    via: IPv4Address | IPv6Address
    metric: int | None
    on_link: bool
    """The kernel has to be told that the gateway is a neighbour, since no address of the node says so."""


def default_networks(site: Site, node: Node) -> set[str]:
    """Return the networks whose default routes the node uses: at most one for each IP version.

    The primary network decides for its own version. The other version goes the same way if it can, through the network
    that shares the primary's VLAN. Otherwise the lowest metric wins, and then the first in the node's `addressing`.
    """
    primary = site.networks.get(node.primary_network or "")
    if node.primary_network is None or primary is None:
        return set()
    places = _places(site, node)
    ranks: dict[str, tuple[bool, bool, int]] = {}
    for entry in (entry for entry in node.addressing if entry.network in places):
        network = site.networks[entry.network]
        route = network.default_route
        if network.ip_version != primary.ip_version and (route or not entry.is_static):
            is_elsewhere = places[entry.network] != places.get(node.primary_network)
            ranks[entry.network] = (is_elsewhere, route is None, (route.metric if route else None) or 0)
    return {node.primary_network, *sorted(ranks, key=ranks.__getitem__)[:1]}


def routes_of(network: Network) -> Iterator[PlacedRoute]:
    subnet = ip_network(network.cidr, strict=False)
    for route in network.routes:
        if not (route.subnet and route.gateway):
            continue
        via = ip_address(route.gateway)
        # Airship Drydock knows only `0.0.0.0/0` as the default route, so its designs use that for IPv6 too.
        to = ip_network(_EVERYWHERE[via.version] if route.is_default else route.subnet, strict=False)
        # One route of mixed versions would make netplan refuse the whole file. Validation warns of it.
        if to.version == via.version:
            is_neighbour = via in subnet or (via.version == 6 and via.is_link_local)
            yield PlacedRoute(to, via, route.metric, on_link=not is_neighbour)


def _places(site: Site, node: Node) -> dict[str, tuple[str, str]]:
    """Return the interface and the VLAN of each network that is configured on the node."""
    return {
        name: (interface_name, (network.vlan or "").lstrip("0"))
        for interface_name, interface in node.interfaces.items()
        if (link := site.links.get(interface.device_link or "")) and link.is_managed
        for name in interface.networks
        if (network := site.networks.get(name)) and network.is_managed
    }
