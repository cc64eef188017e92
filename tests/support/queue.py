"""Plays the orchestrator against a store, one transaction at a time."""

from dataclasses import replace

from drydock.objects.effects import NewSubtask, OpenGate, QueueSubtasks
from drydock.objects.tasks import Action, Caller, ResultStatus, TaskRequest
from drydock.objects.work import Continue, End, Settlement

EXPIRED, LONG = -1, 600


def claim(store, pool, seconds=LONG, room=100):
    return store.claims.claim({pool: room}, seconds)[0]


def waiting(held, *effects):
    transition = Continue(held.task.run, effects, held.pool, held.now + LONG)
    return Settlement(held, transition, lambda why: End(replace(held.task.run, failure=why), (), ResultStatus.FAILURE))


def fan_out(store, *names):
    root = store.tasks.create(TaskRequest(Action.VERIFY_NODES, "file:///design"), Caller("ada"))
    (held,) = claim(store, "design")
    subtasks = tuple(NewSubtask("verify_node", "node", name) for name in names)
    store.settlements.commit([waiting(held, QueueSubtasks(subtasks), OpenGate(0))])
    return root
