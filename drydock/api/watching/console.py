"""/nodes/{name}/console."""

import re
from dataclasses import asdict

import falcon
from pydantic import BaseModel, ConfigDict, Field

from drydock.api import params
from drydock.api.access import caller_of, needs
from drydock.api.errors import ApiError
from drydock.api.limits import Limited
from drydock.bodies import read_model
from drydock.objects.errors import BadRequestError
from drydock.store.console.viewers import ATTACHED_SECONDS
from drydock.store.store import Store

_MAX_BODY_BYTES = 2**16


class _Input(BaseModel):
    model_config = ConfigDict(extra="forbid")

    text: str = Field(min_length=1, max_length=4096)


class _Resource:
    def __init__(self, store: Store) -> None:
        self._store = store


class Console(_Resource):
    """What has been recorded of a console. Reading it opens nothing."""

    @needs("read_console", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        response.media = asdict(self._store.console_viewers.read(name, params.number(request, "after") or 0))


class Attachment(_Resource):
    """One viewer's wish to have the console open. It lapses unless it is put again."""

    @needs("read_console", Limited.OWN_NODE)
    def on_put(self, request: falcon.Request, response: falcon.Response, name: str, attachment_id: str) -> None:
        if not re.fullmatch(r"[\w-]{1,64}", attachment_id, re.ASCII):
            raise BadRequestError("An attachment's id has 1 to 64 letters, digits, hyphens and underscores")
        if not self._store.claims.live_orchestrators():
            raise ApiError(503, "No orchestrator is running, and only one of those can open a console")
        position = self._store.console_viewers.attach(name, caller_of(request).user or "", attachment_id)
        response.media = {"position": position, "lapses_in": ATTACHED_SECONDS}

    @needs("read_console", Limited.OWN_NODE)
    def on_delete(self, request: falcon.Request, response: falcon.Response, name: str, attachment_id: str) -> None:
        self._store.console_viewers.detach(name, caller_of(request).user or "", attachment_id)
        response.status = 204


class Input(_Resource):
    """Keys for the machine."""

    @needs("write_console", Limited.OWN_NODE)
    def on_post(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        text = read_model(request, _Input, _MAX_BODY_BYTES).text
        self._store.console_viewers.send(name, caller_of(request).user or "", text)
        response.status = 204
