"""The agent's side of its protocol with the service."""

import http.client
import json
import secrets
import ssl
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from typing import Any, cast

from drydock.agent.orders import ABILITIES, VERSION, Hello, Move, Order

_CALL_SECONDS = 60
_RETRY_SECONDS = 2.0
_ALIVE_SECONDS = 2.0
# For a service that answers at once. The next task often follows soon, and listens for a ramdisk for 8 s.
_STANDBY_SECONDS = (0.1, 4.0)
_LOG_SECONDS = 1.0
# Below the minute for which this agent, and most proxies, wait for a reply.
_ORDER_WAIT_SECONDS = 45
_POLL_SECONDS = (0.2, 1.0, 3.0)


class DismissedError(Exception):
    """No task wants this machine, or not any longer. The agent must stop."""


class Link:
    """The agent's HTTP client. It retries while the service is down, since tasks resume after a restart."""

    def __init__(
        self,
        url: str,
        token: str | None = None,
        stop: threading.Event | None = None,
        complain: Callable[[str], None] | None = None,
    ) -> None:
        self._complain = complain
        self.is_admitted = False
        self.url = url.rstrip("/")
        # Made here, once per boot, so that a hello whose reply was lost can be sent again.
        self.token = token or secrets.token_hex(32)
        self._stop = stop or threading.Event()
        self._opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        self._last_fault = ""
        self.warnings: list[str] = []
        """What the operator should know of an order that succeeded. They go with its last report."""
        self.result: Mapping[str, Any] = {}
        """What an order that succeeded has to show for it. That goes with its last report too."""

    def service_time(self) -> float | None:
        """Wait until the service answers, and return the `Date` of its reply if it has one."""
        # A certificate cannot be checked before the clock is right. So this request carries no token.
        unchecked = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        unchecked.check_hostname, unchecked.verify_mode = False, ssl.CERT_NONE
        handlers = urllib.request.ProxyHandler({}), urllib.request.HTTPSHandler(context=unchecked)
        request = urllib.request.Request(f"{self.url}/images/ramdisk/kernel", method="HEAD")
        while True:
            try:
                reply = _any_reply(urllib.request.build_opener(*handlers), request)
            except (OSError, http.client.HTTPException) as error:
                self._wait_out(error)
                continue
            with reply:
                try:
                    return parsedate_to_datetime(reply.headers.get("Date", "")).timestamp()
                except ValueError:
                    return None

    def stand_by(self) -> Move:
        """Tell the service that this machine has had no order, each time it asks, until there is something to do."""
        (seconds, longest), waited = _STANDBY_SECONDS, 0.0
        while True:
            self.pause(max(seconds - waited, 0))
            if (move := self._call("/agent/alive", {"stands_by": True}).get("move")) in ("hello", "power_off"):
                return cast(Move, move)
            asked = time.monotonic()
            self._await_waking()
            seconds, waited = min(seconds * 1.3, longest), time.monotonic() - asked

    def _await_waking(self) -> None:
        """Any fault ends the wait, since the next sign of life is retried and tells of a dismissal."""
        request = self._request(f"/agent/wake?wait={_ORDER_WAIT_SECONDS}")
        with suppress(OSError, http.client.HTTPException), _any_reply(self._opener, request) as reply:
            reply.read()

    def report_nics(self, nics: Sequence[Mapping[str, Any]]) -> None:
        self._call("/agent/report", {"kind": "nics", "nics": nics})

    def hello(self, inventory: Mapping[str, Any], is_listening: bool = False) -> None:
        hello = Hello(inventory=inventory, order_version=VERSION, abilities=ABILITIES, is_listening=is_listening)
        self._call("/agent/hello", hello)
        self.is_admitted = True

    def await_order(self) -> Order:
        """The service keeps its answer back until there is an order. One that answers at once is asked at intervals."""
        polls, waited = 0, 0.0
        while True:
            self.pause(max(_POLL_SECONDS[min(polls, len(_POLL_SECONDS) - 1)] - waited, 0))
            asked = time.monotonic()
            order = self._call(f"/agent/order?wait={_ORDER_WAIT_SECONDS}")
            self.pause(0)
            if order:
                return cast(Order, order)
            polls, waited = polls + 1, time.monotonic() - asked

    def report(self, kind: str, message: str = "", log: str = "") -> None:
        """`kind` is ssh, progress, done or failed in the ramdisk, and booted or boot_failed in the new system."""
        result = {"result": self.result} if kind in ("done", "booted") else {}
        self._call("/agent/report", {"kind": kind, "message": message[:2000], "log": log[-100_000:], **result})

    def begin_writing(self, message: str) -> None:
        """Call this just before the first write. Up to then, a task that is stopped brings the old system back."""
        self._call("/agent/report", {"kind": "progress", "message": message[:2000], "writes": True})

    @contextmanager
    def sending_log(self, log: Callable[[], str]) -> Iterator[None]:
        """Send the lines that are added to `log()` from another thread, so that the work never waits for that."""
        ended = threading.Event()
        link = Link(self.url, self.token, ended)

        def send() -> None:
            sent = 0
            # An earlier release of the service refuses this. The last report has the whole log in any case.
            with suppress(DismissedError):
                while True:
                    link.pause(_LOG_SECONDS)
                    if (text := log()) and (new := f"{text}\n"[sent:]):
                        reply = link._call("/agent/log", {"start": sent, "text": new[-100_000:]})
                        sent += len(new)
                        link.pause(max(reply.get("pause", 0) - _LOG_SECONDS, 0))

        sender = threading.Thread(target=send, daemon=True)
        sender.start()
        try:
            yield
        finally:
            ended.set()
            sender.join(_RETRY_SECONDS)

    def linger(self) -> None:
        """Keep telling the service that this machine is in the ramdisk, so that a later task may reboot it."""
        with suppress(DismissedError):
            while True:
                self.pause(_ALIVE_SECONDS)
                self._call("/agent/alive", {})

    def download(self, path: str, start: int = 0) -> http.client.HTTPResponse:
        """Open an image on the service. This waits for its turn, but unlike the other calls gives up at a fault.

        The reply begins at the byte `start` only if its status is 206.
        """
        request = self._request(path)
        if start:
            request.add_header("Range", f"bytes={start}-")
        while True:
            try:
                response: http.client.HTTPResponse = self._opener.open(request, timeout=_CALL_SECONDS)
                return response
            except urllib.error.HTTPError as error:
                if error.code != http.HTTPStatus.SERVICE_UNAVAILABLE:
                    raise
                error.close()
            self.pause(_RETRY_SECONDS)

    def pause(self, seconds: float) -> None:
        if self._stop.wait(seconds):
            raise DismissedError("the machine is stopping")

    def _wait_out(self, error: Exception) -> None:
        """Pause before another try. Each new cause is shown once, since the console is the only place left for it."""
        if self._complain and repr(error) != self._last_fault:
            self._complain(f"drydock: waiting for the service at {self.url}: {error}")
        self._last_fault = repr(error)
        self.pause(_RETRY_SECONDS)

    def _request(self, path: str, body: Mapping[str, Any] | None = None) -> urllib.request.Request:
        headers = {"X-Agent-Token": self.token, "Content-Type": "application/json"}
        return urllib.request.Request(self.url + path, None if body is None else json.dumps(body).encode(), headers)

    def _call(self, path: str, body: Mapping[str, Any] | None = None) -> dict[str, Any]:
        self.pause(0)
        while True:
            try:
                with self._opener.open(self._request(path, body), timeout=_CALL_SECONDS) as response:
                    reply: dict[str, Any] = json.load(response)
                    return reply
            except urllib.error.HTTPError as error:
                with error:
                    if error.code < 500:
                        raise DismissedError(f"HTTP {error.code}: {error.read().decode(errors='replace')}") from error
                self._wait_out(error)
            except (OSError, http.client.HTTPException) as error:
                self._wait_out(error)


def _any_reply(
    opener: urllib.request.OpenerDirector, request: urllib.request.Request
) -> http.client.HTTPResponse | urllib.error.HTTPError:
    """Return the reply, whatever its status."""
    try:
        return cast(http.client.HTTPResponse, opener.open(request, timeout=_CALL_SECONDS))
    except urllib.error.HTTPError as error:
        return error
