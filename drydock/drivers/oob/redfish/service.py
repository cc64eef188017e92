"""One Redfish service, and the choice of a System on it."""

from collections.abc import Callable
from typing import TypeVar
from urllib.parse import quote

import requests

from drydock.drivers.binding import WrongMachineError
from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.redfish.changes import Changes
from drydock.drivers.oob.redfish.direct import DirectAdapter
from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.drivers.oob.redfish.forms import Forms
from drydock.drivers.oob.redfish.readings import Reading, Readings
from drydock.drivers.oob.redfish.replies import Document as Document
from drydock.drivers.oob.redfish.replies import RefusedError, body_of, links, member, refusal, text
from drydock.drivers.oob.redfish.transport import Transport
from drydock.net.limits import OutOfTimeError, seconds_left, time_limit
from drydock.objects.errors import DrydockError
from drydock.objects.wording import listed

Result = TypeVar("Result")

_OPTIONAL_READ_SECONDS = 20.0
# An iLO 5 takes only this form of $expand, which all the others take too.
EXPAND = "?$expand=.($levels=1)"


class Service:
    """A client for one Redfish service, which remembers where its Systems are."""

    def __init__(
        self,
        endpoint: Endpoint,
        call_seconds: float,
        threads: int,
        adapter: DirectAdapter | None = None,
        readings: Readings | None = None,
    ) -> None:
        self._transport = Transport(endpoint, call_seconds, threads, adapter)
        self._system_paths: dict[str | None, str] = {}
        self._readings = readings or Readings()
        self._has_failed_to_expand = False
        self.forms = Forms()
        self.changes = Changes(self._transport, self.forms)

    @property
    def root(self) -> Document:
        return self._transport.root

    @property
    def offers_expand(self) -> bool:
        return member(self.root, "ProtocolFeaturesSupported", "ExpandQuery", "NoLinks") is True

    def anonymous_root(self) -> Document:
        return self._transport.anonymous_root()

    def get(self, path: str) -> Document:
        epoch = self._transport.epoch
        self._readings.note(epoch, path, None)
        response = self._transport.request("GET", path)
        if not response.ok:
            raise refusal(response)
        # The header is what If-Match is compared with, and the property in the body may differ or be missing.
        etag = response.headers.get("ETag")
        document = {**body_of(response), "@odata.etag": etag} if etag else body_of(response)
        if "Boot" in document:  # Of the resources that are read, only a System and its Settings have this.
            self._readings.note(epoch, path, document)
        return document

    def last_reading(self, system_id: str | None) -> Reading | None:
        return self._readings.fresh(self._transport.epoch, self._system_paths.get(system_id))

    def whole_members(self, path: str | None) -> list[Document] | None:
        """Return a collection's resources from a single request, or None if they must be read one by one."""
        if not path or self._has_failed_to_expand or not self.offers_expand:
            return None
        self._has_failed_to_expand = True
        page = self.get(path + EXPAND)
        found = member(page, "Members")
        if not isinstance(found, list) or text(page, "Members@odata.nextLink"):
            return None
        self._has_failed_to_expand = not all(text(one, "Id") for one in found)
        return None if self._has_failed_to_expand else found

    def request(self, method: str, path: str) -> requests.Response:
        """Return the reply, whatever its status."""
        return self._transport.request(method, path)

    def post(self, path: str, body: object) -> requests.Response:
        """Send a request whose task the caller keeps track of. `changes` is for those that end within seconds."""
        response = self._transport.request("POST", path, body)
        if not response.ok:
            raise refusal(response)
        return response

    def get_if_present(self, path: str | None) -> Document | None:
        try:
            return self.get(path) if path else None
        except RefusedError as error:
            if error.status != 404:
                raise
            return None

    def members(self, path: str | None) -> list[str]:
        """Return the paths in a collection, which may come in pages."""
        found: list[str] = []
        seen = set()
        while path not in seen and (page := self.get_if_present(path)):
            seen.add(path)
            found += links(page, "Members")
            path = text(page, "Members@odata.nextLink")
        return found

    def system(self, system_id: str | None, afresh: bool = False) -> tuple[str, Document]:
        """Return the path and present state of the System that `system_id` names, or else of the only one."""
        if not afresh and (path := self._system_paths.get(system_id)) and (document := self.get_if_present(path)):
            return path, document
        self._system_paths.pop(system_id, None)
        path, document = self._named_system(system_id) if system_id else self._only_system()
        self._system_paths[system_id] = path
        return path, document

    def close(self) -> None:
        self._transport.close()

    def _only_system(self) -> tuple[str, Document]:
        paths = self.members(self._transport.systems_path)
        if len(paths) != 1:
            advice = f": set oob.system_id to one of {listed(paths)}" if paths else ""
            raise DrydockError(f"it has {len(paths)} Systems{advice}")
        return paths[0], self.get(paths[0])

    def _named_system(self, system_id: str) -> tuple[str, Document]:
        systems = self._transport.systems_path
        # Nearly every BMC ends a System's path with its Id, which saves reading the whole collection.
        name = system_id.removeprefix(f"{systems.rstrip('/')}/").rstrip("/")
        path = f"{systems.rstrip('/')}/{quote(name, safe=':')}"
        if "/" not in name and (document := self.get_if_present(path)) and text(document, "Id") == name:
            return path, document
        paths = self.members(systems)
        matches = [path for path in paths if system_id.rstrip("/") in (path.rstrip("/"), _last_segment(path))]
        if len(matches) != 1:
            raise DrydockError(f"oob.system_id {system_id!r} names none or several of its Systems: {listed(paths)}")
        return matches[0], self.get(matches[0])


class OptionalReads:
    """Reads that an action can do without. One that fails gives nothing, and one that hangs leaves time to act."""

    def __init__(self, service: Service, seconds: float = _OPTIONAL_READ_SECONDS) -> None:
        self.faults: list[DrydockError] = []
        self._service = service
        self._seconds = seconds

    def get(self, path: str | None) -> Document | None:
        return self.attempt(lambda: self._service.get_if_present(path))

    def members(self, path: str | None) -> list[str]:
        return self.attempt(lambda: self._service.members(path)) or []

    def attempt(self, read: Callable[[], Result]) -> Result | None:
        if sum(isinstance(fault, OutOfTimeError) for fault in self.faults) > 1:
            return None  # The rest would most likely hang too.
        if any(isinstance(fault, LoginError) for fault in self.faults):
            return None  # The rest might lock the account.
        try:
            with time_limit(min(self._seconds, seconds_left() / 4)):
                return read()
        except WrongMachineError:
            raise
        except DrydockError as error:
            seconds_left()  # Raises if it is the whole call that was stopped.
            self.faults.append(error)
            return None


def _last_segment(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
