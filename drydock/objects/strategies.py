"""Shipyard's DeploymentStrategy document: groups of nodes, their order, and what counts as their success."""

import re
from collections.abc import Iterable
from graphlib import CycleError, TopologicalSorter
from typing import Annotated, Self

from pydantic import BeforeValidator, Field, model_validator

from drydock.objects.fields import Closed
from drydock.objects.filters import Filter, FilterIndex, NodeFilter, Selectable

STRATEGY_SCHEMA = "shipyard/DeploymentStrategy/v1"


def _as_pair(label: object) -> object:
    """Sites write a label as `key: value`, `"key:value"` or `"key=value"`."""
    match = re.fullmatch(r"\s*([^:=\s]+)\s*[:=]\s*(\S*)\s*", label) if isinstance(label, str) else None
    return {match[1]: match[2]} if match else label


class Selector(Closed):
    node_names: tuple[str, ...] = ()
    node_tags: tuple[str, ...] = ()
    node_labels: tuple[Annotated[dict[str, str], BeforeValidator(_as_pair)], ...] = ()
    rack_names: tuple[str, ...] = ()

    def as_filter(self) -> Filter:
        return Filter(
            filter_type="intersection",
            node_names=frozenset(self.node_names),
            node_tags=frozenset(self.node_tags),
            node_labels={key: value for label in self.node_labels for key, value in label.items()},
            rack_names=frozenset(self.rack_names),
        )


class SuccessCriteria(Closed):
    percent_successful_nodes: int | None = Field(default=None, ge=0, le=100)
    minimum_successful_nodes: int | None = Field(default=None, ge=0)
    maximum_failed_nodes: int | None = Field(default=None, ge=0)

    def unmet(self, succeeded: int, failed: int) -> str | None:
        """A group with no nodes has succeeded to 100 per cent."""
        total = succeeded + failed
        if succeeded * 100 < (self.percent_successful_nodes or 0) * total:
            return f"{succeeded} of {total} nodes succeeded, and it needs {self.percent_successful_nodes}%"
        if succeeded < (self.minimum_successful_nodes or 0):
            return f"{succeeded} of {total} nodes succeeded, and it needs {self.minimum_successful_nodes}"
        if self.maximum_failed_nodes is not None and failed > self.maximum_failed_nodes:
            return f"{failed} of {total} nodes failed, and it allows {self.maximum_failed_nodes}"
        return None


class Group(Closed):
    name: str
    critical: bool
    depends_on: tuple[str, ...] = ()
    selectors: tuple[Selector, ...] = ()
    success_criteria: SuccessCriteria = SuccessCriteria()

    def members(self, nodes: Iterable[Selectable]) -> list[str]:
        """No selector, or one with no criterion, means every node."""
        filters = [selector.as_filter() for selector in self.selectors]
        takes_all = not filters or any(one.is_empty for one in filters)
        index = FilterIndex({"": None if takes_all else NodeFilter(filter_set_type="union", filter_set=tuple(filters))})
        return [node.name for node in nodes if index.matching(node)]


class DeploymentStrategy(Closed):
    groups: tuple[Group, ...] = Field(min_length=1)

    @model_validator(mode="after")
    def _has_an_order(self) -> Self:
        names = [group.name for group in self.groups]
        for group in self.groups:
            if names.count(group.name) > 1:
                raise ValueError(f"there are two groups named {group.name!r}")
            if missing := next((name for name in group.depends_on if name not in names), None):
                raise ValueError(f"group {group.name!r} depends on {missing!r}, which is no group")
        try:
            self.in_order()
        except CycleError as error:
            raise ValueError(f"groups depend on each other in a circle: {' -> '.join(error.args[1])}") from None
        return self

    def in_order(self) -> list[Group]:
        """Each group after those that it depends on, and otherwise as written."""
        sorter = TopologicalSorter({group.name: group.depends_on for group in self.groups})
        sorter.prepare()
        ordered: list[Group] = []
        ready: set[str] = set()
        while sorter.is_active():
            ready.update(sorter.get_ready())
            ordered.append(next(group for group in self.groups if group.name in ready))
            ready.remove(ordered[-1].name)
            sorter.done(ordered[-1].name)
        return ordered
