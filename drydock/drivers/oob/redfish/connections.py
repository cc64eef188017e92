"""Keeps a connection to a BMC for the next request, since a BMC's TLS handshake can take longer than the request.

Some BMCs choke on long-lived connections, and an idle one to each of a thousand BMCs would use up our descriptors.
So a connection is kept for seconds only, and to a limited number of BMCs at once.
"""

import threading
import time
from typing import Any

import requests

from drydock.drivers.oob.redfish.direct import DirectAdapter
from drydock.drivers.oob.redfish.endpoint import Endpoint
from drydock.net.http import LimitedAdapter, was_connection_reused

# Below the 5 s after which Apache and lighttpd close an idle connection by default.
_IDLE_SECONDS = 3.0
_MOST_BMCS = 256


class IdleConnections:
    """Closes the connections of one driver's adapters once they have been idle for a while."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._used: dict[LimitedAdapter, float] = {}
        self._has_sweeper = False
        self._closing = threading.Event()

    def close(self) -> None:
        self._closing.set()

    def keep(self, adapter: LimitedAdapter) -> bool:
        """Note that the adapter is in use, and return whether it may keep its connection."""
        with self._lock:
            if self._closing.is_set() or (adapter not in self._used and len(self._used) >= _MOST_BMCS):
                return False
            self._used[adapter] = time.monotonic()
            if not self._has_sweeper:
                self._has_sweeper = True
                threading.Thread(target=self._sweep, name="redfish-idle", daemon=True).start()
            return True

    def _sweep(self) -> None:
        while not self._closing.wait(_IDLE_SECONDS / 3):
            with self._lock:
                for adapter in [one for one, used in self._used.items() if time.monotonic() > used + _IDLE_SECONDS]:
                    del self._used[adapter]
                    adapter.close()
                if not self._used:
                    self._has_sweeper = False
                    return


class KeepingAdapter(DirectAdapter):
    """An adapter that reuses connections for as long as its BMC copes with that.

    Nobody can tell whether a write that met a closed connection was carried out. So a write gets a used connection
    only once a read has shown that the BMC answers on one, and only a read is ever sent again.
    """

    def __init__(
        self, endpoint: Endpoint, call_seconds: float, threads: int, idle: IdleConnections | None = None
    ) -> None:
        """Without `idle`, the caller closes the adapter as soon as it has no more to send."""
        super().__init__(endpoint, call_seconds, threads)
        self._idle = idle
        self._copes: bool | None = None
        self._last_reply = 0.0

    def send(self, request: requests.PreparedRequest, *args: Any, **kwargs: Any) -> requests.Response:
        is_read = request.method == "GET"
        if not (self._copes or is_read) or time.monotonic() > self._last_reply + _IDLE_SECONDS:
            self.close()
        if self._copes is not False and self._may_keep():
            request.headers["Connection"] = "keep-alive"
        try:
            response = super().send(request, *args, **kwargs)
        except requests.ConnectionError:
            if not was_connection_reused():
                raise
            self._copes = False
            self.close()
            if not is_read:
                raise
            request.headers["Connection"] = "close"
            return super().send(request, *args, **kwargs)
        self._last_reply = time.monotonic()
        if self._copes is None and was_connection_reused():
            self._copes = True
        if request.headers["Connection"] != "close" and not self._may_keep():
            self.close()
        return response

    def _may_keep(self) -> bool:
        return self._idle is None or self._idle.keep(self)
