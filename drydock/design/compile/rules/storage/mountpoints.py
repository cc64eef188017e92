"""No two volumes of a node are mounted at one place."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, node_id
from drydock.design.compile.rules.storage.volumes import mountpoint, volumes
from drydock.design.paths import quoted
from drydock.objects.site import Node


def _faults(node: Node) -> Iterator[Fault]:
    mounted: dict[str, str] = {}
    for field, volume in volumes(node):
        if (path := mountpoint(volume)) is None:
            continue
        if path in mounted:
            detail = f"{quoted(path)} is also the mount point of {quoted(mounted[path])}"
            yield Fault(node_id(node.name), (*field, "filesystem", "mountpoint"), detail)
        mounted.setdefault(path, volume.name)


RULE = Rule(
    "DD2004",
    "Storage Mountpoint",
    "Give each filesystem its own mount point.",
    lambda scope: scope.each_node(_faults, "storage"),
)
