"""A node has a root volume of at least 20 GB, and any boot partition has at least 1 GB."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, error_if, node_id
from drydock.design.compile.rules.storage.volumes import Volume, mountpoint, size_of, volumes
from drydock.design.layout.whole_disk import image_device
from drydock.objects.documents import DocumentId, FieldPath
from drydock.objects.findings import Level
from drydock.objects.hosts import Partition
from drydock.objects.site import Node

_GB = 10**9


def _faults(node: Node) -> Iterator[Fault]:
    if image_device(node) is not None:
        return  # The image brings its own root and boot partitions.
    identity = node_id(node.name)
    every = list(volumes(node))
    mounted = [(field, volume) for field, volume in every if mountpoint(volume) == "/"]
    named = [(field, volume) for field, volume in every if isinstance(volume, Partition) and volume.name == "root"]
    if not mounted:
        detail = "no partition or logical volume is mounted at /"
        yield Fault(identity, ("storage",), detail, error_if(not named))
    for field, root in (named or mounted)[:1]:
        yield from _too_small(identity, field, root, 20, Level.ERROR)
    after_root = False
    for field, volume in every:
        after_root |= volume.name == "root"
        if isinstance(volume, Partition) and volume.name == "boot":
            # Airship Drydock overlooks a boot partition that is listed first, so sites have small ones there.
            yield from _too_small(identity, field, volume, 1, error_if(after_root))


def _too_small(identity: DocumentId, field: FieldPath, volume: Volume, least_gb: int, level: Level) -> Iterator[Fault]:
    size = size_of(volume)
    if size and not size.is_share and not size.takes_the_rest and size.amount < least_gb * _GB:
        yield Fault(identity, (*field, "size"), f"{volume.size} is less than the {least_gb} GB that it needs", level)


RULE = Rule(
    "DD1001",
    "Rational Boot Storage",
    "Give each node a root volume of 20 GB or more, and any boot partition 1 GB or more.",
    lambda scope: scope.each_node(_faults, "storage"),
)
