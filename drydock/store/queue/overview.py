"""The queries that the web page repeats every few seconds. They read no messages, and little history."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from enum import StrEnum
from operator import itemgetter
from typing import Any

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.errors import NotFoundError
from drydock.objects.machines import NodeLock, NodeStanding
from drydock.objects.tasks import Caller, ResultStatus, Task, TaskStatus
from drydock.store import formats
from drydock.store.database import Database, batches
from drydock.store.queue.open_faults import drift_checks, last_runs, open_failures
from drydock.store.queue.rows import Row, task_from
from drydock.store.records.locks import locks_of
from drydock.store.records.nodes import RECORDS, standing_from
from drydock.store.tables import locks, nodes, tasks

_AS_STORED = tasks.c["id", "parent_id", "node_name", "action", "design_digest", "gate", "created"]
_SUBTASKS = sa.select(*_AS_STORED, *tasks.c["run", "status", "result", "untouched"])
_PINNED = sa.select(tasks.c.design_digest).where(tasks.c.parent_id.is_(None), tasks.c.design_digest.is_not(None))
_NEWEST_DESIGN = _PINNED.order_by(tasks.c.seq.desc()).limit(1)
_STEP_FIELDS = itemgetter("name", "started", "finished", "status")


class Phase(StrEnum):
    """A subtask's status, result and whether it ever started, in one word."""

    WAITING = "waiting"
    RUNNING = "running"
    SUCCEEDED = "succeeded"
    FAILED = "failed"
    UNTOUCHED = "untouched"


@dataclass(frozen=True, slots=True)
class Subtask:
    """The part of a subtask that the web page shows. A thousand whole Tasks take too long to build for every poll."""

    id: str
    parent_id: str
    node_name: str | None
    action: str
    design_digest: str | None
    gate: int | None
    created: float
    phase: Phase
    step: str | None
    waiting_for: str | None
    failure: str | None
    progress: Mapping[str, Any]
    history: Sequence[tuple[str, float, float | None, str]]
    """Each step's name, start, end and status."""


@dataclass(frozen=True, slots=True)
class TaskCounts:
    """A root task, and how many of its subtasks are in each phase."""

    task: Task
    subtasks: Mapping[Phase, int]


@dataclass(frozen=True, slots=True)
class Timeline:
    """A root task with the steps of its subtasks, or of one page of them."""

    root: TaskCounts
    subtasks: Sequence[Subtask]
    now: float


@dataclass(frozen=True, slots=True)
class NodeOverview:
    """The state and the latest work of each node."""

    records: Mapping[str, NodeStanding]
    latest: Mapping[str, Subtask]
    """For each node, the subtask at the head of its queue, or else the last one that ran on it."""
    failures: Mapping[str, Sequence[Subtask]]
    """Those that nothing has put right, newest first."""
    drift_checks: Mapping[str, Subtask]
    design_digest: str | None
    """The design that the newest task pinned."""
    locks: Mapping[str, NodeLock]


class Overview:
    """Reads the summaries that the web page shows."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def names(self) -> tuple[set[str], str | None]:
        """Return the names that have a record, a lock or unfinished work, and the newest task's design."""
        queued = sa.select(tasks.c.node_queue).where(tasks.c.node_queue.is_not(None))
        with self._database.read() as connection:
            known = connection.scalars(sa.union(sa.select(nodes.c.name), sa.select(locks.c.node_name), queued))
            return set(known), connection.scalar(_NEWEST_DESIGN)

    def of_nodes(self, names: Sequence[str]) -> NodeOverview:
        stored: dict[str, NodeStanding] = {}
        latest: dict[str, Subtask] = {}
        checks: dict[str, Subtask] = {}
        locked: dict[str, NodeLock] = {}
        failures = defaultdict(list)
        with self._database.read() as connection:
            for some in batches(names):
                records = connection.execute(RECORDS.where(nodes.c.name.in_(some)))
                stored |= {row.name: standing_from(row) for row in records}
                heads = sa.select(sa.func.min(tasks.c.seq)).where(tasks.c.node_queue.in_(some))
                latest |= _by_node(connection, last_runs(some))
                latest |= _by_node(connection, heads.group_by(tasks.c.node_queue))
                for name, subtask in _by_node(connection, open_failures(some)):
                    failures[name].append(subtask)
                checks |= _by_node(connection, drift_checks(some))
                locked |= locks_of(connection, some)
            return NodeOverview(stored, latest, dict(failures), checks, connection.scalar(_NEWEST_DESIGN), locked)

    def history_of(self, name: str, limit: int) -> list[Subtask]:
        """Newest first. A node has one whether or not it has a record."""
        newest = _SUBTASKS.where(tasks.c.node_name == name).order_by(tasks.c.seq.desc()).limit(limit)
        with self._database.read() as connection:
            return list(map(_subtask_from, connection.execute(newest)))

    def posters_of(self, root_ids: Collection[str]) -> dict[str, str | None]:
        """Only a root task stores its user."""
        with self._database.read() as connection:
            found = connection.execute(sa.select(tasks.c.id, tasks.c.caller).where(tasks.c.id.in_(root_ids)))
            return {row.id: formats.CALLER.salvage(row.caller, Caller()).user for row in found}

    def newest_roots(self, limit: int, marker: str | None) -> list[TaskCounts]:
        """`marker` is the id of the oldest task that the caller has seen."""
        roots = sa.select(tasks).where(tasks.c.parent_id.is_(None)).order_by(tasks.c.seq.desc()).limit(limit)
        with self._database.read() as connection:
            if marker:
                roots = roots.where(tasks.c.seq < _existing(connection, marker).seq)
            return _counted(connection, connection.execute(roots).all())

    def timeline(self, task_id: str, limit: int | None = None, marker: str | None = None) -> Timeline:
        """Given a subtask, return the timeline of its root. `marker` is the last subtask that the caller has seen."""
        with self._database.read() as connection:
            root = _existing(connection, task_id)
            if root.parent_id is not None:
                root = _existing(connection, root.parent_id)
            in_order = _SUBTASKS.where(tasks.c.parent_id == root.id).order_by(tasks.c.gate, tasks.c.seq)
            if marker:
                if (
                    last := connection.execute(sa.select(tasks).filter_by(id=marker, parent_id=root.id)).first()
                ) is None:
                    raise NotFoundError(f"Task {root.id} has no subtask {marker}")
                in_order = in_order.where(sa.tuple_(tasks.c.gate, tasks.c.seq) > (last.gate, last.seq))
            rows, now = connection.execute(in_order.limit(limit)).all(), self._database.now(connection)
            (counts,) = _counted(connection, [root])
        return Timeline(counts, [_subtask_from(row) for row in rows], now)


def _counted(connection: sa.Connection, roots: Sequence[Row]) -> list[TaskCounts]:
    kind = tasks.c["parent_id", "status", "result", "untouched"]
    kinds = sa.select(*kind, sa.func.count().label("total")).group_by(*kind)
    counts: dict[str, Counter[Phase]] = defaultdict(Counter)
    for found in connection.execute(kinds.where(tasks.c.parent_id.in_([root.id for root in roots]))):
        counts[found.parent_id][_phase_of(found)] += found.total
    return [TaskCounts(task_from(root), counts[root.id]) for root in roots]


def _by_node(connection: sa.Connection, which: sa.Select[Any]) -> Iterator[tuple[str, Subtask]]:
    """`which` selects sequence numbers. The newest comes first."""
    for row in connection.execute(_SUBTASKS.where(tasks.c.seq.in_(which)).order_by(tasks.c.seq.desc())):
        yield row.node_name, _subtask_from(row)


def _existing(connection: sa.Connection, task_id: str) -> Row:
    row = connection.execute(sa.select(tasks).where(tasks.c.id == task_id)).first()
    if row is None:
        raise NotFoundError(f"Task {task_id} does not exist")
    return row


def _subtask_from(row: Row) -> Subtask:
    task_id, parent_id, node_name, action, digest, gate, created, run, *_ = row
    try:
        doing = formats.RUN.read_with(_doing, run)
    except UnreadableError as error:
        doing = None, None, str(error), {}, ()
    return Subtask(task_id, parent_id, node_name, action, digest, gate, created, _phase_of(row), *doing)


def _doing(run: Mapping[str, Any]) -> tuple[Any, ...]:
    return run["step"], run["waiting_for"], run["failure"], run["progress"], list(map(_STEP_FIELDS, run["history"]))


def _phase_of(row: Row) -> Phase:
    if row.untouched:
        return Phase.UNTOUCHED
    if row.status in (TaskStatus.REQUESTED, TaskStatus.QUEUED):
        return Phase.WAITING
    if not TaskStatus(row.status).is_final:
        return Phase.RUNNING
    return Phase.SUCCEEDED if row.result == ResultStatus.SUCCESS else Phase.FAILED
