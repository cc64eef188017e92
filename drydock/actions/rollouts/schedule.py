"""Deals nodes into batches. Pure."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from drydock.objects.errors import DrydockError
from drydock.objects.site import Node, Site
from drydock.objects.strategies import Group
from drydock.objects.tasks import Rollout

_EVERY_NODE = Group(name="", critical=False)


@dataclass(frozen=True, slots=True)
class Batch:
    """Nodes of one group that a rollout starts together."""

    group: str
    is_canary: bool
    nodes: tuple[str, ...]


def groups_of(site: Site, rollout: Rollout) -> list[Group]:
    if rollout.strategy is None:
        return [_EVERY_NODE]
    if rollout.strategy not in site.strategies:
        known = ", ".join(site.strategies) or "none; `drydock validate` warns of any that it cannot read"
        raise DrydockError(f"the design has no deployment strategy {rollout.strategy!r} (it has: {known})")
    return site.strategies[rollout.strategy].in_order()


def schedule(nodes: Sequence[Node], groups: Sequence[Group], rollout: Rollout, idle: Collection[str]) -> list[Batch]:
    """A node goes with the first group that selects it, or with none. An `idle` one proves nothing as a canary."""
    left = {node.name: node for node in nodes}
    canaries_wanted = rollout.canary or 0
    batches = []
    for group in groups:
        members = [left.pop(name) for name in group.members(left.values())]
        canaries = set([node.name for node in members if node.name not in idle][:canaries_wanted])
        canaries_wanted -= len(canaries)
        for is_canary in (True, False):
            chosen = [node for node in members if (node.name in canaries) is is_canary]
            batches += [Batch(group.name, is_canary, tuple(names)) for names in _deal(chosen, rollout)]
    return batches


def _deal(nodes: Sequence[Node], rollout: Rollout) -> list[list[str]]:
    """Each node goes into the first batch that has room for it. Nodes with no rack count as one rack."""
    size, per_rack = rollout.batch_size or len(nodes), rollout.max_per_rack or len(nodes)
    batches: list[list[str]] = []
    placed: Counter[tuple[int, str | None]] = Counter()
    first_with_room: dict[str | None, int] = {}
    first_open = 0
    for node in nodes:
        index = max(first_open, first_with_room.get(node.rack, 0))
        while index < len(batches) and (len(batches[index]) >= size or placed[index, node.rack] >= per_rack):
            index += 1
        if index == len(batches):
            batches.append([])
        batches[index].append(node.name)
        placed[index, node.rack] += 1
        first_with_room[node.rack] = index
        while first_open < len(batches) and len(batches[first_open]) >= size:
            first_open += 1
    return batches
