"""A machine's health, its hardware log, and the clock that dates the log."""

import time
from collections import deque
from datetime import UTC, datetime
from typing import TYPE_CHECKING

from drydock.sim.components.component import Component
from drydock.sim.faults import Fault
from drydock.sim.messages import Document, collection, link, resource

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

# Whether the log is the Manager's, and its name (tests/mockups of github.com/NVIDIA/libredfish).
_LOGS = {
    "dell": (True, "Sel"),
    "hpe": (False, "IML"),
    "lenovo": (False, "PlatformLog"),
    "supermicro": (False, "Log1"),
    "ami": (True, "SEL"),
}
_PAGE = 50
_CAPACITY = 1024


class Health(Component):
    """The log wraps, comes in pages, and is dated by a clock that `clock_offset` can set wrong."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.clock_offset = 0.0
        self._entries: deque[Document] = deque(maxlen=_CAPACITY)
        self._count = 0
        vendor = machine.vendor
        is_managers, name = _LOGS.get(vendor.name, (False, "SEL"))
        self._owner = vendor.manager_path if is_managers else vendor.system_path
        self._services = f"{self._owner}/LogServices"
        self._log = f"{self._services}/{name}"

    def log(self, severity: str, message: str) -> None:
        self._count += 1
        path = f"{self._log}/Entries/{self._count}"
        self._entries.append(resource(path, Created=self._now(), Severity=severity, Message=message))

    def powered_on(self) -> None:
        if Fault.MEMORY_FAILING in self.machine.faults:
            self.log("Critical", "Uncorrectable memory error on DIMM A1.")

    def members(self, path: str) -> Document:
        vendor, added = self.machine.vendor, {"LogServices": link(self._services)} if path == self._owner else {}
        if path == vendor.manager_path:
            return {**added, "DateTime": self._now()}
        if path != vendor.system_path:
            return {}
        health = "Critical" if Fault.MEMORY_FAILING in self.machine.faults else "OK"
        # The mockups of these two have no rollup.
        rollup = {} if vendor.name in ("supermicro", "openbmc") else {"HealthRollup": health}
        return {**added, "Status": {"Health": "OK", **rollup}, "MemorySummary": {"Status": {"Health": health}}}

    def document(self, path: str) -> Document | None:
        entries = f"{self._log}/Entries"
        if path == self._services:
            return collection(path, [self._log])
        if path == self._log:
            return resource(path, Entries=link(entries))
        listed, _, skip = path.partition("?$skip=")
        return self._page(entries, int(skip or 0)) if listed == entries and (skip or "0").isdecimal() else None

    def _page(self, path: str, skip: int) -> Document:
        entries = list(reversed(self._entries) if self.machine.vendor.name == "dell" else self._entries)
        more = {"Members@odata.nextLink": f"{path}?$skip={skip + _PAGE}"} if skip + _PAGE < len(entries) else {}
        return resource(path, Members=entries[skip : skip + _PAGE]) | {"Members@odata.count": len(entries)} | more

    def _now(self) -> str:
        return datetime.fromtimestamp(time.time() + self.clock_offset, UTC).isoformat(timespec="seconds")
