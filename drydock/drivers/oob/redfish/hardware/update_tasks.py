"""The tasks and jobs by which a BMC reports on a firmware update."""

import re
from urllib.parse import urlsplit

import requests

from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.hardware.resources import Resources, id_of, last_segment, objects, words
from drydock.drivers.oob.redfish.replies import (
    Document,
    json_of,
    link,
    links,
    member,
    messages_in,
    refusal,
    text,
)
from drydock.drivers.oob.redfish.system import Host
from drydock.objects.hardware.updates import UpdateState, UpdateTask

# Any other state counts as running: Ironic's release note fix-firmware-update-new-task-state.
_STATES = {
    "Starting": UpdateState.STARTING,
    "Scheduled": UpdateState.SCHEDULED,
    "Completed": UpdateState.COMPLETED,
    **dict.fromkeys(("Exception", "Killed", "Cancelled", "Failed", "CompletedWithErrors"), UpdateState.FAILED),
}
# An iLO may name no task, and report in its UpdateService alone.
_ILO_STATES = {"Idle": UpdateState.COMPLETED, "Complete": UpdateState.COMPLETED, "Error": UpdateState.FAILED}
_ABOUT_FIRMWARE = re.compile(r"update|firmware|flash", re.I)
_AWAITS_RESTART = re.compile(r"AwaitToActivate|ResetRequired")  # DMTF's Update and Base registries.


def task_named_in(response: requests.Response, update_service: Document | None) -> str | None:
    """A monitor may be gone once the work has ended, so the Task that the body names comes first."""
    body = json_of(response)
    named = link(body) if "task" in (link(body) or "").lower() else None
    place = named or response.headers.get("Location") or text(body, "TaskMonitor")
    if place:
        return urlsplit(place).path
    return link(update_service) if text(update_service, "Oem", "Hpe", "State") else None


class UpdateTasks:
    """Reads them for one System."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._resources = Resources(host)
        manager = next(iter(links(host.document, "Links", "ManagedBy")), "")
        self._jobs = f"{manager.rstrip('/')}/Oem/Dell/Jobs" if host.vendor is quirks.DELL else None

    def all(self) -> list[UpdateTask]:
        resources = self._resources
        documents = [*resources.members(self._collection()), *(resources.members(self._jobs) if self._jobs else ())]
        tasks = {id_of(one): self._task(link(one) or "", one) for one in documents}
        service = resources.get(link(resources.root, "UpdateService"))
        is_busy = (state := text(service, "Oem", "Hpe", "State")) and state not in _ILO_STATES
        return [*tasks.values(), *([self._task(link(service) or "", service)] if service and is_busy else [])]

    def one(self, path: str) -> UpdateTask | None:
        """A Dell may forget a task whose job is still scheduled: Ironic's release note fix-dell-silent-failure."""
        name = last_segment(path.rstrip("/").removesuffix("/Monitor"))
        if self._jobs and (job := self._resources.get(f"{self._jobs}/{name}")):
            return self._task(path, job)
        response = self._host.service.request("GET", path)
        body = json_of(response)
        if isinstance(body, dict) and (text(body, "TaskState") or text(body, "Oem", "Hpe", "State")):
            return self._task(path, body)
        if response.status_code == 202:
            return UpdateTask(name, path, UpdateState.RUNNING)
        # A monitor whose work has ended answers as the request would have, and only the Task says how it went.
        tasks = self._collection()
        if tasks and (task := self._resources.get(f"{tasks.rstrip('/')}/{name}")) and text(task, "TaskState"):
            return self._task(path, task)
        if not response.ok and response.status_code not in (404, 410):
            raise refusal(response)
        return UpdateTask(name, path, UpdateState.COMPLETED) if response.ok else None

    def drop(self, path: str) -> None:
        target = f"{self._jobs}/{last_segment(path)}" if self._jobs else path
        response = self._host.service.request("DELETE", target)
        if not response.ok and response.status_code != 404:
            raise refusal(response)

    def _collection(self) -> str | None:
        root = self._resources.root
        return link(self._resources.get(link(root, "Tasks") or link(root, "TaskService")), "Tasks")

    def _task(self, path: str, document: Document) -> UpdateTask:
        named = text(document, "JobState") or text(document, "Oem", "Dell", "JobState") or text(document, "TaskState")
        state = _STATES.get(named or "", UpdateState.RUNNING)
        if not named:
            state = _ILO_STATES.get(text(document, "Oem", "Hpe", "State") or "", state)
        if state is UpdateState.COMPLETED and text(document, "TaskStatus") == "Critical":
            state = UpdateState.FAILED
        percent, messages = member(document, "PercentComplete"), objects(document, "Messages")
        codes = " ".join(text(one, "MessageId") or "" for one in messages)
        subject = [text(document, "Name"), text(document, "JobType"), text(document, "Payload", "TargetUri"), codes]
        return UpdateTask(
            id_of(document),
            path,
            state,
            is_for_firmware=any(_ABOUT_FIRMWARE.search(one or "") for one in subject),
            percent=percent if isinstance(percent, int) else None,
            message=messages_in({"Messages": messages[-2:]})
            or words(document, "Message")
            or words(document, "Oem", "Hpe", "Result", "MessageId")
            or "",
            # A Lenovo does not say so: github.com/NVIDIA/bare-metal-manager-core resets it after each update.
            needs_bmc_restart=self._host.vendor.name == "Lenovo" or bool(_AWAITS_RESTART.search(codes)),
        )
