"""Follows the task behind a reply of 202."""

import time
from urllib.parse import urlsplit

import requests

from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.replies import (
    RefusedError,
    UnexplainedError,
    json_of,
    link,
    messages_in,
    refusal,
    remedy_for,
    request_line,
    text,
)
from drydock.drivers.oob.redfish.transport import Transport
from drydock.net.refusals import retry_after
from drydock.objects.errors import BusyError, DrydockError

POLL_SECONDS = 2.0
_LONGEST_POLL_SECONDS = 30.0
_FAILED_STATES = ("Exception", "Killed", "Cancelled", "Failed", "CompletedWithErrors")
_UNEXPLAINED_READS = 3
_OUT_OF_SIGHT = (403, 404, 405, 410)


class UnderWayError(BusyError):
    """The BMC has accepted a request, and is still carrying it out."""


class Task:
    """A request that a BMC carries out after it has answered."""

    def __init__(self, transport: Transport, accepted: requests.Response) -> None:
        self.has_failed = False
        """An error from `confirm` need not mean so: the BMC may only have been out of reach."""
        self._transport = transport
        self._request = request_line(accepted)
        self._unexplained = 0
        self._began = time.monotonic()
        self._unread: requests.Response | None = accepted
        body = json_of(accepted)
        # A monitor may be gone once the work has ended, while the Task that the body names is kept.
        named = (accepted.headers.get("Location"), text(body, "TaskMonitor"), text(body, "TaskState") and link(body))
        # Without the host, since a BMC may call itself by a name that we do not know it by.
        places = (urlsplit(place)._replace(scheme="", netloc="").geturl() for place in named if place)
        self._paths = list(dict.fromkeys(places))

    def confirm(self) -> None:
        """Raise UnderWayError while it runs, and its error if it has failed.

        A task that cannot be seen counts as ended. That proves nothing, so callers read back what they changed.
        """
        accepted, self._unread = self._unread, None
        if accepted is not None and _state_of(json_of(accepted)) in ("Completed", *_FAILED_STATES):
            return self._judge(accepted)
        for path in self._paths:
            response = self._transport.request("GET", path)
            if response.status_code not in _OUT_OF_SIGHT:
                return self._judge(response)
        if self._paths and time.monotonic() - self._began < quirks.TASK_APPEARS_SECONDS:
            raise UnderWayError(f"the task for {self._request} cannot be read yet", POLL_SECONDS)
        return None

    def _judge(self, response: requests.Response) -> None:
        body = json_of(response)
        state, said = _state_of(body), messages_in(body) or text(body, "Message") or ""
        detail = f": {said}" if said else ""
        if state in _FAILED_STATES or (state == "Completed" and text(body, "TaskStatus") == "Critical"):
            raise self._failure(detail)
        if not response.ok:
            error = refusal(response)
            # A 500 is the task's result only if it stays. A BMC that is hard at work may fail a read now and then.
            self._unexplained += 1
            may_pass = isinstance(error, UnexplainedError) and self._unexplained < _UNEXPLAINED_READS
            if may_pass or response.status_code in (429, 502, 503, 504):
                raise UnderWayError(f"the task for {self._request} cannot be read: {error}", _pause(response))
            # Once the work has ended, a monitor answers as the request itself would have.
            raise self._failure(f": {error}")
        self._unexplained = 0
        if state not in ("Completed", quirks.JOB_AWAITS_BOOT) and (state or response.status_code == 202):
            raise UnderWayError(f"the task for {self._request} is {state or 'Running'}{detail}", _pause(response))

    def _failure(self, detail: str) -> DrydockError:
        self.has_failed = True
        message = f"the task for {self._request} failed{detail}"
        if quirks.BUSY_MESSAGES.search(detail):
            return BusyError(message)
        if remedy := remedy_for(detail):
            return DrydockError(f"{message.rstrip('.')}. {remedy}")
        # Another form is worth a try only if the form was at fault, since each takes as long as this one did.
        return RefusedError(message) if quirks.FORM_MESSAGES.search(detail) else DrydockError(message)


def _state_of(task: object) -> str | None:
    job_state = text(task, "JobState") or text(task, "Oem", "Dell", "JobState")
    is_telling = job_state in (quirks.JOB_AWAITS_BOOT, *_FAILED_STATES)
    return job_state if is_telling else text(task, "TaskState") or job_state


def _pause(response: requests.Response) -> float:
    return min(retry_after(response) or POLL_SECONDS, _LONGEST_POLL_SECONDS)
