"""The locks that people put on nodes."""

from collections.abc import Collection

import sqlalchemy as sa

from drydock.objects.errors import NotFoundError
from drydock.objects.machines import NodeLock
from drydock.store.database import Database
from drydock.store.queue.admission import wake_task
from drydock.store.queue.journal import announce
from drydock.store.tables import locks, tasks

_ALL = sa.select(locks)
_OF_NODES = _ALL.where(locks.c.node_name.in_(sa.bindparam("names", expanding=True, type_=sa.Text)))


class Locks:
    """Reads, sets and lifts node locks."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> dict[str, NodeLock]:
        with self._database.glance() as connection:
            return locks_of(connection)

    def find(self, name: str) -> NodeLock | None:
        with self._database.glance() as connection:
            return locks_of(connection, [name]).get(name)

    def lock(self, name: str, reason: str, user: str | None) -> tuple[NodeLock, str | None]:
        """Replace any lock that the node has. Also return the id of the task that holds the node, which is woken."""
        with self._database.write() as transaction:
            lock = NodeLock(reason, user, transaction.now)
            transaction.execute(locks.delete().where(locks.c.node_name == name))
            transaction.execute(locks.insert().values(node_name=name, reason=reason, user_name=user, since=lock.since))
            announce(transaction, name, "locked", user, reason)
            holder = transaction.execute(sa.select(tasks.c.id, tasks.c.parent_id).filter_by(node_lock=name)).first()
            if holder:
                wake_task(transaction, holder.id)
            return lock, holder.parent_id if holder else None

    def unlock(self, name: str, user: str | None) -> None:
        with self._database.write() as transaction:
            if not transaction.execute(locks.delete().where(locks.c.node_name == name)).rowcount:
                raise NotFoundError(f"Node {name} is not locked")
            announce(transaction, name, "unlocked", user)


def locks_of(connection: sa.Connection, names: Collection[str] | None = None) -> dict[str, NodeLock]:
    found = connection.execute(_ALL) if names is None else connection.execute(_OF_NODES, {"names": list(names)})
    return {row.node_name: NodeLock(row.reason, row.user_name, row.since) for row in found}
