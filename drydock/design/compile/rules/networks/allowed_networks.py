"""A network belongs to one link, and an interface joins only the networks of its link."""

from collections.abc import Iterator
from functools import partial

from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, link_id, node_id
from drydock.objects.site import Node


def check(scope: Scope) -> Iterator[Fault]:
    first_link: dict[str, str] = {}
    for name, link in scope.site.links.items():
        for network in link.allowed_networks:
            if (first := first_link.setdefault(network, name)) != name:
                detail = f"the network is also allowed on link {first}"
                yield Fault(link_id(name), ("allowed_networks", network), detail, others=(link_id(first),))
    yield from scope.each_node(partial(_interface_faults, scope), "interfaces")


def _interface_faults(scope: Scope, node: Node) -> Iterator[Fault]:
    identity = node_id(node.name)
    for name, interface in node.interfaces.items():
        if problem := scope.missing("NetworkLink", interface.device_link):
            yield Fault(identity, ("interfaces", name, "device_link"), problem, error_if(interface.networks))
        elif interface.device_link is None and interface.networks:
            yield Fault(identity, ("interfaces", name), "the interface has networks but no device_link")
        link = scope.site.links.get(interface.device_link or "")
        for network in interface.networks:
            field = ("interfaces", name, "networks", network)
            if problem := scope.missing("Network", network):
                yield Fault(identity, field, problem)
            elif link and network not in link.allowed_networks:
                yield Fault(identity, field, f"the network is not allowed on link {interface.device_link}")


RULE = Rule("DD1007", "Allowed Network Check", "List each network under allowed_networks of exactly one link.", check)
