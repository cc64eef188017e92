"""Some boot action applies to each node. Only ever a warning."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import NAMES_LISTED, Fault, Rule, Scope, node_id
from drydock.objects.findings import Level
from drydock.objects.wording import listed


def check(scope: Scope) -> Iterator[Fault]:
    if any(identity.kind == "BootAction" for identity in scope.unreadable):
        return
    targeted = {node.name for nodes in scope.targets.values() for node in nodes}
    idle = [node_id(name) for name in scope.site.nodes if name not in targeted]
    if idle:
        others = f", nor to {listed([identity.name for identity in idle[1:]], NAMES_LISTED)}" if idle[1:] else ""
        yield Fault(idle[0], (), f"no boot action applies to it{others}", Level.WARNING, tuple(idle[1:]))


RULE = Rule("DD4001", "Bootaction Definition", "Add a boot action if the node needs setting up after install.", check)
