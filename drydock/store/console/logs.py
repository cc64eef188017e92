"""A node's log: the messages of its subtasks, and what its agent wrote, in the order in which they came."""

from collections.abc import Collection, Sequence
from dataclasses import astuple, dataclass, replace

import sqlalchemy as sa

from drydock.objects.console.text import lines_of
from drydock.objects.errors import BadRequestError, NotFoundError
from drydock.objects.tasks import ResultStatus, TaskStatus
from drydock.store.cipher import Cipher
from drydock.store.console.transcripts import Source, Transcript
from drydock.store.database import Database
from drydock.store.queue.admission import UNFINISHED
from drydock.store.tables import build_data, messages, nodes, tasks, transcripts

_MAX_TASKS = 100
_OVERLAP_CHARACTERS = 200
_OPEN_ENDED = 2**62


@dataclass(frozen=True, slots=True)
class Cursor:
    """Which subtasks a reader follows, by their sequence numbers, and how far it has read of each kind of text."""

    first: int
    last: int
    message: int = 0
    piece: int = 0
    build_data: int = 0

    @classmethod
    def parse(cls, text: str) -> "Cursor":
        parts = text.split("-")
        if len(parts) != 5 or not all(part.isascii() and part.isdecimal() and len(part) < 20 for part in parts):
            raise BadRequestError("The option cursor must be one from an earlier reply")
        return cls(*(min(int(part), _OPEN_ENDED) for part in parts))

    def __str__(self) -> str:
        return "-".join(map(str, astuple(self)))


@dataclass(frozen=True, slots=True)
class Line:
    """One line of a log. Its text has no control character."""

    time: float
    task_id: str
    source: str
    text: str
    error: bool = False


@dataclass(frozen=True, slots=True)
class LogPage:
    lines: Sequence[Line]
    cursor: Cursor
    is_active: bool
    """Whether more may come."""


class NodeLogs:
    """Reads nodes' logs."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def start(self, name: str, disruptive: Collection[str], follow: bool) -> Cursor:
        """Choose the subtasks that a reader most likely means. `disruptive` are the actions whose failures count."""
        of_node = sa.select(tasks.c.seq).where(tasks.c.node_name == name).order_by(tasks.c.seq.desc())
        has_failed = (tasks.c.result == ResultStatus.FAILURE) & tasks.c.action.in_(disruptive) & ~tasks.c.untouched
        with self._database.read() as connection:
            first = connection.scalar(sa.select(sa.func.min(tasks.c.seq)).where(tasks.c.node_queue == name))
            if first := first or (follow and connection.scalar(_first_to_fan_out(_OPEN_ENDED))):
                return Cursor(first, _OPEN_ENDED)
            # A drift check or a reboot must not hide the install before it.
            one = connection.scalar(of_node.where(tasks.c.changed_node | has_failed).limit(1))
            one = one or connection.scalar(of_node.limit(1))
            if one is None and connection.scalar(sa.select(nodes.c.name).where(nodes.c.name == name)) is None:
                raise NotFoundError(f"Node {name} is not known, and no task has selected it")
            return Cursor(one or 0, one or 0)

    def read(self, name: str, cursor: Cursor | None, task_id: str | None = None) -> LogPage:
        """With a `task_id`, read only that task's part. Without a `cursor`, read from the start."""
        cursor = cursor or Cursor(0, _OPEN_ENDED)
        chosen = sa.select(tasks.c.id, tasks.c.parent_id, tasks.c.status)
        chosen = chosen.where(tasks.c.node_name == name, tasks.c.seq.between(cursor.first, cursor.last))
        if task_id:
            chosen = chosen.where((tasks.c.id == task_id) | (tasks.c.parent_id == task_id))
        with self._database.read() as connection:
            subtasks = connection.execute(chosen.order_by(tasks.c.seq.desc()).limit(_MAX_TASKS)).all()
            if not subtasks:
                return LogPage((), cursor, _is_awaited(connection, name, cursor, task_id))
            lines, cursor = self._lines(connection, name, {one.id: one.parent_id for one in subtasks}, cursor)
        is_active = any(not TaskStatus(one.status).is_final for one in subtasks)
        return LogPage(sorted(lines, key=lambda line: line.time), cursor, is_active)

    def _lines(
        self, connection: sa.Connection, name: str, roots: dict[str, str], cursor: Cursor
    ) -> tuple[list[Line], Cursor]:
        transcript, lines = Transcript(self._cipher, name, Source.AGENT), list[Line]()
        is_new = transcripts.c.task_id.in_(roots), transcripts.c.number > cursor.piece
        for piece in transcript.pieces(connection, *is_new):
            lines += (Line(piece.time, roots[piece.task_id or ""], "agent", text) for text in lines_of(piece.text))
            cursor = replace(cursor, piece=piece.number)
        # The whole log is stored when an order ends. It has the last moments, and is all that an old ramdisk sends.
        whole = sa.select(build_data).where(build_data.c.task_id.in_(roots), build_data.c.data_format == "text/plain")
        for row in connection.execute(
            whole.where(build_data.c.seq > cursor.build_data).order_by(build_data.c.seq)
        ).all():
            is_earlier = transcripts.c.task_id == row.task_id, transcripts.c.time <= row.collected
            sent = "".join(piece.text for piece in transcript.pieces(connection, *is_earlier, last=1))
            rest = f"{row.content}\n".rpartition(sent[-_OVERLAP_CHARACTERS:])[2] if sent else row.content
            lines += (Line(row.collected, roots[row.task_id], "agent", text) for text in lines_of(rest) if rest)
            cursor = replace(cursor, build_data=row.seq)
        said = sa.select(messages).where(messages.c.task_id.in_(roots), messages.c.seq > cursor.message)
        for row in connection.execute(said.order_by(messages.c.seq)):
            lines += (Line(row.time, roots[row.task_id], "task", text, row.error) for text in lines_of(row.text))
            cursor = replace(cursor, message=row.seq)
        return lines, cursor


def _first_to_fan_out(up_to: int) -> sa.Select[int | None]:
    """A task that has only just been posted has no subtasks yet."""
    return sa.select(sa.func.min(tasks.c.seq)).where(tasks.c.unqueued_ref.is_not(None), tasks.c.seq <= up_to)


def _is_awaited(connection: sa.Connection, name: str, cursor: Cursor, task_id: str | None) -> bool:
    """Whether a task may yet give the node its first subtask."""
    if task_id is None:
        return connection.scalar(_first_to_fan_out(cursor.last)) is not None
    if connection.scalar(sa.select(tasks.c.status).where(tasks.c.id == task_id)) not in UNFINISHED:
        raise NotFoundError(f"There is no task {task_id} that has selected the node {name}")
    return True
