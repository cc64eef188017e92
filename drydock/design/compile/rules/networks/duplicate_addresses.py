"""No static address is given twice, except to BMCs that differ in port or system."""

from collections import defaultdict
from collections.abc import Iterator

from drydock.design.compile.rules.bmc.bmcs import sharing_a_bmc
from drydock.design.compile.rules.rule import (
    Fault,
    IpAddress,
    Rule,
    Scope,
    node_id,
)
from drydock.objects.findings import Level


def check(scope: Scope) -> Iterator[Fault]:
    if not scope.has_any("BaremetalNode"):
        yield Fault(None, (), "No BaremetalNodes Found.", Level.WARNING)
    holders: dict[IpAddress, list[tuple[str, int]]] = defaultdict(list)
    for name, spec in scope.declared_nodes.items():
        for position, entry in enumerate(spec.addressing):
            if address := scope.address(entry.address):
                holders[address].append((name, position))
    confusable = {name for group in sharing_a_bmc(scope) for name in group}
    for address, (first, *later) in holders.items():
        for name, position in later:
            distinct = name != first[0] and name not in confusable
            if not (distinct and _is_bmc(scope, name, position) and _is_bmc(scope, *first)):
                detail = f"Duplicate IP Address Found: {address} is also given to {first[0]}"
                yield Fault(node_id(name), ("addressing", position, "address"), detail, others=(node_id(first[0]),))


def _is_bmc(scope: Scope, name: str, position: int) -> bool:
    spec = scope.declared_nodes[name]
    if node := scope.site.nodes.get(name):
        return spec.addressing[position].network == node.bmc.settings.get("network")
    # The node's profile is broken, which another rule reports. Its own port or system_id suggests deliberate sharing.
    return "port" in spec.oob or "system_id" in spec.oob


RULE = Rule("DD2005", "Duplicated IP Check", "Select unique IP addresses for each node.", check)
