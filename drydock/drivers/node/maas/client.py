"""MAAS's REST API 2.0: signing, encoding and errors.

Nothing is ever sent twice from here. Creation is not idempotent, so after a passing fault it is the step that runs
again, and reads before it writes.
"""

import secrets
import time
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any, TypeVar, cast
from urllib.parse import quote

import requests
from pydantic import TypeAdapter, ValidationError

from drydock.drivers.node.maas.models import User
from drydock.net.http import LimitedAdapter, limited_session, root_cause
from drydock.net.limits import OutOfTimeError
from drydock.net.refusals import fault_of
from drydock.net.tls import trusting
from drydock.objects.errors import DrydockError, TransientError

Reply = TypeVar("Reply")
Value = str | int | Sequence[str | int] | None
Form = Mapping[str, Value]
"""None leaves a field as it is, and an empty string clears it."""

_QUOTED_CHARACTERS = 500
_SECRET_FIELDS = ("power_parameters_power_pass", "user_data")


class RefusedError(DrydockError):
    """MAAS understood the request and changed nothing."""

    def __init__(self, text: str, status: int, fields: frozenset[str]) -> None:
        super().__init__(text)
        self.status = status
        self.fields = fields
        """The parameters that it found fault with."""


class Client:
    def __init__(self, url: str, api_key: str, call_seconds: float, ca_file: str | None = None) -> None:
        self.url = url
        self._consumer, self._token, self._secret = api_key.split(":")
        tls = trusting(ca_file) if url.startswith("https:") else None
        self._http = limited_session(LimitedAdapter(call_seconds, connections=32, tls=tls))

    @cached_property
    def user(self) -> str:
        """The name of the key's owner."""
        return self.get(User, "users/", op="whoami").username

    def get(self, shape: type[Reply], path: str, **query: Value) -> Reply:
        return _parsed(shape, self._send("GET", path, query), path)

    def find(self, shape: type[Reply], path: str) -> Reply | None:
        try:
            return self.get(shape, path)
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    def download(self, path: str, **query: Value) -> bytes:
        return self._send("GET", path, query).content

    def create(self, shape: type[Reply], path: str, form: Form, op: str | None = None) -> Reply:
        return _parsed(shape, self._send("POST", path, {"op": op}, form), path)

    def post(self, path: str, op: str | None, form: Form | None = None) -> None:
        self._send("POST", path, {"op": op}, form)

    def put(self, path: str, form: Form) -> None:
        self._send("PUT", path, {}, form)

    def delete(self, path: str) -> None:
        """Deleting what has gone succeeds."""
        try:
            self._send("DELETE", path, {})
        except RefusedError as error:
            if error.status != 404:
                raise

    def close(self) -> None:
        self._http.close()

    def _send(self, method: str, path: str, query: Form, form: Form | None = None) -> requests.Response:
        try:
            response = self._http.request(
                method,
                f"{self.url}/api/2.0/{path}",
                params=_pairs(query),
                data=_pairs(form or {}),
                headers={"Authorization": self._authorization(), "Accept": "application/json"},
                allow_redirects=False,
            )
        except (OSError, OutOfTimeError) as error:
            fault = DrydockError if isinstance(error, requests.exceptions.SSLError) else TransientError
            raise fault(f"cannot reach MAAS at {self.url}: {root_cause(error)}") from None
        if response.status_code >= 300:
            # A tag's name may hold a boot action key.
            call = f"{method} {path.partition('__baid__')[0]}" + (f"?op={query['op']}" if query.get("op") else "")
            raise self._error(call, response, form or {})
        return response

    def _authorization(self) -> str:
        """With OAuth's PLAINTEXT method there is nothing to compute: the signature is the secret."""
        fields = {
            "version": "1.0",
            "signature_method": "PLAINTEXT",
            "consumer_key": self._consumer,
            "token": self._token,
            "signature": f"&{self._secret}",
            "nonce": secrets.token_hex(16),
            "timestamp": str(int(time.time())),
        }
        return "OAuth " + ", ".join(f'oauth_{name}="{quote(value, safe="")}"' for name, value in fields.items())

    def _error(self, call: str, response: requests.Response, form: Form) -> DrydockError | TransientError:
        status = response.status_code
        if status == 401:
            # The body is never quoted: the answer to a wrong secret holds the right one.
            is_late = "Expired timestamp" in response.text
            hint = "this host's clock is over 5 minutes behind MAAS's" if is_late else "check [maasdriver] maas_api_key"
            return DrydockError(f"MAAS at {self.url} refused the API key: {hint}")
        complaints = _complaints(response)
        words = "; ".join(f"{name}: {text}".removeprefix("__all__: ") for name, text in complaints.items())
        for secret in filter(None, (self._secret, *(form.get(name) for name in _SECRET_FIELDS))):
            words = words.replace(str(secret), "***")
        if not words and status == 403:
            words = "the machine is locked, or the key is not an administrator's"
        text = f"MAAS answered HTTP {status} to {call}: {words[:_QUOTED_CHARACTERS] or 'no reason given'}"
        # A 409 is either a clash of transactions, which has a Retry-After, or a machine in the wrong state.
        fault = fault_of(response, text)
        return fault if isinstance(fault, TransientError) else RefusedError(text, status, frozenset(complaints))


def _pairs(values: Form) -> list[tuple[str, str]]:
    """A list repeats its key. A boolean is a word, since MAAS reads `0` as true."""
    return [
        (name, str(item).lower() if isinstance(item, bool) else str(item))
        for name, value in values.items()
        if value is not None
        for item in ([value] if isinstance(value, str | int) else value)
    ]


def _complaints(response: requests.Response) -> dict[str, str]:
    try:
        body = response.json()
    except ValueError:
        body = None
    if not isinstance(body, dict):
        return {"__all__": " ".join(response.text.split())}
    return {name: " ".join(map(str, said)) if isinstance(said, list) else str(said) for name, said in body.items()}


@cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def _parsed(shape: type[Reply], response: requests.Response, path: str) -> Reply:
    try:
        return cast(Reply, _adapter(cast(Any, shape)).validate_json(response.content))
    except ValidationError as error:
        # The error's own text quotes the reply, which may hold BMC passwords.
        fault = error.errors()[0]
        place = ".".join(map(str, fault["loc"])) or "the body"
        raise DrydockError(f"the reply to {path} is not what MAAS sends ({place}: {fault['msg']})") from None
