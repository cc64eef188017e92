"""One Redfish service, and the choice of a System on it."""

from collections.abc import Mapping
from typing import Any
from urllib.parse import quote

from sushy.exceptions import ResourceNotFoundError

from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.drivers.oob.redfish.replies import body_of, links, text
from drydock.drivers.oob.redfish.sushy_adapter import TransportConnector
from drydock.drivers.oob.redfish.transport import Transport
from drydock.net.http import LimitedAdapter
from drydock.objects.errors import DrydockError
from drydock.objects.wording import listed

Document = Mapping[str, Any]


class Service:
    """A client for one Redfish service, which remembers where its Systems are."""

    def __init__(
        self, endpoint: Endpoint, call_seconds: float, threads: int, adapter: LimitedAdapter | None = None
    ) -> None:
        self._transport = Transport(endpoint, call_seconds, threads, adapter)
        self._system_paths: dict[str | None, str] = {}
        is_verified = endpoint.tls is None or endpoint.tls.check_hostname or endpoint.fingerprint is not None
        self.connector = TransportConnector(endpoint.url, self._transport, is_verified)

    def get(self, path: str) -> Document:
        return body_of(self.connector.get(path))

    def get_if_present(self, path: str | None) -> Document | None:
        try:
            return self.get(path) if path else None
        except ResourceNotFoundError:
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


def _last_segment(path: str) -> str:
    return path.rstrip("/").rpartition("/")[2]
