"""Plays one history, each lane in a thread of its own, and has the oracle judge it."""

import shutil
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from drydock.sim.log import Happening
from tests.chaos.events import History, nodes_of
from tests.chaos.oracle import judge
from tests.chaos.oracle.violations import Violation
from tests.chaos.service import ServiceError
from tests.chaos.timeline import timeline
from tests.chaos.world import open_world

# Only a task that never ends is given up, so this is far above any sum of deadlines.
_TASK_SECONDS = 300
_TASK_POLL_SECONDS = 0.5
_RACK_POLL_SECONDS = 0.02
_CUES = {
    "reset": lambda entry: entry.what is Happening.RESET_ASKED,
    "ramdisk": lambda entry: entry.running == "ramdisk",
    "write": lambda entry: entry.what in (Happening.INSTALL_BEGUN, Happening.ERASED),
}


@dataclass
class Result:
    history: History
    played: list = field(default_factory=list)
    """The time and the event, for each one that took effect."""
    work: Counter = field(default_factory=Counter)
    """What the service got done, which shows that the promises were not kept by refusing everything."""
    violations: list = field(default_factory=list)
    timelines: dict = field(default_factory=dict)
    """What happened to each node that a violation names."""
    service_log: str = ""


def play(history, postgres_port=None):
    result, directory = Result(history), Path(tempfile.mkdtemp(prefix="drydock-chaos-"))
    try:
        with open_world(history, directory, postgres_port) as world:
            _play_lanes(world, history, result.played)
            evidence = world.take_stock()
        result.violations, result.work = judge(evidence)
        for node in {violation.node for violation in result.violations} & evidence.logs.keys():
            result.timelines[node] = timeline(evidence, result.played, node)
    except ServiceError as error:
        result.violations = [Violation("service-broke", None, time.time(), str(error))]
    finally:
        if result.violations:
            result.service_log = (directory / "service.log").read_text()
        shutil.rmtree(directory)
    return result


def _play_lanes(world, history, played):
    lanes = {event.lane: _Lane(world, event.lane, played) for event in history.events}
    with ThreadPoolExecutor(len(lanes) or 1) as threads:
        playing = [
            threads.submit(lane.play, [event for event in history.events if event.lane == number])
            for number, lane in lanes.items()
        ]
    for future in playing:
        future.result()
    # A restore may have brought back tasks that their lanes saw end.
    ends = time.monotonic() + _TASK_SECONDS
    for event in history.events:
        _await_task(world, event.number, ends)


def _await_task(world, event_number, ends):
    while world.operator.is_running(event_number) and time.monotonic() < ends:
        time.sleep(_TASK_POLL_SECONDS)


class _Lane:
    def __init__(self, world, number, played):
        self._world, self._number, self._played = world, number, played
        self._unfinished = []
        self._last_event = time.time()

    def play(self, events):
        for event in events:
            if event.cue == "idle":
                self._await_idle()
            elif event.cue:
                self._await_rack(_CUES[event.cue])
            time.sleep(event.pause)
            self._last_event = time.time()
            if self._world.carry_out(event):
                self._played.append((time.time(), event))
                self._unfinished.append(event.number)

    def _await_idle(self):
        ends = time.monotonic() + _TASK_SECONDS
        while self._unfinished:
            _await_task(self._world, self._unfinished.pop(), ends)

    def _await_rack(self, is_cue):
        """Wait for one of the lane's machines to log the cue, or for its tasks to end without it."""
        logs = [self._world.rack.machines[node].log for node in nodes_of(self._number)]
        ends = time.monotonic() + _TASK_SECONDS
        while self._unfinished and time.monotonic() < ends:
            for _ in range(round(_TASK_POLL_SECONDS / _RACK_POLL_SECONDS)):
                if any(entry.time > self._last_event and is_cue(entry) for log in logs for entry in log[-5:]):
                    return
                time.sleep(_RACK_POLL_SECONDS)
            while self._unfinished and not self._world.operator.is_running(self._unfinished[-1]):
                self._unfinished.pop()
