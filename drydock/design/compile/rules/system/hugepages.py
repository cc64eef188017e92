"""The kernel parameters `hugepages` and `hugepagesz` come together."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, node_id
from drydock.objects.site import Node


def _faults(node: Node) -> Iterator[Fault]:
    for given, needed in (("hugepages", "hugepagesz"), ("hugepagesz", "hugepages")):
        if given in node.kernel_params and needed not in node.kernel_params:
            yield Fault(node_id(node.name), ("platform", "kernel_params", given), f"it is set without {needed}")


RULE = Rule(
    "DD1008",
    "Hugepages",
    "Set both hugepages and hugepagesz, or neither.",
    lambda scope: scope.each_node(_faults, "platform"),
)
