"""Reads Redfish replies, which may have any shape, and tells a temporary refusal from a permanent one."""

import re
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlsplit

import requests

from drydock.drivers.accounts.interface import PasswordChangeRequiredError
from drydock.drivers.oob.redfish import quirks
from drydock.net.refusals import fault_of, retry_after
from drydock.objects.errors import BusyError, DrydockError, TransientError

Document = Mapping[str, Any]

_QUOTED_CHARACTERS = 500
_PASSING_STATUSES = (408, 412, 428)
_EXTENDED_INFO = "@Message.ExtendedInfo"


class RefusedError(DrydockError):
    """The BMC will not carry out the request as it stands. It may take it in another form."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class UnexplainedError(TransientError):
    """A refusal, such as a 500, that may be a passing fault or the BMC's way of rejecting the request's form."""


def json_of(response: requests.Response) -> object:
    try:
        return response.json()
    except ValueError:
        return None


def body_of(response: requests.Response) -> Document:
    body = json_of(response)
    if not isinstance(body, dict):
        raise TransientError(f"its reply to {request_line(response)} is not a JSON object")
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


def strings(document: object, *keys: str) -> list[str]:
    entries = member(document, *keys)
    return [entry for entry in entries if isinstance(entry, str)] if isinstance(entries, list) else []


def refusal(response: requests.Response) -> DrydockError:
    """Return the error for a refused request, in the BMC's words."""
    status, said = response.status_code, words_of(response)
    message = f"{request_line(response)} drew HTTP {status}" + (f": {said}" if said else "")
    is_about_form = status == 409 and quirks.CONFLICT_MESSAGES.search(said)
    if (status in quirks.BUSY_STATUSES and not is_about_form) or quirks.BUSY_MESSAGES.search(said):
        return BusyError(message, retry_after(response))
    if isinstance(fault := fault_of(response, message), BusyError):
        return fault
    if remedy := remedy_for(said):
        kind = PasswordChangeRequiredError if quirks.CHANGE_REQUIRED.search(said) else DrydockError
        return kind(f"{message.rstrip('.')}. {remedy}")
    if isinstance(fault, TransientError) and not quirks.FORM_MESSAGES.search(said):
        return UnexplainedError(message)
    return TransientError(message) if status in _PASSING_STATUSES else RefusedError(message, status)


def remedy_for(said: str) -> str | None:
    return next((remedy for pattern, remedy in quirks.REMEDIES.items() if pattern.search(said)), None)


def words_of(response: requests.Response) -> str:
    """Return what a reply says of itself, on one line."""
    body = json_of(response)
    if body is None:
        # A web server's own error page may echo the request, and with it a secret. Its title does not.
        title = re.search(r"<title>([^<]{1,200})</title>", response.content[:2000].decode(errors="replace"), re.I)
        return _on_one_line(title[1]) if title else ""
    error = member(body, "error")
    summary = " ".join(filter(None, (text(error, "code"), text(error, "message")))) or text(body, "error")
    details = messages_in(error) or messages_in(body)
    # The details that sushy-tools gives only repeat the code, and the cause is in the summary.
    return details if details and details != text(error, "code") else _on_one_line(summary or "")


def messages_in(document: object) -> str:
    """Quote the Redfish messages of an error, a task or a resource."""
    return _on_one_line("; ".join(dict.fromkeys(filter(None, map(_quoted, _messages(document))))))


def request_line(response: requests.Response) -> str:
    return f"{response.request.method} {urlsplit(response.url).path}"


def _messages(document: object) -> Iterator[object]:
    # A message about one property stands beside it, as in "Boot": {"BootSourceOverrideMode@Message.ExtendedInfo": ...}.
    for holder in (document, member(document, "Boot")):
        for key, value in holder.items() if isinstance(holder, dict) else ():
            if key == "Messages" or key.endswith(_EXTENDED_INFO):
                yield from value if isinstance(value, list) else [value]


def _quoted(message: object) -> str:
    name = next(filter(None, (text(message, key) for key in quirks.MESSAGE_ID_KEYS)), None)
    # An iLO sends no sentence, only the values that belong in it.
    sentence = text(message, "Message") or ", ".join(strings(message, "MessageArgs"))
    resolution = text(message, "Resolution") or "None"
    advice = None if resolution.rstrip(".") == "None" else f"({resolution})"
    return " ".join(filter(None, (name, sentence, advice)))


def _on_one_line(words: str) -> str:
    return "".join(letter if letter.isprintable() else " " for letter in words[:_QUOTED_CHARACTERS]).strip()
