"""The orchestrators' side of the consoles. A BMC has one serial session, so a lease gives each console one holder."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.console.state import ConsoleState, Demand, Update
from drydock.objects.machines import NodeState
from drydock.store.cipher import Cipher
from drydock.store.console.transcripts import Source, Transcript
from drydock.store.database import Database, batches
from drydock.store.tables import attachments, consoles, mailboxes, nodes, tasks

# A mailbox is open from just before a machine is booted into the ramdisk. Other node drivers have only the state.
_BOOTING = sa.union(
    sa.select(mailboxes.c.node_name, mailboxes.c.task_id),
    sa.select(nodes.c.name, tasks.c.id).where(nodes.c.state == NodeState.DEPLOYING, tasks.c.node_lock == nodes.c.name),
)
_WATCHED = sa.select(attachments.c.node_name).where(attachments.c.until > sa.bindparam("now", type_=sa.Double))
_HELD = sa.select(
    *consoles.c["node_name", "state", "lease_until"], consoles.c.sealed_input.is_not(None).label("has_input")
)


class Holders:
    """Leases consoles to orchestrators, stores their output, and hands them their input."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def booting(self) -> dict[str, str]:
        """Return the subtask of each node that is being booted or installed."""
        with self._database.glance() as connection:
            return {row.node_name: row.task_id for row in connection.execute(_BOOTING)}

    def retrying(self, task_ids: Sequence[str]) -> set[str]:
        """Return those of the tasks whose step has failed, and is to be tried again."""
        has_failed = sa.select(tasks.c.id).where(tasks.c.run["failed_tries"].as_integer() > 0)
        found: set[str] = set()
        for batch in batches(task_ids):
            with self._database.glance() as connection:
                found.update(connection.scalars(has_failed.where(tasks.c.id.in_(batch))))
        return found

    def demands(self, booting: Mapping[str, str]) -> dict[str, Demand]:
        """By the name of each node whose console is wanted."""
        with self._database.glance() as connection:
            now = self._database.now(connection)
            watched = set(connection.scalars(_WATCHED, {"now": now}))
            found = connection.execute(_HELD).all() if watched or booting else ()
            held = {row.node_name: (ConsoleState(row.state), row.lease_until < now, row.has_input) for row in found}
        return {
            name: Demand(booting.get(name), name in watched, *held.get(name, (ConsoleState.CLOSED, True, False)))
            for name in watched | booting.keys()
        }

    def claim(self, names: Collection[str], holder: str, seconds: float) -> dict[str, bool]:
        """Take those that are free. Return, for each, whether its last holder died and may have left it open."""
        with self._database.write() as transaction:
            execute, is_named = transaction.execute, consoles.c.node_name.in_(names)
            lapsed = consoles.delete().where(is_named, consoles.c.lease_until < transaction.now)
            abandoned = {
                row.node_name: row.state for row in execute(lapsed.returning(*consoles.c["node_name", "state"]))
            }
            free = set(names) - set(execute(sa.select(consoles.c.node_name).where(is_named)).scalars())
            lease = {"holder": holder, "lease_until": transaction.now + seconds, "state": ConsoleState.CONNECTING}
            if free:
                execute(consoles.insert(), [lease | {"node_name": name} for name in free])
            return {name: abandoned.get(name) == ConsoleState.OPEN for name in free}

    def exchange(self, holder: str, seconds: float, updates: Mapping[str, Update]) -> dict[str, str]:
        """Renew the leases and store the updates. Return the input, if any, for each console that is still held."""
        with self._database.write() as transaction:
            execute, own = transaction.execute, consoles.update().where(consoles.c.holder == holder)
            # Keys that were typed before this process froze, or lost the database, must not arrive now.
            execute(own.where(consoles.c.lease_until < transaction.now).values(sealed_input=None))
            renewal = own.values(lease_until=transaction.now + seconds)
            held = execute(renewal.returning(consoles.c.node_name, consoles.c.sealed_input)).all()
            execute(own.where(consoles.c.sealed_input.is_not(None)).values(sealed_input=None))
            typed = {}
            for name, sealed in held:
                update, typed[name] = updates.get(name, Update()), ""
                with suppress(UnreadableError):
                    typed[name] = self._cipher.open(sealed).decode() if sealed else ""
                if update.text:
                    Transcript(self._cipher, name, Source.CONSOLE).append(transaction, update.text, update.task_id)
                if update.state:
                    execute(own.where(consoles.c.node_name == name).values(state=update.state, reason=update.reason))
            return typed

    def release(self, names: Collection[str], holder: str) -> None:
        with self._database.write() as transaction:
            transaction.execute(consoles.delete().where(consoles.c.holder == holder, consoles.c.node_name.in_(names)))

    def designs_for(self, name: str) -> list[str]:
        """Return the digests of the designs that may say how to reach the node's BMC, the most recent first."""
        # A task that was refused before its first step may have named a node that its design lacks.
        has_run = sa.select(tasks.c.design_digest).where(tasks.c.node_name == name, ~tasks.c.untouched)
        with self._database.read() as connection:
            digests = [
                connection.scalar(has_run.order_by(tasks.c.seq.desc()).limit(1)),
                connection.scalar(sa.select(nodes.c.design_digest).where(nodes.c.name == name)),
            ]
        return list(filter(None, digests))
