"""Reads resources and collections in few requests, and takes values out of replies that may hold anything."""

from collections.abc import Callable
from typing import TypeVar

from drydock.drivers.binding import WrongMachineError
from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.redfish.replies import Document, link, links, member, text
from drydock.drivers.oob.redfish.service import EXPAND
from drydock.drivers.oob.redfish.system import Host
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import one_line

Item = TypeVar("Item")

MAX_MEMBERS = 512


class Resources:
    """The resources around one System. Each is read once, so an instance serves a single look at the machine."""

    def __init__(self, host: Host) -> None:
        self.system = host.document
        self.root = host.service.root
        self._service = host.service
        self._read: dict[str | None, Document | None] = {}
        self._listed: dict[str | None, list[Document]] = {}
        self._expands = host.service.offers_expand

    @property
    def manager(self) -> Document | None:
        return self.get(next(iter(links(self.system, "Links", "ManagedBy")), None))

    def get(self, path: str | None) -> Document | None:
        """Return None if there is no link, or it leads nowhere."""
        if path not in self._read:
            self._read[path] = self._service.get_if_present(path)
        return self._read[path]

    def paths_in(self, collection: str | None) -> list[str]:
        return at_most(self._service.members(collection), collection)

    def members(self, collection: str | None, is_wanted: Callable[[str], object] = bool) -> list[Document]:
        """Return each member whose path is wanted. A firmware inventory can have a hundred, so $expand is tried."""
        if collection not in self._listed:
            expanded = self._expanded(collection)
            self._listed[collection] = (
                [{"@odata.id": path} for path in self.paths_in(collection)] if expanded is None else expanded
            )
        wanted = (one for one in self._listed[collection] if is_wanted(link(one) or ""))
        return [document for one in wanted if (document := self.whole(one)) is not None]

    def whole(self, entry: Document) -> Document | None:
        """Return the resource for an entry of a list, which may be the resource itself or a link to it."""
        if any(not key.startswith("@") for key in entry):
            return entry
        document = self.get(link(entry))
        return None if document is None else {**entry, **document}

    def with_parts(self, document: Document) -> Document:
        """Return a resource with those below it in place of its links to them, if the BMC will do that."""
        return self._expand(link(document)) or document

    def _expanded(self, collection: str | None) -> list[Document] | None:
        if (page := self._expand(collection)) is None or text(page, "Members@odata.nextLink"):
            return None
        return at_most(objects(page, "Members"), collection)

    def _expand(self, path: str | None) -> Document | None:
        if not (path and self._expands):
            return None
        try:
            with time_limit(seconds_left() / 2):
                document = self.get(path + EXPAND)
        except (WrongMachineError, LoginError):
            raise
        except DrydockError:
            document = None
        self._expands = document is not None
        return document


def at_most(members: list[Item], collection: str | None) -> list[Item]:
    if len(members) > MAX_MEMBERS:
        raise DrydockError(f"{collection} has more than {MAX_MEMBERS} members")
    return members


def objects(document: object, *keys: str) -> list[Document]:
    entries = member(document, *keys)
    return [entry for entry in entries if isinstance(entry, dict)] if isinstance(entries, list) else []


def words(document: object, *keys: str) -> str | None:
    """Return a string without its padding, fit to be stored."""
    return one_line(text(document, *keys) or "") or None


def last_segment(path: str | None) -> str:
    return (path or "").rstrip("/").rpartition("/")[2]


def id_of(document: Document) -> str:
    return words(document, "Id") or one_line(last_segment(link(document)))
