"""Node filters: which nodes a task or a boot action applies to."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Annotated, Literal, Protocol

from pydantic import Field, PlainSerializer

from drydock.objects.fields import Closed

MAX_FILTERS_IN_A_SET = 1000
MAX_VALUES_IN_A_SET = 20_000
_WORTH_KEEPING = 8

Join = Literal["union", "intersection"]
# Sorted on the way out, so that equal designs have equal snapshots.
Names = Annotated[frozenset[str], PlainSerializer(sorted, return_type=list[str])]


class Selectable(Protocol):
    @property
    def name(self) -> str: ...
    @property
    def tags(self) -> tuple[str, ...]: ...
    @property
    def labels(self) -> Mapping[str, str]: ...
    @property
    def rack(self) -> str | None: ...
    @property
    def rack_labels(self) -> Mapping[str, str]: ...


class Filter(Closed):
    """Criteria joined by `filter_type`. Each criterion matches any of its values; an empty one is left out."""

    filter_type: Join
    node_names: Names = frozenset()
    node_tags: Names = frozenset()
    node_labels: dict[str, str] = Field(default_factory=dict)
    rack_names: Names = frozenset()
    rack_labels: dict[str, str] = Field(default_factory=dict)

    @property
    def size(self) -> int:
        """How many values its criteria list."""
        return sum(map(len, (self.node_names, self.node_tags, self.node_labels, self.rack_names, self.rack_labels)))

    @property
    def is_empty(self) -> bool:
        return not (self.node_names or self.node_tags or self.node_labels or self.rack_names or self.rack_labels)

    def matches(self, node: Selectable) -> bool:
        verdicts = []
        if self.node_names:
            verdicts.append(node.name in self.node_names)
        if self.node_tags:
            verdicts.append(not self.node_tags.isdisjoint(node.tags))
        if self.node_labels:
            verdicts.append(_shares_a_pair(self.node_labels, node.labels))
        if self.rack_names:
            verdicts.append(node.rack in self.rack_names)
        if self.rack_labels:
            verdicts.append(_shares_a_pair(self.rack_labels, node.rack_labels))
        return _join(self.filter_type, verdicts)


class NodeFilter(Closed):
    """Filters joined by `filter_set_type`. A filter with no criteria never widens the selection."""

    filter_set_type: Join
    filter_set: tuple[Filter, ...] = Field(min_length=1)

    @property
    def active(self) -> list[Filter]:
        # Shipyard sends empty intersection filters for unused selectors, and an empty union for "no nodes".
        return [one for one in self.filter_set if not (one.is_empty and one.filter_type == "intersection")]

    def matches(self, node: Selectable) -> bool:
        return _join(self.filter_set_type, (one.matches(node) for one in self.active))

    @property
    def named_nodes(self) -> frozenset[str]:
        return frozenset().union(*(one.node_names for one in self.filter_set))

    @property
    def may_select_more_than_meant(self) -> bool:
        """Whether an intersection lists several labels, which reads as "all of them" but means "any"."""
        return any(one.filter_type == "intersection" and len(one.node_labels) > 1 for one in self.filter_set)


def excess_in(filters: Sequence[Filter]) -> str | None:
    """Name the limit that a set is past. The models leave that out, since a stored filter must still open."""
    if len(filters) > MAX_FILTERS_IN_A_SET:
        return f"the set has more than the limit of {MAX_FILTERS_IN_A_SET:,} filters"
    if sum(one.size for one in filters) > MAX_VALUES_IN_A_SET:
        return f"the filters list more than the limit of {MAX_VALUES_IN_A_SET:,} names, tags and labels"
    return None


def _shares_a_pair(wanted: Mapping[str, str], present: Mapping[str, str]) -> bool:
    return not wanted.items().isdisjoint(present.items())


def _join(how: Join, verdicts: Iterable[bool]) -> bool:
    given = list(verdicts)
    return any(given) if how == "union" else bool(given) and all(given)


class FilterIndex:
    """Finds which of many named filters match a node, without asking each of them. None matches every node."""

    def __init__(self, filters: Mapping[str, NodeFilter | None]) -> None:
        self._filters = filters

    def matching(self, node: Selectable) -> list[str]:
        """Return the names, in their given order."""
        return list(self._bits.matching(node))

    @cached_property
    def _bits(self) -> "_Bits":
        return _Bits(self._filters)


class _Bits:
    """Gives each filter one bit of a long integer, so that one operation decides something for all of them.

    The filters of a set lie side by side, below one more bit for the set's verdict. An addition carries into that bit:
    adding 1 does so if all of them are set, and adding a run of ones does so if any is.
    """

    def __init__(self, filters: Mapping[str, NodeFilter | None]) -> None:
        self._criteria = [_Criterion() for _ in range(5)]
        self._names: dict[int, str] = {}
        self._unions = self._intersections = self._addend = self._verdicts = 0
        position = 0
        for name, node_filter in filters.items():
            first = position
            for one in node_filter.active if node_filter else ():
                self._add(one, position)
                position += 1
            if node_filter is None or (node_filter.filter_set_type == "intersection" and position > first):
                self._addend |= 1 << first
            else:
                self._addend |= (1 << position) - (1 << first)
            self._verdicts |= 1 << position
            self._names[position] = name
            position += 1

    def _add(self, one: Filter, position: int) -> None:
        wanted = (one.node_names, one.node_tags, one.node_labels.items(), one.rack_names, one.rack_labels.items())
        for criterion, values in zip(self._criteria, wanted, strict=True):
            criterion.add(values, position)
        if one.filter_type == "union":
            self._unions |= 1 << position
        else:
            self._intersections |= 1 << position

    def matching(self, node: Selectable) -> Iterator[str]:
        present = ((node.name,), node.tags, node.labels.items(), (node.rack,), node.rack_labels.items())
        any_met = any_missed = 0
        for criterion, values in zip(self._criteria, present, strict=True):
            if criterion.users:
                met = criterion.met_by(values)
                any_met |= met
                any_missed |= criterion.users ^ met
        matched = (self._unions & any_met) | (self._intersections & ~any_missed)
        digits = f"{(matched + self._addend) & self._verdicts:b}"
        found = len(digits)
        while (found := digits.rfind("1", 0, found)) >= 0:
            yield self._names[len(digits) - 1 - found]


class _Criterion:
    """One criterion, such as tags: the filters that use it, and those that list each value."""

    def __init__(self) -> None:
        self.users = 0
        self._positions: dict[object, list[int]] = defaultdict(list)
        self._of_common_values: dict[object, int] = {}

    def add(self, values: Iterable[object], position: int) -> None:
        is_used = False
        for value in values:
            self._positions[value].append(position)
            is_used = True
        if is_used:
            self.users |= 1 << position

    def met_by(self, values: Iterable[object]) -> int:
        met = 0
        for value in self._positions.keys() & values:
            if not (bits := self._of_common_values.get(value)):
                bits = sum(1 << position for position in self._positions[value])
                if len(self._positions[value]) >= _WORTH_KEEPING:
                    self._of_common_values[value] = bits
            met |= bits
        return met
