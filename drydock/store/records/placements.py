"""What is stored of where nodes are, and of whose tasks are whose. Limited tokens are judged by it."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.limits.scope import Placement, Scope
from drydock.objects.machines import NodeStanding
from drydock.objects.tasks import Action, Caller, TaskOptions
from drydock.store import formats
from drydock.store.database import Database, Transaction, batches
from drydock.store.queue.rows import Row
from drydock.store.records.nodes import RECORDS, standing_from
from drydock.store.tables import nodes, placements, tasks

# A plan may have been made by a limited token, whoever applies it.
_SITE_DESIGN = (
    sa.select(tasks.c.design_digest)
    .where(tasks.c.parent_id.is_(None), tasks.c.design_digest.is_not(None), tasks.c.action != Action.APPLY_PLAN)
    .where(tasks.c.caller["scope"].as_string().is_(None))
    .order_by(tasks.c.seq.desc())
    .limit(1)
)
_DROP = placements.delete().where(placements.c.node_name == sa.bindparam("name"))


@dataclass(frozen=True, slots=True)
class Whereabouts:
    """All that is stored of where some nodes are."""

    records: Mapping[str, NodeStanding]
    placements: Mapping[str, Placement | None]
    """As in the design of the last task that changed the node. None is one that cannot be read."""


@dataclass(frozen=True, slots=True)
class TaskExtent:
    """Who posted a task, and which nodes it concerns."""

    root_id: str
    scope: Scope | None
    nodes: frozenset[str]
    is_about_a_cluster: bool


class Placements:
    """Reads the whereabouts of nodes, and the extents of tasks."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def whereabouts(self, only: Collection[str] | None = None) -> Whereabouts:
        with self._database.read() as connection:
            records = _rows(connection, RECORDS, nodes.c.name, only)
            placed = _rows(connection, sa.select(placements), placements.c.node_name, only)
            return Whereabouts(
                {row.name: standing_from(row) for row in records},
                {row.node_name: _placement_in(row.placement) for row in placed},
            )

    def site_digest(self) -> str | None:
        """Return the design of the newest task that was posted without limits."""
        with self._database.glance() as connection:
            digest: str | None = connection.scalar(_SITE_DESIGN)
            return digest

    def extents(self, task_ids: Sequence[str]) -> dict[str, TaskExtent]:
        """By id, for the tasks that exist."""
        found, names = {}, defaultdict(set)
        own = sa.select(*tasks.c["id", "parent_id", "node_name", "caller", "options"])
        below = sa.select(tasks.c.parent_id, tasks.c.node_name).where(tasks.c.node_name.is_not(None))
        with self._database.read() as connection:
            for batch in batches(task_ids):
                for parent_id, name in connection.execute(below.where(tasks.c.parent_id.in_(batch))):
                    names[parent_id].add(name)
                for row in connection.execute(own.where(tasks.c.id.in_(batch))):
                    found[row.id] = TaskExtent(
                        row.parent_id or row.id,
                        formats.CALLER.salvage(row.caller, Caller()).scope,
                        frozenset([row.node_name] if row.node_name else names[row.id]),
                        formats.OPTIONS.salvage(row.options, TaskOptions()).cluster is not None,
                    )
        return found


def save_placement(transaction: Transaction, name: str, placement: Placement) -> None:
    transaction.execute(_DROP, {"name": name})
    transaction.execute(placements.insert(), {"node_name": name, "placement": formats.PLACEMENT.write(placement)})


def _rows(
    connection: sa.Connection, query: sa.Select[Any], name: sa.Column[str], only: Collection[str] | None
) -> list[Row]:
    queries = [query] if only is None else [query.where(name.in_(some)) for some in batches(list(only))]
    return [row for one in queries for row in connection.execute(one)]


def _placement_in(stored: object) -> Placement | None:
    with suppress(UnreadableError):
        return formats.PLACEMENT.read(stored)
    return None
