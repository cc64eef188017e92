"""Reads tasks with their messages and subtasks, in a fixed number of statements."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from drydock.objects.errors import NotFoundError
from drydock.objects.tasks import Message, ResultStatus, SubtaskSummary, Task, TaskReport, TaskStatus
from drydock.store.database import Database, batches
from drydock.store.queue.admission import UNFINISHED
from drydock.store.queue.rows import SUMMARIES, Row, summary_from, task_from
from drydock.store.tables import build_data, messages, tasks

_PAGE = 500


@dataclass(frozen=True, slots=True)
class TaskQuery:
    """Which tasks to list."""

    status: TaskStatus | None = None
    action: str | None = None
    node: str | None = None
    roots_only: bool = False
    limit: int | None = None
    marker: str | None = None
    """The id of the last task that the caller has seen."""


@dataclass(frozen=True, slots=True)
class LaterWork:
    """A subtask that worked on a node after some earlier task did."""

    node_name: str
    root_id: str
    action: str
    result: ResultStatus
    changed_node: bool


class Reports:
    """Reads tasks and events for callers."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def one(self, task_id: str) -> TaskReport:
        return self._found(task_id, tasks.c.id == task_id)[0]

    def tree(self, task_id: str) -> list[TaskReport]:
        """The task, then its subtasks."""
        return self._found(task_id, (tasks.c.id == task_id) | (tasks.c.parent_id == task_id))

    def pages(self, query: TaskQuery) -> Iterator[list[TaskReport]]:
        """Oldest first. No connection is held between pages, so a slow reader costs nothing."""
        after = self.one(query.marker).task.sequence if query.marker else 0
        left = query.limit
        while left is None or left > 0:
            size = min(left or _PAGE, _PAGE)
            with self._database.read() as connection:
                wanted = sa.select(tasks).where(tasks.c.seq > after, *_conditions(query))
                rows = connection.execute(wanted.order_by(tasks.c.seq).limit(size)).all()
                page = _reports(connection, rows, [row.id for row in rows])
            yield page
            if len(rows) < size:
                return
            after, left = rows[-1].seq, None if left is None else left - size

    def latest_of_node(self, name: str, limit: int) -> list[Task]:
        with self._database.read() as connection:
            found = sa.select(tasks).where(tasks.c.node_name == name).order_by(tasks.c.seq.desc()).limit(limit)
            return [task_from(row) for row in connection.execute(found)]

    def later_work(self, names: Sequence[str], after: int) -> list[LaterWork]:
        """Return the subtasks on these nodes that came after a sequence number, and succeeded or changed the node."""
        columns = tasks.c["node_name", "parent_id", "action", "result", "changed_node"]
        counts = (tasks.c.result == ResultStatus.SUCCESS) | tasks.c.changed_node
        wanted = sa.select(*columns).where(tasks.c.seq > after, counts).order_by(tasks.c.seq)
        with self._database.read() as connection:
            return [
                LaterWork(row.node_name, row.parent_id, row.action, ResultStatus(row.result), bool(row.changed_node))
                for batch in batches(names)
                for row in connection.execute(wanted.where(tasks.c.node_name.in_(batch)))
            ]

    def failed_behind(self, root_id: str, gates: Sequence[int]) -> list[SubtaskSummary]:
        """Return the root's failed subtasks at these gates."""
        has_ended = tasks.c.status.in_((TaskStatus.COMPLETE, TaskStatus.TERMINATED))
        failed = SUMMARIES.where(tasks.c.parent_id == root_id, has_ended, tasks.c.result == ResultStatus.FAILURE)
        found: list[Row] = []
        for batch in batches(gates):
            with self._database.glance() as connection:
                found += connection.execute(failed.where(tasks.c.gate.in_(batch)).order_by(None))
        return sorted(map(summary_from, found), key=lambda subtask: subtask.gate)

    def last_sequence_in(self, task_id: str) -> int:
        """Return the sequence number of the task's last subtask, or its own if it has none."""
        family = (tasks.c.id == task_id) | (tasks.c.parent_id == task_id)
        with self._database.glance() as connection:
            return int(connection.execute(sa.select(sa.func.max(tasks.c.seq)).where(family)).scalar_one())

    def events(self, after: int, limit: int) -> list[Message]:
        with self._database.read() as connection:
            found = sa.select(messages).where(messages.c.seq > after).order_by(messages.c.seq).limit(limit)
            return [_message_from(row) for row in connection.execute(found)]

    def unfinished_by_status(self) -> dict[str, int]:
        tally = sa.select(tasks.c.status, sa.func.count()).where(tasks.c.status.in_(UNFINISHED))
        with self._database.glance() as connection:
            counts = dict(connection.execute(tally.group_by(tasks.c.status)).all())
        return dict.fromkeys(map(str, UNFINISHED), 0) | counts

    def _found(self, task_id: str, which: sa.ColumnElement[bool]) -> list[TaskReport]:
        with self._database.read() as connection:
            rows = connection.execute(sa.select(tasks).where(which).order_by(tasks.c.seq)).all()
            if not rows:
                raise NotFoundError(f"Task {task_id} does not exist")
            return _reports(connection, rows, sa.select(tasks.c.id).where(which))


def _conditions(query: TaskQuery) -> Iterator[sa.ColumnElement[bool]]:
    if query.status:
        yield tasks.c.status == query.status
    if query.action:
        yield tasks.c.action == query.action
    if query.roots_only:
        yield tasks.c.parent_id.is_(None)
    if query.node:
        subtasks, roots = tasks.alias(), tasks.alias()
        own = sa.select(subtasks.c.seq).where(subtasks.c.node_name == query.node)
        parents = own.with_only_columns(roots.c.seq).where(roots.c.id == subtasks.c.parent_id)
        yield tasks.c.seq.in_(sa.union_all(own, parents))


def _reports(connection: sa.Connection, rows: Sequence[Row], ids: Sequence[str] | sa.Select[str]) -> list[TaskReport]:
    said: dict[str, list[Message]] = defaultdict(list)
    for row in connection.execute(sa.select(messages).where(messages.c.task_id.in_(ids)).order_by(messages.c.seq)):
        said[row.task_id].append(_message_from(row))
    children: dict[str, list[SubtaskSummary]] = defaultdict(list)
    roots = [row.id for row in rows if row.parent_id is None]
    for child in connection.execute(SUMMARIES.where(tasks.c.parent_id.in_(roots))):
        children[child.parent_id].append(summary_from(child))
    with_data = set()
    if len(roots) < len(rows):  # Only a subtask has any, and it is roots that callers poll.
        with_data = set(connection.scalars(sa.select(build_data.c.task_id).where(build_data.c.task_id.in_(ids))))
    return [
        TaskReport(task_from(row), tuple(said[row.id]), tuple(children[row.id]), row.id in with_data) for row in rows
    ]


def _message_from(row: Row) -> Message:
    return Message(row.seq, row.task_id, row.text, row.error, row.context_type, row.context, row.time, row.user_name)
