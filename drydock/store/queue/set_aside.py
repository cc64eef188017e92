"""Takes unreadable tasks out of the queue. They keep their nodes until they can be read or are cancelled."""

from collections.abc import Sequence

import sqlalchemy as sa

from drydock.objects.tasks import ResultStatus, TaskStatus
from drydock.store.database import Transaction
from drydock.store.queue.admission import FREED, UNFINISHED, Scheduler
from drydock.store.queue.backlog import Backlog
from drydock.store.queue.journal import Journal
from drydock.store.queue.outbox import publish
from drydock.store.queue.rows import Row
from drydock.store.records.mailboxes import close_mailboxes
from drydock.store.tables import tasks

_ENDED = FREED | {"status": TaskStatus.TERMINATED, "result": ResultStatus.FAILURE}


def set_aside(transaction: Transaction, unreadable: Sequence[tuple[Row, str]], cap: int) -> None:
    """Mark each row with its reason, unless it has changed since it was read. End those that are cancelled."""
    journal = Journal(transaction)
    scheduler = Scheduler(transaction, journal, cap)
    ended_roots = []
    for row, reason in unreadable:
        unchanged = tasks.update().where(tasks.c.seq == row.seq, tasks.c.due_at == row.due_at)
        if not transaction.execute(unchanged.values(set_aside=reason, lease=None)).rowcount:
            continue
        scheduler.let_later_roots_queue(row.id, row.unqueued_ref)
        if row.cancelled is None:
            text = f"Set aside until an orchestrator can read it, or it is cancelled: {reason}"
            scheduler.tell_task_and_parent(row.id, row.parent_id, row.node_name, text)
        elif not _has_unfinished_subtasks(transaction, row):
            transaction.execute(unchanged.values(_ENDED | {"updated": transaction.now}))
            close_mailboxes(transaction, [row.node_lock] if row.node_lock else [])
            Backlog(transaction, scheduler).abandon(row.id, reason)
            scheduler.tell_task_and_parent(row.id, row.parent_id, row.node_name, f"Ended with no clean-up: {reason}")
            scheduler.hand_over([row.node_name] if row.node_name else [])
            scheduler.wake_idle_parents([row.parent_id] if row.parent_id else [])
            ended_roots += [] if row.parent_id else [row.id]
    journal.flush()
    publish(transaction, ended=ended_roots)


def _has_unfinished_subtasks(transaction: Transaction, row: Row) -> bool:
    unfinished = sa.select(tasks.c.seq).where(tasks.c.parent_id == row.id, tasks.c.status.in_(UNFINISHED))
    return transaction.execute(unfinished.limit(1)).first() is not None
