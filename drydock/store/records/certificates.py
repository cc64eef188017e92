"""Certificates of erasure, and the key that signs them. Nothing ever deletes either."""

import json
from datetime import UTC, datetime
from importlib import metadata
from uuid import uuid4

import sqlalchemy as sa
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from drydock.objects.erasure.certificates import KIND, Certify, Json, PublicKey, sign
from drydock.objects.tasks import Caller, Task
from drydock.store import formats
from drydock.store.cipher import Cipher
from drydock.store.database import Database, Transaction
from drydock.store.tables import certificates, signing_key, tasks


class Certificates:
    """Reads certificates."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def of_node(self, name: str, limit: int | None = None) -> list[Json]:
        """Newest first. They are kept as they were signed, so no format's upgrade ever applies to them."""
        query = sa.select(certificates.c.document).filter_by(node_name=name).order_by(certificates.c.seq.desc())
        with self._database.glance() as connection:
            return list(map(json.loads, connection.scalars(query.limit(limit))))

    def public_key(self) -> PublicKey:
        with self._database.write() as transaction:
            return PublicKey(_private_key(transaction, self._cipher).public_key())


def issue(transaction: Transaction, cipher: Cipher, task: Task, effect: Certify) -> None:
    """Sign and store a certificate in the name of whoever posted the subtask's parent."""
    stored = transaction.execute(sa.select(tasks.c.caller).where(tasks.c.id == task.parent_id)).scalar_one()
    caller = formats.CALLER.salvage(stored, Caller())
    certificate = {
        "kind": KIND,
        "id": str(uuid4()),
        "node": task.node_name,
        "task_id": task.parent_id,
        "requested_by": caller.user,
        "on_behalf_of": None if caller.end_user == caller.user else caller.end_user,
        "requested_at": _utc(task.created),
        "completed_at": _utc(transaction.now),
        "issuer": f"Drydock {metadata.version('drydock-metal')}",
        **effect.statement,
    }
    document = json.dumps(sign(certificate, _private_key(transaction, cipher)))
    transaction.execute(certificates.insert().values(node_name=task.node_name, document=document))


def _private_key(transaction: Transaction, cipher: Cipher) -> Ed25519PrivateKey:
    sealed = transaction.execute(sa.select(signing_key.c.sealed)).scalar()
    if sealed is None:
        sealed = cipher.seal(Ed25519PrivateKey.generate().private_bytes_raw())
        transaction.execute(signing_key.insert().values(id=1, sealed=sealed))
    return Ed25519PrivateKey.from_private_bytes(cipher.open(sealed))


def _utc(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%dT%H:%M:%SZ}"
