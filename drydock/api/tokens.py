"""/tokens."""

import logging
import time
from typing import Annotated, Any

import falcon
from pydantic import BaseModel, ConfigDict, Field

from drydock.api.access import caller_of, needs
from drydock.api.authentication import ADMIN, Principal, minute_of
from drydock.api.errors import ApiError
from drydock.api.limits import Limited
from drydock.api.params import MAX_BODY_BYTES
from drydock.api.views import timestamp
from drydock.bodies import read_model
from drydock.objects.errors import ConflictError
from drydock.objects.limits.scope import Scope
from drydock.store.records.tokens import Grant, TokenRecord, Tokens

LOG = logging.getLogger(__name__)
_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]*$", max_length=64)]
# An empty list is refused, since it must not mean the whole site.
_Names = Annotated[
    tuple[Annotated[str, Field(pattern=r"^[^\x00-\x1f\x7f-\x9f]+$", max_length=253)], ...],
    Field(min_length=1, max_length=1000),
]
_DAY = 86_400


class NewToken(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: _Word
    roles: tuple[_Word, ...] = Field(min_length=1, max_length=32)
    racks: _Names | None = None
    tags: _Names | None = None
    expires_days: float | None = Field(None, gt=0, le=36_500, strict=True)

    def grant(self) -> Grant:
        racks, tags = (tuple(sorted(set(names or ()))) for names in (self.racks, self.tags))
        expires = time.time() + self.expires_days * _DAY if self.expires_days else None
        return Grant(self.roles, Scope(racks, tags) if racks or tags else None, expires)


class _Resource:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens

    def _visible_to(self, principal: Principal) -> list[TokenRecord]:
        return self._tokens.family_of(principal.name) if principal.scope else self._tokens.all()


class AllTokens(_Resource):
    @needs("manage_tokens", Limited.OWN_PART)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.media = [_view(record) for record in self._visible_to(request.context.principal)]

    @needs("manage_tokens", Limited.OWN_PART)
    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        wanted, user = read_model(request, NewToken, MAX_BODY_BYTES), caller_of(request).user
        if not request.context.principal.has_local_token:
            raise ConflictError("This service would not accept a local token: its [api] auth is not token")
        if wanted.name.lower() == ADMIN.name:
            raise ConflictError(f"The name {ADMIN.name} belongs to the token in the state directory")
        principal, grant = request.context.principal, wanted.grant()
        own = Grant(principal.roles, principal.scope, principal.expires)
        if own.is_limited and (excess := _excess(grant, own)):
            raise ApiError(403, f"Forbidden: a limited token cannot make a wider one. This one {excess}")
        record, token = self._tokens.create(wanted.name, grant, user, principal.name if own.is_limited else None)
        LOG.info(
            "Token %s with roles %s for %s created by %s",
            record.name,
            ",".join(grant.roles),
            grant.scope or "the whole site",
            user,
        )
        response.cache_control = ["no-store"]
        response.status, response.media = 201, _view(record) | {"token": token}


class OneToken(_Resource):
    @needs("manage_tokens", Limited.OWN_PART)
    def on_delete(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        if name == ADMIN.name:
            raise ConflictError("To replace the admin token, remove admin.token from the state directory and restart")
        principal = request.context.principal
        if principal.scope and all(one.name != name for one in self._visible_to(principal)):
            raise ApiError(403, "Forbidden: a limited token may revoke only itself and the tokens that it has made")
        for revoked in self._tokens.revoke(name):
            LOG.info("Token %s revoked by %s", revoked, principal.name)
        response.status = 204


def _excess(wanted: Grant, own: Grant) -> str | None:
    """Say which of its own limits a token would exceed by making the `wanted` one."""
    if own.scope and not own.scope.includes(wanted.scope):
        return f"is limited to {own.scope}: name some of those in racks or tags, and no other"
    if own.expires is not None and (wanted.expires is None or wanted.expires > own.expires):
        return f"expires on {minute_of(own.expires)}: give an expires_days that ends before then"
    # oslo.policy ignores the case of a role.
    if not set(map(str.lower, wanted.roles)) <= set(map(str.lower, own.roles)):
        return f"has only the roles {', '.join(own.roles)}"
    return None


def _view(record: TokenRecord) -> dict[str, Any]:
    grant, scope = record.grant, record.grant.scope
    return {
        "name": record.name,
        "roles": list(grant.roles),
        "racks": scope.racks if scope else (),
        "tags": scope.tags if scope else (),
        "expires": timestamp(grant.expires),
        "expired": grant.expires is not None and grant.expires <= time.time(),
        "created": timestamp(record.created),
        "created_by": record.created_by,
    }
