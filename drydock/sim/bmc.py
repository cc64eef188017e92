"""The Redfish service of one simulated machine."""

import base64
import secrets
import threading
import time
from collections import deque
from collections.abc import Mapping
from typing import Any

from drydock.objects.machines import PowerState
from drydock.sim.faults import Fault
from drydock.sim.log import Happening
from drydock.sim.machine import SimulatedMachine
from drydock.sim.server import Exchange

ACCOUNT = "admin"
_ROOT = "/redfish/v1"
_SESSIONS = f"{_ROOT}/SessionService/Sessions"
_SYSTEMS = f"{_ROOT}/Systems"
_SYSTEM = f"{_SYSTEMS}/1"
_NICS = f"{_SYSTEM}/EthernetInterfaces"
_RESET = f"{_SYSTEM}/Actions/ComputerSystem.Reset"
_RESET_TYPES = ["On", "ForceOff", "GracefulShutdown", "ForceRestart"]
_BOOT_VALUES = {
    "BootSourceOverrideTarget": ["None", "Pxe", "Hdd"],
    "BootSourceOverrideEnabled": ["Disabled", "Once", "Continuous"],
    "BootSourceOverrideMode": ["Legacy", "UEFI"],
}


class SimulatedBmc:
    def __init__(self, machine: SimulatedMachine, address: str, password: str) -> None:
        self.address = address
        self.requests = 0
        self.sessions: dict[str, str] = {}
        """The path of each open session, by token."""
        self.resets: list[str] = []
        """The type of each reset that it accepted."""
        self.server_errors = 0
        """How many more requests for the System get a 500."""
        self.boot_refusals = 0
        """How many more boot changes are refused, as during a self-test."""
        self.lags = False
        """Whether, after a reset, the power reads as it was and then as changing, before the change is made."""
        self.lag_seconds = 0.0
        """How long it takes to carry out a reset. Resets are carried out in the order in which they came."""
        self.reports_changing = False
        """Whether the power reads as PoweringOn or PoweringOff during `lag_seconds`, and not as it was."""
        self._lagging: list[str] = []
        self._waiting: deque[tuple[float, str]] = deque()
        self._lock = threading.Lock()
        self._has_moved = False
        self._machine = machine
        self._password = password
        self._basic = f"Basic {base64.b64encode(f'{ACCOUNT}:{password}'.encode()).decode()}"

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
        faults = self._machine.faults
        if Fault.HUNG_BMC in faults:
            exchange.hang()
        elif Fault.TRICKLING_BMC in faults:
            exchange.trickle()
        elif Fault.DEAD_BMC not in faults:
            self._answer(exchange, exchange.command, exchange.path.rstrip("/"))

    def _answer(self, exchange: Exchange, method: str, path: str) -> None:
        token = exchange.headers.get("X-Auth-Token", "")
        if (method, path) == ("GET", _ROOT):
            exchange.reply(200, _resource(_ROOT, Systems=_link(_SYSTEMS), Links={"Sessions": _link(_SESSIONS)}))
        elif (method, path) == ("POST", _SESSIONS):
            self._log_in(exchange)
        elif token not in self.sessions and exchange.headers.get("Authorization") != self._basic:
            _refuse(exchange, 401, "NoValidSession")
        elif method == "DELETE" and path == self.sessions.get(token):
            self.sessions.pop(token, None)
            exchange.reply(204)
        elif path == _SYSTEM and self.server_errors:
            self.server_errors -= 1
            _refuse(exchange, 500, "InternalError")
        elif (method, path) == ("POST", _RESET):
            self._reset(exchange)
        elif (method, path) == ("PATCH", _SYSTEM):
            self._set_boot(exchange)
        elif method == "GET" and (document := self._document(path)):
            if path == _SYSTEM:
                self._note_read(exchange)
            exchange.reply(200, document)
        else:
            _refuse(exchange, 404, "ResourceMissingAtURI")

    def _log_in(self, exchange: Exchange) -> None:
        if exchange.json() != {"UserName": ACCOUNT, "Password": self._password}:
            return _refuse(exchange, 401, "NoValidSession")
        token, path = secrets.token_hex(16), f"{_SESSIONS}/{secrets.token_hex(4)}"
        self.sessions[token] = path
        return exchange.reply(201, _resource(path), {"X-Auth-Token": token, "Location": path})

    def _note_read(self, exchange: Exchange) -> None:
        with self._lock:
            if self._has_moved and exchange.local_address == self.address:
                self._has_moved = False
                self._machine.note(Happening.BMC_FIRST_READ, address=self.address)

    def _reset(self, exchange: Exchange) -> None:
        reset_type = _member(exchange.json(), "ResetType")
        if reset_type not in _RESET_TYPES:
            return _refuse(exchange, 400, "ActionParameterValueNotInList")
        self.resets.append(reset_type)
        if self.lags:
            self._machine.note(Happening.RESET_ASKED, reset_type, exchange.local_address)
            self._lagging = ["Off", "PoweringOn"] if reset_type == "On" else ["On", "PoweringOff"]
        else:
            self._queue(reset_type, exchange.local_address)
        return exchange.reply(204)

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
        if reset_type != "On":
            self._machine.power_off()
        if reset_type in ("On", "ForceRestart"):
            self._machine.power_on()

    def _power_state(self) -> str:
        self._catch_up()
        with self._lock:
            if self._waiting and self.reports_changing:
                return "PoweringOn" if self._waiting[0][1] in ("On", "ForceRestart") else "PoweringOff"
        if not self._lagging:
            return "On" if self._machine.power is PowerState.ON else "Off"
        state = self._lagging.pop(0)
        if not self._lagging:
            self._carry_out(self.resets[-1])
        return state

    def _set_boot(self, exchange: Exchange) -> None:
        if self.boot_refusals:
            self.boot_refusals -= 1
            return _refuse(exchange, 400, "UnableToModifyDuringSystemPOST", registry="iLO.2.14")
        boot = _member(exchange.json(), "Boot")
        if not isinstance(boot, dict) or any(value not in _BOOT_VALUES.get(key, ()) for key, value in boot.items()):
            return _refuse(exchange, 400, "PropertyValueNotInList")
        self._machine.boot_override |= boot
        self._machine.note(Happening.BOOT_DEVICE_SET, boot.get("BootSourceOverrideTarget", ""), exchange.local_address)
        return exchange.reply(204)

    def _document(self, path: str) -> Mapping[str, Any] | None:
        machine = self._machine
        if path == _SYSTEM:
            allowed = {f"{key}@Redfish.AllowableValues": values for key, values in _BOOT_VALUES.items()}
            return _resource(
                path,
                Manufacturer="Drydock simulator",
                UUID=machine.hardware.uuid,
                SerialNumber=machine.hardware.serial,
                PowerState=self._power_state(),
                Boot=machine.boot_override | allowed,
                EthernetInterfaces=_link(_NICS),
                Actions={
                    "#ComputerSystem.Reset": {"target": _RESET, "ResetType@Redfish.AllowableValues": _RESET_TYPES}
                },
            )
        if path == _SYSTEMS:
            return _resource(path, Members=[_link(_SYSTEM)])
        macs = {f"{_NICS}/{number}": nic.mac for number, nic in enumerate(machine.hardware.nics, 1)}
        if path == _NICS:
            return _resource(path, Members=[_link(nic) for nic in macs])
        return _resource(path, MACAddress=macs[path].upper()) if path in macs else None


def _member(body: object, key: str) -> Any:
    return body.get(key) if isinstance(body, dict) else None


def _link(path: str) -> dict[str, str]:
    return {"@odata.id": path}


def _resource(path: str, **members: object) -> dict[str, object]:
    name = path.rpartition("/")[2]
    return {"@odata.id": path, "Id": name, "Name": name, **members}


def _refuse(exchange: Exchange, status: int, message_id: str, registry: str = "Base.1.8") -> None:
    exchange.reply(status, {"error": {"code": f"{registry}.{message_id}", "message": "The request was refused."}})
