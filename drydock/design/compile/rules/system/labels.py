"""Labels are ones that Kubernetes accepts. A warning, as a site need not run it, except for a control character."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, node_id
from drydock.objects.labels import label_faults


def check(scope: Scope) -> Iterator[Fault]:
    sound: set[tuple[str, str]] = set()
    for node in scope.site.nodes.values():
        for key, value in sorted(node.labels.items() - sound):
            problems = list(label_faults({key: value}))
            # A line break would start a new line in a join script.
            level = error_if(not (key + value).isprintable())
            yield from (Fault(node_id(node.name), ("metadata", "owner_data", key), p, level) for p in problems)
            if not problems:
                sound.add((key, value))


RULE = Rule("DD5007", "Node Labels", "Use label names and values that Kubernetes accepts.", check)
