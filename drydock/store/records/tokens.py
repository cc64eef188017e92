"""Local API tokens. Only their hashes are stored."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import sqlalchemy as sa

from drydock.objects.errors import ConflictError, NotFoundError
from drydock.objects.limits.scope import Scope
from drydock.store import formats
from drydock.store.cipher import fingerprint
from drydock.store.database import Database
from drydock.store.queue.rows import Row
from drydock.store.tables import revoked_tokens, tokens

_ALL = sa.select(tokens)


@dataclass(frozen=True, slots=True)
class Grant:
    """What a token may do, and for how long."""

    roles: Sequence[str]
    scope: Scope | None = None
    expires: float | None = None

    @property
    def is_limited(self) -> bool:
        return self.scope is not None or self.expires is not None


@dataclass(frozen=True, slots=True)
class TokenRecord:
    """What is known of a local token, without the token itself."""

    name: str
    grant: Grant
    created: float
    created_by: str | None
    parent: str | None
    """The limited token that made it."""


@dataclass(frozen=True, slots=True)
class Revocation:
    """What is left of a revoked token, so that whoever still sends it can be told."""

    name: str
    revoked: float


class Tokens:
    """Creates, finds and revokes local tokens."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def create(
        self, name: str, grant: Grant, created_by: str | None, parent: str | None = None
    ) -> tuple[TokenRecord, str]:
        """Return the record and the token. With 256 random bits, a plain hash cannot be searched."""
        token = secrets.token_hex(32)
        with self._database.write() as transaction:
            if transaction.execute(_ALL.filter_by(name=name)).first():
                raise ConflictError(f"There is already a token named {name}: revoke it first")
            if parent and not transaction.execute(_ALL.filter_by(name=parent)).first():
                raise ConflictError(f"The token {parent} has just been revoked")
            scope = formats.SCOPE.write(grant.scope) if grant.scope else None
            values = {"roles": list(grant.roles), "scope": scope, "expires": grant.expires, "parent": parent}
            values |= {"name": name, "created": transaction.now, "created_by": created_by}
            transaction.execute(tokens.insert(), values | {"token_hash": fingerprint(token)})
        return TokenRecord(name, grant, transaction.now, created_by, parent), token

    def find(self, token: str) -> TokenRecord | Revocation | None:
        key = {"token_hash": fingerprint(token)}
        with self._database.read() as connection:
            if row := connection.execute(_ALL.filter_by(**key)).first():
                return _record_from(row)
            gone = connection.execute(sa.select(revoked_tokens).filter_by(**key)).first()
        return Revocation(gone.name, gone.revoked) if gone else None

    def all(self) -> list[TokenRecord]:
        with self._database.read() as connection:
            return list(map(_record_from, connection.execute(_ALL.order_by(tokens.c.name))))

    def family_of(self, name: str) -> list[TokenRecord]:
        """Return the token, and those that a limited one has made, and so on."""
        with self._database.read() as connection:
            return list(map(_record_from, _family_of(connection, name)))

    def revoke(self, name: str) -> list[str]:
        """Revoke its family too, or a leaked token could outlive its own end. Return all their names."""
        with self._database.write() as transaction:
            if not (family := _family_of(transaction.connection, name)):
                raise NotFoundError(f"There is no token named {name}")
            gone = [{"token_hash": row.token_hash, "name": row.name, "revoked": transaction.now} for row in family]
            transaction.execute(revoked_tokens.insert(), gone)
            transaction.execute(tokens.delete().where(tokens.c.name.in_([row.name for row in family])))
        return [row.name for row in family]


def _family_of(connection: sa.Connection, name: str) -> list[Row]:
    family = list(connection.execute(_ALL.filter_by(name=name)))
    for member in family:
        family += connection.execute(_ALL.filter_by(parent=member.name).order_by(tokens.c.name))
    return family


def _record_from(row: Row) -> TokenRecord:
    """Limits that cannot be read leave the token with no node."""
    scope = None if row.scope is None else formats.SCOPE.salvage(row.scope, Scope())
    return TokenRecord(row.name, Grant(row.roles, scope, row.expires), row.created, row.created_by, row.parent)
