"""Redfish requests, replies and refusals, as values."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from email.message import Message
from typing import Any

ROOT = "/redfish/v1"

Document = dict[str, Any]


@dataclass(frozen=True, slots=True)
class Request:
    method: str
    path: str
    """Without a final slash."""
    body: Document | None
    """None unless it is a JSON object."""
    headers: Message
    address: str
    """The address that the caller dialled."""
    content: bytes = field(default=b"", repr=False)

    def member(self, key: str) -> Any:
        return (self.body or {}).get(key)


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    body: Document | None = None
    headers: Mapping[str, str] = field(default_factory=dict)


class RefusalError(Exception):
    """A BMC's no. `message_id` is in the Base registry unless it names another."""

    def __init__(self, status: int, message_id: str, text: str, *names: str, retry_after: int | None = None) -> None:
        super().__init__(text)
        self.status = status
        self.message_id = message_id if "." in message_id else f"Base.1.8.{message_id}"
        self.names = names
        """The properties at fault."""
        self.retry_after = retry_after

    @property
    def message(self) -> Document:
        return {"MessageId": self.message_id, "Message": str(self), "MessageArgs": list(self.names)}


def link(path: str) -> Document:
    return {"@odata.id": path}


def resource(path: str, **members: object) -> Document:
    name = path.rpartition("/")[2]
    return {"@odata.id": path, "Id": name, "Name": name, **members}


def collection(path: str, members: Iterable[str]) -> Document:
    links = [link(member) for member in members]
    return resource(path, Members=links) | {"Members@odata.count": len(links)}


def present(**members: object) -> Document:
    """Leave out the members that are None."""
    return {key: value for key, value in members.items() if value is not None}


def version_of(document: Document) -> str:
    """Return a strong ETag. That of a System changes with its boot settings."""
    content = json.dumps(document.get("Boot", document), sort_keys=True)
    return f'"{hashlib.sha256(content.encode()).hexdigest()[:16]}"'
