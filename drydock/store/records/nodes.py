"""Node records, the machines that they are bound to, and their build data."""

from collections.abc import Collection, Sequence
from functools import lru_cache

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.errors import ConflictError, NotFoundError
from drydock.objects.events.kinds import node_state_changed
from drydock.objects.identity import Identity
from drydock.objects.life_cycle import is_transition
from drydock.objects.machines import NodeRecord, NodeStanding, NodeState
from drydock.objects.mail import sighting_key
from drydock.objects.tasks import BuildData
from drydock.store import formats
from drydock.store.database import Database, Transaction, batches
from drydock.store.queue.journal import announce
from drydock.store.queue.outbox import publish
from drydock.store.queue.rows import Row
from drydock.store.records.clusters import lose_member
from drydock.store.records.locks import locks_of
from drydock.store.tables import (
    attachments,
    bmc_settings,
    build_data,
    hardware_readings,
    identifiers,
    nodes,
    ramdisks,
    sightings,
    signals,
    tasks,
    transcripts,
)

RECORDS = sa.select(nodes.c.name, nodes.c.record, nodes.c.shared_identifiers)
_KEYS = sa.bindparam("keys", expanding=True, type_=sa.Text)
# A whole batch of boards may share a value. A few of them show that, and to read all would take quadratic time.
MAX_HOLDERS = 8
_PARSED_RECORDS = 256
_PLACE = sa.func.row_number().over(partition_by=identifiers.c.identifier, order_by=identifiers.c.node_name)
_HOLDERS = (
    sa.select(identifiers.c.node_name, _PLACE.label("place")).where(identifiers.c.identifier.in_(_KEYS)).subquery()
)
_FIRST_HOLDERS = sa.select(_HOLDERS.c.node_name).where(_HOLDERS.c.place <= MAX_HOLDERS)
_OWNERS = RECORDS.where(nodes.c.name.in_(_FIRST_HOLDERS)).order_by(nodes.c.name)
_RECORD = RECORDS.where(nodes.c.name == sa.bindparam("node"))
_UNBIND = identifiers.delete().where(identifiers.c.node_name == sa.bindparam("node"))
_UNLIST = sightings.delete().where(sightings.c.key.in_(_KEYS))
_REPLACE = nodes.update().where(nodes.c.name == sa.bindparam("node"))


class Nodes:
    """Reads node records and build data, and forgets nodes."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def all(self) -> list[NodeRecord]:
        with self._database.read() as connection:
            return list(map(record_from, connection.execute(RECORDS.order_by(nodes.c.name))))

    def names(self) -> list[str]:
        with self._database.glance() as connection:
            return list(connection.scalars(sa.select(nodes.c.name)))

    def named(self, names: Sequence[str]) -> list[NodeRecord]:
        with self._database.read() as connection:
            found = (connection.execute(RECORDS.where(nodes.c.name.in_(some))) for some in batches(names))
            return [record_from(row) for rows in found for row in rows]

    def deployed(self) -> set[str]:
        with self._database.glance() as connection:
            return set(connection.scalars(sa.select(nodes.c.name).where(nodes.c.state == NodeState.DEPLOYED)))

    def count_by_state(self) -> dict[NodeState, int]:
        """Return a count for every state, even if it is 0."""
        counts = dict.fromkeys(NodeState, 0)
        with self._database.glance() as connection:
            for state, count in connection.execute(sa.select(nodes.c.state, sa.func.count()).group_by(nodes.c.state)):
                counts[NodeState(state) if state in counts else NodeState.UNKNOWN] += count
        return counts

    def get(self, name: str) -> NodeRecord:
        with self._database.read() as connection:
            row = connection.execute(_RECORD, {"node": name}).first()
        if row is None:
            raise NotFoundError(f"Node {name} is not known")
        return record_from(row)

    def bound_to(self, keys: Collection[str]) -> list[NodeRecord]:
        with self._database.glance() as connection:
            return list(map(record_from, connection.execute(_OWNERS, {"keys": list(keys)})))

    def unreadable(self) -> dict[str, str]:
        """Return the reason for each record that cannot be read, by name."""
        reasons = {}
        with self._database.glance() as connection:
            rows = connection.execute(RECORDS.order_by(nodes.c.name)).all()
        for name, record, _ in rows:
            try:
                if formats.NODE.read(record).state is NodeState.UNKNOWN:
                    reasons[name] = NodeState.UNKNOWN.meaning.summary
            except UnreadableError as error:
                reasons[name] = str(error)
        return reasons

    def forget(self, name: str, user: str | None) -> None:
        """Unbind the name from its machine, which is left as it is."""
        with self._database.write() as transaction:
            if holder := transaction.execute(sa.select(tasks.c.parent_id).where(tasks.c.node_lock == name)).scalar():
                raise ConflictError(f"Node {name} is held by task {holder}: cancel that, or wait for its end")
            if lock := locks_of(transaction.connection, [name]).get(name):
                raise ConflictError(f"Node {name} is {lock}. Unlock it first")
            if (row := transaction.execute(_RECORD, {"node": name}).first()) is None:
                raise NotFoundError(f"Node {name} is not known")
            transaction.execute(nodes.delete().where(nodes.c.name == name))
            publish(transaction, [node_state_changed(name, record_from(row).state, None, None)])
            for table in (attachments, transcripts, identifiers, signals, bmc_settings, ramdisks, hardware_readings):
                transaction.execute(table.delete().where(table.c.node_name == name))
            lose_member(transaction, name)
            announce(transaction, name, "forgotten", user)

    def build_data_of_node(self, name: str, only_latest: bool = False) -> list[BuildData]:
        """With `only_latest`, return one of each generator, in the order in which the generators first came."""
        is_its = build_data.c.node_name == name
        if not only_latest:
            return self._build_data(is_its)
        generator, sequence = build_data.c["generator", "seq"]
        kinds = sa.select(generator, sa.func.max(sequence)).where(is_its).group_by(generator)
        with self._database.glance() as connection:
            latest = dict(connection.execute(kinds.order_by(sa.func.min(sequence))).all())
        return sorted(self._build_data(sequence.in_(latest.values())), key=lambda one: [*latest].index(one.generator))

    def build_data_of_tasks(self, task_ids: Sequence[str]) -> list[BuildData]:
        return [data for batch in batches(task_ids) for data in self._build_data(build_data.c.task_id.in_(batch))]

    def _build_data(self, which: sa.ColumnElement[bool]) -> list[BuildData]:
        """Newest first."""
        columns = build_data.c["node_name", "task_id", "collected", "generator", "data_format", "content"]
        with self._database.read() as connection:
            found = connection.execute(sa.select(*columns).where(which).order_by(build_data.c.seq.desc()))
            return [BuildData(**row) for row in found.mappings()]


class RecordWriter:
    """Saves node records in one transaction. `before` is the record as claimed, which the node's lock keeps current."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._updates: list[dict[str, object]] = []

    def conflict(self, before: NodeRecord | None, record: NodeRecord) -> str | None:
        for other in self._others_with(record) if _binds(before, record) else ():
            # Of a record that cannot be read, only its claim on the identifiers is certain.
            is_unreadable = other.state is NodeState.UNKNOWN and not other.identifiers
            if common := str(record.identity) if is_unreadable else record.clash_with(other):
                return (
                    f"this machine ({common}) is bound to node {other.name}. Check the BMC address; "
                    f"if the node was renamed, run `drydock node forget {other.name}`; "
                    "if two machines report the same, give each node its boot_mac"
                )
        return None

    def save(self, before: NodeRecord | None, record: NodeRecord) -> None:
        execute = self._transaction.execute
        values: dict[str, object] = {
            "record": formats.NODE.write_text(record),
            "design_digest": record.design_digest,
            "state": record.state,
            "image_sha256": record.image.sha256 if record.image else None,
            "bmc_address": record.own_bmc_address or "",
        }
        if before is None:
            execute(nodes.insert(), values | {"name": record.name})
        else:
            self._updates.append(values | {"node": record.name})
        if _binds(before, record):
            self._bind(record)

    def _bind(self, record: NodeRecord) -> None:
        """`conflict` has found none, so whatever the machine has in common with another node's is shared."""
        execute, keys, shared = self._transaction.execute, record.identifiers, set[str]()
        for other in self._others_with(record):
            common = keys & other.identifiers
            shared |= common
            if not common <= other.shared_identifiers:
                execute(_REPLACE, {"node": other.name, "shared_identifiers": sorted(other.shared_identifiers | common)})
        if shared:
            known = execute(_RECORD, {"node": record.name}).one().shared_identifiers or ()
            execute(_REPLACE, {"node": record.name, "shared_identifiers": sorted(shared.union(known))})
        execute(_UNBIND, {"node": record.name})
        if keys:
            execute(identifiers.insert(), [{"identifier": key, "node_name": record.name} for key in keys])
            labels = [label for one in (record.reported, record.inspected) if (label := sighting_key(one))]
            execute(_UNLIST, {"keys": [*keys, *labels]})

    def _others_with(self, record: NodeRecord) -> list[NodeRecord]:
        # The records that this transaction has bound so far must be read as they now are.
        self.flush()
        found = self._transaction.execute(_OWNERS, {"keys": list(record.identifiers)})
        return [record_from(row) for row in found if row.name != record.name]

    def flush(self) -> None:
        if self._updates:
            self._transaction.execute(_REPLACE, self._updates)
            self._updates = []


def whole_record_from(row: Row) -> NodeRecord:
    """Raise UnreadableError unless all of it can be read."""
    record = _parsed(row.record)
    shared = row.shared_identifiers
    return record.model_copy(update={"shared_identifiers": frozenset(shared)}) if shared else record


@lru_cache(_PARSED_RECORDS)
def _parsed(stored: str) -> NodeRecord:
    """Each step reads its node's record, which has seldom changed since the step before."""
    return formats.NODE.read(stored)


def record_from(row: Row) -> NodeRecord:
    """Give an unreadable record the state Unknown. If it were left out, a plan would install over its node."""
    try:
        return whole_record_from(row)
    except UnreadableError:
        blank = NodeRecord(name=row.name, state=NodeState.UNKNOWN, identity=Identity(), bmc=None)
        return formats.NODE.salvage(row.record, blank).model_copy(update={"name": row.name, "state": blank.state})


def standing_from(row: Row) -> NodeStanding:
    try:
        return formats.NODE.read_with(NodeStanding.model_validate, row.record)
    except UnreadableError:
        return record_from(row)


def undeclared_change(before: NodeRecord | None, record: NodeRecord) -> str | None:
    state = before.state if before else None
    if is_transition(state, record.state):
        return None
    return f"a node's life cycle has no way from {state or 'having no record'} to {record.state}"


def is_new_work(before: NodeRecord | None, record: NodeRecord) -> bool:
    """Whether the record says that the node is now being installed or erased, or has been adopted."""
    marks = (NodeState.DEPLOYING, NodeState.ERASING, NodeState.DEPLOYED, NodeState.ERASED)
    return record.state in marks and (before is None or before.state is not record.state)


def _binds(before: NodeRecord | None, record: NodeRecord) -> bool:
    if before is None or (before.identity, before.boot_mac) != (record.identity, record.boot_mac):
        return True
    return before.inventory != record.inventory and before.identifiers != record.identifiers
