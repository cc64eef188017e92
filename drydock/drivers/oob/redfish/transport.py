"""HTTP to one Redfish service: one login for all threads, and credentials that stay on that host.

It stands in for the `requests` session inside sushy's connector. It raises Drydock's errors, which sushy lets
through, where those of `requests` would make sushy sleep and try again.
"""

import base64
import logging
import threading
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urljoin, urlsplit

import requests

from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.drivers.oob.redfish.replies import body_of, link, refusal
from drydock.net.http import LimitedAdapter, origin_of, root_cause
from drydock.net.limits import holding, seconds_left, uninterrupted
from drydock.objects.errors import DrydockError, TransientError

LOG = logging.getLogger(__name__)

_REDIRECTS = (301, 302, 307, 308)
_MAX_REDIRECTS = 5
_LOGIN_SECONDS = 20.0
_NO_SESSION_SERVICE = (404, 405, 501)
# Some BMCs choke on long-lived connections, and an idle one to each of a thousand BMCs would use up our descriptors.
_HEADERS = {"Accept": "application/json", "Connection": "close", "OData-Version": "4.0", "User-Agent": "drydock"}
_UNTRUSTED = (
    "its certificate was not accepted ({cause}). Trust it with oob.ca_file or oob.fingerprint, "
    "or turn the check off with oob.verify: false"
)


_after_login: ContextVar[Callable[[], object]] = ContextVar("after_login", default=lambda: None)


@contextmanager
def after_each_login(check: Callable[[], object]) -> Iterator[None]:
    """Within this block, call `check` after each new login, before the refused request is sent again."""
    token = _after_login.set(check)
    try:
        yield
    finally:
        _after_login.reset(token)


@dataclass(frozen=True, slots=True, eq=False)
class _Login:
    """The headers that authenticate a request, and the paths that were learned while logging in."""

    headers: Mapping[str, str] = field(repr=False)
    systems_path: str
    session_path: str | None = None


class Transport:
    """Sends requests to one Redfish service, and logs in when it needs to."""

    def __init__(
        self, endpoint: Endpoint, call_seconds: float, threads: int, adapter: LimitedAdapter | None = None
    ) -> None:
        """Every request passes through `adapter`. A survey gives one that sends no change."""
        self._endpoint = endpoint
        self._origin = origin_of(endpoint.url)
        # The adapter is used directly, since a `requests` session would keep cookies and follow redirects.
        self._adapter = adapter or LimitedAdapter(call_seconds, threads, endpoint.tls, endpoint.fingerprint)
        self._login_seconds = min(call_seconds, _LOGIN_SECONDS)
        self._lock = threading.Lock()
        self._login: _Login | None = None

    @property
    def systems_path(self) -> str:
        return self._logged_in().systems_path

    def request(
        self, method: str, url: str, json: object = None, headers: Mapping[str, str] | None = None, **_: Any
    ) -> requests.Response:
        known = self._login
        login = self._logged_in()
        response = self._send(method, url, json, {**(headers or {}), **login.headers})
        # Most BMCs answer an expired session with 401, and some with 403.
        if response.status_code in (401, 403) and login is known and "X-Auth-Token" in login.headers:
            login = self._logged_in(rejected=login)
            check = _after_login.get()
            with after_each_login(lambda: None):
                check()
            response = self._send(method, url, json, {**(headers or {}), **login.headers})
        if response.status_code == 401:
            raise self._wrong_credentials()
        return response

    def close(self) -> None:
        login, self._login = self._login, None
        try:
            self._log_out(login)
        except (DrydockError, TransientError) as error:
            LOG.warning("The session on %s is left to expire: %s", self._endpoint.url, error)

    def _logged_in(self, rejected: _Login | None = None) -> _Login:
        with holding(self._lock):
            if rejected is not None and self._login is rejected:
                # The old session may still be open, and a BMC allows only a few.
                self._log_out(rejected)
                self._login = None
            if self._login is None:
                self._login = self._log_in()
            return self._login

    def _log_in(self) -> _Login:
        pair = f"{self._endpoint.account}:{self._endpoint.password}"
        basic = {"Authorization": f"Basic {base64.b64encode(pair.encode()).decode()}"}
        root = self._service_root(basic)
        systems = link(root, "Systems")
        if systems is None:
            raise DrydockError("its Redfish service has no Systems")
        sessions = link(root, "Links", "Sessions")
        if sessions is None:
            return _Login(basic, systems)
        seconds_left()
        # Were we to hang up now, the BMC would keep a session that we could not close.
        with uninterrupted(self._login_seconds):
            credentials = {"UserName": self._endpoint.account, "Password": self._endpoint.password}
            response = self._send("POST", sessions, credentials, {})
        if response.status_code in (401, 403):
            raise self._wrong_credentials()
        if not response.ok and response.status_code not in _NO_SESSION_SERVICE:
            raise refusal(response)
        if not response.ok or not (token := response.headers.get("X-Auth-Token")):
            return _Login(basic, systems)
        # The path alone, since a BMC may call itself by a name that we do not know it by.
        location = response.headers.get("Location") or link(body_of(response)) or ""
        return _Login({"X-Auth-Token": token}, systems, urlsplit(location).path or None)

    def _service_root(self, basic: Mapping[str, str]) -> Mapping[str, Any]:
        response = self._send("GET", "/redfish/v1/", None, {})
        if response.status_code == 401:  # The standard has the root open to all, but not every BMC does.
            response = self._send("GET", "/redfish/v1/", None, basic)
        if response.status_code == 401:
            raise self._wrong_credentials()
        if not response.ok:
            raise refusal(response)
        return body_of(response)

    def _log_out(self, login: _Login | None) -> None:
        if login is not None and login.session_path is not None:
            self._send("DELETE", login.session_path, None, login.headers)

    def _send(self, method: str, target: str, body: object, headers: Mapping[str, str]) -> requests.Response:
        """Follow redirects here: `requests` would turn a redirected POST into a GET, which then seems to succeed."""
        url = self._endpoint.url
        for _ in range(_MAX_REDIRECTS):
            url = self._endpoint.url + self._path_of(target, url)
            try:
                request = requests.Request(method, url, {**_HEADERS, **headers}, json=body)
                response = self._adapter.send(request.prepare())
            except requests.exceptions.SSLError as error:
                raise _tls_fault(root_cause(error)) from error
            except requests.RequestException as error:
                raise TransientError(root_cause(error)) from error
            if response.status_code not in _REDIRECTS:
                response.encoding = None  # JSON shows its own encoding, whatever the Content-Type says.
                return response
            target = response.headers.get("Location", "")
        raise DrydockError(f"it redirects {method} {urlsplit(url).path} without end")

    def _path_of(self, target: str, base: str) -> str:
        if target.startswith(f"{self._endpoint.url}/"):
            return target.removeprefix(self._endpoint.url).partition("#")[0]
        url = urljoin(base, target)
        if origin_of(url) != self._origin:
            raise DrydockError(f"it points to {url!r}, and its credentials are sent to no other address")
        parts = urlsplit(url)
        return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")

    def _wrong_credentials(self) -> DrydockError:
        return DrydockError(f"authentication failed for {self._endpoint.account!r}: check oob.account and credential")


def _tls_fault(cause: str) -> DrydockError | TransientError:
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return DrydockError(_UNTRUSTED.format(cause=cause))
    if "Fingerprints did not match" in cause:
        return DrydockError(f"its certificate is not the one in oob.fingerprint. {cause}")
    if "EOF" in cause:  # A BMC that is restarting drops connections.
        return TransientError(f"it closed the TLS connection: {cause}")
    return DrydockError(f"TLS failed ({cause}). If it speaks plain HTTP, set oob.use_ssl: false")
