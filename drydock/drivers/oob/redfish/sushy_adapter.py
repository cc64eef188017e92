"""Everything that depends on sushy's private parts. Check it before raising the cap on sushy's version."""

from collections.abc import Mapping
from typing import Any

import requests
from sushy.connector import Connector
from sushy.exceptions import HTTPError, SushyError
from sushy.resources.base import ResourceBase

from drydock.drivers.oob.redfish.replies import json_of, member, refusal_of
from drydock.drivers.oob.redfish.transport import Transport
from drydock.objects.errors import DrydockError, TransientError


class TransportConnector(Connector):  # type: ignore[misc]
    """A sushy connector that sends through a Transport, since sushy has no public way to replace its session."""

    def __init__(self, url: str, transport: Transport, is_verified: bool) -> None:
        # `verify` only tells sushy whether to silence urllib3's warning on every request.
        super().__init__(url, verify=is_verified, server_side_retries=0, response_callback=_drop_odd_error_body)
        self._session = transport

    def resource(self, kind: type[ResourceBase], path: str, document: Mapping[str, Any]) -> Any:
        """Return sushy's object for a document that has been fetched. Its own constructor would fetch it again."""
        resource = object.__new__(kind)
        ResourceBase.__init__(resource, self, path, json_doc=document)
        return resource


def as_fault(error: Exception) -> DrydockError | TransientError:
    if isinstance(error, DrydockError | TransientError):
        return error
    if isinstance(error, HTTPError):
        # sushy keeps the method and the URL only in the text of its error.
        request = str(error).removeprefix("HTTP ").partition(" returned code")[0]
        return refusal_of(request, error.status_code, error.body)
    if isinstance(error, SushyError):
        return DrydockError(str(error))
    return DrydockError(f"its reply is not valid Redfish ({error})")


def _drop_odd_error_body(response: requests.Response) -> None:
    """sushy crashes on an error reply whose `error` is not an object."""
    if not response.ok and not isinstance(member(json_of(response), "error"), dict):
        response._content = b"{}"
