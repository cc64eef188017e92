"""The HTTP adapter of a survey, through which nothing on a BMC can be changed."""

import re
from typing import Any
from urllib.parse import unquote, urlsplit

import requests

from drydock.drivers.oob.redfish.certificate import note_accepted
from drydock.drivers.oob.redfish.connections import KeepingAdapter
from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.drivers.oob.redfish.replies import json_of
from drydock.drivers.oob.survey import Reply, Survey
from drydock.net.http import last_certificate
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.attributes import without_secrets

# The BMC itself names the paths of a login and a logout, and may redirect them. So their form is checked, lest a
# faulty link turn a login into an action, or a logout into the deletion of an account.
_SESSIONS = r"(/(?!actions/)[\w-][\w.-]*)*/sessions"
_WRITES = {
    "POST": re.compile(rf"{_SESSIONS}(/members)?/?", re.I),
    "DELETE": re.compile(rf"{_SESSIONS}/(?!\.+/?$)[^/\\]+/?", re.I),
}
_KEPT_HEADERS = ("Allow", "ETag", "Location", "OData-Version", "Retry-After", "Server", "X-Auth-Token")
_MAX_KEPT_BYTES = 2**20
_MAX_READS = 600


class ReadOnlyAdapter(KeepingAdapter):
    """An adapter that sends reads, a login and a logout, and refuses all else. It adds each reply to a survey."""

    def __init__(self, endpoint: Endpoint, call_seconds: float, survey: Survey) -> None:
        super().__init__(endpoint, call_seconds, 1)
        self.open_sessions = 0
        self._endpoint = endpoint
        self._survey = survey

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        method, path = str(request.method), urlsplit(str(request.url)).path
        if method != "GET" and not (method in _WRITES and _WRITES[method].fullmatch(unquote(path))):
            raise DrydockError(f"a probe only reads, logs in and logs out, so {method} {path} was not sent")
        if method == "GET" and len(self._survey.replies) >= _MAX_READS:
            raise DrydockError(f"its links had not ended after {_MAX_READS} requests")
        if scheme_and_secret := str(request.headers.get("Authorization", "")).split():
            self._survey.secrets.add(scheme_and_secret[-1])
        response = super().send(request, *args, **kwargs)
        if not self._survey.replies:
            note_accepted(self._endpoint, last_certificate(), self._survey)
        self._note_session(method, response)
        headers = {name: response.headers[name] for name in _KEPT_HEADERS if name in response.headers}
        kept = (headers, _body(response)) if self._survey.is_recorded else ({}, None)
        self._survey.replies.append(Reply(method, request.path_url, response.status_code, *kept))
        return response

    def _note_session(self, method: str, response: requests.Response) -> None:
        if token := response.headers.get("X-Auth-Token"):
            self._survey.secrets.add(token)
        if method == "POST" and token and response.ok:
            self.open_sessions += 1
            # Some BMCs make a session's name from the account, or take it for the token.
            name = response.headers.get("Location", "").rstrip("/").rpartition("/")[2]
            self._survey.secrets.update([name] if len(name) >= 8 and not name.isalpha() else [])
        elif method == "DELETE" and (200 <= response.status_code < 300 or response.status_code in (401, 404)):
            self.open_sessions -= 1


def _body(response: requests.Response) -> object:
    """Anything but JSON is only described, since it has no keys to find its identifiers by."""
    size = len(response.content)
    if size > _MAX_KEPT_BYTES:
        return f"({size} bytes, which were not kept)"
    body = json_of(response)
    if isinstance(body, dict) and isinstance(attributes := body.get("Attributes"), dict):
        body["Attributes"] = without_secrets(attributes)
    return body if isinstance(body, dict | list) or not size else f"({size} bytes that are not a JSON object)"
