"""Node filters: which nodes a task or a boot action applies to."""

from collections.abc import Iterable, Mapping
from typing import Annotated, Literal, Protocol

from pydantic import Field, PlainSerializer

from drydock.objects.fields import Closed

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

    def matches(self, node: Selectable) -> bool:
        # Shipyard sends empty intersection filters for unused selectors, and an empty union for "no nodes".
        active = (one for one in self.filter_set if not (one.is_empty and one.filter_type == "intersection"))
        return _join(self.filter_set_type, (one.matches(node) for one in active))

    @property
    def named_nodes(self) -> frozenset[str]:
        return frozenset().union(*(one.node_names for one in self.filter_set))

    @property
    def may_select_more_than_meant(self) -> bool:
        """Whether an intersection lists several labels, which reads as "all of them" but means "any"."""
        return any(one.filter_type == "intersection" and len(one.node_labels) > 1 for one in self.filter_set)


def _shares_a_pair(wanted: Mapping[str, str], present: Mapping[str, str]) -> bool:
    return any(present.get(key) == value for key, value in wanted.items())


def _join(how: Join, verdicts: Iterable[bool]) -> bool:
    given = list(verdicts)
    return any(given) if how == "union" else bool(given) and all(given)
