"""Reads Redfish replies, which may have any shape, and tells a temporary refusal from a permanent one."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from drydock.objects.errors import DrydockError, TransientError

_QUOTED_CHARACTERS = 500
_PASSING_STATUSES = (408, 409, 412, 423, 428, 429)
# Vendors send these with a 400, which otherwise means that the request itself is wrong.
_PASSING_MESSAGES = (
    "UnableToModifyDuringSystemPOST",  # iLO, during the power-on self-test
    "InvalidOperationForSystemState",  # iLO, just after a power change
    "SYS518",  # iDRAC, while it is not ready
    "ResourceInUse",
    "ResourceInStandby",
    "ServiceTemporarilyUnavailable",
    "SessionLimitExceeded",
)


def json_of(response: requests.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None


def body_of(response: requests.Response) -> Mapping[str, Any]:
    body = json_of(response)
    if not isinstance(body, dict):
        raise TransientError(f"its reply to {_request_line(response)} is not a JSON object")
    return body


def member(document: object, *keys: str) -> Any:
    """Return the value under `keys`, or None if any of them is missing."""
    for key in keys:
        document = document.get(key) if isinstance(document, dict) else None
    return document


def text(document: object, *keys: str) -> str | None:
    value = member(document, *keys)
    return value if isinstance(value, str) and value else None


def link(document: object, *keys: str) -> str | None:
    return text(document, *keys, "@odata.id")


def links(document: object, *keys: str) -> list[str]:
    entries = member(document, *keys)
    return [path for entry in (entries if isinstance(entries, list) else ()) if (path := link(entry))]


def refusal(response: requests.Response) -> DrydockError | TransientError:
    return refusal_of(_request_line(response), response.status_code, member(json_of(response), "error"))


def refusal_of(request: str, status: int, error: object) -> DrydockError | TransientError:
    """Describe a refused request. `error` is the member of that name in the reply's body."""
    details = member(error, "@Message.ExtendedInfo")
    said = [
        " ".join(filter(None, (text(detail, "MessageId"), text(detail, "Message"))))
        for detail in (details if isinstance(details, list) else [details])
    ]
    quoted = "; ".join(filter(None, said)) or " ".join(filter(None, (text(error, "code"), text(error, "message"))))
    is_passing = (
        (status >= 500 and status != 501)
        or status in _PASSING_STATUSES
        or any(message in quoted for message in _PASSING_MESSAGES)
    )
    message = f"{request} drew HTTP {status}" + (f": {quoted[:_QUOTED_CHARACTERS]}" if quoted else "")
    return TransientError(message) if is_passing else DrydockError(message)


def _request_line(response: requests.Response) -> str:
    return f"{response.request.method} {urlsplit(response.url).path}"
