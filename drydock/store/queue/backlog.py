"""Carries out a large fan-out, and the opening of a large gate, a piece to a transaction.

One transaction stores all the pieces with the step's result, so a crash loses no node and chooses none anew. Each later
result of the root then carries out one piece. Until the last, the root is always due and its family is busy.

Subtasks are created in the order in which their pieces were stored, whichever root they belong to. If two fan-outs took
turns, each could be ahead of the other on some node, and their gates would wait for each other for ever.
"""

from collections.abc import Sequence

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.effects import NewSubtask, QueueSubtasks
from drydock.objects.tasks import TaskStatus
from drydock.store import formats
from drydock.store.database import Transaction, is_outage
from drydock.store.queue.admission import Scheduler, wake_task
from drydock.store.queue.rows import Row
from drydock.store.tables import backlog, tasks

PIECE = 500
_BULK_FROM = 17
_FIRST = sa.select(backlog).order_by(backlog.c.seq).limit(1)
_FIRST_OF_ROOT = _FIRST.where(backlog.c.root_id == sa.bindparam("root"))
_FIRST_WITH_SUBTASKS = _FIRST.where(backlog.c.gate.is_(None))
_ROOT = sa.select(tasks).where(tasks.c.id == sa.bindparam("root"))


class Backlog:
    """The pieces that wait, within one exclusive transaction."""

    def __init__(self, transaction: Transaction, scheduler: Scheduler) -> None:
        self._transaction = transaction
        self._execute = transaction.execute
        self._scheduler = scheduler

    def queue_subtasks(self, root_id: str, subtasks: Sequence[NewSubtask], max_failures: int | None) -> None:
        if max_failures is not None:
            self._execute(tasks.update().where(tasks.c.id == root_id).values(failures_left=max_failures))
        root, bulk = self._execute(_ROOT, {"root": root_id}).one(), len(subtasks) >= _BULK_FROM
        if len(subtasks) <= PIECE and self._execute(_FIRST_WITH_SUBTASKS).first() is None:
            self._scheduler.add_subtasks(root, subtasks, bulk)
        else:
            for start in range(0, len(subtasks), PIECE):
                piece = formats.PIECE.write_text(QueueSubtasks(tuple(subtasks[start : start + PIECE])))
                self._execute(backlog.insert(), {"root_id": root_id, "subtasks": piece, "bulk": bulk})
        self._scheduler.let_later_roots_queue(root_id, root.unqueued_ref)

    def open_gate(self, root_id: str, gate: int) -> None:
        if self._first_of(root_id) or self._scheduler.open_gate(root_id, gate, PIECE):
            self._execute(backlog.insert(), {"root_id": root_id, "gate": gate})

    def advance(self, root_id: str) -> None:
        """Carry out one piece, if the root has any, and make the root due for the next."""
        if own := self._first_of(root_id):
            self._carry_out(own)
            wake_task(self._transaction, root_id)

    def abandon(self, root_id: str, why: str) -> None:
        """Drop the root's pieces. If that loses subtasks, the rest must not run: a canary may be among the lost."""
        dropped = backlog.delete().where(backlog.c.root_id == root_id).returning(backlog.c.gate)
        if None in self._execute(dropped).scalars().all():
            self._scheduler.drop_unstarted(tasks.c.parent_id == root_id, "left untouched: the fan-out broke off")
            root = self._execute(_ROOT, {"root": root_id}).one()
            self._scheduler.add_failure(root, f"no node was touched, and not all are listed, since {why}")

    def _first_of(self, root_id: str) -> Row | None:
        return self._execute(_FIRST_OF_ROOT, {"root": root_id}).first()

    def _carry_out(self, piece: Row) -> None:
        """An earlier root's subtasks go first. Any root creates them, so one that is set aside holds up no other."""
        if piece.gate is None:
            piece = self._execute(_FIRST_WITH_SUBTASKS).one()
            self._create(piece)
            wake_task(self._transaction, piece.root_id)
        elif self._scheduler.open_gate(piece.root_id, piece.gate, PIECE):
            return
        self._execute(backlog.delete().where(backlog.c.seq == piece.seq))

    def _create(self, piece: Row) -> None:
        """A piece that can never be created fails its own root, and not the one whose turn it is."""
        root = self._execute(_ROOT, {"root": piece.root_id}).one()
        try:
            with self._transaction.connection.begin_nested():
                self._scheduler.add_subtasks(root, formats.PIECE.read(piece.subtasks).subtasks, piece.bulk)
        except UnreadableError as error:
            self.abandon(root.id, str(error))
        except sa.exc.DBAPIError as error:
            if is_outage(error):
                raise
            self.abandon(root.id, f"the database refused some of its subtasks ({type(error.orig).__name__})")
        if root.cancelled is not None:
            is_new = (tasks.c.parent_id == root.id) & (tasks.c.status == TaskStatus.REQUESTED)
            self._execute(tasks.update().where(is_new).values(cancelled=root.cancelled, cancelled_by=root.cancelled_by))
            self._scheduler.drop_unstarted(is_new, "cancelled before it started")
