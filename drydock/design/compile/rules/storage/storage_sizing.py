"""Sizes can be read, shares sum to 99% or less, and a size that takes the rest comes last."""

from collections.abc import Iterator

from drydock.design.compile.rules.rule import Fault, Rule, node_id
from drydock.design.compile.rules.storage.volumes import pools
from drydock.design.paths import quoted
from drydock.objects.site import Node
from drydock.objects.sizes import Size

_MOST_PER_CENT = 99


def _faults(node: Node) -> Iterator[Fault]:
    identity = node_id(node.name)
    for pool, volumes in pools(node):
        per_cent = 0
        for position, volume in enumerate(volumes, 1):
            field = (*pool, volume.name, "size")
            try:
                size = Size.parse(volume.size or "")
            except ValueError as error:
                yield Fault(identity, field, str(error) if volume.size else "the volume needs a size")
                continue
            per_cent += size.amount if size.is_share else 0
            if size.takes_the_rest and position < len(volumes):
                detail = (
                    f"{volume.size} takes all that is left, so nothing remains for {quoted(volumes[position].name)}"
                )
                yield Fault(identity, field, detail)
            elif size.amount == 0 and not size.takes_the_rest:
                yield Fault(identity, field, "the size is zero")
        if per_cent > _MOST_PER_CENT:
            yield Fault(identity, pool, f"the shares sum to {per_cent}%, and at most {_MOST_PER_CENT}% is usable")


RULE = Rule(
    "DD2003",
    "Storage Sizing",
    "Write sizes as in 30g, 512MiB or 40%, keep shares within 99%, and list a '>' size last.",
    lambda scope: scope.each_node(_faults, "storage"),
)
