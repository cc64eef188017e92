"""Each disk and partition has one use, and each volume group has a physical volume."""

from collections import Counter
from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, error_if, node_id
from drydock.design.compile.rules.storage.volumes import pools
from drydock.design.layout.storage_faults import storage_faults
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import FieldPath
from drydock.objects.findings import Level
from drydock.objects.site import Node


def _faults(node: Node) -> Iterator[Fault]:
    identity = node_id(node.name)
    members: list[tuple[FieldPath, str | None]] = []
    for name, device in node.physical_devices.items():
        field: FieldPath = ("storage", "physical_devices", name)
        if not (device.partitions or device.volume_group or device.raid_array or device.keep or device.image):
            yield Fault(identity, field, "the disk has neither partitions nor a volume_group")
        members.append((field, device.volume_group))
        for partition in device.partitions:
            members.append(((*field, "partitions", partition.name), partition.volume_group))
    members += [(("storage", "raid_arrays", name), array.volume_group) for name, array in node.raid_arrays.items()]
    yield from (Fault(identity, field, detail) for field, detail in storage_faults(node))
    yield from _group_faults(node, members)
    for field, volumes in pools(node):
        for name, count in Counter(volume.name for volume in volumes).items():
            if count > 1:
                level = error_if(field[-1] == "logical_volumes")
                yield Fault(identity, (*field, name), f"{count} volumes have this name", level)


def _group_faults(node: Node, members: list[tuple[FieldPath, str | None]]) -> Iterator[Fault]:
    for field, group in members:
        if group and group not in node.volume_groups:
            detail = f"there is no volume group {quoted(group)}{did_you_mean(group, node.volume_groups)}"
            yield Fault(node_id(node.name), (*field, "volume_group"), detail, Level.WARNING)
    supplied = {group for _, group in members}
    for group in node.volume_groups:
        if group not in supplied:
            yield Fault(node_id(node.name), ("storage", "volume_groups", group), "no disk or partition belongs to it")


RULE = Rule(
    "DD2002",
    "Storage Partitioning",
    "Give each disk partitions or a volume group, and each volume group a disk or partition.",
    lambda scope: scope.each_node(_faults, "storage"),
)
