"""Boot action signals, and the per-node key that opens them."""

import hmac
from collections.abc import Sequence
from dataclasses import dataclass, field

import sqlalchemy as sa

from drydock.objects.boot_actions import Signal, SignalStatus
from drydock.objects.errors import ConflictError
from drydock.objects.tasks import Task
from drydock.store.cipher import Cipher, fingerprint
from drydock.store.database import Database
from drydock.store.queue.admission import wake_task
from drydock.store.queue.journal import Journal
from drydock.store.queue.rows import whole_task_from
from drydock.store.tables import signals, tasks

_SIGNALS = sa.select(signals).order_by(signals.c.position)
_OF_NODE = _SIGNALS.where(signals.c.node_name == sa.bindparam("key"))
_OF_ACTION = _SIGNALS.where(signals.c.action_id == sa.bindparam("key"))
_TASK = sa.select(tasks).where(tasks.c.id == sa.bindparam("task"))
_ITS_TASK = sa.select(signals.c.task_id).where(signals.c.action_id == sa.bindparam("action")).scalar_subquery()
_LOCK_TASK = sa.select(tasks.c.id).where(tasks.c.id == _ITS_TASK).with_for_update()
_REPORT = (
    signals.update()
    .where(signals.c.action_id == sa.bindparam("action"), signals.c.status == SignalStatus.INCOMPLETE)
    .where(sa.exists().where(tasks.c.id == signals.c.task_id, tasks.c.node_lock.is_not(None)))
    .values(status=sa.bindparam("reported"))
    .returning(signals.c.task_id)
)


@dataclass(frozen=True, slots=True)
class ExpectedSignals:
    """A node's latest install, with the boot actions that it waits for."""

    task: Task
    signals: Sequence[Signal]
    key_hash: str = field(repr=False)

    def is_opened_by(self, key: str) -> bool:
        return hmac.compare_digest(self.key_hash, fingerprint(key))


class Signals:
    """Finds the signals that a node owes, and stores its reports."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def of_node(self, node_name: str) -> ExpectedSignals | None:
        return self._expected(_OF_NODE, node_name)

    def of_action(self, action_id: str) -> ExpectedSignals | None:
        return self._expected(_OF_ACTION, action_id)

    def report(self, action_id: str, status: SignalStatus, details: Sequence[tuple[str, bool]]) -> None:
        """Add `details`, each a text and whether it is an error, to the deploying task, and set the status."""
        # Details are events, and all events have one order.
        with self._database.write(exclusive=bool(details)) as transaction:
            transaction.execute(_LOCK_TASK, {"action": action_id})
            task_id = transaction.execute(_REPORT, {"action": action_id, "reported": status}).scalar()
            if task_id is None:
                raise ConflictError(f"Action {action_id} status finalized, not available for update.")
            journal = Journal(transaction)
            for text, error in details:
                journal.add_about(task_id, "bootaction", action_id, text, error=error)
            journal.flush()
            wake_task(transaction, task_id)

    def _expected(self, query: sa.Executable, key: str) -> ExpectedSignals | None:
        with self._database.read() as connection:
            found = connection.execute(query, {"key": key}).all()
            row = connection.execute(_TASK, {"task": found[0].task_id}).first() if found else None
        if row is None:
            return None
        return ExpectedSignals(
            whole_task_from(row, self._cipher),
            [Signal(signal.action_id, signal.name, SignalStatus(signal.status)) for signal in found],
            found[0].key_hash,
        )
