"""Kills the orchestrator with SIGKILL at every step of every node's task, and starts it again.

    site = open_site(6, vendor=EVERY_VENDOR)
    with killed_at_every_step(site) as kills:
        site.succeed("configure_nodes")
    assert kills.of("n1") > ...  # And then the state of the machines.

A step is any stored move: the end of a step, or a change in its progress. Give such a test the mark `exhaustive`.
"""

import hashlib
import json
import os
import signal
import threading
from contextlib import contextmanager
from pathlib import Path
from tempfile import mkdtemp

from drydock.drivers.oob.redfish.transport import Transport
from drydock.objects.work import End
from drydock.orchestrator.call import Call
from drydock.store.queue.settlements import Settlements
from tests.support.lives import serve_again_and_again

BEFORE_COMMIT, AFTER_COMMIT, AFTER_WRITE = MOMENTS = ("before-commit", "after-commit", "after-write")
"""The last is when a Redfish BMC has answered a write other than a login, and the step has yet to hear of it."""
NO_NODE = "(none)"
"""Stands for the node of a task that has none, such as a cluster's own. Its first step goes by its action's name."""
_CONFIG = "[DEFAULT]\nlease_seconds = 1\npoll_interval = 0.1\n"
_SESSIONS_KEPT = 4


class Kills:
    """The places at which the orchestrator has been killed."""

    def __init__(self, directory):
        self.directory = directory

    def of(self, node):
        """Return them as STEP.MOMENT. A step with several moves is there several times."""
        parts = (mark.name.split(" ") for mark in self.directory.iterdir())
        return sorted(f"{step}.{moment}" for name, step, moment, _ in parts if name == node)


@contextmanager
def killed_at_every_step(site, moments=MOMENTS, steps=(), also_without_node=False):
    """Inside, the site's API runs in this process, and its orchestrator in one that dies once at each moment.

    Each kill costs a second or two. `steps` limits them to the steps of those names. `also_without_node` adds
    the steps of tasks that have no node, the root task among them.
    """
    kills, pace, ended = Kills(Path(mkdtemp(dir=site.directory))), site.directory / "kills.conf", threading.Event()
    pace.write_text(_CONFIG)
    site.stop()
    site.start(roles=("api",))
    site.config_files.append(pace)
    settings = {
        "KILLS_DIRECTORY": str(kills.directory),
        "KILLS_MOMENTS": " ".join(moments),
        "KILLS_STEPS": " ".join(steps),
        "KILLS_WITHOUT_NODE": "yes" if also_without_node else "",
    }
    process = site.spawn("orchestrator", __name__, os.environ | settings, wait=False)
    site.config_files.remove(pace)
    threading.Thread(target=_age_sessions, args=(site, ended), daemon=True).start()
    try:
        yield kills
    finally:
        ended.set()
        process.terminate()
        process.wait()
    site.stop()
    site.start()


def _age_sessions(site, ended):
    """Each life leaves its sessions behind. They would time out between real crashes, but not between these."""
    while not ended.wait(0.2):
        for bmc in site.rack.bmcs.values():
            for token in list(bmc.sessions)[:-_SESSIONS_KEPT]:
                bmc.sessions.pop(token, None)


def _die_once(moment, tasks, *detail):
    if moment not in os.environ["KILLS_MOMENTS"].split():
        return
    is_new, steps = False, os.environ["KILLS_STEPS"].split()
    tasks = [one for one in tasks if one.node_name or os.environ["KILLS_WITHOUT_NODE"]]
    for task in (one for one in tasks if not steps or one.run.step in steps):
        run, node = task.run, task.node_name or NO_NODE
        step = run.step or ("start" if task.node_name else task.action)
        # A step enters the history with its first commit, so only those that have ended say where the task is.
        place = [task.id, sum(one.finished is not None for one in run.history), run.progress, *detail]
        digest = hashlib.sha256(json.dumps(place, sort_keys=True, default=str).encode()).hexdigest()[:16]
        mark = Path(os.environ["KILLS_DIRECTORY"], f"{node} {step} {moment} {digest}")
        is_new |= not mark.exists()
        mark.touch()
    if is_new:
        os.kill(os.getpid(), signal.SIGKILL)


def _moves(settlement):
    before, after = settlement.claim.task.run, settlement.transition.run
    has_ended = isinstance(settlement.transition, End) or after.history[-1].finished is not None
    return has_ended or json.loads(json.dumps(after.progress)) != before.progress


def _arm():
    commit, run, request, running = Settlements.commit, Call.run, Transport.request, threading.local()

    def commit_and_die(self, settlements):
        moved = [one.claim.task for one in settlements if _moves(one)]
        _die_once(BEFORE_COMMIT, moved)
        lost = commit(self, settlements)
        _die_once(AFTER_COMMIT, moved)
        return lost

    def run_as_known(self, *arguments):
        running.task = self.claim.task
        return run(self, *arguments)

    def write_and_die(self, method, url, json=None, *more, **options):
        response = request(self, method, url, json, *more, **options)
        if method != "GET" and response.ok and hasattr(running, "task"):
            _die_once(AFTER_WRITE, [running.task], method, url, json)
        return response

    Settlements.commit, Call.run, Transport.request = commit_and_die, run_as_known, write_and_die


if __name__ == "__main__":
    _arm()
    serve_again_and_again()
