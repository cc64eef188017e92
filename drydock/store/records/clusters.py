"""Clusters, their members and their keys."""

import json
import secrets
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
from drydock.objects.errors import ConflictError, NotFoundError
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
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def find(self, name: str) -> ClusterRecord | None:
        with self._database.read() as connection:
            return self._records(connection, name).get(name)

    def get(self, name: str) -> ClusterRecord:
        if (record := self.find(name)) is None:
            raise NotFoundError(f"Cluster {name} does not exist")
        return record

    def reports(self, name: str | None = None) -> list[ClusterReport]:
        """All clusters in the order of their names, or only the one."""
        holds = tasks.c.cluster_lock.is_not(None) if name is None else tasks.c.cluster_lock == name
        with self._database.read() as connection:
            records = self._records(connection, name)
            holders = connection.execute(sa.select(*tasks.c["id", "action", "options", "cluster_lock"]).where(holds))
            found = {key: ClusterReport(key, one.status, one.reason, one.task_id, one) for key, one in records.items()}
            for task in holders:
                record = records.get(task.cluster_lock)
                has_begun = record is not None and record.task_id == task.id
                operation = None if task.options["cluster"]["dry_run"] else operation_of(task.action, record)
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
        opened: dict[str, str] = json.loads(self._cipher.open(sealed)) if sealed else {}
        return opened

    def login_seed(self) -> bytes:
        """Return the random bytes of the service's SSH key. The first process to ask makes them."""
        with self._database.write() as transaction:
            sealed = transaction.execute(sa.select(login_key.c.sealed)).scalar()
            if sealed is None:
                sealed = self._cipher.seal(secrets.token_bytes(_SEED_BYTES))
                transaction.execute(login_key.insert().values(id=1, sealed=sealed))
            return self._cipher.open(sealed)

    def _records(self, connection: sa.Connection, name: str | None) -> dict[str, ClusterRecord]:
        stored, listed = sa.select(*clusters.c["name", "sealed_record"]), sa.select(cluster_members)
        if name is not None:
            stored, listed = stored.where(clusters.c.name == name), listed.where(cluster_members.c.cluster == name)
        records = {
            row.name: ClusterRecord.model_validate_json(self._cipher.open(row.sealed_record))
            for row in connection.execute(stored)
        }
        # Sorted here, since the databases collate differently.
        for row in sorted(connection.execute(listed), key=lambda row: row.node_name):
            records[row.cluster].members[row.node_name] = _member_from(row)
        return records


def refuse_second_task(transaction: Transaction, cluster: str) -> None:
    if holder := transaction.execute(sa.select(tasks.c.id).where(tasks.c.cluster_lock == cluster)).scalar():
        raise ConflictError(f"Cluster {cluster} is held by task {holder}: wait for that, or cancel it")


def lose_member(transaction: Transaction, node_name: str) -> None:
    """What the node's cluster put on it is gone, or can no longer be vouched for."""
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
            values = {"status": record.status, "sealed_record": cipher.seal(record.model_dump_json().encode())}
            if before is None:
                execute(clusters.insert().values(name=record.name, **values))
            else:
                execute(clusters.update().where(clusters.c.name == record.name).values(values))
            if before != record.status:
                text = ": ".join(filter(None, (f"Cluster {record.name} is {record.status}", record.reason)))
                journal.add_about(task_id, "cluster", record.name, text, error=record.outcome == "FAILED")
        case SaveClusterSecrets(name, keys):
            sealed = cipher.seal(json.dumps(dict(keys)).encode()) if keys else None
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
    details = member.model_dump(mode="json", exclude={"node", "state"})
    return {"node_name": member.node, "cluster": cluster, "state": member.state, "details": details}


def _member_from(row: Row) -> Member:
    return Member(node=row.node_name, state=row.state, **row.details)
