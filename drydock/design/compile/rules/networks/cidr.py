"""A network's `cidr` is a network address with no host bits set."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, Scope, network_id
from drydock.design.paths import quoted
from drydock.objects.findings import Level


def check(scope: Scope) -> Iterator[Fault]:
    if not scope.has_any("Network"):
        yield Fault(None, (), "No networks found.", Level.WARNING)
    for name, network in scope.site.networks.items():
        subnet = scope.subnets.get(name)
        if subnet is None:
            yield Fault(network_id(name), ("cidr",), f"{quoted(network.cidr)} is not a network such as 10.0.0.0/24")
        elif scope.address(network.cidr.partition("/")[0]) != subnet.network_address:
            yield Fault(network_id(name), ("cidr",), f"{network.cidr} has host bits set; did you mean '{subnet}'?")


RULE = Rule("DD2006", "CIDR Validity", "Define each network by its first address and prefix length.", check)
