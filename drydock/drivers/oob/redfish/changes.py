"""Sends the writes that change a System, and carries a change over from one call to the next.

A driver never waits. While the BMC works on a write, the call ends with UnderWayError, and the engine makes the same
call again later. That call runs from the top, and each write that was already sent gives its result from memory.
"""

import json
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

import requests

from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.forms import Forms
from drydock.drivers.oob.redfish.replies import RefusedError, refusal, request_line, words_of
from drydock.drivers.oob.redfish.tasks import POLL_SECONDS, Task, UnderWayError
from drydock.drivers.oob.redfish.transport import Transport
from drydock.objects.errors import DrydockError, TransientError

# Longer than the pause between two looks at a task. After that, nobody is waiting for the change any more.
_ABANDONED_SECONDS = 90.0
_TAKES_EFFECT_SECONDS = 30.0


class _Write(NamedTuple):
    """What tells one write of a change from the others."""

    method: str
    path: str
    body: str
    copy: int


class Change:
    """One change that is being made to a System, such as booting it from an image, and the writes sent for it."""

    def __init__(self, transport: Transport, forms: Forms, goal: Hashable) -> None:
        self.goal = goal
        self.touched = time.monotonic()
        self.notes: dict[str, str | None] = {}
        """For the caller: what it decided in an earlier call, and must not decide afresh from what it reads now."""
        self._transport = transport
        self._forms = forms
        self._results: dict[_Write, RefusedError | None] = {}
        self._running: tuple[_Write, Task] | None = None
        self._last_accepted = 0.0

    @property
    def is_running(self) -> bool:
        return self._running is not None

    @property
    def is_refused(self) -> bool:
        """Whether the latest write was refused."""
        return next(reversed(self._results.values()), None) is not None

    def write(self, method: str, path: str, body: object, etag: str | None = None, copy: int = 1) -> None:
        """Return once the BMC has carried the request out. To send the same one again, give another `copy`."""
        key = _Write(method, path, json.dumps(body, sort_keys=True), copy)
        if key not in self._results:
            try:
                response = self._send(method, path, body, etag)
            except RefusedError as error:
                self._results[key] = error
                raise
            self._results[key], self._last_accepted = None, time.monotonic()
            if response.status_code == 202:
                self._running = key, Task(self._transport, response)
                self.follow()
        if refused := self._results[key]:
            raise refused

    def send_only(self, method: str, path: str, body: object, etag: str | None = None) -> None:
        """Send a write that may end our session, so that any task which it starts cannot be followed."""
        self._send(method, path, body, etag)

    def follow(self) -> None:
        """Look at the task that is running, if there is one. A refusal is kept for the write that it belongs to."""
        if self._running is None:
            return
        key, task = self._running
        try:
            task.confirm()
        except RefusedError as error:
            self._results[key] = error
        except DrydockError:
            if task.has_failed:
                self._running = None
            raise
        self._running = None

    def not_shown_yet(self, message: str) -> TransientError:
        """Return the error for a write that was accepted and shows no effect. After a while it has it sent again."""
        is_recent = time.monotonic() - self._last_accepted < _TAKES_EFFECT_SECONDS
        return UnderWayError(message, POLL_SECONDS) if is_recent else TransientError(message)

    def _send(self, method: str, path: str, body: object, etag: str | None) -> requests.Response:
        subject, values = ("If-Match", method), quirks.if_match_forms(etag)
        for name in self._forms.in_order(subject, list(values)):
            value = values[name]
            response = self._transport.request(method, path, body, {"If-Match": value} if value else {})
            if not _is_about_etag(response):
                break
        if not response.ok:
            raise refusal(response)
        if method == "PATCH" and quirks.PARTIAL_MESSAGES.search(said := words_of(response)):
            raise RefusedError(f"{request_line(response)} was not carried out in full: {said}")
        if etag or value:
            self._forms.remember(subject, name)
        return response


class Changes:
    """The changes that one BMC is still working on, at most one for each subject."""

    def __init__(self, transport: Transport, forms: Forms) -> None:
        self._transport = transport
        self._forms = forms
        self._open: dict[Hashable, Change] = {}

    @contextmanager
    def making(self, subject: Hashable, goal: Hashable) -> Iterator[Change]:
        """Begin a change, or resume the one with this goal. Another one is waited for, since it could undo ours."""
        change = self.unfinished(subject)
        if change and change.goal != goal:
            _outlast(change)
            change = None
        change = self._open[subject] = change or Change(self._transport, self._forms, goal)
        is_unfinished = False
        try:
            change.follow()
            yield change
        except UnderWayError:
            is_unfinished = True
            raise
        finally:
            change.touched = time.monotonic()
            if not (is_unfinished or change.is_running):
                self.forget(subject)

    def unfinished(self, subject: Hashable) -> Change | None:
        change = self._open.get(subject)
        return change if change and time.monotonic() - change.touched < _ABANDONED_SECONDS else None

    def forget(self, subject: Hashable) -> None:
        self._open.pop(subject, None)


def _outlast(change: Change) -> None:
    """Raise while its task runs. How it ended is no concern of the next change."""
    try:
        change.follow()
    except DrydockError:
        if change.is_running:
            raise


def _is_about_etag(response: requests.Response) -> bool:
    status = response.status_code
    return status in (412, 428) or (status == 400 and bool(quirks.PRECONDITION_MESSAGES.search(words_of(response))))
