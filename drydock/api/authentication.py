"""Who is calling."""

import hmac
import secrets
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Protocol

import falcon

from drydock.api.errors import ApiError
from drydock.objects.errors import ConfigurationError
from drydock.objects.limits.scope import Scope
from drydock.store.private_files import create_once
from drydock.store.records.tokens import Revocation, Tokens


@dataclass(frozen=True, slots=True)
class Principal:
    """An authenticated caller."""

    name: str
    roles: tuple[str, ...]
    attributes: Mapping[str, object] = field(default_factory=dict)
    """Whatever else a policy rule may ask about, such as `project_id`."""
    has_local_token: bool = False
    scope: Scope | None = None
    expires: float | None = None


ADMIN = Principal("admin", ("admin",), has_local_token=True)


class Authenticator(Protocol):
    """A way to tell who sent a request."""

    challenge: str | None
    """The WWW-Authenticate header of a 401."""

    def principal_of(self, request: falcon.Request) -> Principal | None:
        """Return None if the request proves nothing."""


class NoAuthentication:
    """The authenticator that lets every caller in."""

    challenge: str | None = None

    def principal_of(self, request: falcon.Request) -> Principal | None:
        return Principal("noauth", ("admin",))


class LocalTokens:
    """The authenticator for the admin token and the tokens that Drydock has issued."""

    challenge: str | None = None

    def __init__(self, admin_token_file: Path, tokens: Tokens) -> None:
        self._tokens = tokens
        try:
            create_once(admin_token_file, secrets.token_hex(32).encode() + b"\n")
            self._admin_token = admin_token_file.read_bytes().strip()
        except OSError as error:
            raise ConfigurationError(f"cannot use {admin_token_file}: {error.strerror}") from error
        if not self._admin_token:
            raise ConfigurationError(f"{admin_token_file} is empty: remove it, and the next start makes a new token")

    def principal_of(self, request: falcon.Request) -> Principal | None:
        # Prometheus sends a token as a bearer's.
        token = request.get_header("X-Auth-Token") or (request.auth or "").removeprefix("Bearer ")
        if hmac.compare_digest(token.encode(), self._admin_token):
            return ADMIN
        record = self._tokens.find(token) if token else None
        if record is None:
            return None
        if isinstance(record, Revocation):
            raise ApiError(401, f"The token {record.name} was revoked on {minute_of(record.revoked)}")
        grant = record.grant
        if grant.expires is not None and grant.expires <= time.time():
            raise ApiError(401, f"The token {record.name} expired on {minute_of(grant.expires)}")
        return Principal(
            record.name, tuple(grant.roles), has_local_token=True, scope=grant.scope, expires=grant.expires
        )


def minute_of(seconds: float) -> str:
    return f"{datetime.fromtimestamp(seconds, UTC):%Y-%m-%d %H:%M} UTC"
