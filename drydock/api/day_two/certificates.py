"""Certificates of erasure, and the key that checks them."""

import falcon

from drydock.api.access import needs
from drydock.api.limits import Limited
from drydock.objects.errors import NotFoundError
from drydock.store.records.certificates import Certificates


class _Resource:
    def __init__(self, certificates: Certificates) -> None:
        self._certificates = certificates


class Latest(_Resource):
    @needs("read_certificate", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        if not (found := self._certificates.of_node(name, limit=1)):
            raise NotFoundError(
                f"Node {name} has no certificate. It earns one when the netboot driver erases it with erase: clear "
                "or purge, and none for removing signatures"
            )
        response.media = found[0]


class OfNode(_Resource):
    @needs("read_certificate", Limited.OWN_NODE)
    def on_get(self, request: falcon.Request, response: falcon.Response, name: str) -> None:
        response.media = self._certificates.of_node(name)


class Key(_Resource):
    @needs("read_certificate", Limited.EVERYTHING)
    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        key = self._certificates.public_key()
        response.media = {"key_id": key.id, "public_key": key.pem}
