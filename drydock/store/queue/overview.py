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
from drydock.store.database import Database
from drydock.store.queue.open_faults import drift_checks, last_runs, open_failures
from drydock.store.queue.rows import Row, task_from
from drydock.store.records.locks import locks_of
from drydock.store.records.nodes import RECORDS, standing_from
from drydock.store.tables import nodes, tasks

_AS_STORED = tasks.c["id", "parent_id", "node_name", "action", "design_digest", "gate", "created"]
_SUBTASKS = sa.select(*_AS_STORED, *tasks.c["run", "status", "result", "untouched"])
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
    """A root task with the steps of all its subtasks."""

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

    def of_nodes(self, only: str | None = None) -> NodeOverview:
        records = RECORDS
        heads = sa.select(sa.func.min(tasks.c.seq)).where(tasks.c.node_queue.is_not(None)).group_by(tasks.c.node_queue)
        if only is not None:
            records, heads = records.where(nodes.c.name == only), heads.where(tasks.c.node_queue == only)
        pinned = sa.select(tasks.c.design_digest).where(tasks.c.parent_id.is_(None), tasks.c.design_digest.is_not(None))
        failures = defaultdict(list)
        with self._database.read() as connection:
            stored = {row.name: standing_from(row) for row in connection.execute(records)}
            latest = dict(_by_node(connection, last_runs(only))) | dict(_by_node(connection, heads))
            for name, subtask in _by_node(connection, open_failures(only)):
                failures[name].append(subtask)
            checks = dict(_by_node(connection, drift_checks(only)))
            digest = connection.scalar(pinned.order_by(tasks.c.seq.desc()).limit(1))
            locks = locks_of(connection, None if only is None else [only])
        return NodeOverview(stored, latest, dict(failures), checks, digest, locks)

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
        kind = tasks.c["parent_id", "status", "result", "untouched"]
        counts: dict[str, Counter[Phase]] = defaultdict(Counter)
        with self._database.read() as connection:
            if marker:
                roots = roots.where(tasks.c.seq < _existing(connection, marker).seq)
            rows = connection.execute(roots).all()
            kinds = sa.select(*kind, sa.func.count().label("total")).group_by(*kind)
            for found in connection.execute(kinds.where(tasks.c.parent_id.in_([row.id for row in rows]))):
                counts[found.parent_id][_phase_of(found)] += found.total
        return [TaskCounts(task_from(row), counts[row.id]) for row in rows]

    def timeline(self, task_id: str) -> Timeline:
        """Given a subtask, return the timeline of its root."""
        with self._database.read() as connection:
            root = _existing(connection, task_id)
            if root.parent_id is not None:
                root = _existing(connection, root.parent_id)
            in_order = _SUBTASKS.where(tasks.c.parent_id == root.id).order_by(tasks.c.gate, tasks.c.seq)
            rows, now = connection.execute(in_order).all(), self._database.now(connection)
        subtasks = [_subtask_from(row) for row in rows]
        return Timeline(TaskCounts(task_from(root), Counter(one.phase for one in subtasks)), subtasks, now)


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
