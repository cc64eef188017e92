"""A cluster's references resolve, and the design has the nodes and racks that its groups ask for."""

from collections.abc import Iterator

from drydock.design.clusters.placement import PlacementError, PlacementInput, place
from drydock.design.compile.rules.rule import Fault, Rule, Scope
from drydock.objects.cluster_documents import NAME, NAME_RULE, Cluster, NodeGroup, Taint
from drydock.objects.documents import DocumentId, FieldPath
from drydock.objects.findings import Level
from drydock.objects.labels import label_faults


def check(scope: Scope) -> Iterator[Fault]:
    for name, cluster in scope.site.clusters.items():
        identity = DocumentId("Cluster", name)
        faults = [Fault(identity, field, detail) for field, detail in _faults(scope, name, cluster)]
        yield from faults
        for group in cluster.node_groups:
            if group.node_filter and group.node_filter.may_select_more_than_meant:
                detail = "node_labels selects a node that has any one of its pairs, also in an intersection"
                yield Fault(identity, ("node_groups", group.name, "node_filter"), detail, Level.WARNING)
        # A node that is missing for a fault of its own would only be reported a second time.
        if not faults and not scope.unreadable and len(scope.site.nodes) == len(scope.declared_nodes):
            try:
                place(scope.site, cluster, PlacementInput())
            except PlacementError as error:
                yield Fault(identity, ("node_groups", error.group), f"the group {error.detail}")


def _faults(scope: Scope, name: str, cluster: Cluster) -> Iterator[tuple[FieldPath, str]]:
    if not NAME.fullmatch(name):
        yield (), f"its name must be {NAME_RULE}"
    for key, kind, target in (
        ("template", "ClusterTemplate", cluster.template),
        ("network", "Network", cluster.network),
    ):
        if detail := scope.missing(kind, target):
            yield (key,), detail
    for position, group in enumerate(cluster.node_groups):
        if cluster.group(group.name) is not group:
            yield ("node_groups", position, "name"), f"there is already a group {group.name}"
        yield from ((("node_groups", position, key), detail) for key, detail in _group_faults(scope, group))


def _group_faults(scope: Scope, group: NodeGroup) -> Iterator[tuple[str, str]]:
    yield from (("labels", detail) for detail in label_faults(group.labels))
    taints = list(map(Taint.parse, group.taints))
    for taint in taints:
        yield from (
            ("taints", detail.replace("label", "taint", 1)) for detail in label_faults({taint.key: taint.value})
        )
    if len({(taint.key, taint.effect) for taint in taints}) < len(taints):
        yield "taints", "two taints have the same key and effect"
    for node in sorted(group.node_filter.named_nodes) if group.node_filter else ():
        if detail := scope.missing("BaremetalNode", node):
            yield "node_filter", detail


RULE = Rule("DD6001", "Cluster Groups", "Give each group a filter that enough nodes, in enough racks, match.", check)
