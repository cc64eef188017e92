"""The booting machine's side of the mailboxes. This is the node drivers' `Mailroom`."""

from collections.abc import Callable, Collection, Mapping, Sequence
from functools import cache
from typing import Any

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.console.text import last_screenful
from drydock.objects.identity import Kind
from drydock.objects.machines import NodeRecord
from drydock.objects.mail import Admission, BootedMachine, Ramdisk, Sighting, Standby
from drydock.store import formats
from drydock.store.cipher import Cipher, fingerprint
from drydock.store.console.transcripts import Source, Transcript
from drydock.store.database import Database, Transaction, batches
from drydock.store.queue.admission import wake_task
from drydock.store.queue.rows import Row
from drydock.store.records.nodes import RECORDS, Nodes, record_from
from drydock.store.tables import (
    consoles,
    flashes,
    identifiers,
    locks,
    mailboxes,
    nodes,
    ramdisks,
    sightings,
    tasks,
    transcripts,
    turned_away,
)

# Anybody on the provisioning network can add a sighting, so the oldest make way.
MAX_SIGHTINGS = 2000
_MACS_OF_A_MACHINE = 16
_PIECES_OF_A_SCREEN = 100
# For all agents together, so that logs leave the database to the installs' own steps.
_LOG_WRITES_A_SECOND = 20
# Twice the longest self-test, so that the machine is still remembered when it has restarted.
_TURNED_AWAY_SECONDS = 1800
# An agent in the ramdisk calls every two seconds.
_SILENT_SECONDS = 6

_BOX = sa.select(*mailboxes.c["node_name", "task_id", "token_hash", "inbox"])
_BY_NODE = _BOX.where(mailboxes.c.node_name == sa.bindparam("node"))
_BY_TOKEN = _BOX.where(mailboxes.c.token_hash == sa.bindparam("hash"))
_CLOSE = mailboxes.delete().where(mailboxes.c.node_name.in_(sa.bindparam("names", expanding=True)))
_ACTION = _BY_NODE.with_only_columns(tasks.c.action).where(tasks.c.id == mailboxes.c.task_id)
_ORDER = sa.select(mailboxes.c.sealed_order).where(mailboxes.c.token_hash == sa.bindparam("hash"))
_EXPECTED = RECORDS.where(nodes.c.name.in_(sa.select(mailboxes.c.node_name).where(mailboxes.c.token_hash.is_(None))))
_IDENTIFIED = sa.exists().where(identifiers.c.node_name == nodes.c.name)
_ANONYMOUS = _EXPECTED.where(~_IDENTIFIED)
_WITHOUT_MAC = _EXPECTED.where(~_IDENTIFIED.where(identifiers.c.identifier.startswith(f"{Kind.MAC} "))).limit(1)
_HOLDERS = locks.c.node_name, tasks.c.node_lock, flashes.c.node_name
_IS_HELD = sa.or_(*(sa.exists().where(holder == nodes.c.name) for holder in _HOLDERS))
_BOOTED_WITH = RECORDS.add_columns(_IS_HELD.label("is_held")).where(
    nodes.c.name.in_(sa.select(ramdisks.c.node_name).where(ramdisks.c.token_hash == sa.bindparam("hash")))
)
_DELIVER = mailboxes.update().where(mailboxes.c.node_name == sa.bindparam("node"))
_OF_TOKEN = ramdisks.update().where(ramdisks.c.token_hash == sa.bindparam("hash"))
_STILL_WANTED = _BY_TOKEN.where(sa.exists().where(tasks.c.id == mailboxes.c.task_id, tasks.c.cancelled.is_(None)))
_UNKNOWN_MACHINES = "unknown machines"


class Mailboxes:
    """Passes messages and orders between a booting machine and the task that expects it."""

    def __init__(self, database: Database, cipher: Cipher, nodes: Nodes) -> None:
        self._database = database
        self._cipher = cipher
        self._nodes = nodes

    def nodes_with(self, keys: Collection[str]) -> list[NodeRecord]:
        return self._nodes.bound_to(keys)

    def is_expected(self, node_name: str) -> bool:
        with self._database.glance() as connection:
            box = connection.execute(_BY_NODE, {"node": node_name}).first()
        return box is not None and box.token_hash is None

    def expected_by(self, node_name: str) -> str | None:
        with self._database.glance() as connection:
            return connection.execute(_ACTION, {"node": node_name}).scalar()

    def expected_without_identifiers(self) -> list[NodeRecord]:
        with self._database.glance() as connection:
            return list(map(record_from, connection.execute(_ANONYMOUS)))

    def expects_a_node_without_mac(self) -> bool:
        with self._database.glance() as connection:
            return connection.execute(_WITHOUT_MAC).first() is not None

    def expected_at(self, bmc_address: str) -> list[NodeRecord]:
        # These conditions only spare reading the records that cannot be meant.
        is_older = nodes.c.bmc_address.is_(None) & nodes.c.record.contains(bmc_address, autoescape=True)
        has_mailbox = sa.exists().where(mailboxes.c.node_name == nodes.c.name)
        query = RECORDS.where((nodes.c.bmc_address == bmc_address) | is_older, has_mailbox)
        with self._database.glance() as connection:
            return [one for one in map(record_from, connection.execute(query)) if one.own_bmc_address == bmc_address]

    def turn_away(self, machine: BootedMachine) -> None:
        if not (macs := machine.identity.macs[:_MACS_OF_A_MACHINE]):
            return
        identity = machine.identity.model_copy(update={"macs": macs})
        stored = formats.BOOTED_MACHINE.write(machine.model_copy(update={"identity": identity, "macs": macs}))
        column = turned_away.c.mac
        with self._database.write_about(_UNKNOWN_MACHINES) as transaction:
            oldest = sa.select(column).order_by(turned_away.c.last_seen.desc()).offset(MAX_SIGHTINGS)
            transaction.execute(turned_away.delete().where(column.in_(macs) | column.in_(oldest)))
            rows = [{"mac": mac, "machine": stored, "last_seen": transaction.now} for mac in macs]
            transaction.execute(turned_away.insert(), rows)

    def lately_turned_away(self, mac: str) -> BootedMachine | None:
        with self._database.glance() as connection:
            is_recent = turned_away.c.last_seen > self._database.now(connection) - _TURNED_AWAY_SECONDS
            stored = connection.scalar(sa.select(turned_away.c.machine).where(turned_away.c.mac == mac, is_recent))
        try:
            return formats.BOOTED_MACHINE.read(stored) if stored else None
        except UnreadableError:
            return None

    def admit(self, node_name: str, token: str, kind: str, message: Mapping[str, Any]) -> Admission:
        token_hash = fingerprint(token)
        with self._database.write_about(token_hash) as transaction:
            box = _locked_box(transaction, _BY_NODE, {"node": node_name})
            if box is None:
                return Admission.NOT_EXPECTED
            if box.token_hash == token_hash:
                return Admission.ADMITTED
            if box.token_hash is not None or transaction.execute(_BY_TOKEN, {"hash": token_hash}).first():
                return Admission.ALREADY_TAKEN
            _deliver(transaction, box, token_hash, kind, message)
            _record_boot(transaction, node_name, token_hash, None)
            return Admission.ADMITTED

    def readmit(self, node_name: str, token: str) -> Admission:
        token_hash = fingerprint(token)
        with self._database.write() as transaction:
            if transaction.execute(_BY_NODE, {"node": node_name}).first():
                return Admission.NOT_EXPECTED
            is_met = (ramdisks.c.node_name == node_name) | (ramdisks.c.token_hash == token_hash)
            for boot in transaction.execute(sa.select(ramdisks).where(is_met)).all():
                if boot.token_hash == token_hash:
                    return Admission.ADMITTED if boot.node_name == node_name else Admission.NOT_EXPECTED
                if transaction.now < boot.last_seen + _SILENT_SECONDS:
                    return Admission.ALREADY_TAKEN
            _record_boot(transaction, node_name, token_hash, "")
            return Admission.ADMITTED

    def readmitted(self, token: str) -> NodeRecord | None:
        is_its = (ramdisks.c.token_hash == fingerprint(token)) & ramdisks.c.known_host.is_not(None)
        query = RECORDS.where(nodes.c.name.in_(sa.select(ramdisks.c.node_name).where(is_its)))
        with self._database.glance() as connection:
            return next(map(record_from, connection.execute(query).all()), None)

    def keep_known_host(self, token: str, line: str) -> None:
        with self._database.write(exclusive=False) as transaction:
            transaction.execute(_OF_TOKEN, {"hash": fingerprint(token), "known_host": line})

    def note(self, node_name: str, kind: str, message: Mapping[str, Any]) -> None:
        with self._database.write(exclusive=False) as transaction:
            box = _locked_box(transaction, _BY_NODE, {"node": node_name})
            if box is not None and box.token_hash is None:
                _deliver(transaction, box, None, kind, message)

    def post(self, token: str, kind: str, message: Mapping[str, Any]) -> bool:
        with self._database.write(exclusive=False) as transaction:
            box = _locked_box(transaction, _BY_TOKEN, {"hash": fingerprint(token)})
            if box is not None:
                _deliver(transaction, box, box.token_hash, kind, message)
            return box is not None

    def add_to_log(self, token: str, start: int, text: str) -> float | None:
        with self._database.write(exclusive=False) as transaction:
            box = _locked_box(transaction, _BY_TOKEN, {"hash": fingerprint(token)})
            if box is None:
                return None
            transcript = Transcript(self._cipher, box.node_name, Source.AGENT)
            transcript.append(transaction, text, box.task_id, f"{box.token_hash[:16]} {start}")
            senders = transaction.execute(sa.select(sa.func.count()).select_from(mailboxes)).scalar_one()
            return senders / _LOG_WRITES_A_SECOND

    def last_screen(self, node_name: str, task_id: str) -> tuple[list[str], str | None]:
        transcript = Transcript(self._cipher, node_name, Source.CONSOLE)
        with self._database.read() as connection:
            pieces = transcript.pieces(connection, transcripts.c.task_id == task_id, last=_PIECES_OF_A_SCREEN)
            is_held = consoles.c.lease_until > self._database.now(connection)
            fault = connection.scalar(sa.select(consoles.c.reason).where(consoles.c.node_name == node_name, is_held))
        return last_screenful("".join(piece.text for piece in pieces)), fault

    def order_for(self, token: str) -> Mapping[str, Any] | None:
        with self._database.glance() as connection:
            box = connection.execute(_ORDER, {"hash": fingerprint(token)}).first()
        if box is None:
            return None
        return formats.ORDER.read(self._cipher.open(box.sealed_order)) if box.sealed_order else {}

    def watch_order(self, token: str, callback: Callable[[], None]) -> Callable[[], None]:
        return self._database.news.watch(fingerprint(token), callback)

    def begin_writing(self, token: str) -> bool:
        key = {"hash": fingerprint(token)}
        with self._database.write(exclusive=False) as transaction:
            is_wanted = _locked_box(transaction, _STILL_WANTED, key) is not None
            if is_wanted:
                transaction.execute(_OF_TOKEN, key | {"may_have_written": True})
            return is_wanted

    def keep_alive(self, token: str) -> bool:
        with self._database.write(exclusive=False) as transaction:
            seen = {"hash": fingerprint(token), "last_seen": transaction.now}
            return bool(transaction.execute(_OF_TOKEN, seen).rowcount)

    def standby_of(self, token: str) -> Standby | None:
        with self._database.glance() as connection:
            if (row := connection.execute(_BOOTED_WITH, {"hash": fingerprint(token)}).first()) is None:
                return None
            record = record_from(row)
            box = connection.execute(_BY_NODE, {"node": record.name}).first()
            left = None if record.ramdisk_until is None else record.ramdisk_until - self._database.now(connection)
        return Standby(box is not None and box.token_hash is None, left, row.is_held)

    def ramdisk_of(self, node_name: str) -> Ramdisk | None:
        with self._database.glance() as connection:
            row = connection.execute(sa.select(ramdisks).where(ramdisks.c.node_name == node_name)).first()
        return Ramdisk(row.last_seen, row.may_have_written, row.known_host) if row else None

    def sighted(self, key: str, details: Mapping[str, Any]) -> None:
        with self._database.write_about(_UNKNOWN_MACHINES) as transaction:
            # Only the ramdisk can ask the BMC, and what it learnt must outlast the machine's next visit from iPXE.
            earlier = transaction.execute(sa.select(sightings.c.details).where(sightings.c.key == key)).scalar()
            details = {**formats.SIGHTING.salvage(earlier or {}, {}), **details}
            oldest = sa.select(sightings.c.key).order_by(sightings.c.last_seen.desc()).offset(MAX_SIGHTINGS - 1)
            transaction.execute(sightings.delete().where(sightings.c.key == key))
            # A task that is binding one of these machines is about to remove its row anyway.
            free = sa.select(sightings.c.key).where(sightings.c.key.in_(oldest.correlate(None))).correlate(None)
            transaction.execute(sightings.delete().where(sightings.c.key.in_(free.with_for_update(skip_locked=True))))
            stored = formats.SIGHTING.write(dict(details))
            transaction.execute(sightings.insert().values(key=key, details=stored, last_seen=transaction.now))

    def sightings(self) -> list[Sighting]:
        with self._database.read() as connection:
            found = connection.execute(sa.select(sightings).order_by(sightings.c.key))
            return [Sighting(row.key, formats.SIGHTING.salvage(row.details, {}), row.last_seen) for row in found]


def close_mailboxes(transaction: Transaction, node_names: Sequence[str]) -> None:
    """The transaction has the rows of the nodes' tasks. An agent that waits for an order is told at once."""
    for names in batches(node_names):
        closed = transaction.execute(_CLOSE.returning(mailboxes.c.token_hash), {"names": names})
        transaction.news.update(filter(None, closed.scalars()))


def _locked_box(transaction: Transaction, query: sa.Select[*tuple[Any, ...]], key: Mapping[str, str]) -> Row | None:
    """Lock the row of the mailbox's task, and return the mailbox as it is after the wait for that.

    A claim, a step's result and a cancel all need that row. So each of them comes wholly before this or wholly after.
    """
    task_id = transaction.execute(_lock_of(query), key).scalar()
    box = transaction.execute(query, key).first() if task_id else None
    return box if box and box.task_id == task_id else None


@cache
def _lock_of(query: sa.Select[*tuple[Any, ...]]) -> sa.Select[str]:
    holder, its_task = tasks.alias("holder"), query.with_only_columns(mailboxes.c.task_id).scalar_subquery()
    return sa.select(holder.c.id).where(holder.c.id == its_task).with_for_update()


def _record_boot(transaction: Transaction, node_name: str, token_hash: str, known_host: str | None) -> None:
    boot = {"token_hash": token_hash, "last_seen": transaction.now, "may_have_written": False, "known_host": known_host}
    transaction.execute(ramdisks.delete().where(ramdisks.c.node_name == node_name))
    transaction.execute(ramdisks.insert(), boot | {"node_name": node_name})


def _deliver(transaction: Transaction, box: Row, token_hash: str | None, kind: str, message: Mapping[str, Any]) -> None:
    inbox = formats.INBOX.write(formats.INBOX.read(box.inbox) | {kind: dict(message)})
    transaction.execute(_DELIVER, {"node": box.node_name, "token_hash": token_hash, "inbox": inbox})
    wake_task(transaction, box.task_id)
