"""Decides which nodes make up a cluster. The same facts give the same answer, whatever the order of documents."""

from collections import Counter, deque
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from drydock.objects.cluster_documents import Cluster, NodeGroup
from drydock.objects.errors import DrydockError
from drydock.objects.site import Node, Site
from drydock.objects.wording import listed

_some = partial(listed, limit=5, separator="; ")


class PlacementError(DrydockError):
    """A node group cannot be filled."""

    def __init__(self, group: str, detail: str) -> None:
        super().__init__(f"group {group} {detail}")
        self.group = group
        self.detail = detail


@dataclass(frozen=True, slots=True)
class PlacementInput:
    """All that placement knows beyond the design."""

    members: Mapping[str, str] = field(default_factory=dict)
    """Each present member's group, in the order in which they would be kept if some had to go."""
    to_remove: Collection[str] = ()
    may_shrink: bool = False
    """Whether members may leave that `to_remove` does not name."""
    unavailable: Mapping[tuple[str, str], str] = field(default_factory=dict)
    """By group and node, why that node cannot newly join that group."""
    ailing: Collection[str] = ()
    """Members that go first when a group shrinks."""


@dataclass(frozen=True, slots=True)
class Placement:
    """The nodes of each group, and which of them join or leave the cluster."""

    groups: Mapping[str, str]
    """The group of each node that stays or joins."""
    joining: tuple[str, ...]
    leaving: tuple[str, ...]


def place(site: Site, cluster: Cluster, given: PlacementInput) -> Placement:
    """Raise a DrydockError that says why, unless every group can be filled."""
    matches = {
        group.name: sorted(site.select(group.node_filter), key=lambda node: node.name) for group in cluster.node_groups
    }
    unwanted = dict(_unwanted(cluster, matches, given))
    if unwanted and not given.may_shrink:
        raise DrydockError(
            f"members would have to leave: {_some([f'{name} ({why})' for name, why in unwanted.items()])}. "
            'Name those that should in nodes_to_remove, or send "allow_shrink": true'
        )
    leaving = {*unwanted, *(name for name in given.members if name in given.to_remove)}
    seating = _Seating(site, cluster, matches, given, leaving)
    for group in cluster.node_groups:
        if group.count is not None:
            seating.fill(group, group.count)
    for group in cluster.node_groups:
        if group.count is None:
            seating.take_the_rest(group)
    groups = dict(sorted(seating.groups.items()))
    return Placement(groups, tuple(name for name in groups if name not in given.members), tuple(sorted(leaving)))


def _unwanted(cluster: Cluster, matches: Mapping[str, list[Node]], given: PlacementInput) -> Iterator[tuple[str, str]]:
    kept = {name: group for name, group in given.members.items() if name not in given.to_remove}
    yield from ((name, f"there is no group {group} now") for name, group in kept.items() if group not in matches)
    for group in cluster.node_groups:
        nodes = {node.name: node for node in matches[group.name]}
        own = [name for name, its in kept.items() if its == group.name]
        yield from ((name, f"it no longer matches group {group.name}") for name in own if name not in nodes)
        staying = [nodes[name] for name in own if name in nodes]
        while staying:
            load = Counter(node.rack for node in staying)
            crowded = [node for node in staying if load[node.rack] > 1] if group.spread == "required" else []
            if not crowded and (group.count is None or len(staying) <= group.count):
                break
            going = max(reversed(crowded or staying), key=lambda node: (node.name in given.ailing, load[node.rack]))
            staying = [node for node in staying if node is not going]
            yield going.name, f"it shares a rack in group {group.name}" if crowded else f"group {group.name} is smaller"


class _Seating:
    """An assignment of nodes to groups, while it is being built.

    Existing members never move. A new node moves to another group if its first group can take a different node.
    """

    def __init__(
        self, site: Site, cluster: Cluster, matches: Mapping[str, list[Node]], given: PlacementInput, leaving: set[str]
    ) -> None:
        self._nodes = site.nodes
        self._network = cluster.network
        self._specs = {group.name: group for group in cluster.node_groups}
        self._matches = matches
        self._given = given
        self._leaving = leaving
        self._demand = Counter(node.name for nodes in matches.values() for node in nodes)
        self._candidates = {
            name: [node for node in nodes if node.name not in given.members and not self._obstacle(group, node)]
            for name, group in self._specs.items()
            for nodes in [matches[name]]
        }
        self.groups: dict[str, str] = {}
        self._load: dict[str, Counter[str | None]] = {name: Counter() for name in matches}
        for name, group in given.members.items():
            if name not in leaving:
                self._seat(name, group)

    def fill(self, group: NodeGroup, count: int) -> None:
        load = self._load[group.name]
        by_rack: dict[str | None, deque[Node]] = {}
        for node in sorted(self._candidates[group.name], key=lambda node: self._demand[node.name]):
            if node.name not in self.groups:
                by_rack.setdefault(node.rack, deque()).append(node)
        for _ in range(count - load.total()):
            heads = [free[0] for rack, free in by_rack.items() if free and self._has_room(group, rack)]
            if not heads:
                break
            best = min(heads, key=lambda node: (load[node.rack], self._demand[node.name], node.name))
            self._seat(by_rack[best.rack].popleft().name, group.name)
        while load.total() < count:
            if not self._make_room(group):
                raise PlacementError(group.name, self._shortage(group, count))

    def take_the_rest(self, group: NodeGroup) -> None:
        for node in self._matches[group.name]:
            if node.name in self.groups or node.name in self._leaving or node.name in self._given.to_remove:
                continue
            if why := self._obstacle(group, node):
                raise PlacementError(group.name, f"has no count, so it takes every match, but {node.name} {why}")
            if not self._has_room(group, node.rack):
                detail = f"takes every match and its spread is required, but rack {node.rack} has several"
                raise PlacementError(group.name, detail)
            self._seat(node.name, group.name)
        if not self._load[group.name].total():
            raise PlacementError(group.name, f"{self._shortage(group, 1)}. For an empty group, give count: 0")

    def _make_room(self, needy: NodeGroup) -> bool:
        """Find one more node by a chain of exchanges: an augmenting path, searched breadth first."""
        # Each entry is a group that needs a node, and the node that it would give up for one.
        waiting: deque[tuple[NodeGroup, Node | None]] = deque([(needy, None)])
        taker: dict[str, tuple[str, Node | None]] = {}
        while waiting:
            group, given_up = waiting.popleft()
            load = self._load[group.name]
            for node in sorted(self._candidates[group.name], key=lambda node: load[node.rack]):
                holder = self.groups.get(node.name)
                fits = self._has_room(group, node.rack) or (given_up is not None and given_up.rack == node.rack)
                if node.name in taker or holder == group.name or not fits:
                    continue
                taker[node.name] = group.name, given_up
                if holder is None:
                    self._pass_along(node, taker)
                    return True
                waiting.append((self._specs[holder], node))
        return False

    def _pass_along(self, node: Node | None, taker: Mapping[str, tuple[str, Node | None]]) -> None:
        while node is not None:
            group, given_up = taker[node.name]
            self._seat(node.name, group)
            node = given_up

    def _seat(self, name: str, group: str) -> None:
        rack = self._nodes[name].rack
        if name in self.groups:
            self._load[self.groups[name]][rack] -= 1
        self.groups[name] = group
        self._load[group][rack] += 1

    def _has_room(self, group: NodeGroup, rack: str | None) -> bool:
        return group.spread != "required" or not self._load[group.name][rack]

    def _obstacle(self, group: NodeGroup, node: Node) -> str | None:
        if node.name in self._leaving or node.name in self._given.to_remove:
            return "is being removed"
        if address_on(node, self._network) is None:
            return f"has no static address on {self._network}"
        if group.spread == "required" and node.rack is None:
            return "is in no rack"
        return self._given.unavailable.get((group.name, node.name))

    def _shortage(self, group: NodeGroup, count: int) -> str:
        matches, found = self._matches[group.name], self._load[group.name].total()
        reasons = []
        for node in matches:
            holder = self.groups.get(node.name)
            why = f"is in group {holder}" if holder else self._obstacle(group, node)
            if why and holder != group.name:
                reasons.append(f"{node.name} {why}")
        wanted, there = f"{count} node(s)", f"{len(matches)} match"
        if group.spread == "required":
            wanted += " in different racks"
            there += f", in {len({node.rack for node in matches} - {None})} rack(s)"
        return f"needs {wanted} and can have {found}: {there}" + (f", but {_some(reasons)}" if reasons else "")


def address_on(node: Node, network: str) -> str | None:
    entry = node.address_on(network)
    return entry.address if entry and entry.is_static else None
