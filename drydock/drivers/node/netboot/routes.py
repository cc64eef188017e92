"""The routes that booting machines call. Callers are untrusted, and get something only for a task or a rescue."""

import re
import time
from collections.abc import Sequence
from typing import Any, Literal

import falcon
from pydantic import BaseModel, Field

from drydock.agent.orders import FIRST_VERSION, Move
from drydock.bodies import read_model
from drydock.drivers.node.interface import Mailroom
from drydock.drivers.node.netboot.boot_config import local_disk_script, ramdisk_script
from drydock.drivers.node.netboot.ramdisk import inspects
from drydock.drivers.node.netboot.recognition import Lead, doubt_about, leads_for
from drydock.drivers.node.netboot.visits.returns import may_return, order_on_return
from drydock.net.holding import HOLD
from drydock.objects.identity import Identity
from drydock.objects.machines import Inventory, Nic, NodeRecord, ShortText
from drydock.objects.mail import Admission, BootedMachine, Standby, sighting_key

_MAX_BODY_BYTES = 2**20
_LONGEST_WAIT_SECONDS = 60


class _Hello(BaseModel):
    """The body of `agent.orders.Hello`. The defaults describe an agent that sends only its inventory."""

    inventory: Inventory
    order_version: int = Field(default=FIRST_VERSION, ge=FIRST_VERSION)
    abilities: tuple[ShortText, ...] = Field(default=(), max_length=100)
    is_listening: bool = False


class _Report(BaseModel):
    """The body of an agent's report."""

    kind: Literal["ssh", "nics", "progress", "done", "failed", "booted", "boot_failed"]
    message: str = Field(default="", max_length=2000)
    log: str = Field(default="", max_length=100_000)
    writes: bool = False
    """Whether the agent is about to write to a disk, unless this report is refused."""
    result: dict[str, Any] = {}
    """What the order has to show for itself. The step that reads it checks it."""
    nics: tuple[Nic, ...] = Field(default=(), max_length=1024)
    """With their neighbours, for a hello that went without."""


class _Alive(BaseModel):
    """The body of an agent's sign of life."""

    stands_by: bool = False
    """Whether it has had no order in this boot, and can take one."""


class _LogLines(BaseModel):
    """The body of the next lines of an agent's log."""

    start: int = Field(ge=0, le=2**62)
    text: str = Field(min_length=1, max_length=100_000)


class BootScript:
    """Serves the iPXE script, which boots either the ramdisk or the local disk."""

    def __init__(self, mailroom: Mailroom, service_url: str, lldp_seconds: int, extra: Sequence[str] = ()) -> None:
        self._mailroom = mailroom
        self._service_url = service_url
        self._lldp_seconds = lldp_seconds
        self._extra = extra

    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        mac = request.get_param("mac") or ""
        identity = Identity.of(request.get_param("uuid"), request.get_param("serial"), [mac])
        leads = leads_for(BootedMachine(identity=identity, macs=identity.macs, is_complete=False), self._mailroom)
        expected = [lead for lead in leads if self._mailroom.is_expected(lead.record.name)]
        if not leads:
            _list_unknown(self._mailroom, identity, mac, request)
        response.content_type, response.text = falcon.MEDIA_TEXT, local_disk_script()
        is_inspection = not expected or any(
            inspects(self._mailroom.expected_by(lead.record.name), lead.record) for lead in expected
        )
        lldp_seconds = self._lldp_seconds if is_inspection else 0
        if any(lead.has_known_mac and not lead.is_contested for lead in expected):
            # A machine that matches several nodes boots the ramdisk too, so that its refused hello can name them.
            response.text = ramdisk_script(self._service_url, mac, lldp_seconds, self._extra)
        elif any(lead.has_known_mac and may_return(lead.record) for lead in leads) and not doubt_about(leads):
            response.text = ramdisk_script(self._service_url, mac, 0, self._extra)
        elif self._deserves_a_trial(identity, leads, expected):
            response.text = ramdisk_script(self._service_url, mac, lldp_seconds, self._extra, on_trial=True)

    def _deserves_a_trial(self, identity: Identity, leads: list[Lead], expected: list[Lead]) -> bool:
        """Only the ramdisk can read all of a machine's values, and ask it for its BMC's address.

        iPXE may even lack the UUID: before its commit dced22d6d it cannot find an SMBIOS 3 table under UEFI.
        """
        mailroom = self._mailroom
        # The machine of a node that no task expects must get to its disk at once.
        others = [lead for lead in leads if lead not in expected and not lead.is_contested]
        if any(lead.has_known_mac or not expected for lead in others) and not any(one.is_tied for one in expected):
            return False
        if not expected and (any(lead.has_known_mac for lead in leads) or not mailroom.expects_a_node_without_mac()):
            return False
        # A stranger that boots from the network first would otherwise go round and round for as long as a task waits.
        earlier = mailroom.lately_turned_away(identity.macs[0]) if identity.macs else None
        return earlier is None or any(mailroom.is_expected(one.record.name) for one in leads_for(earlier, mailroom))


class Hello:
    """Matches a booted agent to the node that a task expects."""

    def __init__(self, mailroom: Mailroom) -> None:
        self._mailroom = mailroom

    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        token, hello = _token_of(request), read_model(request, _Hello, _MAX_BODY_BYTES)
        inventory = hello.inventory
        macs = tuple(nic.mac for nic in inventory.nics)
        machine = BootedMachine(identity=inventory.identity, macs=macs, bmc_address=inventory.bmc_address)
        # One flat map, so that the stored message also reads as an Inventory.
        stored = inventory.model_dump(mode="json") | hello.model_dump(mode="json", exclude={"inventory"})
        if not (leads := leads_for(machine, self._mailroom)):
            bmc = inventory.model_dump(include={"bmc_address", "bmc_mac"}, exclude_none=True)
            _list_unknown(self._mailroom, machine.identity, inventory.boot_mac, request, **bmc)
        elif doubt := doubt_about(leads):
            message = f"a machine booted with {machine.identity}, but {doubt}. Nothing was written"
            for lead in leads:
                self._mailroom.note(lead.record.name, "refused", {"message": message})
        elif self._admits(leads[0].record, token, stored):
            response.media = {}
            return
        self._mailroom.turn_away(machine)
        raise _not_expected()

    def _admits(self, record: NodeRecord, token: str, hello: dict[str, Any]) -> bool:
        admission = self._mailroom.admit(record.name, token, "hello", hello)
        if admission is Admission.NOT_EXPECTED and may_return(record):
            admission = self._mailroom.readmit(record.name, token)
            if admission is Admission.ALREADY_TAKEN:
                # The agent tries again, and gets in once the earlier boot has fallen silent.
                raise falcon.HTTPServiceUnavailable(description="The node's ramdisk is still running")
        return admission is Admission.ADMITTED


class Order:
    """Hands an agent its order, or an empty object while there is none yet. With `wait`, that is kept back."""

    def __init__(self, mailroom: Mailroom) -> None:
        self._mailroom = mailroom

    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        token, wait = _token_of(request), request.get_param_as_int("wait", min_value=0, default=0)
        if hold := request.env.get(HOLD) if wait else None:
            hold.callback(self._mailroom.watch_order(token, hold.wake))
        order = self._mailroom.order_for(token)
        if order is None:
            order = order_on_return(self._mailroom.readmitted(token))
        # An agent that does not ask before its first write may start as soon as it has the order.
        starts = order and not order.get("asks_first")
        if order is None or (starts and not self._mailroom.begin_writing(token)):
            raise _not_expected()
        if hold and not order:
            hold.seconds = min(wait, _LONGEST_WAIT_SECONDS)
        response.media = order


class Report:
    """Takes an agent's progress and results."""

    def __init__(self, mailroom: Mailroom) -> None:
        self._mailroom = mailroom

    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        token, report = _token_of(request), read_model(request, _Report, _MAX_BODY_BYTES)
        if report.writes and not self._mailroom.begin_writing(token):
            raise _not_expected()
        # The time tells a new report from an earlier one with the same text.
        message = {"message": report.message, "log": report.log, "result": report.result, "at": time.time()}
        if report.kind == "nics":
            message["nics"] = [nic.model_dump(mode="json") for nic in report.nics]
        if not self._mailroom.post(token, report.kind, message):
            if self._mailroom.readmitted(token) is None:
                raise _not_expected()
            if report.kind == "ssh":
                self._mailroom.keep_known_host(token, report.message)
        response.media = {}


class Log:
    """Takes an agent's log as it is written."""

    def __init__(self, mailroom: Mailroom) -> None:
        self._mailroom = mailroom

    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        token, lines = _token_of(request), read_model(request, _LogLines, _MAX_BODY_BYTES)
        if (pause := self._mailroom.add_to_log(token, lines.start, lines.text)) is None:
            raise _not_expected()
        response.media = {"pause": pause}


class Alive:
    """Records that a machine is still in the ramdisk, and tells an agent that stands by what to do next."""

    def __init__(self, mailroom: Mailroom) -> None:
        self._mailroom = mailroom

    def on_post(self, request: falcon.Request, response: falcon.Response) -> None:
        token = _token_of(request)
        if not self._mailroom.keep_alive(token):
            raise _not_expected()
        stands_by = request.content_length and read_model(request, _Alive, _MAX_BODY_BYTES).stands_by
        move = _move_for(self._mailroom.standby_of(token)) if stands_by else None
        response.media = {"move": move} if move else {}


class Wake:
    """Keeps its empty answer back until a kept ramdisk should call again.

    It records nothing: a connection stays open on this side when its machine has lost power.
    """

    def __init__(self, mailroom: Mailroom) -> None:
        self._mailroom = mailroom

    def on_get(self, request: falcon.Request, response: falcon.Response) -> None:
        token, wait = _token_of(request), request.get_param_as_int("wait", min_value=0, default=0)
        if hold := request.env.get(HOLD):
            hold.callback(self._mailroom.watch_order(token, hold.wake))
        if (standby := self._mailroom.standby_of(token)) is None:
            raise _not_expected()
        if hold and not standby.is_expected:
            hold.seconds = max(min(wait, _LONGEST_WAIT_SECONDS, standby.seconds_left or 0), 0)
        response.media = {}


def _move_for(standby: Standby | None) -> Move | None:
    """A machine that powers itself off needs no task and no BMC, and cannot be the wrong one."""
    if standby is None:
        return None
    if standby.is_expected:
        return "hello"
    is_overdue = standby.seconds_left is not None and standby.seconds_left <= 0
    return "power_off" if is_overdue and not standby.is_held else None


def _list_unknown(
    mailroom: Mailroom, identity: Identity, boot_mac: str | None, request: falcon.Request, **bmc: str
) -> None:
    if key := sighting_key(identity, boot_mac):
        details = identity.model_dump(mode="json", exclude={"is_ipmi_guid"})
        mailroom.sighted(
            key,
            details
            | {"address": request.remote_addr, "boot_mac": next(iter(Identity.of(macs=[boot_mac]).macs), None), **bmc},
        )


def _token_of(request: falcon.Request) -> str:
    token = request.get_header("X-Agent-Token") or ""
    if not re.fullmatch(r"[0-9a-f]{64}", token):
        raise falcon.HTTPUnauthorized(description="X-Agent-Token must be 64 hex digits")
    return token


def _not_expected() -> falcon.HTTPError:
    return falcon.HTTPForbidden(description="No task expects this machine")
