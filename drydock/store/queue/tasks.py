"""Creates and cancels tasks."""

from collections.abc import Sequence
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from drydock.net.http import without_password
from drydock.objects.codec import UnreadableError
from drydock.objects.errors import ConflictError, NotFoundError
from drydock.objects.tasks import Caller, ResultStatus, Run, Task, TaskRequest, TaskStatus
from drydock.store import formats
from drydock.store.cipher import Cipher, fingerprint
from drydock.store.database import Database
from drydock.store.queue.admission import UNFINISHED, Scheduler, wake
from drydock.store.queue.journal import Journal
from drydock.store.queue.rows import Row, task_from, whole_task_from
from drydock.store.records.clusters import refuse_second_task
from drydock.store.records.plans import spend_plan
from drydock.store.tables import nodes, tasks

FIRST_POOL = "design"
"""Every root task begins by loading its design."""


class Tasks:
    """The writes that callers make to the task table."""

    def __init__(self, database: Database, cipher: Cipher, cap: int) -> None:
        self._database = database
        self._cipher = cipher
        self._cap = cap

    def create(
        self, request: TaskRequest, caller: Caller, idempotency_key: str | None = None, notes: Sequence[str] = ()
    ) -> Task:
        """Store a new root task. If the user has sent the same key and request before, return that task instead.

        `notes` become the task's first messages.
        """
        key = None if idempotency_key is None else _key_of(caller, idempotency_key)
        with self._database.write(
            exclusive=bool(key or notes or request.options.plan_id or request.options.cluster)
        ) as transaction:
            if key and (first := transaction.execute(sa.select(tasks).where(tasks.c.idempotency_key == key)).first()):
                if self._request_in(first) != request:
                    raise ConflictError(f"This Idempotency-Key was used for a different request, task {first.id}")
                return task_from(first)
            values = self._new_row(request, caller, transaction.now) | {"idempotency_key": key}
            if cluster := request.options.cluster:
                refuse_second_task(transaction, cluster.name)
                values |= {"cluster_lock": cluster.name, "unqueued_ref": fingerprint(str(values["design_ref"]))}
            if request.options.plan_id:
                values["design_digest"] = spend_plan(transaction, request.options.plan_id, str(values["id"]))
            journal = Journal(transaction)
            for note in notes:
                journal.add(str(values["id"]), None, note)
            journal.flush()
            transaction.made_work_due = True
            return task_from(transaction.execute(tasks.insert().returning(tasks), values).one())

    def posted_with(self, caller: Caller, idempotency_key: str) -> Task | None:
        with self._database.glance() as connection:
            found = sa.select(tasks).where(tasks.c.idempotency_key == _key_of(caller, idempotency_key))
            row = connection.execute(found).first()
        return task_from(row) if row else None

    def images_in_use(self) -> set[str]:
        """Return the digests that an unfinished task or a node's record names."""
        # An unfinished root is always due at some time, and it pins the images of all its subtasks.
        of_roots = sa.select(tasks).where(tasks.c.due_at.is_not(None), tasks.c.parent_id.is_(None))
        with self._database.read() as connection:
            pinned = {
                image.sha256 for row in connection.execute(of_roots) for image in (task_from(row).images or {}).values()
            }
            return pinned | set(filter(None, connection.scalars(sa.select(nodes.c.image_sha256).distinct())))

    def unreadable(self) -> dict[str, str]:
        """Return, by id, the reason for each unfinished task that an orchestrator or this process cannot read."""
        reasons = {}
        with self._database.read() as connection:
            for unfinished in (
                tasks.c.due_at.is_not(None) & tasks.c.node_queue.is_(None),
                tasks.c.node_queue.is_not(None),
            ):
                for row in connection.execute(sa.select(tasks).where(unfinished)):
                    try:
                        whole_task_from(row, self._cipher)
                        reasons[row.id] = row.set_aside
                    except UnreadableError as error:
                        reasons[row.id] = str(error)
        return {task_id: reason for task_id, reason in reasons.items() if reason}

    def request_of(self, task_id: str) -> TaskRequest:
        with self._database.read() as connection:
            row = _existing(connection, task_id)
        if row.parent_id is not None:
            raise ConflictError(f"Task {task_id} is a subtask of {row.parent_id}")
        return self._request_in(row)

    def cancel(self, task_id: str, user: str | None) -> None:
        """Stop the task and its subtasks. Those that have started clean up first. Repeating it changes nothing."""
        with self._database.write() as transaction:
            row = _existing(transaction.connection, task_id)
            if row.cancelled is not None:
                return
            if TaskStatus(row.status).is_final:
                raise ConflictError(f"Task {task_id} has already ended")
            journal = Journal(transaction)
            journal.add(task_id, row.node_name, f"Cancelled by {user}.")
            family = (tasks.c.id == task_id) | (tasks.c.parent_id == task_id)
            open_ones = family & tasks.c.status.in_(UNFINISHED)
            transaction.execute(tasks.update().where(open_ones).values(cancelled=transaction.now, cancelled_by=user))
            scheduler = Scheduler(transaction, journal, self._cap)
            dropped = scheduler.drop_unstarted(family, "cancelled before it started")
            # A task that was set aside is claimed once more: to clean up if it can be read, and otherwise to be ended.
            transaction.execute(tasks.update().where(open_ones).values(status=TaskStatus.TERMINATING, set_aside=None))
            wake(transaction, open_ones)
            scheduler.wake_idle_parents({subtask.parent_id for subtask in dropped})
            journal.flush()

    def _request_in(self, row: Row) -> TaskRequest:
        task = whole_task_from(row, self._cipher)
        return TaskRequest(task.action, task.design_ref, task.node_filter, task.options)

    def _new_row(self, request: TaskRequest, caller: Caller, now: float) -> dict[str, Any]:
        shown = without_password(request.design_ref)
        return {
            "id": str(uuid4()),
            "action": request.action,
            "design_ref": shown,
            "secret_ref": None if shown == request.design_ref else self._cipher.seal(request.design_ref.encode()),
            "node_filter": request.node_filter and formats.NODE_FILTER.write(dict(request.node_filter)),
            "options": formats.OPTIONS.write(request.options),
            "caller": formats.CALLER.write(caller),
            "status": TaskStatus.QUEUED,
            "result": ResultStatus.INCOMPLETE,
            "run": formats.RUN.write(Run()),
            "created": now,
            "pool": FIRST_POOL,
            "bulk": False,
            "due_at": now,
            "woken": False,
            "untouched": False,
            "unqueued_ref": fingerprint(shown) if request.queues_for_nodes else None,
        }


def _key_of(caller: Caller, idempotency_key: str) -> str:
    return fingerprint(f"{caller.user}\n{idempotency_key}")


def _existing(connection: sa.Connection, task_id: str) -> Row:
    row = connection.execute(sa.select(tasks).where(tasks.c.id == task_id)).first()
    if row is None:
        raise NotFoundError(f"Task {task_id} does not exist")
    return row
