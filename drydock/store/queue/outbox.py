"""The events that wait for the webhooks' receivers, and how far each receiver has come.

An event is stored in the transaction that makes it true, so none is lost and none is false. Those transactions are
exclusive, which makes the events' numbers their order.
"""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from uuid import NAMESPACE_URL, uuid4, uuid5

import sqlalchemy as sa

from drydock.objects.events.kinds import Event, events_dropped, task_ended
from drydock.objects.tasks import TaskReport
from drydock.store.database import Database, Transaction
from drydock.store.queue.rows import SUMMARIES, summary_from, task_from
from drydock.store.tables import messages, outbox, receivers, tasks

MAX_BACKLOG = 100_000
_ERRORS_QUOTED = 20
# Orchestrators may have different lists for a while, as during a restart of each in turn.
_FORGOTTEN_SECONDS = 86_400
_WATCHED_SECONDS = 300

_NEWEST = sa.select(sa.func.coalesce(sa.func.max(outbox.c.number), 0))
_ANY_RECEIVER = sa.select(receivers.c.name).limit(1)
_NEXT = sa.select(outbox).where(outbox.c.number > sa.bindparam("after")).order_by(outbox.c.number).limit(1)


@dataclass(frozen=True, slots=True)
class Delivery:
    """One event, ready to be sent."""

    number: int
    id: str
    body: str


@dataclass(frozen=True, slots=True)
class Backlog:
    """What one receiver has yet to take."""

    events: int
    seconds: float
    """The age of the oldest."""


def publish(transaction: Transaction, events: Sequence[Event] = (), ended: Collection[str] = ()) -> None:
    """Store the events, and then one for each of the root tasks `ended`, whose rows and messages are complete."""
    if not (events or ended) or transaction.execute(_ANY_RECEIVER).first() is None:
        return
    rows, number = [], transaction.execute(_NEWEST).scalar_one()
    for event in (*events, *(_end_of(transaction, task_id) for task_id in ended)):
        number, event_id = number + 1, str(uuid4())
        body = _body(event, event_id, number, transaction.now)
        rows.append({"number": number, "id": event_id, "time": transaction.now, "body": body})
    transaction.execute(outbox.insert(), rows)
    transaction.execute(outbox.delete().where(outbox.c.number <= number - MAX_BACKLOG))


class Outbox:
    """The senders' side. Each receiver is served by one orchestrator at a time, under a lease."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def enrol(self, names: Collection[str]) -> None:
        """Start new receivers at the present, and forget the others once no orchestrator serves them any more."""
        with self._database.write() as transaction:
            execute, now = transaction.execute, transaction.now
            is_idle = receivers.c.lease_until < now - _FORGOTTEN_SECONDS
            execute(receivers.delete().where(receivers.c.name.not_in(names), is_idle))
            if self._database.is_sqlite:  # It has one orchestrator, so any holder is dead.
                execute(receivers.update().values(holder=None))
            newest = execute(_NEWEST).scalar_one()
            for name in set(names) - set(execute(sa.select(receivers.c.name)).scalars()):
                execute(receivers.insert().values(name=name, delivered=newest, lease_until=now))

    def hold(self, name: str, holder: str, seconds: float, delivered: int = 0) -> int | None:
        """Take or renew the lease, and note what was `delivered`. Return the receiver's place, or None if refused."""
        with self._database.write(exclusive=False) as transaction:
            own, place = receivers.c.holder == holder, receivers.c.delivered
            is_free = own | receivers.c.holder.is_(None) | (receivers.c.lease_until < transaction.now)
            values = {
                "holder": holder,
                "lease_until": transaction.now + seconds,
                "delivered": sa.case((place < delivered, delivered), else_=place),
            }
            taking = receivers.update().where(receivers.c.name == name, is_free).values(values)
            return transaction.execute(taking.returning(place)).scalar()

    def release(self, name: str, holder: str) -> None:
        with self._database.write(exclusive=False) as transaction:
            own = receivers.update().where(receivers.c.name == name, receivers.c.holder == holder)
            transaction.execute(own.values(holder=None))

    def next_after(self, number: int) -> Delivery | None:
        """If the next events have made way for newer ones, return one that says so, numbered as the last of them."""
        with self._database.glance() as connection:
            row = connection.execute(_NEXT, {"after": number}).first()
        if row is None:
            return None
        if row.number == number + 1:
            return Delivery(row.number, row.id, row.body)
        last, event_id = row.number - 1, str(uuid5(NAMESPACE_URL, f"{number}/{row.id}"))
        return Delivery(last, event_id, _body(events_dropped(number + 1, last), event_id, last, row.time))

    def backlogs(self) -> dict[str, Backlog]:
        """By the name of each receiver that an orchestrator serves, or did a moment ago."""
        waiting = sa.select(outbox.c.time).where(outbox.c.number > receivers.c.delivered)
        oldest = waiting.order_by(outbox.c.number).limit(1).scalar_subquery()
        with self._database.read() as connection:
            now, newest = self._database.now(connection), connection.execute(_NEWEST).scalar_one()
            is_served = receivers.c.lease_until > now - _WATCHED_SECONDS
            found = connection.execute(sa.select(receivers.c.name, receivers.c.delivered, oldest).where(is_served))
            return {
                name: Backlog(min(newest - delivered, MAX_BACKLOG), now - (since or now))
                for name, delivered, since in found
            }


def _end_of(transaction: Transaction, task_id: str) -> Event:
    execute = transaction.execute
    task = task_from(execute(sa.select(tasks).where(tasks.c.id == task_id)).one())
    subtasks = tuple(map(summary_from, execute(SUMMARIES.where(tasks.c.parent_id == task_id))))
    errors = sa.select(messages.c.text).where(messages.c.task_id == task_id, messages.c.error).order_by(messages.c.seq)
    return task_ended(TaskReport(task, subtasks=subtasks), execute(errors.limit(_ERRORS_QUOTED)).scalars().all())


def _body(event: Event, event_id: str, number: int, time: float) -> str:
    timestamp = datetime.fromtimestamp(time, UTC).isoformat(timespec="milliseconds")
    head = {"id": event_id, "sequence": number, "type": event.type, "timestamp": timestamp}
    return json.dumps(head | {"summary": event.summary, "data": event.data})
