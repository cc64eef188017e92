"""HTTP to one Redfish service: one login for all threads, and credentials that stay on that host."""

import base64
import logging
import re
import threading
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from urllib.parse import urljoin, urlsplit

import requests
import urllib3

from drydock.drivers.accounts.interface import PasswordChangeRequiredError, WrongPasswordError
from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.direct import DirectAdapter, prepared
from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.drivers.oob.redfish.replies import (
    Document,
    body_of,
    json_of,
    link,
    refusal,
    remedy_for,
    words_of,
)
from drydock.drivers.oob.redfish.upload import Upload
from drydock.net.http import origin_of, root_cause
from drydock.net.limits import OutOfTimeError, holding, seconds_left, uninterrupted
from drydock.objects.errors import DrydockError, TransientError

LOG = logging.getLogger(__name__)

_REDIRECTS = (301, 302, 307, 308)
_MAX_REDIRECTS = 5
# Nearly every link is such a path, which can lead to no other host and needs no resolving.
_PLAIN_PATH = re.compile(r"(/[\w-][\w.:-]*)+/?")
_LOGIN_SECONDS = 20.0
_NO_SESSION_SERVICE = (404, 405, 501)
_REFUSED_LOGIN = frozenset(range(400, 600)).difference(_NO_SESSION_SERVICE)
# Only a `KeepingAdapter` asks for the connection to stay.
_HEADERS = {"Accept": "application/json", "Connection": "close", "OData-Version": "4.0", "User-Agent": "drydock"}
_UNTRUSTED = (
    "its certificate was not accepted ({cause}). Trust it with oob.ca_file or oob.fingerprint, "
    "or turn the check off with oob.verify: false"
)
_OLD_CIPHERS = "If its firmware is old, allow its ciphers with oob.tls_ciphers, such as DEFAULT or DEFAULT:@SECLEVEL=0"
_OLD_VERSION = "A BMC that lacks TLS 1.2 needs oob.tls_min_version"
_NOT_TLS = re.compile(r"WRONG_VERSION_NUMBER|UNKNOWN_PROTOCOL|PACKET_LENGTH_TOO_LONG|record.layer.failure", re.I)
_OLD_PROTOCOL = re.compile(r"UNSUPPORTED_PROTOCOL|PROTOCOL_VERSION")


@dataclass(slots=True)
class _Check:
    """What must be done after a new login, and whether that is still owed."""

    run: Callable[[], object]
    is_due: bool = False


_after_login: ContextVar[_Check | None] = ContextVar("after_login", default=None)


@contextmanager
def after_each_login(check: Callable[[], object]) -> Iterator[None]:
    """Within this block, send nothing after a new login until `check` has returned, even if its error is ignored."""
    token = _after_login.set(_Check(check))
    try:
        yield
    finally:
        _after_login.reset(token)


class CertificateError(DrydockError):
    """The node's settings refuse the certificate that the BMC shows."""


class _NoVerdictError(DrydockError):
    """The reply to a login shows neither that the password is right nor that it is wrong."""


@dataclass(slots=True, eq=False)
class _Login:
    """The headers that authenticate a request, and the paths that were learned while logging in."""

    headers: Mapping[str, str] = field(repr=False)
    root: Document
    systems_path: str
    session_path: str | None = None
    is_proven: bool = False
    """Without a session each request carries the password, and the first one is the login."""


class Transport:
    """Sends requests to one Redfish service, and logs in when it needs to."""

    def __init__(
        self, endpoint: Endpoint, call_seconds: float, threads: int, adapter: DirectAdapter | None = None
    ) -> None:
        """Every request passes through `adapter`. A survey gives one that sends no change."""
        self._endpoint = endpoint
        self._origin = origin_of(endpoint.url)
        # The adapter is used directly, since a `requests` session would keep cookies and follow redirects.
        self._adapter = adapter or DirectAdapter(endpoint, call_seconds, threads)
        if endpoint.tls and not endpoint.tls.check_hostname and not endpoint.fingerprint:
            # The operator has turned the check off, and urllib3 would warn of that at every request.
            urllib3.disable_warnings(urllib3.exceptions.InsecureRequestWarning)
        self._login_seconds = min(call_seconds, _LOGIN_SECONDS)
        self._lock = threading.Lock()
        self._login: _Login | None = None
        self._epoch = object()

    @property
    def epoch(self) -> object | None:
        """A value that changes with each write and each login. It is None without a session."""
        login = self._login
        return self._epoch if login and "X-Auth-Token" in login.headers else None

    @property
    def root(self) -> Document:
        """The service root, as it was at the login."""
        return self._logged_in().root

    @property
    def systems_path(self) -> str:
        return self._logged_in().systems_path

    def request(
        self, method: str, url: str, json: object = None, headers: Mapping[str, str] | None = None
    ) -> requests.Response:
        known = self._login
        login = self._logged_in()
        _make_check(is_new_login=login is not known)
        response = self._send_as(login, method, url, json, headers or {})
        # Most BMCs answer an expired session with 401, and some with 403.
        is_expired = response.status_code in (401, 403) and not _wants_new_password(response)
        if is_expired and login is known and "X-Auth-Token" in login.headers:
            login = self._logged_in(rejected=login)
            _make_check(is_new_login=True)
            response = self._send_as(login, method, url, json, headers or {})
        if response.status_code == 401:
            raise self._login_fault(response)
        return response

    def anonymous_root(self) -> Document:
        """Return what the service root tells a caller who has not logged in."""
        response = self._send("GET", "/redfish/v1/", None, {})
        return body_of(response) if response.ok else {}

    def _send_as(
        self, login: _Login, method: str, url: str, body: object, headers: Mapping[str, str]
    ) -> requests.Response:
        headers = {**headers, **login.headers}
        if not login.is_proven:
            with holding(self._lock):
                if not login.is_proven:
                    response = self._try_password(method, url, body, headers, refusals=(401,))
                    login.is_proven = response.ok
                    return response
        response = self._send(method, url, body, headers)
        if response.status_code == 401 and "Authorization" in headers:
            # Somebody has changed the password. The failure is counted, and the next request is a login again.
            login.is_proven = False
            with self._endpoint.guard_login():
                raise self._login_fault(response)
        return response

    def _try_password(
        self, method: str, url: str, body: object, headers: Mapping[str, str], refusals: Container[int]
    ) -> requests.Response:
        """Send a request that a wrong password would fail with one of the statuses in `refusals`."""
        seconds_left()
        with suppress(_NoVerdictError), self._endpoint.guard_login():
            response = self._send(method, url, body, headers)
            if not _wants_new_password(response):
                if response.status_code in refusals:
                    raise self._login_fault(response)
                if not (response.ok if "Authorization" in headers else "X-Auth-Token" in response.headers):
                    raise _NoVerdictError
        return response

    def close(self) -> None:
        login, self._login = self._login, None
        try:
            self._log_out(login)
        except (DrydockError, TransientError) as error:
            LOG.warning("The session on %s is left to expire: %s", self._endpoint.url, error)
        self._adapter.close()

    def _logged_in(self, rejected: _Login | None = None) -> _Login:
        with holding(self._lock):
            if rejected is not None and self._login is rejected:
                # The old session may still be open, and a BMC allows only a few.
                self._log_out(rejected)
                self._login = None
            if self._login is None:
                if check := _after_login.get():
                    check.is_due = True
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
            return _Login(basic, root, systems)
        seconds_left()
        # Were we to hang up now, the BMC would keep a session that we could not close.
        with uninterrupted(self._login_seconds):
            credentials = {"UserName": self._endpoint.account, "Password": self._endpoint.password}
            response = self._try_password("POST", sessions, credentials, {}, _REFUSED_LOGIN)
        # A BMC that wants a new password may open no session, and take the change with basic authentication.
        if not response.ok or not (token := response.headers.get("X-Auth-Token")):
            return _Login(basic, root, systems)
        # The path alone, since a BMC may call itself by a name that we do not know it by.
        location = response.headers.get("Location") or link(json_of(response)) or ""
        return _Login({"X-Auth-Token": token}, root, systems, urlsplit(location).path or None, is_proven=True)

    def _service_root(self, basic: Mapping[str, str]) -> Document:
        response = self._send("GET", "/redfish/v1/", None, {})
        if response.status_code == 401:  # The standard has the root open to all, but not every BMC does.
            response = self._try_password("GET", "/redfish/v1/", None, basic, refusals=(401,))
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
            path = self._path_of(target, url)
            url = self._endpoint.url + path
            try:
                response = self._exchange(method, path, body, {**_HEADERS, **headers})
            except requests.exceptions.SSLError as error:
                raise _tls_fault(root_cause(error)) from error
            except requests.RequestException as error:
                is_silent = isinstance(error, requests.Timeout)
                raise (OutOfTimeError if is_silent else TransientError)(root_cause(error)) from error
            if response.status_code not in _REDIRECTS:
                return response
            target = response.headers.get("Location", "")
        raise DrydockError(f"it redirects {method} {urlsplit(url).path} without end")

    def _exchange(self, method: str, path: str, body: object, headers: Mapping[str, str]) -> requests.Response:
        try:
            request = prepared(method, self._endpoint.url, path, body, headers)
            return self._adapter.send(request, is_long=isinstance(body, Upload))
        finally:
            if method != "GET":
                self._epoch = object()

    def _path_of(self, target: str, base: str) -> str:
        if _PLAIN_PATH.fullmatch(target):
            return target
        if target.startswith(f"{self._endpoint.url}/"):
            return target.removeprefix(self._endpoint.url).partition("#")[0]
        url = urljoin(base, target)
        if origin_of(url) != self._origin:
            wants_tls = self._endpoint.tls is None and origin_of(url)[:2] == ("https", self._origin[1])
            advice = ". It wants HTTPS: set oob.use_ssl: true" if wants_tls else ""
            raise DrydockError(f"it points to {url!r}, and its credentials are sent to no other address{advice}")
        parts = urlsplit(url)
        return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")

    def _login_fault(self, response: requests.Response) -> DrydockError:
        fault, said = refusal(response), words_of(response)
        # A BMC that has locked the account may say when to come back. Each further try would prolong that.
        is_rejection = response.status_code in (401, 403) and not quirks.BUSY_MESSAGES.search(said)
        if isinstance(fault, TransientError) and not is_rejection:
            return fault
        advice = remedy_for(said) or "check oob.account and credential"
        quoted = f"HTTP {response.status_code}" + (f": {said}" if said else "")
        kind = PasswordChangeRequiredError if _wants_new_password(response) else WrongPasswordError
        return kind(f"authentication failed for {self._endpoint.account!r}: {advice} ({quoted})")


def _wants_new_password(response: requests.Response) -> bool:
    return not response.ok and bool(quirks.CHANGE_REQUIRED.search(words_of(response)))


def _make_check(is_new_login: bool) -> None:
    if (check := _after_login.get()) and (is_new_login or check.is_due):
        check.is_due = True
        with after_each_login(lambda: None):
            check.run()
        check.is_due = False


def _tls_fault(cause: str) -> DrydockError | TransientError:
    if "CERTIFICATE_VERIFY_FAILED" in cause:
        return CertificateError(_UNTRUSTED.format(cause=cause))
    if "Fingerprints did not match" in cause:
        return CertificateError(f"its certificate is not the one in oob.fingerprint. {cause}")
    if "EOF" in cause:  # A BMC that is restarting drops connections. So do some that share no cipher with us.
        return TransientError(f"it closed the TLS connection ({cause}). {_OLD_CIPHERS}")
    if _NOT_TLS.search(cause):
        return DrydockError(f"it does not answer in TLS ({cause}). Check oob.port, or else set oob.use_ssl: false")
    if "UNSAFE_LEGACY_RENEGOTIATION" in cause:
        advice = "Update its firmware, or set oob.tls_legacy_renegotiation: true"
        return DrydockError(f"its TLS lacks secure renegotiation ({cause}). {advice}")
    if _OLD_PROTOCOL.search(cause):
        return DrydockError(f"it offers no TLS version that is allowed ({cause}). {_OLD_VERSION}")
    return DrydockError(f"the TLS handshake failed ({cause}). {_OLD_CIPHERS}. {_OLD_VERSION}")
