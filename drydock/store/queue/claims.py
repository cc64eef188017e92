"""Hands due work to orchestrators, under leases."""

from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from drydock.objects.boot_actions import Signal, SignalStatus
from drydock.objects.codec import UnreadableError
from drydock.objects.tasks import Family, TaskStatus
from drydock.objects.work import Claim
from drydock.store import formats
from drydock.store.cipher import Cipher
from drydock.store.database import Database, DatabaseUnavailableError, Transaction
from drydock.store.queue.family import family_of
from drydock.store.queue.rows import Row, whole_task_from
from drydock.store.queue.set_aside import set_aside
from drydock.store.records.locks import locks_of
from drydock.store.records.nodes import RECORDS, record_from, whole_record_from
from drydock.store.records.power import requests_of
from drydock.store.tables import mailboxes, nodes, orchestrators, signals, tasks

_NAMES = sa.bindparam("names", expanding=True, type_=sa.Text)
_SEQUENCES = sa.bindparam("sequences", expanding=True, type_=sa.BigInteger)
_DUE = (
    sa.select(tasks)
    .where(tasks.c.pool == sa.bindparam("in_pool"), tasks.c.bulk == sa.bindparam("is_bulk"))
    .where(tasks.c.due_at <= sa.bindparam("now"), tasks.c.set_aside.is_(None))
    .order_by(tasks.c.due_at)
    .limit(sa.bindparam("room"))
    .with_for_update(skip_locked=True)
)
_TAKE = (
    tasks.update()
    .where(tasks.c.seq.in_(_SEQUENCES))
    .values(
        lease=sa.bindparam("new_lease"),
        due_at=sa.bindparam("expiry"),
        woken=False,
        status=sa.case((tasks.c.status == TaskStatus.QUEUED, TaskStatus.RUNNING.value), else_=tasks.c.status),
    )
)
# Each batch of claims gets a new lease id, so a task that has one of these leases is ours.
_IS_OURS = tasks.c.seq.in_(_SEQUENCES) & tasks.c.lease.in_(sa.bindparam("leases", expanding=True, type_=sa.Text))
_OURS = sa.select(tasks.c.seq).where(_IS_OURS)
_RENEW = tasks.update().values(due_at=sa.bindparam("expiry")).returning(*tasks.c["seq", "id", "lease", "cancelled"])
_RENEW_UNLOCKED = _RENEW.where(tasks.c.seq.in_(_OURS.with_for_update(skip_locked=True).correlate(None)))
_SIGN_OFF = orchestrators.delete().where(orchestrators.c.id == sa.bindparam("orchestrator"))
_DEAD = sa.select(orchestrators.c.id).where(orchestrators.c.alive_until < sa.bindparam("now")).correlate(None)
_DROP_THE_DEAD = orchestrators.delete().where(orchestrators.c.id.in_(_DEAD.with_for_update(skip_locked=True)))
_RECORDS = RECORDS.add_columns(mailboxes.c.inbox).where(nodes.c.name.in_(_NAMES))
_RECORDS = _RECORDS.outerjoin(mailboxes, mailboxes.c.node_name == nodes.c.name)
_SIGNALS = sa.select(signals).where(signals.c.node_name.in_(_NAMES)).order_by(signals.c.position)
# There may be thousands, so each review takes a sample.
_SOME_SET_ASIDE = sa.select(tasks).where(tasks.c.set_aside.is_not(None)).order_by(sa.func.random()).limit(200)


class Claims:
    """Takes, renews and gives back the leases on tasks."""

    def __init__(self, database: Database, cipher: Cipher, cap: int) -> None:
        self._database = database
        self._cipher = cipher
        self._cap = cap

    def pools_in_use(self) -> list[str]:
        with self._database.read() as connection:
            return list(connection.scalars(sa.select(tasks.c.pool).where(tasks.c.due_at.is_not(None)).distinct()))

    def claim(self, room: Mapping[str, int], lease_seconds: float) -> tuple[list[Claim], float | None]:
        """Take up to `room[pool]` due tasks of each pool. Also return the seconds until more of them fall due."""
        lanes = tuple((pool, bulk) for pool in room for bulk in (False, True))
        with self._database.write(exclusive=False) as transaction:
            earliest = dict(zip(lanes, transaction.execute(_earliest_in(lanes)).one(), strict=True))
            due = {lane for lane, when in earliest.items() if when is not None and when <= transaction.now}
            rows = [row for pool, free in room.items() for row in self._due_rows(transaction, pool, free, due)]
            lease = uuid4().hex
            claims, unreadable = self._read(transaction, rows, lease)
            if claims:
                taken = {"sequences": [claim.task.sequence for claim in claims], "new_lease": lease}
                transaction.execute(_TAKE, taken | {"expiry": transaction.now + lease_seconds})
                earliest = dict(zip(lanes, transaction.execute(_earliest_in(lanes)).one(), strict=True))
            pause = min((when - transaction.now for when in earliest.values() if when is not None), default=None)
        if unreadable:
            # If the database is lost just now, the rows stay due, and the claims above must not be lost with it.
            with suppress(DatabaseUnavailableError), self._database.write() as transaction:
                set_aside(transaction, unreadable, self._cap)
        return claims, pause

    def review_set_aside(self) -> None:
        """Put back in the queue the tasks that this process can read, and the cancelled ones, which have yet to end."""
        with self._database.glance() as connection:
            rows = connection.execute(_SOME_SET_ASIDE).all()
        if rows:
            with self._database.write() as transaction:
                stuck = {row.seq for row, _ in self._read(transaction, rows, "")[1] if row.cancelled is None}
                back = tasks.c.seq.in_([row.seq for row in rows if row.seq not in stuck])
                returned = transaction.execute(tasks.update().where(back).values(set_aside=None))
                transaction.made_work_due = bool(returned.rowcount)

    def renew(self, orchestrator_id: str, held: Collection[Claim], lease_seconds: float) -> dict[tuple[str, str], bool]:
        """Extend the leases. Return, by task id and lease for those still held, whether the task is cancelled."""
        ours = _keys_of(held)
        with self._database.write_about(orchestrator_id) as transaction:
            execute, expiry = transaction.execute, transaction.now + lease_seconds
            execute(_SIGN_OFF, {"orchestrator": orchestrator_id})
            execute(_DROP_THE_DEAD, {"now": transaction.now})
            execute(orchestrators.insert(), {"id": orchestrator_id, "alive_until": expiry})
            renewed = list(execute(_RENEW_UNLOCKED, ours | {"expiry": expiry})) if held else []
            still_ours = set(execute(_OURS, ours).scalars()) if len(renewed) < len(held) else set()
        # Another transaction had these rows. To wait for one while holding others could deadlock.
        for sequence in still_ours - {row.seq for row in renewed}:
            with self._database.write(exclusive=False) as transaction:
                one = ours | {"sequences": [sequence], "expiry": transaction.now + lease_seconds}
                renewed += transaction.execute(_RENEW.where(_IS_OURS), one)
        return {(row.id, row.lease): row.cancelled is not None for row in renewed}

    def await_turn(self) -> None:
        """Return once an exclusive transaction has been had."""
        with self._database.write():
            pass

    def release(self, held: Collection[Claim]) -> None:
        """Give tasks back unchanged, for anybody to claim at once."""
        with self._database.write() as transaction:
            giving_back = tasks.update().where(_IS_OURS).values(lease=None, due_at=transaction.now)
            transaction.execute(giving_back, _keys_of(held))
            transaction.made_work_due = True

    def sign_off(self, orchestrator_id: str) -> None:
        with self._database.write_about(orchestrator_id) as transaction:
            transaction.execute(_SIGN_OFF, {"orchestrator": orchestrator_id})

    def live_orchestrators(self) -> int:
        with self._database.read() as connection:
            alive = orchestrators.c.alive_until >= self._database.now(connection)
            return connection.execute(sa.select(sa.func.count()).where(alive)).scalar_one()

    @staticmethod
    def _due_rows(transaction: Transaction, pool: str, free: int, due: Collection[tuple[str, bool]]) -> list[Row]:
        """Small tasks go first, but leave a large one half of the room."""
        rows: list[Row] = []
        for bulk in (False, True):
            room = (free + 1) // 2 if not bulk and (pool, True) in due else free - len(rows)
            if room and (pool, bulk) in due:
                rows += transaction.execute(
                    _DUE, {"in_pool": pool, "is_bulk": bulk, "now": transaction.now, "room": room}
                )
        return rows

    def _read(
        self, transaction: Transaction, rows: Sequence[Row], lease: str
    ) -> tuple[list[Claim], list[tuple[Row, str]]]:
        """Return a claim for each row that can be read, and the other rows with the reasons."""
        names = [row.node_name for row in rows if row.node_name]
        known = {row.name: row for row in transaction.execute(_RECORDS, {"names": names})} if names else {}
        expected: dict[str, list[Signal]] = defaultdict(list)
        for signal in transaction.execute(_SIGNALS, {"names": names}) if names else ():
            expected[signal.task_id].append(Signal(signal.action_id, signal.name, SignalStatus(signal.status)))
        locks = locks_of(transaction.connection, names) if names else {}
        power_requests = requests_of(transaction.connection, names) if names else {}
        claims, unreadable = [], []
        for row in rows:
            node, request = known.get(row.node_name), power_requests.get(row.node_name)
            try:
                # With an unknown record a task is refused. One that has begun to write waits for a reader instead.
                record = (whole_record_from if row.changed_node else record_from)(node) if node else None
                claim = Claim(
                    task=whole_task_from(row, self._cipher),
                    lease=lease,
                    pool=row.pool,
                    now=transaction.now,
                    late=transaction.now - row.due_at,
                    record=record,
                    inbox=formats.INBOX.read(node.inbox) if node and node.inbox else {},
                    signals=tuple(expected[row.id]),
                    family=Family() if row.parent_id else family_of(self._database, transaction, row),
                    lock=locks.get(row.node_name),
                    power_request=None if request is None else formats.POWER_REQUEST.read(request),
                )
                claims.append(claim)
            except (UnreadableError, ValueError, TypeError) as error:
                unreadable.append((row, str(error)))
        return claims, unreadable


def _keys_of(held: Collection[Claim]) -> dict[str, Any]:
    return {"sequences": [claim.task.sequence for claim in held], "leases": list({claim.lease for claim in held})}


@lru_cache(maxsize=256)
def _earliest_in(lanes: tuple[tuple[str, bool], ...]) -> sa.Select[*tuple[Any, ...]]:
    """Select the first due time of each lane, with one index probe each. GROUP BY would read every unfinished task."""
    first = sa.select(sa.func.min(tasks.c.due_at)).where(tasks.c.due_at.is_not(None), tasks.c.set_aside.is_(None))
    return sa.select(
        *(first.where(tasks.c.pool == pool, tasks.c.bulk == bulk).scalar_subquery() for pool, bulk in lanes)
    )
