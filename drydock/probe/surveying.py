"""Surveys many machines at once, and ends on time whatever their BMCs do."""

import math
import queue
import threading
import time
import traceback
from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from drydock.drivers.oob.survey import Survey, Surveyor
from drydock.net.limits import OutOfTimeError, seconds_left, time_limit
from drydock.objects.errors import BusyError, DrydockError
from drydock.objects.findings import Level
from drydock.objects.site import Node

# A thread mostly waits. The limit is that of open files, which is often 1,024, and a run of ipmitool takes two.
MAX_BMCS_AT_ONCE = 400
# A login that has begun is finished, and then comes the logout. Only a driver that ignores its limit needs longer.
GRACE_SECONDS = 35.0
_POLL_SECONDS = 0.1
_SHARE_FOR_WAITING = 1 / 3
_MORE_TIME = "Probe again with a longer --timeout."


class Surveying:
    """One round of surveys, which ends after `seconds` or once `stop` is set."""

    def __init__(self, surveyor: Surveyor, seconds: float, stop: threading.Event, is_recorded: bool = False) -> None:
        self._is_recorded = is_recorded
        self._surveyor = surveyor
        self._seconds = seconds
        self._ends = time.monotonic() + seconds
        self._stop = stop
        self._waiting: queue.SimpleQueue[list[Node]] = queue.SimpleQueue()
        self._finished: queue.SimpleQueue[tuple[Node, Survey]] = queue.SimpleQueue()

    def run(self, nodes: Sequence[Node], on_finished: Callable[[Node, Survey], None]) -> dict[str, Survey]:
        """Return a survey of every node. `on_finished` is called in this thread, as each one ends."""
        groups = _by_bmc(nodes)
        for group in groups:
            self._waiting.put(group)
        # Not an executor, since Python waits for its threads at exit, and a plugin's call may never return.
        for _ in range(min(len(groups), MAX_BMCS_AT_ONCE)):
            threading.Thread(target=self._work, name="probe", daemon=True).start()
        surveys: dict[str, Survey] = {}
        gives_up = self._ends + GRACE_SECONDS
        while len(surveys) < len(nodes) and time.monotonic() < gives_up:
            if self._stop.is_set():
                gives_up = min(gives_up, time.monotonic() + GRACE_SECONDS)
            with suppress(queue.Empty):
                node, survey = self._finished.get(timeout=_POLL_SECONDS)
                surveys[node.name] = survey
                on_finished(node, survey)
        return {node.name: surveys.get(node.name) or _abandoned(node) for node in nodes}

    def _work(self) -> None:
        with suppress(queue.Empty), time_limit(self._ends - time.monotonic(), self._stop):
            while True:
                self._survey_in_turn(self._waiting.get_nowait())

    def _survey_in_turn(self, nodes: Sequence[Node]) -> None:
        """A BMC has few sessions, and a few wrong passwords lock its account. So a failed login is not repeated."""
        shut_out = None
        for done, node in enumerate(nodes):
            turns = len(nodes) - done + math.ceil(self._waiting.qsize() / MAX_BMCS_AT_ONCE)
            survey = replace(shut_out, findings=[*shut_out.findings]) if shut_out else self._patient_survey(node, turns)
            if not self._is_recorded:
                survey.replies.clear()
            if survey.is_reachable is False or survey.is_logged_in is False:
                shut_out = survey
            self._finished.put((node, survey))

    def _patient_survey(self, node: Node, turns: int) -> Survey:
        """Ask again while the BMC says that it is busy, as a task would, but keep most of the time for the answers.

        `turns` is how many nodes, this one among them, share the time that this thread has left.
        """
        patience, pause = self._seconds * _SHARE_FOR_WAITING, 1.0
        while True:
            now = time.monotonic()
            survey = Survey(optional_until=now + (self._ends - now) / turns, is_recorded=self._is_recorded)
            try:
                seconds_left()
                self._surveyor.survey(node.bmc, survey)
            except BusyError as error:
                wait, pause = max(error.retry_after or pause, 1.0), pause * 2
                if (patience := patience - wait) >= 0 and time.monotonic() + wait < self._ends:
                    self._stop.wait(wait)
                    continue
                remedy = "Probe again later, or with a longer --timeout. If it has no free session, close some."
                survey.note(Level.ERROR, "busy", str(error), remedy)
            except DrydockError as error:
                survey.note(Level.ERROR, *self._explained(survey, error))
            except Exception as error:  # noqa: BLE001 - a driver's bug must not cost the other nodes their reports.
                # Not the error's text, which nobody has made free of secrets.
                frame = traceback.extract_tb(error.__traceback__)[-1]
                place = f"{Path(frame.filename).name}:{frame.lineno}"
                message = f"the {node.bmc.type} driver failed with {type(error).__name__} at {place}"
                survey.note(Level.ERROR, "driver", message, "Report this as a bug, with the output of --record.")
            return survey

    def _explained(self, survey: Survey, error: DrydockError) -> tuple[str, str, str]:
        """Return the code, message and remedy for a failure, which depend on how far the survey came."""
        if self._stop.is_set():
            return "unfinished", "the probe was interrupted", "Probe again."
        if survey.is_reachable is False:
            remedy = "Check the BMC's address, oob.port, its cable and any firewall on the way. If it hangs, reset it."
            return "unreachable", str(error), remedy
        if self._is_overdue():
            return "unfinished", f"the probe's {self._seconds:g} seconds ran out", _MORE_TIME
        if survey.is_logged_in is False:
            remedy = "Check oob.account and the credential before you probe again: repeated failures lock an account."
            return "login", str(error), remedy
        if survey.is_reachable is None:
            return "settings", str(error), "Check the node's oob settings, and do as the message says."
        return "bmc", str(error), "Do as the message says. If the fault is the BMC's own, restart the BMC."

    @staticmethod
    def _is_overdue() -> bool:
        try:
            seconds_left()
        except OutOfTimeError:
            return True
        return False


def _by_bmc(nodes: Sequence[Node]) -> list[list[Node]]:
    """Group the nodes that are reached in the same way, as the blades of a chassis or a hypervisor's guests are."""
    groups: dict[object, list[Node]] = defaultdict(list)
    for node in nodes:
        bmc = node.bmc
        settings = frozenset(item for item in bmc.settings.items() if item[0] != "system_id")
        groups[bmc.type, bmc.address or bmc.settings.get("libvirt_uri") or node.name, settings].append(node)
    return list(groups.values())


def _abandoned(node: Node) -> Survey:
    survey = Survey()
    survey.note(Level.ERROR, "unfinished", f"the {node.bmc.type} driver did not return in time", _MORE_TIME)
    return survey
