"""Reads MAAS's machines. Steps that want the same list at about the same time share one request."""

import math
import threading
import time
from collections.abc import Callable, Collection
from typing import Generic, TypeVar

from drydock.drivers.node.maas.client import Client
from drydock.drivers.node.maas.models import BUSY, Controller, Machine, PowerParameters
from drydock.net.limits import holding

_Value = TypeVar("_Value")
# A machine is 30 kB of JSON and more, and MAAS has no paging.
_MACHINES_PER_CALL = 50
_POLLS_UNTIL_FORGOTTEN = 10


class _Shared(Generic[_Value]):
    def __init__(self, fetch: Callable[[], _Value]) -> None:
        self._fetch = fetch
        self._lock = threading.Lock()
        self._fetched = -math.inf
        self._value: _Value

    def get(self, max_age: float = 0) -> _Value:
        """With no `max_age`, the request that gives the value began after this call did."""
        asked = time.monotonic()
        with holding(self._lock):
            if self._fetched <= asked - max_age:
                started = time.monotonic()
                self._value = self._fetch()
                self._fetched = started
            return self._value


class Fleet:
    def __init__(self, client: Client, poll_seconds: float) -> None:
        self._client = client
        self._poll_seconds = poll_seconds
        self._watched: dict[str, float] = {}
        """When each busy machine was last asked about."""
        self._busy = _Shared(self._poll)
        self.bmcs = _Shared(lambda: client.get(dict[str, PowerParameters], "machines/", op="power_parameters"))
        """By system id. Every machine has an entry."""
        self.controllers = _Shared(lambda: client.get(list[Controller], "rackcontrollers/"))
        self.controller_bmcs = _Shared(
            lambda: client.get(dict[str, PowerParameters], "rackcontrollers/", op="power_parameters")
        )

    def machine(self, system_id: str) -> Machine | None:
        return self._client.find(Machine, f"machines/{system_id}/")

    def machines(self, system_ids: Collection[str]) -> list[Machine]:
        """Those that MAAS lacks are left out."""
        ids = sorted(system_ids)
        batches = (ids[start : start + _MACHINES_PER_CALL] for start in range(0, len(ids), _MACHINES_PER_CALL))
        return [machine for batch in batches for machine in self._client.get(list[Machine], "machines/", id=batch)]

    def look(self, system_id: str) -> Machine | None:
        """Like `machine`, except that a busy one may be as the last poll of all busy machines saw it.

        Nothing is done to a busy machine, so only waiting ever rests on an old answer.
        """
        machine = self._busy.get(self._poll_seconds).get(system_id) if system_id in self._watched else None
        if machine is None:
            machine = self.machine(system_id)
        if machine and machine.status in BUSY:
            self._watched[system_id] = time.monotonic()
        else:
            self._watched.pop(system_id, None)
        return machine

    def _poll(self) -> dict[str, Machine]:
        # A task may have been cancelled, or have moved to another orchestrator.
        oldest = time.monotonic() - _POLLS_UNTIL_FORGOTTEN * max(self._poll_seconds, 1)
        for system_id, asked in self._watched.copy().items():
            if asked < oldest:
                self._watched.pop(system_id, None)
        return {one.system_id: one for one in self.machines(self._watched.copy()) if one.status in BUSY}
