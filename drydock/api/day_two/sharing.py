"""What the web page shows of how a site is shared: the caller's own limits, and the webhooks' receivers."""

import falcon

from drydock.api.access import needs
from drydock.api.authentication import Principal
from drydock.api.limits import Limited
from drydock.api.views import timestamp
from drydock.store.store import Store


class OwnLimits:
    @needs("read_data", Limited.EVERYTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        principal: Principal = request.context.principal
        scope = principal.scope
        response.media = {
            "name": principal.name,
            "racks": scope.racks if scope else (),
            "tags": scope.tags if scope else (),
            "expires": timestamp(principal.expires),
        }


class Receivers:
    def __init__(self, store: Store) -> None:
        self._store = store

    @needs("health_data", Limited.NOTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        backlogs = sorted(self._store.outbox.backlogs().items())
        response.media = [{"receiver": name, "events": one.events, "seconds": one.seconds} for name, one in backlogs]
