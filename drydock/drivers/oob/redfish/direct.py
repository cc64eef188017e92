"""Requests to one BMC, without the work that `requests` does for sessions, cookies and proxies.

That work is a fifth of the processor time that a probe of a whole site takes.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any

import requests
import urllib3

from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.drivers.oob.redfish.upload import Upload
from drydock.net.http import LimitedAdapter


def prepared(method: str, origin: str, path: str, body: object, headers: Mapping[str, str]) -> requests.PreparedRequest:
    """`body` is an `Upload`, or else goes as JSON."""
    request = requests.PreparedRequest()
    request.method, request.url = method, origin + _quoted(path)
    if isinstance(body, Upload):
        request.prepare_headers({**headers, "Content-Type": body.content_type})
        request.prepare_body(body, None)
    else:
        request.prepare_headers(headers)
        request.prepare_body(None, None, body)
    return request


@lru_cache(maxsize=4096)
def _quoted(path: str) -> str:
    request = requests.PreparedRequest()
    request.prepare_url(f"http://bmc{path}", None)
    return request.path_url


class DirectAdapter(LimitedAdapter):
    """An adapter for requests that were `prepared` for this one endpoint."""

    def __init__(self, endpoint: Endpoint, call_seconds: float, threads: int) -> None:
        super().__init__(call_seconds, threads, endpoint.tls, endpoint.fingerprint)
        self._origin = endpoint.url
        self._pool: Any = None

    def get_connection_with_tls_context(self, *args: Any, **kwargs: Any) -> Any:
        if (pool := self._pool) is None:
            pool = self._pool = super().get_connection_with_tls_context(*args, **kwargs)
        return pool

    def request_url(self, request: requests.PreparedRequest, proxies: object) -> str:
        return str(request.url).removeprefix(self._origin)

    def build_response(self, req: requests.PreparedRequest, resp: urllib3.BaseHTTPResponse) -> requests.Response:
        """It names no encoding, since JSON shows its own whatever the Content-Type says."""
        response = requests.Response()
        response.request, response.url, response.raw = req, str(req.url), resp
        response.status_code, response.reason = resp.status, resp.reason or ""
        response.headers.update(resp.headers.itermerged())
        return response

    def close(self) -> None:
        super().close()
        self._pool = None
