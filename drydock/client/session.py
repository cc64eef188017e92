"""A connection to the service, with the headers that every call carries."""

import os
from collections.abc import Callable, Iterable, Mapping
from typing import Any, Self
from urllib.parse import urlsplit

import requests

from drydock.client.errors import ClientError, UnreachableError
from drydock.net.http import root_cause, without_password

AuthGenerator = Callable[[], Iterable[tuple[str, str]]]
Timeout = float | tuple[float, float] | None
Query = Mapping[str, Any] | None

_CONNECT_SECONDS, _READ_SECONDS = 20, 30


class DrydockSession:
    """`auth_gen` gives the headers that prove who calls. It is asked again after a 401, and the call repeated once.

    `timeout` is seconds to read, or a pair of seconds to connect and to read. `verify` is a CA file, or False.
    """

    def __init__(
        self,
        host: str,
        port: int | None = None,
        scheme: str = "http",
        auth_gen: AuthGenerator | None = None,
        marker: str | None = None,
        end_user: str | None = None,
        timeout: Timeout = None,
        *,
        verify: bool | str = True,
    ) -> None:
        self.host, self.port, self.scheme = host, port, scheme
        self.marker, self.end_user, self.auth_gen = marker, end_user, auth_gen
        address = f"[{host}]" if host.count(":") > 1 and not host.startswith("[") else host
        self.base_url = f"{scheme}://{address}{f':{port}' if port else ''}/api/"
        self.default_timeout = _pair(timeout, (_CONNECT_SECONDS, _READ_SECONDS))
        self._verify = os.environ.get("REQUESTS_CA_BUNDLE") or True if verify is True else verify
        self._http = requests.Session()
        # A proxy from the environment would get the token, and could not reach this host's loopback anyway.
        self._http.trust_env = host not in ("localhost", "::1") and not host.startswith("127.")
        self._add_headers([("X-Context-Marker", marker), ("X-End-User", end_user)])
        self.set_auth()

    @classmethod
    def from_url(cls, url: str, token: str | None = None, **options: Any) -> Self:
        """Only the scheme, host and port of `url` count. `options` are those of the constructor."""
        try:
            parts = urlsplit(url)
            port = parts.port
        except ValueError:
            parts, port = urlsplit(""), None
        if parts.scheme not in ("http", "https") or not parts.hostname:
            raise ClientError(f"{without_password(url)!r} is not a URL such as http://127.0.0.1:9000", 400)
        if token:
            options["auth_gen"] = lambda: [("X-Auth-Token", token)]
        return cls(parts.hostname, port, parts.scheme, **options)

    def set_auth(self) -> None:
        if self.auth_gen:
            self._add_headers(self.auth_gen())

    def get(self, endpoint: str, query: Query = None, timeout: Timeout = None) -> requests.Response:
        return self._send("GET", endpoint, timeout, params=query)

    def post(
        self,
        endpoint: str,
        query: Query = None,
        body: str | bytes | None = None,
        data: Any = None,
        timeout: Timeout = None,
        *,
        headers: Mapping[str, str] | None = None,
    ) -> requests.Response:
        """`body` is sent as it is, and `data` as JSON."""
        content = {"json": data} if body is None else {"data": body.encode() if isinstance(body, str) else body}
        encoded = {name: _header_value(name, value) for name, value in (headers or {}).items()}
        return self._send("POST", endpoint, timeout, params=query, headers=encoded, **content)

    def put(self, endpoint: str, data: Any, timeout: Timeout = None) -> requests.Response:
        """`data` is sent as JSON."""
        return self._send("PUT", endpoint, timeout, json=data)

    def delete(self, endpoint: str, query: Query = None, timeout: Timeout = None) -> requests.Response:
        return self._send("DELETE", endpoint, timeout, params=query)

    def close(self) -> None:
        self._http.close()

    def _add_headers(self, headers: Iterable[tuple[str, str | None]]) -> None:
        self._http.headers.update({name: _header_value(name, value) for name, value in headers if value})

    def _send(self, method: str, endpoint: str, timeout: Timeout, **content: Any) -> requests.Response:
        response = self._send_once(method, endpoint, timeout, content)
        if response.status_code == 401 and self.auth_gen:
            self.set_auth()
            return self._send_once(method, endpoint, timeout, content)
        return response

    def _send_once(self, method: str, endpoint: str, timeout: Timeout, content: dict[str, Any]) -> requests.Response:
        try:
            return self._http.request(
                method,
                self.base_url + endpoint,
                timeout=_pair(timeout, self.default_timeout),
                verify=self._verify,
                # A redirect would carry the token to another host, and turn a POST into a GET that succeeds.
                allow_redirects=False,
                **content,
            )
        except (requests.ConnectionError, requests.Timeout, requests.exceptions.ChunkedEncodingError) as error:
            if isinstance(error, requests.exceptions.SSLError) and "CERTIFICATE_VERIFY_FAILED" in str(error):
                raise ClientError(f"cannot trust {self.base_url}: {root_cause(error)}") from error
            raise UnreachableError(f"no reply from {self.base_url}: {root_cause(error)}") from error
        except (OSError, ValueError) as error:
            raise ClientError(f"cannot call {self.base_url}: {root_cause(error)}") from error


def _pair(timeout: Timeout, default: tuple[float, float]) -> tuple[float, float]:
    if timeout is None:
        return default
    return timeout if isinstance(timeout, tuple) else (default[0], timeout)


def _header_value(name: str, value: str) -> str:
    # The error of `requests` would quote the value, which may be a token.
    if not (value := value.strip()).isprintable():
        raise ClientError(f"the value for {name} holds a control character", 400)
    return value.encode().decode("latin-1")
