"""Snapshots of clusters. They hold every Secret in the cluster, so each piece is encrypted."""

from dataclasses import asdict
from typing import assert_never

import sqlalchemy as sa

from drydock.objects.clusters import DropSnapshots, KeepSnapshot, SaveSnapshotPiece, Snapshot, SnapshotEffect
from drydock.objects.errors import NotFoundError
from drydock.store.cipher import Cipher
from drydock.store.database import Database, Transaction
from drydock.store.tables import cluster_snapshots, snapshot_pieces


class Snapshots:
    """Reads the snapshots of clusters."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def of(self, cluster: str) -> list[Snapshot]:
        """The newest comes first."""
        with self._database.read() as connection:
            return [Snapshot(**row) for row in connection.execute(_newest_first(cluster)).mappings()]

    def piece(self, cluster: str, snapshot_id: str, number: int) -> bytes:
        which = sa.select(snapshot_pieces.c.sealed).filter_by(cluster=cluster, snapshot_id=snapshot_id, number=number)
        with self._database.read() as connection:
            sealed = connection.scalar(which)
        if sealed is None:
            raise NotFoundError(f"the snapshot {snapshot_id} lacks its piece {number}")
        return self._cipher.open(sealed)


def apply_to_snapshots(transaction: Transaction, cipher: Cipher, effect: SnapshotEffect) -> None:
    execute = transaction.execute
    match effect:
        case SaveSnapshotPiece(cluster, snapshot_id, number, content):
            if number == 0:
                _drop_unlisted_pieces(transaction, cluster)
            key = {"cluster": cluster, "snapshot_id": snapshot_id, "number": number}
            execute(snapshot_pieces.insert().values(**key, sealed=cipher.seal(content)))
        case KeepSnapshot(snapshot, most):
            # The new one is not among them, so it stays even if the clock has been set back.
            surplus = [row.id for row in execute(_newest_first(snapshot.cluster))][most - 1 :]
            execute(
                cluster_snapshots.delete()
                .filter_by(cluster=snapshot.cluster)
                .where(cluster_snapshots.c.id.in_(surplus))
            )
            execute(cluster_snapshots.insert().values(asdict(snapshot)))
            _drop_unlisted_pieces(transaction, snapshot.cluster)
        case DropSnapshots(cluster):
            execute(cluster_snapshots.delete().filter_by(cluster=cluster))
            _drop_unlisted_pieces(transaction, cluster)
        case _:
            assert_never(effect)


def _newest_first(cluster: str) -> sa.Select[tuple[object, ...]]:
    return sa.select(cluster_snapshots).filter_by(cluster=cluster).order_by(cluster_snapshots.c.taken.desc())


def _drop_unlisted_pieces(transaction: Transaction, cluster: str) -> None:
    listed = sa.select(cluster_snapshots.c.id).filter_by(cluster=cluster)
    unlisted = snapshot_pieces.c.snapshot_id.not_in(listed)
    transaction.execute(snapshot_pieces.delete().filter_by(cluster=cluster).where(unlisted))
