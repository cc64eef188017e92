"""Local API tokens. Only their hashes are stored."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from drydock.objects.errors import ConflictError, NotFoundError
from drydock.store.cipher import fingerprint
from drydock.store.database import Database
from drydock.store.tables import tokens

_PUBLIC = sa.select(*tokens.c["name", "roles", "created", "created_by"])


@dataclass(frozen=True, slots=True)
class TokenRecord:
    """What is known of a local token, without the token itself."""

    name: str
    roles: Sequence[str]
    created: float
    created_by: str | None


class Tokens:
    """Creates, finds and revokes local tokens."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(self, name: str, roles: Sequence[str], created_by: str | None) -> tuple[TokenRecord, str]:
        """Return the record and the token. With 256 random bits, a plain hash cannot be searched."""
        token = secrets.token_hex(32)
        with self._database.write() as transaction:
            if transaction.execute(_PUBLIC.where(tokens.c.name == name)).first():
                raise ConflictError(f"There is already a token named {name}: revoke it first")
            values = {"name": name, "roles": list(roles), "created": transaction.now, "created_by": created_by}
            transaction.execute(tokens.insert(), values | {"token_hash": fingerprint(token)})
        return TokenRecord(name, roles, transaction.now, created_by), token

    def find(self, token: str) -> TokenRecord | None:
        with self._database.read() as connection:
            row = connection.execute(_PUBLIC.where(tokens.c.token_hash == fingerprint(token))).first()
        return None if row is None else TokenRecord(*row)

    def all(self) -> list[TokenRecord]:
        with self._database.read() as connection:
            return [TokenRecord(*row) for row in connection.execute(_PUBLIC.order_by(tokens.c.name))]

    def revoke(self, name: str) -> None:
        with self._database.write() as transaction:
            if not transaction.execute(tokens.delete().where(tokens.c.name == name)).rowcount:
                raise NotFoundError(f"There is no token named {name}")
