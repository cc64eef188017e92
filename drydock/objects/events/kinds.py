"""Each kind of event, with its data and a sentence for people. Receivers depend on the data, so only add keys."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from drydock.objects.machines import NodeState
from drydock.objects.tasks import ResultStatus, TaskReport

_NAMED_IN_A_SUMMARY = 10


@dataclass(frozen=True, slots=True)
class Event:
    """Something that has happened. It is stored in clear and sent to others, so it never holds a secret."""

    type: str
    summary: str
    data: Mapping[str, Any]


def task_ended(report: TaskReport, errors: Sequence[str]) -> Event:
    task, failures = report.task, report.nodes_with(ResultStatus.FAILURE)
    data = {
        "task_id": task.id,
        "action": task.action,
        "status": task.status,
        "result": task.result,
        "created_by": task.caller.user,
        "cancelled_by": task.cancelled_by,
        "successes": report.nodes_with(ResultStatus.SUCCESS),
        "failures": failures,
        "errors": list(errors),
    }
    summary = f"{task.action} by {task.caller.user} ended in {task.result.replace('_', ' ')}."
    return Event("task.ended", summary + (f" Failed: {_some_of(failures)}." if failures else ""), data)


def node_state_changed(name: str, before: NodeState | None, after: NodeState | None, task_id: str | None) -> Event:
    """A state of None stands for having no record."""
    summary = f"{name} is now {after}." if after else f"{name} was forgotten."
    return Event("node.state_changed", summary, {"node": name, "from": before, "to": after, "task_id": task_id})


def node_drifted(name: str, task_id: str | None, findings: Sequence[Mapping[str, str]]) -> Event:
    kinds = list(dict.fromkeys(finding["kind"] for finding in findings))
    data = {"node": name, "task_id": task_id, "findings": list(findings)}
    return Event("node.drifted", f"{name} has drifted in {_some_of(kinds)}.", data)


def events_dropped(first: int, last: int) -> Event:
    summary = f"{last - first + 1} events were dropped, since this receiver had fallen too far behind."
    return Event("events.dropped", summary, {"first": first, "last": last})


def _some_of(names: Sequence[str]) -> str:
    rest = len(names) - _NAMED_IN_A_SUMMARY
    return ", ".join(names[:_NAMED_IN_A_SUMMARY]) + (f" and {rest} more" if rest > 0 else "")
