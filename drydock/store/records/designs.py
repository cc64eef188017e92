"""Snapshots and uploads of designs, encrypted and stored once per digest."""

import sqlalchemy as sa

from drydock.objects.errors import NotFoundError
from drydock.store.cipher import Cipher
from drydock.store.database import Database, Transaction
from drydock.store.tables import designs


class Designs:
    """Reads and stores designs by digest."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def content(self, digest: str) -> bytes:
        with self._database.read() as connection:
            sealed = connection.scalar(sa.select(designs.c.content).where(designs.c.digest == digest))
        if sealed is None:
            raise NotFoundError(f"no design with the digest {digest} is stored")
        return self._cipher.open(sealed)

    def upload(self, digest: str, content: bytes) -> None:
        with self._database.write() as transaction:
            save_design(transaction, self._cipher, digest, content)
            transaction.execute(designs.update().where(designs.c.digest == digest).values(uploaded=transaction.now))


def save_design(transaction: Transaction, cipher: Cipher, digest: str, content: bytes) -> None:
    if transaction.execute(sa.select(designs.c.digest).where(designs.c.digest == digest)).first() is None:
        transaction.execute(designs.insert().values(digest=digest, content=cipher.seal(content)))
