"""The Redfish service of one simulated machine."""

import threading
import time
from collections import deque
from collections.abc import Callable

from drydock.objects.machines import PowerState
from drydock.sim.board import ENABLED, MODE, TARGET
from drydock.sim.components.accounts import Accounts
from drydock.sim.documents import document_at, reset_path, service_root, settings_path
from drydock.sim.faults import Fault
from drydock.sim.log import Happening
from drydock.sim.machine import SimulatedMachine
from drydock.sim.media import change_media, media_document, takes_patch
from drydock.sim.messages import ROOT, Document, RefusalError, Reply, Request, version_of
from drydock.sim.server import Exchange
from drydock.sim.sessions import SESSIONS, Sessions

_EXPAND = "?$expand=.($levels=1)"
_SWITCH_ON = ("On", "ForceOn")
_SWITCH_OFF = ("ForceOff", "GracefulShutdown")
_RESTART = ("ForceRestart", "GracefulRestart", "PowerCycle")


class SimulatedBmc:
    """A BMC, which behaves as its machine's vendor has it."""

    def __init__(self, machine: SimulatedMachine, address: str, password: str) -> None:
        self.address = address
        self.requests = 0
        self.connections = 0
        """Those that have carried a request."""
        self.accounts = machine.components[Accounts]
        self.accounts.password = password
        self._sessions = Sessions(self.accounts, machine.vendor.sessions)
        self.sessions = self._sessions.paths
        """The path of each open session, by token."""
        self.resets: list[str] = []
        """The type of each reset that it accepted."""
        self.server_errors = 0
        """How many more requests for the System get a 500."""
        self.boot_refusals = 0
        """How many more boot changes are refused, as during a self-test."""
        self.lags = False
        """Whether, after a reset, the power reads as it was and then as changing, before the change is made."""
        self.lag_seconds = machine.vendor.lag_seconds
        """How long it takes to carry out a reset. Resets are carried out in the order in which they came."""
        self.reports_changing = machine.vendor.reports_changing
        """Whether the power reads as PoweringOn or PoweringOff during `lag_seconds`, and not as it was."""
        self._lagging: list[str] = []
        self._waiting: deque[tuple[float, str]] = deque()
        self._lock = threading.Lock()
        self._has_moved = False
        self._machine = machine
        self._one_request = threading.Lock()

    @property
    def is_switching(self) -> bool:
        """Whether a reset is still waiting out `lag_seconds`."""
        return bool(self._waiting)

    def move_to(self, address: str) -> None:
        """Take note of a new address. `Rack.swap_bmcs` sends that address's requests here."""
        with self._lock:
            self.address, self._has_moved = address, True
            self._machine.note(Happening.BMC_MOVED, address=address)

    def halt(self) -> None:
        """Forget the resets that are still waiting."""
        with self._lock:
            self._waiting.clear()

    def __call__(self, exchange: Exchange) -> None:
        self.requests += 1
        self.connections += exchange.count == 1
        faults = self._machine.faults
        if Fault.HUNG_BMC in faults:
            exchange.hang()
        elif Fault.TRICKLING_BMC in faults:
            exchange.trickle()
        elif (status := self._machine.components.first(lambda part: part.outage())) is not None:
            self.sessions.clear()
            if status:
                exchange.reply(status)
        elif Fault.DEAD_BMC not in faults:
            self._answer(exchange, exchange.command, exchange.path.rstrip("/"))

    def _answer(self, exchange: Exchange, method: str, path: str) -> None:
        body = exchange.json()
        document = body if isinstance(body, dict) else None
        request = Request(method, path, document, exchange.headers, exchange.local_address, exchange.body)
        try:
            with self._one_request:
                reply = self._reply_to(request)
        except RefusalError as refusal:
            headers = {"Retry-After": str(refusal.retry_after)} if refusal.retry_after else {}
            reply = Reply(refusal.status, self._machine.vendor.error_body(refusal), headers)
        exchange.reply(reply.status, reply.body, reply.headers)

    def _reply_to(self, request: Request) -> Reply:
        machine, route = self._machine, (request.method, request.path)
        if route == ("GET", ROOT):
            return Reply(200, machine.components.completed(ROOT, service_root(machine.vendor)))
        if route == ("POST", SESSIONS):
            return self._sessions.log_in(request)
        self._sessions.admit(request)
        machine.finish_tasks()
        if request.path == machine.vendor.system_path and self.server_errors:
            self.server_errors -= 1
            raise RefusalError(500, "InternalError", "An internal service did not answer.")
        reply = self._sessions.log_out(request) or machine.vendor.intercept(request, machine.board)
        reply = reply or machine.components.first(lambda part: part.intercept(request))
        reply = reply or (self._read(request) if request.method == "GET" else self._write(request))
        if reply is None:
            raise RefusalError(404, "ResourceMissingAtURI", "There is no such resource.")
        return reply

    def _read(self, request: Request) -> Reply | None:
        machine, path = self._machine, request.path.removesuffix(_EXPAND)
        document = self._document(path, self._power_state)
        if document and path != request.path:
            document = document | {
                key: [self._document(one["@odata.id"], self._power_state) or one for one in document[key]]
                for key in document.keys() & {"Members", "Drives"}
            }
        if document is None:
            return machine.board.tasks.read(path)
        if path == machine.vendor.system_path:
            self._note_read(request.address)
        headers = {"Allow": "GET, PATCH"} if takes_patch(path, machine.vendor) else {}
        if etag := self._etag(document):
            document, headers = document | {"@odata.etag": etag}, headers | {"ETag": etag}
        return Reply(200, document, headers)

    def _document(self, path: str, power_state: Callable[[], str]) -> Document | None:
        machine = self._machine
        document = machine.components.first(lambda part: part.document(path))
        document = document or document_at(path, machine, power_state) or media_document(path, machine)
        return document and machine.components.completed(path, document)

    def _write(self, request: Request) -> Reply | None:
        vendor = self._machine.vendor
        if (request.method, request.path) == ("POST", reset_path(vendor)):
            return self._reset(request)
        if request.method == "PATCH":
            self._check_etag(request)
            if request.path in (vendor.system_path, settings_path(vendor)):
                return self._set_boot(request)
        return self._machine.components.first(lambda part: part.write(request)) or change_media(request, self._machine)

    def _etag(self, document: Document) -> str | None:
        kind = self._machine.vendor.etags
        return kind and ("W/" if kind == "weak" else "") + version_of(document)

    def _check_etag(self, request: Request) -> None:
        machine, given = self._machine, request.headers.get("If-Match", "*")
        if machine.vendor.etags and given != "*":
            document = self._document(request.path, str)
            if document and given != self._etag(document):
                raise RefusalError(412, "PreconditionFailed", "The ETag is not the present one.")

    def _note_read(self, address: str) -> None:
        with self._lock:
            if self._has_moved and address == self.address:
                self._has_moved = False
                self._machine.note(Happening.BMC_FIRST_READ, address=self.address)

    def _reset(self, request: Request) -> Reply:
        machine, reset_type = self._machine, request.member("ResetType")
        if reset_type not in machine.vendor.reset_types:
            raise RefusalError(400, "ActionParameterValueNotInList", "That reset is not offered.", "ResetType")
        self._catch_up()
        machine.vendor.check_reset(machine.board, reset_type)
        self.resets.append(reset_type)
        if self.lags:
            machine.note(Happening.RESET_ASKED, reset_type, request.address)
            self._lagging = ["Off", "PoweringOn"] if reset_type in _SWITCH_ON else ["On", "PoweringOff"]
        else:
            self._queue(reset_type, request.address)
        return Reply(204)

    def _queue(self, reset_type: str, address: str) -> None:
        with self._lock:
            self._machine.note(Happening.RESET_ASKED, reset_type, address)
            lag = self.lag_seconds
            self._waiting.append((time.monotonic() + lag, reset_type))
        if lag:
            timer = threading.Timer(lag, self._catch_up)
            timer.daemon = True
            timer.start()
        else:
            self._catch_up()

    def _catch_up(self) -> None:
        """Carry out the resets that are due. Reads call this too, so a late timer never stretches the lag."""
        with self._lock:
            while self._waiting and self._waiting[0][0] <= time.monotonic():
                self._carry_out(self._waiting[0][1])
                self._waiting.popleft()

    def _carry_out(self, reset_type: str) -> None:
        self._switch(reset_type)
        self._machine.note(Happening.RESET_DONE, reset_type)

    def _switch(self, reset_type: str) -> None:
        if reset_type == "PushPowerButton":
            reset_type = "ForceOff" if self._machine.power is PowerState.ON else "On"
        if reset_type == "GracefulShutdown":
            self._machine.press_power_button()
        elif reset_type in _SWITCH_OFF + _RESTART:
            self._machine.power_off()
        if reset_type in _SWITCH_ON + _RESTART:
            self._machine.power_on()

    def _power_state(self) -> str:
        self._catch_up()
        with self._lock:
            if self._waiting and self.reports_changing:
                return "PoweringOff" if self._waiting[0][1] in _SWITCH_OFF else "PoweringOn"
        if not self._lagging:
            return "On" if self._machine.power is PowerState.ON else "Off"
        state = self._lagging.pop(0)
        if not self._lagging:
            self._carry_out(self.resets[-1])
        return state

    def _set_boot(self, request: Request) -> Reply:
        machine, vendor, boot = self._machine, self._machine.vendor, request.member("Boot")
        if self.boot_refusals:
            self.boot_refusals -= 1
            raise RefusalError(400, "iLO.2.14.UnableToModifyDuringSystemPOST", "The self-test is running.")
        if not isinstance(boot, dict):
            raise RefusalError(400, "PropertyValueNotInList", "Boot must be an object.", "Boot")
        choices = {TARGET: vendor.boot_targets, ENABLED: vendor.boot_durations, MODE: vendor.boot_modes(machine.board)}
        for name, value in boot.items():
            if (request.path == settings_path(vendor)) != vendor.boots_by_settings:
                raise RefusalError(400, "PropertyNotWritable", f"{name} cannot be written to this resource.", name)
            if value not in choices.get(name, ()):
                raise RefusalError(400, "PropertyValueNotInList", f"{value} is not a value of {name}.", name)
        vendor.take_boot(machine.board, boot)
        machine.note(Happening.BOOT_DEVICE_SET, boot.get(TARGET, ""), request.address)
        return Reply(204)
