"""Networks do not overlap, ranges and routes are well formed, and static addresses avoid DHCP ranges."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping

from drydock.design.compile.assembly import of_kind
from drydock.design.compile.rules.rule import (
    Fault,
    IpAddress,
    Rule,
    Scope,
    error_if,
    network_id,
    node_id,
    parsed_subnet,
)
from drydock.design.paths import quoted
from drydock.objects.findings import Level
from drydock.objects.networks import AddressRange, Network

_HIGHEST_VLAN = 4094


def check(scope: Scope) -> Iterator[Fault]:
    yield from _overlaps(scope)
    leased: dict[str, list[tuple[IpAddress, IpAddress]]] = defaultdict(list)
    for name, network in of_kind(scope.documents, Network).items():
        yield from _settings(scope, name, network)
        earlier: list[tuple[IpAddress, IpAddress]] = []
        for position, span in enumerate(network.ranges):
            ends = _ends(scope, name, span)
            if isinstance(ends, str):
                # Drydock acts only on the DHCP ranges of managed networks, so a fault in any other range is a warning.
                level = error_if(span.type == "dhcp" and network.is_managed)
                yield Fault(network_id(name), ("ranges", position), ends, level)
            elif name in scope.subnets:
                if clash := next((other for other in earlier if _meet(other, ends)), None):
                    detail = f"it overlaps the range {clash[0]} to {clash[1]}"
                    yield Fault(network_id(name), ("ranges", position), detail, Level.WARNING)
                earlier.append(ends)
                leased[name] += [ends] if span.type == "dhcp" else []
    yield from _static_addresses(scope, leased)


def _meet(one: tuple[IpAddress, IpAddress], other: tuple[IpAddress, IpAddress]) -> bool:
    return int(one[0]) <= int(other[1]) and int(other[0]) <= int(one[1])


def _overlaps(scope: Scope) -> Iterator[Fault]:
    # Subnets are either nested or disjoint. Once they are sorted, each need only be compared with the last outer one.
    ordered = sorted(scope.subnets.items(), key=lambda n: (n[1].version, int(n[1].network_address), n[1].prefixlen))
    outer = None
    for name, subnet in ordered:
        if outer and subnet.network_address in scope.subnets[outer]:
            detail = f"{subnet} overlaps network {outer} ({scope.subnets[outer]})"
            yield Fault(network_id(name), ("cidr",), detail, Level.WARNING, (network_id(outer),))
        else:
            outer = name


def _ends(scope: Scope, network: str, span: AddressRange) -> tuple[IpAddress, IpAddress] | str:
    """Return the first and the last address, or what is wrong with them."""
    start, end, subnet = scope.address(span.start), scope.address(span.end), scope.subnets.get(network)
    if start is None or end is None:
        return f"{quoted(span.start if start is None else span.end)} is not an IP address"
    if subnet and (start not in subnet or end not in subnet):
        return f"{start} to {end} is not inside {subnet}"
    if int(start) > int(end):
        return f"it starts at {start}, after its end, {end}"
    return start, end


def _settings(scope: Scope, name: str, network: Network) -> Iterator[Fault]:
    identity, level = network_id(name), error_if(network.is_managed)
    if network.vlan and not (re.fullmatch("[0-9]{1,5}", network.vlan) and int(network.vlan) <= _HIGHEST_VLAN):
        yield Fault(identity, ("vlan",), f"{quoted(network.vlan)} is not a VLAN id, 0 to {_HIGHEST_VLAN}", level)
    for position, route in enumerate(network.routes):
        if route.subnet and not parsed_subnet(route.subnet):
            yield Fault(identity, ("routes", position, "subnet"), f"{quoted(route.subnet)} is not a network", level)
        elif route.subnet and not route.is_default and (":" in route.subnet) != (network.ip_version == 6):
            detail = f"the route is left out: an IPv{network.ip_version} gateway cannot lead to {route.subnet}"
            yield Fault(identity, ("routes", position, "subnet"), detail, Level.WARNING)
        elif not route.subnet and not (route.routedomain and route.metric is not None):
            detail = "the route has no effect: it needs a subnet, or a routedomain and a metric"
            yield Fault(identity, ("routes", position), detail, Level.WARNING)
    addresses = [(("dns", "servers"), server) for server in network.dns.server_list]
    addresses += [(("dhcp_relay", key), value) for key, value in network.dhcp_relay or () if value]
    for field, text in addresses:
        if not scope.address(text):
            yield Fault(identity, field, f"{quoted(text)} is not an IP address", Level.WARNING)


def _static_addresses(scope: Scope, leased: Mapping[str, list[tuple[IpAddress, IpAddress]]]) -> Iterator[Fault]:
    taken: dict[str, dict[IpAddress | None, str]] = {}
    for name, subnet in scope.subnets.items():
        taken[name] = {scope.address(route.gateway or ""): "a gateway" for route in scope.site.networks[name].routes}
        if subnet.version == 4 and subnet.num_addresses > 2:
            taken[name] |= {subnet[0]: "the network address", subnet[-1]: "the broadcast address"}
    for name, spec in scope.declared_nodes.items():
        for position, entry in enumerate(spec.addressing):
            address = scope.address(entry.address)
            if address is None or entry.network not in taken or address not in scope.subnets[entry.network]:
                continue
            role = taken[entry.network].get(address)
            for start, end in leased.get(entry.network, ()):
                if int(start) <= int(address) <= int(end):
                    role = f"in the DHCP range {start} to {end}"
            if role:
                detail = f"{address} is {role} of network {entry.network}"
                yield Fault(node_id(name), ("addressing", position, "address"), detail, Level.WARNING)


RULE = Rule("DD5003", "Address Plan", "Keep networks, ranges and static addresses clear of each other.", check)
