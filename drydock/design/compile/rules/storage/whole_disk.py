"""A node that takes a whole-disk image asks for nothing that such an image cannot honour."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, node_id
from drydock.design.layout.whole_disk import whole_disk_faults
from drydock.objects.site import Node


def _faults(node: Node) -> Iterator[Fault]:
    return (Fault(node_id(node.name), field, detail) for field, detail in whole_disk_faults(node))


RULE = Rule(
    "DD2009",
    "Whole-Disk Image",
    "Leave the image's disk, its boot loader and its kernel to the image, or install a root filesystem.",
    lambda scope: scope.each_node(_faults, "storage", "platform"),
)
