"""Stores what steps decided: each one's progress and effects together, and only under its lease."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, assert_never

import sqlalchemy as sa

from drydock.objects import clusters, effects
from drydock.objects.erasure.certificates import Certify
from drydock.objects.events.kinds import Event, node_state_changed
from drydock.objects.limits.scope import SavePlacement
from drydock.objects.machines import NodeRecord, NodeState, PowerState
from drydock.objects.tasks import Caller, ResultStatus, Task, TaskStatus
from drydock.objects.work import Charge, Continue, End, Settlement, Transition
from drydock.store import formats
from drydock.store.cipher import Cipher, fingerprint
from drydock.store.database import Database, Transaction
from drydock.store.queue.admission import FREED, Scheduler
from drydock.store.queue.backlog import Backlog
from drydock.store.queue.journal import Journal
from drydock.store.queue.outbox import publish
from drydock.store.queue.rows import Row
from drydock.store.records import certificates
from drydock.store.records.bmcs import save_bmc
from drydock.store.records.clusters import apply_to_cluster, membership_conflict
from drydock.store.records.designs import save_design
from drydock.store.records.hardware import save_reading
from drydock.store.records.locks import locks_of
from drydock.store.records.mailboxes import close_mailboxes
from drydock.store.records.nodes import RecordWriter, is_new_work, undeclared_change
from drydock.store.records.placements import save_placement
from drydock.store.records.power import replace_request
from drydock.store.records.snapshots import apply_to_snapshots
from drydock.store.tables import build_data, mailboxes, ramdisks, signals, tasks

_HELD = (
    sa.select(*tasks.c["seq", "lease", "cancelled", "unqueued_ref"])
    .where(tasks.c.seq.in_(sa.bindparam("sequences", expanding=True)))
    .with_for_update()
)
_UPDATE = tasks.update().where(tasks.c.seq == sa.bindparam("sequence"))
# `woken` is read here, at the last moment, since another result in the same batch may have set it.
_CONTINUE = _UPDATE.values(
    due_at=sa.case(
        (tasks.c.woken, sa.bindparam("due_if_woken", type_=sa.Double)), else_=sa.bindparam("due", type_=sa.Double)
    )
)
_SEND_ORDER = mailboxes.update().where(mailboxes.c.node_name == sa.bindparam("name")).returning(mailboxes.c.token_hash)
_RAMDISK_TOKEN = sa.select(ramdisks.c.token_hash).where(ramdisks.c.node_name == sa.bindparam("name"))
_DROP_RAMDISK = ramdisks.delete().where(ramdisks.c.node_name == sa.bindparam("name"))
_DROP_SIGNALS = signals.delete().where(signals.c.node_name == sa.bindparam("name"))
_OPEN_MAILBOX, _EXPECT_SIGNAL, _SAVE_BUILD_DATA = mailboxes.insert(), signals.insert(), build_data.insert()


class Settlements:
    """Commits the results of steps."""

    def __init__(self, database: Database, cipher: Cipher, cap: int) -> None:
        self._database = database
        self._cipher = cipher
        self._cap = cap

    def commit(self, settlements: Sequence[Settlement]) -> list[Settlement]:
        """Store them in one transaction. Return those refused because their lease has passed to somebody else."""
        with self._database.write() as transaction:
            sequences = [settlement.claim.task.sequence for settlement in settlements]
            held = {(row.seq, row.lease): row for row in transaction.execute(_HELD, {"sequences": sequences})}
            batch = _Batch(transaction, self._cipher, self._cap)
            lost = []
            for settlement in settlements:
                if row := held.get((settlement.claim.task.sequence, settlement.claim.lease)):
                    batch.add(settlement, row)
                else:
                    lost.append(settlement)
            batch.finish()
            return lost

    def apply_cap(self) -> None:
        """Start the subtasks that fit under the cap, which may have been raised since they began to wait."""
        with self._database.write() as transaction:
            Scheduler(transaction, Journal(transaction), self._cap).fill_slots()


class _Batch:
    """The results of one transaction, gathered so that many rows share a statement."""

    def __init__(self, transaction: Transaction, cipher: Cipher, cap: int) -> None:
        self._transaction = transaction
        self._execute = transaction.execute
        self._cipher = cipher
        self._journal = Journal(transaction)
        self._scheduler = Scheduler(transaction, self._journal, cap)
        self._backlog = Backlog(transaction, self._scheduler)
        self._records = RecordWriter(transaction)
        self._continued: list[dict[str, Any]] = []
        self._ended: list[dict[str, Any]] = []
        self._ended_tasks: list[tuple[Task, Row]] = []
        self._charges: Counter[Charge] = Counter()
        self._continued_roots: list[str] = []
        self._closed_mailboxes: list[str] = []
        self._events: list[Event] = []

    def add(self, settlement: Settlement, row: Row) -> None:
        claim, transition = settlement.claim, settlement.transition
        task, record = claim.task, claim.record
        if isinstance(transition, Continue) and self._is_overtaken(settlement, row):
            # The step might be about to order a wipe. Dropping its outcome is like a crash: it runs again.
            transition = Continue(task.run, (), claim.pool, claim.now - claim.late)
        elif conflict := self._conflict_in(transition, record):
            transition = settlement.if_refused(conflict)
        for effect in transition.effects:
            self._apply(task, record, effect)
            record = effect.record if isinstance(effect, effects.SaveNode) else record
        if transition.charge:
            self._charges[transition.charge] += 1
        newly_failed = transition.run.failure is not None and task.run.failure is None
        if task.node_name and (newly_failed or isinstance(transition, End) or transition.run.stages != task.run.stages):
            self._closed_mailboxes.append(task.node_name)
        if task.parent_id is None and (newly_failed or isinstance(transition, End)):
            self._backlog.abandon(task.id, "the task itself has failed")
        values = {"sequence": row.seq, "run": formats.RUN.write(transition.run), "updated": self._transaction.now}
        if isinstance(transition, End):
            self._end(task, row, transition, values)
        else:
            early = min(transition.due, self._transaction.now) if transition.wakes_early else transition.due
            due = {"due": transition.due, "due_if_woken": early}
            self._continued.append(values | due | {"lease": None, "pool": transition.pool})
            self._continued_roots += [] if task.parent_id else [task.id]

    def finish(self) -> None:
        for statement, rows in ((_CONTINUE, self._continued), (_UPDATE, self._ended)):
            if rows:
                self._execute(statement, rows)
        close_mailboxes(self._transaction, self._closed_mailboxes)
        for root_id in self._continued_roots:
            self._backlog.advance(root_id)
        for charge, times in self._charges.items():
            self._scheduler.apply_charge(charge, times)
        for task, row in self._ended_tasks:
            if task.parent_id is None:
                self._scheduler.drop_unstarted(tasks.c.parent_id == task.id, "not started: its parent task ended")
                self._scheduler.let_later_roots_queue(task.id, row.unqueued_ref)
        if freed := [task.node_name for task, _ in self._ended_tasks if task.node_name]:
            self._scheduler.hand_over(freed)
        self._scheduler.wake_idle_parents({task.parent_id for task, _ in self._ended_tasks if task.parent_id})
        self._records.flush()
        self._journal.flush()
        publish(self._transaction, self._events, [task.id for task, _ in self._ended_tasks if task.parent_id is None])

    def _is_overtaken(self, settlement: Settlement, row: Row) -> bool:
        """Whether a cancel, or a lock that would have stopped its order, came while the step ran."""
        claim = settlement.claim
        if row.cancelled is not None and claim.task.cancelled is None:
            return True
        orders = any(
            isinstance(effect, effects.SendOrder)
            or (isinstance(effect, effects.SaveNode) and is_new_work(claim.record, effect.record))
            for effect in settlement.transition.effects
        )
        name = claim.task.node_name or ""
        return orders and claim.lock is None and bool(locks_of(self._transaction.connection, [name]))

    def _end(self, task: Task, row: Row, end: End, values: dict[str, Any]) -> None:
        was_stopped = task.cancelled is not None and end.result is not ResultStatus.SUCCESS
        status = TaskStatus.TERMINATED if was_stopped else TaskStatus.COMPLETE
        self._ended.append(values | FREED | {"status": status, "result": end.result})
        self._ended_tasks.append((task, row))
        if task.parent_id and end.run.failure:
            text = f"{task.node_name}: {end.run.failure}" if task.node_name else end.run.failure
            self._journal.add(task.parent_id, task.node_name, text, error=True)

    def _conflict_in(self, transition: Transition, before: NodeRecord | None) -> str | None:
        if taken := membership_conflict(self._transaction, transition.effects):
            return taken
        for effect in transition.effects:
            if isinstance(effect, effects.SaveNode):
                # A record that this release cannot read in full is never written over.
                is_strict = effect.strict or NodeState.UNKNOWN in (effect.record.state, before and before.state)
                undeclared = undeclared_change(before, effect.record) if is_strict else None
                if conflict := undeclared or self._records.conflict(before, effect.record):
                    return conflict
                before = effect.record
        return None

    def _save_node(self, task: Task, before: NodeRecord | None, record: NodeRecord) -> None:
        if undeclared := undeclared_change(before, record):
            self._journal.add(task.id, task.node_name, f"Warning: {undeclared}. The driver's word was taken.")
        if is_new_work(before, record):
            self._execute(_UPDATE, {"sequence": task.sequence, "changed_node": True})
        if (state := before.state if before else None) is not record.state:
            self._events.append(node_state_changed(record.name, state, record.state, task.parent_id or task.id))
        self._records.save(before, record)

    def _save_power(self, name: str, record: NodeRecord | None, seen: effects.SavePower) -> None:
        replace_request(self._transaction, name, seen.request)
        if record and record.power is not seen.power and record.state is not NodeState.UNKNOWN:
            self._records.save(record, record.model_copy(update={"power": seen.power}))
        if seen.power is PowerState.OFF:
            self._execute(_DROP_RAMDISK, {"name": name})

    def _apply(self, task: Task, before: NodeRecord | None, effect: effects.Effect) -> None:  # noqa: C901 - one flat case per effect.
        own = {"node_name": task.node_name, "task_id": task.id}
        match effect:
            case effects.Say(text, error):
                self._journal.add(task.id, task.node_name, text, error=error)
            case effects.SaveNode(record):
                self._save_node(task, before, record)
            case effects.SavePower():
                self._save_power(task.node_name or "", before, effect)
            case effects.SaveHardware(reading):
                save_reading(self._transaction, task.node_name or "", reading)
            case effects.SaveBmc():
                save_bmc(self._transaction, self._cipher, task.node_name or "", effect)
            case effects.Announce(event):
                caller = self._execute(sa.select(tasks.c.caller).where(tasks.c.id == task.parent_id)).scalar_one()
                self._journal.add_event(
                    task.id, task.node_name or "", event, formats.CALLER.salvage(caller, Caller()).user
                )
            case effects.Publish(published):
                self._events.append(published)
            case effects.SaveBuildData(generator, data_format, content):
                data = {"generator": generator, "data_format": data_format, "content": content}
                self._execute(_SAVE_BUILD_DATA, own | data | {"collected": self._transaction.now})
            case effects.OpenMailbox():
                close_mailboxes(self._transaction, [task.node_name or ""])
                self._execute(_OPEN_MAILBOX, own | {"inbox": formats.INBOX.write({})})
            case effects.SendOrder(order):
                sealed = self._cipher.seal(formats.ORDER.write_text(dict(order)).encode())
                sent = self._execute(_SEND_ORDER, {"name": task.node_name, "sealed_order": sealed})
                self._transaction.news.update(filter(None, sent.scalars()))
            case effects.WakeRamdisk():
                self._transaction.news.update(self._execute(_RAMDISK_TOKEN, {"name": task.node_name}).scalars())
            case effects.ForgetRamdisk():
                self._execute(_DROP_RAMDISK, {"name": task.node_name})
            case effects.ExpectSignals(key, expected):
                self._execute(_DROP_SIGNALS, {"name": task.node_name})
                for position, signal in enumerate(expected):
                    values = {"action_id": signal.action_id, "name": signal.name, "status": signal.status}
                    self._execute(_EXPECT_SIGNAL, own | values | {"position": position, "key_hash": fingerprint(key)})
            case effects.DropSignals():
                self._execute(_DROP_SIGNALS, {"name": task.node_name})
            case effects.PinDesign(digest, snapshot):
                save_design(self._transaction, self._cipher, digest, snapshot)
                self._execute(tasks.update().where(tasks.c.id == task.id).values(design_digest=digest))
            case effects.PinImages(images):
                self._execute(_UPDATE, {"sequence": task.sequence, "images": list(map(formats.IMAGE.write, images))})
            case effects.QueueSubtasks(subtasks, max_failures):
                self._backlog.queue_subtasks(task.id, subtasks, max_failures)
            case effects.DropSubtasks(reason, gates):
                behind = sa.true() if gates is None else tasks.c.gate.in_(gates)
                self._scheduler.drop_unstarted((tasks.c.parent_id == task.id) & behind, reason)
            case SavePlacement(placement):
                save_placement(self._transaction, task.node_name or "", placement)
            case Certify():
                certificates.issue(self._transaction, self._cipher, task, effect)
            case effects.OpenGate(gate):
                self._backlog.open_gate(task.id, gate)
            case (
                clusters.SaveCluster()
                | clusters.SaveClusterSecrets()
                | clusters.SaveMembers()
                | clusters.ReleaseMember()
                | clusters.LoseMember()
            ):
                apply_to_cluster(self._transaction, self._cipher, self._journal, task.id, effect)
            case clusters.SaveSnapshotPiece() | clusters.KeepSnapshot() | clusters.DropSnapshots():
                apply_to_snapshots(self._transaction, self._cipher, effect)
            case _:
                assert_never(effect)
