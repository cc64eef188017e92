"""/tokens."""

import logging
from typing import Annotated, Any

import falcon
from pydantic import BaseModel, ConfigDict, Field

from drydock.api.access import caller_of, needs
from drydock.api.authentication import ADMIN
from drydock.api.params import MAX_BODY_BYTES
from drydock.api.views import timestamp
from drydock.bodies import read_model
from drydock.objects.errors import ConflictError
from drydock.store.records.tokens import TokenRecord, Tokens

LOG = logging.getLogger(__name__)
_Word = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.@-]*$", max_length=64)]


class NewToken(BaseModel):
    model_config = ConfigDict(extra="forbid")

    name: _Word
    roles: tuple[_Word, ...] = Field(min_length=1, max_length=32)


class _Resource:
    def __init__(self, tokens: Tokens) -> None:
        self._tokens = tokens


class AllTokens(_Resource):
    @needs("manage_tokens")
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        response.media = [_view(record) for record in self._tokens.all()]

    @needs("manage_tokens")
    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        wanted, user = read_model(request, NewToken, MAX_BODY_BYTES), caller_of(request).user
        if not request.context.principal.has_local_token:
            raise ConflictError("This service would not accept a local token: its [api] auth is not token")
        if wanted.name.lower() == ADMIN.name:
            raise ConflictError(f"The name {ADMIN.name} belongs to the token in the state directory")
        record, token = self._tokens.create(wanted.name, wanted.roles, user)
        LOG.info("Token %s with roles %s created by %s", record.name, ",".join(record.roles), user)
        response.cache_control = ["no-store"]
        response.status, response.media = 201, _view(record) | {"token": token}


class OneToken(_Resource):
    @needs("manage_tokens")
    def on_delete(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        if name == ADMIN.name:
            raise ConflictError("To replace the admin token, remove admin.token from the state directory and restart")
        self._tokens.revoke(name)
        LOG.info("Token %s revoked by %s", name, caller_of(request).user)
        response.status = 204


def _view(record: TokenRecord) -> dict[str, Any]:
    created = timestamp(record.created)
    return {"name": record.name, "roles": list(record.roles), "created": created, "created_by": record.created_by}
