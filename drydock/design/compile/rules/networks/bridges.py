"""Each bridge has a name of its own that Linux takes, and a VLAN of its own that its interface carries."""

from collections.abc import Iterator
from functools import partial

from drydock.design.compile.rules.rule import Fault, Rule, Scope, node_id
from drydock.design.layout.networks import DEVICE_NAME, bridges_by_tag
from drydock.objects.errors import DrydockError
from drydock.objects.site import Node


def _faults(scope: Scope, node: Node) -> Iterator[Fault]:
    identity, taken = node_id(node.name), set()
    for name, interface in node.interfaces.items():
        link = scope.site.links.get(interface.device_link or "")
        taken |= {*(interface.slaves or (name,)), *([name] if link and link.bonding.mode != "disabled" else ())}
    for name, interface in node.interfaces.items():
        field = ("interfaces", name, "bridges")
        for bridge in interface.bridges:
            if not DEVICE_NAME.fullmatch(bridge):
                yield Fault(identity, (*field, bridge), "a bridge's name is at most 15 letters, digits and '_.-'")
            elif bridge in taken:
                yield Fault(identity, (*field, bridge), "a NIC, a bond or another bridge of the node has this name")
            taken.add(bridge)
        try:
            if link := scope.site.links.get(interface.device_link or ""):
                bridges_by_tag(scope.site, interface, link)
            elif interface.bridges and not interface.device_link:
                yield Fault(identity, field, "the interface has no device_link")
        except DrydockError as error:
            yield Fault(identity, field, str(error))


RULE = Rule(
    "DD5011",
    "Bridges",
    "Give each bridge a short name, and one of its interface's networks.",
    lambda scope: scope.each_node(partial(_faults, scope), "interfaces"),
)
