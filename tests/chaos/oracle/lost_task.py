"""The second promise: it does not lose a task, and no finished node is wiped again."""

import itertools

from tests.chaos.oracle.turns import has_ended, messages_of, seconds_of
from tests.chaos.oracle.violations import Violation


def check(evidence, era, turns):
    for task_id, order in era.orders.items():
        task = era.tasks.get(task_id)
        if task is None:
            yield Violation("task-lost", None, order.posted, f"the task of event {order.event} drew a 201, and is gone")
        elif era is evidence.eras[-1] and not has_ended(task):
            yield Violation("task-stuck", None, order.posted, f"the task of event {order.event} never ended")
    for task in evidence.unannounced() if era is evidence.eras[-1] else ():
        text = f"no webhook told of the end of {task['action']}"
        yield Violation("event-lost", None, seconds_of(task["updated"]), text)
    for task in era.tasks.values():
        yield from _crashes(era, task)
    for node in evidence.logs:
        own = [turn for turn in turns if turn.node == node]
        for earlier, later in itertools.pairwise(own):
            if later.span.start < earlier.span.end:
                yield later.violation("two-at-once", f"began during event {earlier.order.event}", later.span.start)
        for turn in own:
            yield from _needless_wipes(era, turn, own)


def _crashes(era, task):
    for message in messages_of(task):
        time = seconds_of(message["ts"])
        if time in era.span and ("internal error" in message["message"] or "not be stored" in message["message"]):
            yield Violation("service-broke", task["node"], time, message["message"])


def _needless_wipes(era, turn, own):
    writes = [write for write in turn.writes if write.time in era.span]
    if not writes:
        return
    if len(writes) > 1:
        yield turn.violation("wiped-again", "wrote the disks twice", writes[1].time)
    if turn.action in ("deploy", "install") and turn.before.is_deployed:
        yield turn.violation("wiped-again", "wiped a node that was deployed", writes[0].time)
    if turn.order.repeats:
        failed = seconds_of(era.tasks[turn.order.repeats]["created"])
        for other in own:
            is_between = failed < seconds_of(other.root["created"]) and other.span.end <= turn.span.start
            if is_between and other.succeeded and other.writes:
                text = f"is a retry, and wiped a node that event {other.order.event} had since dealt with"
                yield turn.violation("wiped-again", text, writes[0].time)
