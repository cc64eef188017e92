"""Clusters, their members and their keys."""

import secrets
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any, assert_never

import sqlalchemy as sa

from drydock.objects.clusters import (
    ClusterEffect,
    ClusterRecord,
    ClusterReport,
    LoseMember,
    Member,
    MemberState,
    ReleaseMember,
    SaveCluster,
    SaveClusterSecrets,
    SaveMembers,
    operation_of,
)
from drydock.objects.codec import UnreadableError
from drydock.objects.errors import ConflictError, NotFoundError
from drydock.objects.tasks import TaskOptions
from drydock.store import formats
from drydock.store.cipher import Cipher
from drydock.store.database import Database, Transaction, batches
from drydock.store.queue.journal import Journal
from drydock.store.queue.rows import Row
from drydock.store.tables import cluster_members, clusters, login_key, tasks

_SEED_BYTES = 32

_LOSE = (
    cluster_members.update()
    .where(cluster_members.c.node_name == sa.bindparam("node"), cluster_members.c.state == MemberState.ACTIVE)
    .values(state=MemberState.LOST)
)


class Clusters:
    """Reads clusters, their members and their keys."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def find(self, name: str) -> ClusterRecord | None:
        """Raise UnreadableError for a cluster that cannot be read, so that it is never taken for a new one."""
        with self._database.read() as connection:
            report = self._stored(connection, name).get(name)
        if report and report.record is None:
            raise UnreadableError(report.reason)
        return report.record if report else None

    def unreadable(self) -> dict[str, str]:
        """Return the reason for each cluster that cannot be read, by name."""
        with self._database.read() as connection:
            return {name: str(one.reason) for name, one in self._stored(connection, None).items() if one.record is None}

    def get(self, name: str) -> ClusterRecord:
        if (record := self.find(name)) is None:
            raise NotFoundError(f"Cluster {name} does not exist")
        return record

    def reports(self, name: str | None = None) -> list[ClusterReport]:
        """All clusters in the order of their names, or only the one."""
        holds = tasks.c.cluster_lock.is_not(None) if name is None else tasks.c.cluster_lock == name
        with self._database.read() as connection:
            found = self._stored(connection, name)
            holders = connection.execute(sa.select(*tasks.c["id", "action", "options", "cluster_lock"]).where(holds))
            for task in holders:
                record = found[task.cluster_lock].record if task.cluster_lock in found else None
                if record is None and task.cluster_lock in found:
                    continue
                has_begun = record is not None and record.task_id == task.id
                asked = formats.OPTIONS.salvage(task.options, TaskOptions()).cluster
                operation = None if asked and asked.dry_run else operation_of(task.action, record)
                if operation and not has_begun:
                    status = f"{operation}_IN_PROGRESS"
                    found[task.cluster_lock] = ClusterReport(task.cluster_lock, status, None, task.id, record)
        return [found[key] for key in sorted(found)]

    def member(self, node_name: str) -> Member:
        with self._database.read() as connection:
            row = connection.execute(sa.select(cluster_members).where(cluster_members.c.node_name == node_name)).first()
        if row is None:
            raise NotFoundError(f"Node {node_name} belongs to no cluster")
        return _member_from(row)

    def owners(self, node_name: str | None = None) -> dict[str, str]:
        """Return the cluster of every node that has one, or only of the one node."""
        which = sa.true() if node_name is None else cluster_members.c.node_name == node_name
        with self._database.read() as connection:
            found = connection.execute(sa.select(*cluster_members.c["node_name", "cluster"]).where(which))
            return {row.node_name: row.cluster for row in found}

    def secrets(self, name: str) -> Mapping[str, str]:
        with self._database.read() as connection:
            sealed = connection.scalar(sa.select(clusters.c.sealed_secrets).where(clusters.c.name == name))
        return formats.CLUSTER_SECRETS.read(self._cipher.open(sealed)) if sealed else {}

    def login_seed(self) -> bytes:
        """Return the random bytes of the service's SSH key. The first process to ask makes them."""
        with self._database.write() as transaction:
            sealed = transaction.execute(sa.select(login_key.c.sealed)).scalar()
            if sealed is None:
                sealed = self._cipher.seal(secrets.token_bytes(_SEED_BYTES))
                transaction.execute(login_key.insert().values(id=1, sealed=sealed))
            return self._cipher.open(sealed)

    def _stored(self, connection: sa.Connection, name: str | None) -> dict[str, ClusterReport]:
        """The report of a cluster that cannot be read has no record, and its reason says why."""
        stored, listed = sa.select(*clusters.c["name", "status", "sealed_record"]), sa.select(cluster_members)
        if name is not None:
            stored, listed = stored.where(clusters.c.name == name), listed.where(cluster_members.c.cluster == name)
        members_of: dict[str, list[Row]] = defaultdict(list)
        # Sorted here, since the databases collate differently.
        for row in sorted(connection.execute(listed), key=lambda row: row.node_name):
            members_of[row.cluster].append(row)
        reports = {}
        for key, status, sealed in connection.execute(stored):
            try:
                members = {row.node_name: _member_from(row) for row in members_of[key]}
                record = formats.CLUSTER.read(self._cipher.open(sealed)).model_copy(update={"members": members})
                reports[key] = ClusterReport(key, record.status, record.reason, record.task_id, record)
            except UnreadableError as error:
                reports[key] = ClusterReport(key, status, str(error), "", None)
        return reports


def refuse_second_task(transaction: Transaction, cluster: str) -> None:
    if holder := transaction.execute(sa.select(tasks.c.id).where(tasks.c.cluster_lock == cluster)).scalar():
        raise ConflictError(f"Cluster {cluster} is held by task {holder}: wait for that, or cancel it")


def lose_member(transaction: Transaction, node_name: str) -> None:
    """Mark an active member as lost: what its cluster put on it is gone, or may be."""
    transaction.execute(_LOSE, {"node": node_name})


def membership_conflict(transaction: Transaction, effects: Iterable[object]) -> str | None:
    for effect in effects:
        if isinstance(effect, SaveMembers):
            for names in batches([member.node for member in effect.members]):
                taken = cluster_members.c.node_name.in_(names) & (cluster_members.c.cluster != effect.cluster)
                if row := transaction.execute(sa.select(cluster_members).where(taken).limit(1)).first():
                    return f"{row.node_name} has just been taken by cluster {row.cluster}. Nothing was changed"
    return None


def apply_to_cluster(
    transaction: Transaction, cipher: Cipher, journal: Journal, task_id: str, effect: ClusterEffect
) -> None:
    execute = transaction.execute
    match effect:
        case SaveCluster(record):
            before = execute(sa.select(clusters.c.status).where(clusters.c.name == record.name)).scalar()
            # Sealed, since a template's addons may hold secrets.
            values = {
                "status": record.status,
                "sealed_record": cipher.seal(formats.CLUSTER.write_text(record).encode()),
            }
            if before is None:
                execute(clusters.insert().values(name=record.name, **values))
            else:
                execute(clusters.update().where(clusters.c.name == record.name).values(values))
            if before != record.status:
                text = ": ".join(filter(None, (f"Cluster {record.name} is {record.status}", record.reason)))
                journal.add_about(task_id, "cluster", record.name, text, error=record.outcome == "FAILED")
        case SaveClusterSecrets(name, keys):
            sealed = cipher.seal(formats.CLUSTER_SECRETS.write_text(dict(keys)).encode()) if keys else None
            execute(clusters.update().where(clusters.c.name == name).values(sealed_secrets=sealed))
        case SaveMembers(name, members):
            for batch in batches(members):
                own = cluster_members.c.node_name.in_([member.node for member in batch])
                execute(cluster_members.delete().where(own, cluster_members.c.cluster == name))
                execute(cluster_members.insert(), [_row_of(name, member) for member in batch])
        case ReleaseMember(name, node):
            execute(cluster_members.delete().filter_by(node_name=node, cluster=name))
        case LoseMember(node):
            lose_member(transaction, node)
        case _:
            assert_never(effect)


def _row_of(cluster: str, member: Member) -> dict[str, Any]:
    details = {key: value for key, value in formats.MEMBER.write(member).items() if key not in ("node", "state")}
    return {"node_name": member.node, "cluster": cluster, "state": member.state, "details": details}


def _member_from(row: Row) -> Member:
    columns = {"node": row.node_name, "state": row.state}
    return formats.MEMBER.read_with(lambda details: Member.model_validate(details | columns), row.details)
