"""Removes what is old, a little to a transaction, so that running tasks are not held up."""

import sqlalchemy as sa

from drydock.objects.tasks import ResultStatus, TaskStatus
from drydock.store.database import Database, Transaction
from drydock.store.queue.admission import UNFINISHED
from drydock.store.tables import backlog, build_data, designs, messages, nodes, plans, signals, tasks, transcripts

_ROWS, _ROOTS = 1000, 100
# No task that runs has any use for these rows, so only another purge has to wait.
_SUBJECT = "purge"

_own, _other = tasks.alias("own").c, tasks.alias("other").c
# A retry must see what was done to a node after its failure. It looks when it is posted, and again at the node's turn.
_FOLLOWS_A_FAILURE = sa.exists().where(
    _other.node_name == _own.node_name,
    _other.seq < _own.seq,
    _other.parent_id != _own.parent_id,
    _other.result != ResultStatus.SUCCESS,
)
_WAS_WAITED_FOR = sa.exists().where(_other.node_queue == _own.node_name, _other.created <= _own.updated)
_IS_NEEDED = sa.select(
    sa.exists().where(
        _own.parent_id == sa.bindparam("root"), _own.status.in_(UNFINISHED) | _FOLLOWS_A_FAILURE | _WAS_WAITED_FOR
    )
)


class Purge:
    """Removes old tasks and old build data."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def tasks(self, older_than_seconds: float) -> None:
        """Remove old finished tasks, plans and transcripts, and the designs that no task or deployed node needs."""
        before, after = self._time_ago(older_than_seconds), 0
        while True:
            with self._database.write_about(_SUBJECT, patient=True) as transaction:
                if not (after := _remove_families(transaction, before, after)):
                    break
        key = sa.tuple_(*transcripts.primary_key)
        old = sa.select(*transcripts.primary_key).where(transcripts.c.time < before).limit(_ROWS).correlate(None)
        while True:
            with self._database.write_about(_SUBJECT, patient=True) as transaction:
                removal = transcripts.delete().where(key.in_(old.with_for_update(skip_locked=True)))
                if transaction.execute(removal).rowcount < _ROWS:
                    break
        with self._database.write(patient=True) as transaction:
            transaction.execute(signals.delete().where(~sa.exists().where(tasks.c.id == signals.c.task_id)))
            is_in_use = sa.exists().where(tasks.c.id == plans.c.task_id)
            transaction.execute(plans.delete().where(plans.c.created < before, ~is_in_use))
            _remove_designs(transaction, before)

    def build_data(self, older_than_seconds: float) -> None:
        """A node that has a record keeps the latest of each kind, however old."""
        data, newer = build_data.c, build_data.alias("newer").c
        is_replaced = sa.exists().where(
            newer.node_name == data.node_name, newer.generator == data.generator, newer.seq > data.seq
        )
        is_forgotten = ~sa.exists().where(nodes.c.name == data.node_name)
        old = sa.select(data.seq).where(data.collected < self._time_ago(older_than_seconds), is_replaced | is_forgotten)
        after = 0
        while True:
            with self._database.write_about(_SUBJECT, patient=True) as transaction:
                found = transaction.execute(old.where(data.seq > after).order_by(data.seq).limit(_ROWS)).scalars().all()
                if not found:
                    return
                transaction.execute(build_data.delete().where(data.seq.in_(found)))
            after = found[-1]

    def _time_ago(self, seconds: float) -> float:
        with self._database.glance() as connection:
            return self._database.now(connection) - seconds


def _remove_families(transaction: Transaction, before: float, after: int) -> int:
    """Remove the next few roots, each with all its subtasks. Return the last one's number, or 0 if none is left."""
    has_ended = tasks.c.status.in_((TaskStatus.COMPLETE, TaskStatus.TERMINATED))
    roots = sa.select(tasks.c.seq, tasks.c.id, has_ended.label("has_ended"))
    roots = roots.where(tasks.c.parent_id.is_(None), tasks.c.seq > after, tasks.c.created < before)
    last = removed = 0
    for root in transaction.execute(roots.order_by(tasks.c.seq).limit(_ROOTS)).all():
        last = root.seq
        if root.has_ended and not transaction.execute(_IS_NEEDED, {"root": root.id}).scalar():
            family = (tasks.c.id == root.id) | (tasks.c.parent_id == root.id)
            transaction.execute(messages.delete().where(messages.c.task_id.in_(sa.select(tasks.c.id).where(family))))
            if (removed := removed + transaction.execute(tasks.delete().where(family)).rowcount) >= _ROWS:
                break
    return last


def _remove_designs(transaction: Transaction, before: float) -> None:
    # A subtask that is still to be created may name any of them.
    if transaction.execute(sa.select(backlog.c.seq).limit(1)).first():
        return
    needed = sa.union(
        *(sa.select(t.c.design_digest).where(t.c.design_digest.is_not(None)) for t in (tasks, nodes, plans))
    )
    is_old = designs.c.uploaded.is_(None) | (designs.c.uploaded < before)
    about_to_load = sa.exists().where(tasks.c.due_at.is_not(None), tasks.c.design_ref.endswith(designs.c.digest))
    transaction.execute(designs.delete().where(designs.c.digest.not_in(needed), is_old, ~about_to_load))
