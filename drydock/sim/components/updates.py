"""Firmware updates. An image is any file whose first line is `bios`, `bmc` or `nic`, a space, and a version."""

import email
import itertools
import json
import math
import time
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, cast
from urllib.parse import urlsplit

import requests

from drydock.net.http import LimitedAdapter, limited_session, origin_of
from drydock.objects.errors import DrydockError
from drydock.sim.components.component import Component
from drydock.sim.components.firmware import UPDATE_SERVICE, Firmware
from drydock.sim.components.jobs import Job, Jobs
from drydock.sim.components.update_makers import maker_of
from drydock.sim.faults import Fault
from drydock.sim.log import Happening
from drydock.sim.messages import ROOT, Document, RefusalError, Reply, Request, collection, link, present, resource

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

_TASK_SERVICE = f"{ROOT}/TaskService"
_TASKS = f"{_TASK_SERVICE}/Tasks"
_PULL = f"{UPDATE_SERVICE}/Actions/UpdateService.SimpleUpdate"
_PULL_SECONDS = 10
_KEYS = ("bios", "bmc", "nic")
_STARTING_SHARE = 0.2
_FIT = (0.5, 0.6)
"""The part of a restart in which the BMC answers as if it were back."""


class _Stage(Enum):
    AWAITS_BOOT = auto()
    WRITING = auto()
    STAGED = auto()
    APPLYING = auto()
    """In the self-test."""
    DONE = auto()
    FAILED = auto()


@dataclass(slots=True)
class _Update:
    """One image that the BMC has taken."""

    path: str
    key: str
    version: str
    began: float
    stage: _Stage = _Stage.WRITING
    message: str = "The update is in progress."
    job: Job | None = None
    is_listed: bool = True


class Updates(Component):
    """The UpdateService's write side. What it takes, applies and breaks off is in the machine's log."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.flash_seconds = 0.5
        self.restart_seconds = 0.5
        self.restarts = 0
        self.has_lost_settings = False
        self._maker = maker_of(machine.vendor.name)
        self._reset_path = f"{machine.vendor.manager_path}/Actions/Manager.Reset"
        self._updates: list[_Update] = []
        self._restarted_at = -math.inf
        self._has_dropped_sessions = True
        self._errors = itertools.cycle((0, 503, 404, 500))

    def start(self, image: bytes) -> str:
        """Begin to flash, as anybody's request would. Return the task's path."""
        if any(one.stage in (_Stage.WRITING, _Stage.APPLYING) for one in self._updates):
            raise RefusalError(409, "ResourceInUse", "Another update is in progress.")
        key, _, version = image.partition(b"\n")[0].decode(errors="replace").strip().partition(" ")
        update = _Update(f"{_TASKS}/U{len(self._updates) + 1}", key, version, time.monotonic())
        jobs = self.machine.components[Jobs]
        if jobs.path and key != "bmc":
            update.job = jobs.add("FirmwareUpdate", lambda: None, lambda: self._dropped(update))
            update.job.scheduled_at, update.path = math.inf, f"{_TASKS}/{update.job.path.rpartition('/')[2]}"
        if key == "nic" and self._maker.nic_awaits_boot:
            update.stage = _Stage.AWAITS_BOOT
        self._updates.append(update)
        self.machine.note(Happening.FIRMWARE_RECEIVED, f"{key} {version}"[:80])
        return update.path

    def members(self, path: str) -> Document:
        if path == UPDATE_SERVICE:
            pull = {"target": _PULL, "TransferProtocol@Redfish.AllowableValues": ["HTTP", "HTTPS"]}
            actions = {"#UpdateService.SimpleUpdate": pull} if self._maker.pulls else None
            return present(MultipartHttpPushUri=self._maker.push_path, Actions=actions) | self._maker.members
        if path == self.machine.vendor.manager_path:
            actions = self.machine.vendor.manager_members().get("Actions", {})
            return {"Actions": actions | {"#Manager.Reset": {"target": self._reset_path}}}
        return {"Tasks": link(_TASK_SERVICE)} if path == ROOT else {}

    def document(self, path: str) -> Document | None:
        if not path.startswith(_TASK_SERVICE):
            return None
        tasks = {one.path: one for one in self._updates if one.is_listed}
        if path in tasks:
            return self._task(tasks[path])
        return {_TASK_SERVICE: resource(path, Tasks=link(_TASKS)), _TASKS: collection(path, tasks)}.get(path)

    def outage(self) -> int | None:
        self._catch_up()
        share = (time.monotonic() - self._restarted_at) / self.restart_seconds
        is_up = self._has_dropped_sessions and (share >= 1 or _FIT[0] <= share < _FIT[1])
        self._has_dropped_sessions = True
        return None if is_up else next(self._errors)

    def write(self, request: Request) -> Reply | None:
        if request.method != "POST":
            return None
        if request.path == self._reset_path:
            self._break_off("The BMC was reset.", (_Stage.WRITING,))
            self._restart()
            return Reply(204)
        if request.path == self._maker.push_path:
            return self._take(*_parts_of(request))
        return self._take(request.body or {}, _pulled(request)) if self._maker.pulls and request.path == _PULL else None

    def powered_on(self) -> None:
        self._catch_up()
        for update in self._updates:
            is_due = update.stage in (_Stage.STAGED, _Stage.AWAITS_BOOT) and update.key != "bmc"
            if is_due and (update.job is None or update.job.outcome == "Running"):
                update.stage = _Stage.APPLYING

    def self_test_ended(self) -> None:
        for update in self._updates:
            if update.stage is _Stage.APPLYING:
                self._apply(update)

    def powered_off(self) -> None:
        self._catch_up()
        self._break_off("The power was cut.", (_Stage.WRITING, _Stage.APPLYING))

    def _take(self, parameters: Document, image: bytes) -> Reply:
        maker, key = self._maker, image.partition(b" ")[0].decode(errors="replace")
        targets = [self.machine.components[Firmware].path_of(key)] if key in _KEYS else None
        if maker.needs_inventory_target and targets and parameters.get("Targets") != targets:
            raise RefusalError(400, "ActionParameterValueError", "Targets must name an inventory entry.", "Targets")
        path = self.start(image)
        if maker.forgets_settings and key != "nic":
            flags = parameters.get("Oem", {}).get("Supermicro", {}).get(key.upper(), {})
            self.has_lost_settings |= not flags.get("PreserveCfg" if key == "bmc" else "PreserveNVRAM")
        if self._updates[-1].job and parameters.get("@Redfish.OperationApplyTime") != "OnReset":
            self.machine.power_off()  # An iDRAC reboots the host without asking.
            self.machine.power_on()
        if maker.names_task_in_header:
            return Reply(202, {}, {"Location": path})
        return Reply(202, self._task(self._updates[-1]))

    def _catch_up(self) -> None:
        faults = self.machine.faults
        for update in self._updates:
            ends = update.began + self.flash_seconds
            if update.stage is not _Stage.WRITING or time.monotonic() < ends or Fault.FLASH_STALLS in faults:
                continue
            if Fault.FLASH_FAILS in faults or update.key not in _KEYS or not update.version:
                self._fail(update, "The image could not be verified.")
                continue
            update.stage, update.message = _Stage.STAGED, "The image is staged."
            update.is_listed = not self._maker.forgets_task
            if update.job:
                update.job.scheduled_at = 0
            if update.key == "bmc" and not self._maker.needs_bmc_reset:
                self._restart()

    def _restart(self) -> None:
        self.restarts += 1
        self._restarted_at, self._has_dropped_sessions = time.monotonic(), False
        for update in self._updates:
            update.is_listed = False
            if update.key == "bmc" and update.stage is _Stage.STAGED:
                self._apply(update)

    def _apply(self, update: _Update) -> None:
        update.stage = _Stage.DONE
        if Fault.FLASH_CHANGES_NOTHING not in self.machine.faults:
            self.machine.components[Firmware].versions[update.key] = update.version
            self.machine.note(Happening.FIRMWARE_APPLIED, f"{update.key} {update.version}")

    def _break_off(self, why: str, stages: tuple[_Stage, ...]) -> None:
        for update in self._updates:
            if update.stage in stages:
                self._fail(update, why)
                self.machine.note(Happening.FLASH_BROKEN, update.key)

    def _dropped(self, update: _Update) -> None:
        if update.stage is not _Stage.APPLYING:  # `powered_off` deals with that.
            update.stage, update.is_listed = _Stage.FAILED, False

    def _fail(self, update: _Update, why: str) -> None:
        update.stage, update.message = _Stage.FAILED, why
        if update.job:
            update.job.outcome, update.job.message = "Failed", why

    def _task(self, update: _Update) -> Document:
        share = (time.monotonic() - update.began) / self.flash_seconds
        state, percent = ("Exception" if update.stage is _Stage.FAILED else "Completed"), 100
        if update.stage is _Stage.WRITING:
            state, percent = "New" if share < _STARTING_SHARE else "Running", min(int(share * 4) * 25, 75)
        elif update.key == "nic" and self._maker.nic_awaits_boot and update.stage is not _Stage.DONE:
            state, percent = {_Stage.AWAITS_BOOT: "Starting", _Stage.APPLYING: "Running"}.get(update.stage, state), 0
        messages = [{"MessageId": "Update.1.0.UpdateInProgress", "Message": update.message}]
        # A DGX says OK even of a task that has failed.
        return resource(update.path, TaskState=state, TaskStatus="OK", PercentComplete=percent, Messages=messages)


def _parts_of(request: Request) -> tuple[Document, bytes]:
    form = email.message_from_bytes(
        f"Content-Type: {request.headers['Content-Type']}\r\n\r\n".encode() + request.content
    )
    parts = list(form.walk())[1:]
    names = [part.get_param("name", header="Content-Disposition") for part in parts]
    if form.defects or names != ["UpdateParameters", "UpdateFile"] or not parts[1].get_filename():
        raise RefusalError(400, "MissingOrMalformedPart", "The request needs UpdateParameters, then UpdateFile.")
    parameters, image = (cast(bytes, part.get_payload(decode=True)) for part in parts)
    return json.loads(parameters), image


def _pulled(request: Request) -> bytes:
    url = str(request.member("ImageURI"))
    if request.member("TransferProtocol") != urlsplit(url).scheme.upper():
        raise RefusalError(400, "ActionParameterMissing", "TransferProtocol is missing.", "TransferProtocol")
    if origin_of(url)[1] == "127.0.0.1":  # The simulated network leads no further.
        with (
            suppress(requests.RequestException, DrydockError),
            limited_session(LimitedAdapter(_PULL_SECONDS)) as session,
        ):
            if (response := session.get(url, allow_redirects=False)).status_code == 200:
                return response.content
    raise RefusalError(400, "ResourceAtUriUnauthorized", f"{url} cannot be fetched.", "ImageURI")
