"""Ties the machines' logs to the tasks. A node has one subtask at a time, so a deed's time says whose it is."""

import math
from bisect import bisect_right
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime

from drydock.sim.log import Happening
from tests.chaos.evidence import Order, Span
from tests.chaos.oracle.violations import Violation

REQUESTS = (Happening.RESET_ASKED, Happening.BOOT_DEVICE_SET)
WRITES = (Happening.INSTALL_BEGUN, Happening.ERASED)
INSTALLING = ("install", "deploy", "redeploy")
_ORDERING_STEPS = ("apply_node_platform", "order_erase")


def seconds_of(timestamp):
    return datetime.fromisoformat(timestamp).replace(tzinfo=UTC).timestamp()


def has_ended(task):
    return task["status"] in ("complete", "terminated")


def messages_of(task):
    return task["result"]["details"]["messageList"]


def state_at(log, time):
    return log[max(bisect_right(log, time, key=lambda entry: entry.time) - 1, 0)]


def states_during(log, span):
    return [state_at(log, span.start), *(entry for entry in log if entry.time in span)]


@dataclass(frozen=True)
class Knowledge:
    """What a node's earlier turns entitle Drydock to believe. It is worked out from them, not read from the record."""

    may_hold_a_system: bool = False
    """Drydock installed or adopted a system, and has not written to the disks since."""
    is_deployed: bool = False
    """A task has reported it deployed or adopted, and its agent has not asked to write since."""
    own_disks: frozenset[str] = frozenset()
    """The disks that were in the machine when Drydock last set about a write, until a destroy succeeds."""
    is_rescued: bool = False


@dataclass
class Turn:
    """The time for which one subtask held one node."""

    node: str
    action: str | None
    order: Order
    root: dict
    view: dict
    span: Span
    log: list
    before: Knowledge = field(default_factory=Knowledge)
    after: Knowledge = field(default_factory=Knowledge)
    deeds: list = field(default_factory=list)
    """The requests that its machine's BMC took at the node's address, and the writes, as far as the era remembers."""

    @property
    def has_ended(self):
        return has_ended(self.view)

    @property
    def succeeded(self):
        return self.view["result"]["status"] == "success"

    @property
    def writes(self):
        return [deed for deed in self.deeds if deed.what in WRITES]

    @property
    def has_asked_to_write(self):
        return any(entry.what is Happening.WRITE_ASKED and entry.time in self.span for entry in self.log)

    @property
    def ordering_step(self):
        return self.step(*_ORDERING_STEPS, status="success")

    def step(self, *names, status=None):
        """Return when the last step of one of these names ran, or None."""
        for step in reversed(self.view["steps"]):
            if step["name"] in names and status in (None, step["status"]):
                return Span(seconds_of(step["started"]), seconds_of(step["finished"]) if step["finished"] else math.inf)
        return None

    def violation(self, rule, text, time=None):
        about = f"{self.action} of {self.node} (event {self.order.event})"
        return Violation(rule, self.node, time or self.span.end, f"{about} {text}")


def turns_of(evidence, era):
    """Return the turns that the era's database knows of, in order."""
    started = (task for task in era.tasks.values() if task["node"] in evidence.logs and task["steps"])
    turns = sorted((_turn(evidence, era, task) for task in started), key=lambda turn: turn.span.start)
    known = {}
    for turn in turns:
        turn.before = known.get(turn.node, Knowledge())
        turn.after = known[turn.node] = _learn(turn)
    return turns


def _turn(evidence, era, task):
    node, order = task["node"], era.orders[task["parent_task_id"]]
    span = Span(seconds_of(task["steps"][0]["started"]), seconds_of(task["updated"]) if has_ended(task) else math.inf)
    turn = Turn(
        node, order.actions.get(node), order, era.tasks[task["parent_task_id"]], task, span, evidence.logs[node]
    )
    turn.deeds = [
        entry
        for entry in turn.log
        if entry.time in span
        and era.remembers(entry.time)
        and (entry.what in WRITES or (entry.what in REQUESTS and entry.address == evidence.addresses[node]))
    ]
    return turn


def _learn(turn):
    if turn.succeeded and turn.action == "destroy":
        return Knowledge()
    known = turn.before
    if turn.action in ("rescue", "unrescue") and turn.succeeded:
        return replace(known, is_rescued=turn.action == "rescue")
    if turn.has_asked_to_write and (ordered := turn.ordering_step):
        disks = frozenset(state_at(turn.log, ordered.start).disks)
        known = Knowledge(known.may_hold_a_system and not turn.writes, False, disks)
    if turn.succeeded and turn.action in (*INSTALLING, "adopt"):
        return Knowledge(True, True, known.own_disks)
    if turn.step("first_boot", status="success"):
        return Knowledge(True, False, known.own_disks)
    return known
