"""Lets subtasks through their gate, their node's queue and the site-wide cap, always in that order.

A subtask waits only for earlier subtasks of its node, and one that holds a slot waits for nothing. So no
cycle of waits can form. Everything here runs in an exclusive transaction.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from drydock.objects.effects import NewSubtask
from drydock.objects.tasks import Caller, ResultStatus, Run, TaskStatus
from drydock.objects.work import Charge
from drydock.store import formats
from drydock.store.database import Transaction, batches
from drydock.store.queue.journal import Journal
from drydock.store.queue.rows import Row
from drydock.store.tables import tasks

RELEASED = (TaskStatus.QUEUED, TaskStatus.RUNNING, TaskStatus.TERMINATING)
UNFINISHED = (TaskStatus.REQUESTED, *RELEASED)
FREED = dict.fromkeys(
    ("due_at", "lease", "node_queue", "node_lock", "slot", "unqueued_ref", "cluster_lock", "set_aside")
)
"""The values of a task that has ended and holds nothing."""

_SLOT_LATER, _SLOT_WANTED, _SLOT_HELD = "later", "wanted", "held"


_NOW = sa.bindparam("now", type_=sa.Double)
_WAKE = tasks.update().values(
    due_at=sa.case((tasks.c.lease.is_(None) & (tasks.c.due_at > _NOW), _NOW), else_=tasks.c.due_at), woken=True
)
_WAKE_ONE = _WAKE.where(tasks.c.id == sa.bindparam("task"))
_QUEUES = tasks.c.node_queue.in_(sa.bindparam("names", expanding=True))
_HEADS = sa.select(*tasks.c["seq", "id", "parent_id", "status", "node_queue", "node_lock", "slot"]).where(
    tasks.c.seq.in_(sa.select(sa.func.min(tasks.c.seq)).where(_QUEUES).group_by(tasks.c.node_queue))
)
_WANTING_SLOTS = sa.select(tasks.c.seq).where(tasks.c.slot == _SLOT_WANTED).order_by(tasks.c.bulk, tasks.c.seq)
_FIRST_WANTING_A_SLOT = _WANTING_SLOTS.limit(1)
_BEHIND_GATE = (
    sa.select(*tasks.c["seq", "id", "node_name"])
    .where(tasks.c.parent_id == sa.bindparam("parent"), tasks.c.status == TaskStatus.REQUESTED)
    .where(tasks.c.gate == sa.bindparam("number"))
    .order_by(tasks.c.seq)
    .limit(sa.bindparam("most"))
)
_A_RELEASED_SUBTASK = (
    sa.select(tasks.c.seq).where(tasks.c.parent_id == sa.bindparam("parent"), tasks.c.status.in_(RELEASED)).limit(1)
)


def wake(transaction: Transaction, which: sa.ColumnElement[bool]) -> None:
    """Make waiting tasks due now. One whose step is running becomes due as soon as that step ends."""
    transaction.execute(_WAKE.where(which), {"now": transaction.now})
    transaction.made_work_due = True


def wake_task(transaction: Transaction, task_id: str) -> None:
    transaction.execute(_WAKE_ONE, {"now": transaction.now, "task": task_id})
    transaction.made_work_due = True


class Scheduler:
    """Moves subtasks through their gates, node queues and slots, within one transaction."""

    def __init__(self, transaction: Transaction, journal: Journal, cap: int) -> None:
        self._transaction = transaction
        self._execute = transaction.execute
        self._journal = journal
        self._cap = cap

    def add_subtasks(self, parent: Row, subtasks: Sequence[NewSubtask], bulk: bool) -> None:
        """Create them behind their gates. Raise UnreadableError, with nothing done, if `parent` cannot be read."""
        options, caller = formats.OPTIONS.read(parent.options), formats.CALLER.read(parent.caller)
        approved, unapproved = set(options.approve_wipes), formats.OPTIONS.write(replace(options, approve_wipes=()))
        alike = {"caller": formats.CALLER.write(replace(caller, user=None)), "options": unapproved, "bulk": bulk}
        rows = [self._new_row(parent, subtask) | alike for subtask in subtasks]
        for row in rows:
            if row["node_name"] in approved:
                row["options"] = formats.OPTIONS.write(replace(options, approve_wipes=(row["node_name"],)))
        self._insert(parent, rows, subtasks)

    def add_failure(self, parent: Row, reason: str) -> None:
        """Give the root a subtask that is born failed, so that it cannot end as a success."""
        subtask = NewSubtask(parent.action, parent.pool, refusal=reason)
        alike = {"caller": formats.CALLER.write(Caller()), "options": parent.options, "bulk": False}
        self._insert(parent, [self._new_row(parent, subtask) | alike], [subtask])

    def _insert(self, parent: Row, rows: list[dict[str, Any]], subtasks: Sequence[NewSubtask]) -> None:
        if rows:
            self._execute(tasks.insert(), rows)
        for row, subtask in zip(rows, subtasks, strict=True):
            if subtask.refusal:
                self.tell_task_and_parent(row["id"], parent.id, subtask.node_name, subtask.refusal)

    def let_later_roots_queue(self, root_id: str, unqueued_ref: str | None) -> None:
        if unqueued_ref is not None:
            self._execute(tasks.update().where(tasks.c.id == root_id).values(unqueued_ref=None))
            first = sa.select(sa.func.min(tasks.c.seq)).where(tasks.c.unqueued_ref == unqueued_ref)
            if (sequence := self._execute(first).scalar()) is not None:
                wake(self._transaction, tasks.c.seq == sequence)

    def open_gate(self, parent_id: str, gate: int, most: int) -> bool:
        """Let the first `most` subtasks through. Return whether any are left behind the gate."""
        behind = self._execute(_BEHIND_GATE, {"parent": parent_id, "number": gate, "most": most + 1}).all()
        opened = behind[:most]
        self._set([row.seq for row in opened], status=TaskStatus.QUEUED)
        self._start([row.seq for row in opened if row.node_name is None])
        heads = self.hand_over([row.node_name for row in opened if row.node_name is not None])
        for row in opened:
            if row.node_name is not None and (head := heads[row.node_name]).id != row.id:
                self._journal.add(row.id, row.node_name, f"Waiting for task {head.parent_id}, which holds this node.")
        return len(behind) > most

    def hand_over(self, node_names: Collection[str]) -> dict[str, Row]:
        """Give each node's lock to the head of its queue, if that is through its gate. Return the heads."""
        heads: dict[str, Row] = {}
        for names in batches(list(node_names)):
            heads |= {row.node_queue: row for row in self._execute(_HEADS, {"names": names})}
        next_up = [row for row in heads.values() if row.status == TaskStatus.QUEUED and row.node_lock is None]
        self._start([row.seq for row in next_up if row.slot is None], node_lock=tasks.c.node_queue)
        self._set([row.seq for row in next_up if row.slot], node_lock=tasks.c.node_queue, slot=_SLOT_WANTED)
        self.fill_slots()
        return heads

    def fill_slots(self) -> None:
        if self._execute(_FIRST_WANTING_A_SLOT).first() is not None:
            held = self._execute(sa.select(sa.func.count()).where(tasks.c.slot == _SLOT_HELD)).scalar_one()
            self._start(self._execute(_WANTING_SLOTS.limit(max(self._cap - held, 0))).scalars().all(), slot=_SLOT_HELD)

    def drop_unstarted(self, which: sa.ColumnElement[bool], reason: str) -> list[Row]:
        """End the subtasks that have run no step, and so need no cleaning up."""
        unstarted = (
            which & tasks.c.parent_id.is_not(None) & tasks.c.status.in_((TaskStatus.REQUESTED, TaskStatus.QUEUED))
        )
        ending = tasks.update().where(unstarted).returning(tasks.c.id, tasks.c.parent_id, tasks.c.node_name)
        ended = FREED | {"status": TaskStatus.TERMINATED, "result": ResultStatus.FAILURE, "untouched": True}
        values = ended | {"run": formats.RUN.write(Run(failure=reason)), "updated": self._transaction.now}
        dropped: list[Row] = list(self._execute(ending.values(values)))
        for row in dropped:
            self.tell_task_and_parent(row.id, row.parent_id, row.node_name, reason)
        if dropped:
            self.hand_over({row.node_name for row in dropped if row.node_name})
        return dropped

    def apply_charge(self, charge: Charge, times: int) -> None:
        """Call this before the failed subtasks' slots are handed on, or one more node would start."""
        spending = tasks.update().where(tasks.c.id == charge.root_id, tasks.c.failures_left.is_not(None))
        spending = spending.values(failures_left=tasks.c.failures_left - times).returning(tasks.c.failures_left)
        if (self._execute(spending).scalar() or 0) < 0:
            self.drop_unstarted(tasks.c.parent_id == charge.root_id, charge.if_overdrawn)

    def wake_idle_parents(self, parent_ids: Collection[str]) -> None:
        """Wake the roots that have no released subtask left to wait for."""
        for parent_id in parent_ids:
            if self._execute(_A_RELEASED_SUBTASK, {"parent": parent_id}).first() is None:
                wake_task(self._transaction, parent_id)

    def _start(self, sequences: Sequence[int], **values: Any) -> None:
        """Make the subtasks due. They stay `queued` until claimed, so a cancel or a spent budget can drop them."""
        self._set(sequences, due_at=self._transaction.now, **values)
        self._transaction.made_work_due |= bool(sequences)

    def _set(self, sequences: Sequence[int], **values: Any) -> None:
        for batch in batches(sequences):
            self._execute(tasks.update().where(tasks.c.seq.in_(batch)).values(updated=self._transaction.now, **values))

    def tell_task_and_parent(self, task_id: str, parent_id: str | None, node_name: str | None, failure: str) -> None:
        self._journal.add(task_id, node_name, failure, error=True)
        if parent_id:
            self._journal.add(parent_id, node_name, f"{node_name}: {failure}" if node_name else failure, error=True)

    def _new_row(self, parent: Row, subtask: NewSubtask) -> dict[str, Any]:
        refused = subtask.refusal is not None
        return {
            "id": str(uuid4()),
            "parent_id": parent.id,
            "action": subtask.action,
            "node_name": subtask.node_name,
            "oob_type": subtask.oob_type,
            "design_ref": parent.design_ref,
            "secret_ref": parent.secret_ref,
            "design_digest": subtask.design_digest or parent.design_digest,
            "images": parent.images,
            "status": TaskStatus.COMPLETE if refused else TaskStatus.REQUESTED,
            "result": ResultStatus.FAILURE if refused else ResultStatus.INCOMPLETE,
            "run": formats.RUN.write(Run(failure=subtask.refusal, progress=subtask.progress, stages=subtask.stages)),
            "created": self._transaction.now,
            "pool": subtask.pool,
            "woken": False,
            "untouched": refused,
            "gate": subtask.gate,
            "node_queue": None if refused else subtask.node_name,
            "slot": _SLOT_LATER if subtask.capped and not refused else None,
        }
