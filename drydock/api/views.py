"""The JSON forms of tasks and build data."""

import time
from dataclasses import asdict
from datetime import UTC, datetime
from typing import Any

from drydock.objects.machines import NodeLock, Rescue
from drydock.objects.mail import Ramdisk
from drydock.objects.tasks import BuildData, Message, ResultStatus, Run, Task, TaskReport, TaskStatus

PREFIX = "/api/v1.0"
# The first release answered with no link for this one, and its replies may gain keys but not items.
_WITHOUT_LINK = ("join_node",)
# The agent calls every two seconds. The rest is for a restart of the service.
_SILENT_SECONDS = 60


def timestamp(seconds: float | None, zone: str = "") -> str | None:
    """UTC with a space, as Airship Drydock writes it. Some of its fields end in a `zone`, and most do not."""
    if seconds is None:
        return None
    return datetime.fromtimestamp(seconds, UTC).replace(tzinfo=None).isoformat(" ", "microseconds") + zone


def task_view(report: TaskReport, root_url: str) -> dict[str, Any]:
    task = report.task
    return {
        "kind": "Task",
        "apiVersion": "v1",
        "task_id": task.id,
        "action": task.action,
        "parent_task_id": task.parent_id,
        "design_ref": task.design_ref,
        "status": task.status,
        "node_filter": _filter_of(task),
        "subtask_id_list": [subtask.id for subtask in report.subtasks],
        "created": timestamp(task.created),
        "created_by": task.caller.user,
        "updated": timestamp(task.updated or task.created),
        "terminated": timestamp(task.updated) if task.status is TaskStatus.TERMINATED else None,
        "terminated_by": task.cancelled_by,
        "terminate": task.cancelled is not None,
        "retry": 0,
        "result": result_view(report, root_url),
        "node": task.node_name,
        "steps": _steps_view(task.run),
        **intent_view(task),
    }


def intent_view(task: Task) -> dict[str, Any]:
    """What was asked for, beyond the action and the nodes."""
    options = asdict(task.options)
    repeats = options.pop("repeats")
    extra = options.pop("extra")
    return {
        "options": options | extra,
        "retry_of": repeats and repeats["task_id"],
        "images": {name: image.sha256 for name, image in (task.images or {}).items()},
    }


def lock_view(lock: NodeLock | None) -> dict[str, Any] | None:
    return {"reason": lock.reason, "locked_by": lock.user, "locked_at": timestamp(lock.since)} if lock else None


def rescue_view(rescue: Rescue, boot: Ramdisk | None) -> dict[str, Any]:
    login = rescue.login_to(boot)
    return {
        "former_state": rescue.former_state,
        "since": timestamp(rescue.since),
        "address": login and login.address,
        "host_key": login and login.host_key,
        "fingerprint": login and login.fingerprint,
        "is_up": bool(login and boot and time.time() < boot.last_seen + _SILENT_SECONDS),
    }


def result_view(report: TaskReport, root_url: str) -> dict[str, Any]:
    task = report.task
    logs = {"rel": "detail_logs", "href": f"{root_url}{PREFIX}/tasks/{task.id}/builddata"}
    return {
        "kind": "Status",
        "apiVersion": "v1.0",
        "metadata": {},
        "message": None,
        "reason": None,
        "status": task.result,
        "successes": report.nodes_with(ResultStatus.SUCCESS),
        "failures": report.nodes_with(ResultStatus.FAILURE),
        "untouched": report.untouched_nodes,
        "links": [logs] if report.has_build_data and task.action not in _WITHOUT_LINK else [],
        "details": {
            "errorCount": sum(message.error for message in report.messages),
            "messageList": [message_view(message) for message in report.messages],
        },
    }


def message_view(message: Message) -> dict[str, Any]:
    return {
        "message": message.text,
        "error": message.error,
        "context_type": message.context_type,
        "context": message.context,
        "ts": timestamp(message.time),
        "extra": "{}",
    }


def build_data_view(data: BuildData) -> dict[str, Any]:
    return {
        "node_name": data.node_name,
        "task_id": data.task_id,
        "collected_date": timestamp(data.collected, "+00:00"),
        "generator": data.generator,
        "data_format": data.data_format,
        "data_element": data.content,
    }


def _steps_view(run: Run) -> list[dict[str, Any]]:
    return [
        {
            "name": step.name,
            "status": step.status,
            "started": timestamp(step.started),
            "finished": timestamp(step.finished),
            "waiting_for": run.waiting_for if step.finished is None else None,
        }
        for step in run.history
    ]


def _filter_of(task: Task) -> object:
    if task.node_name is None:
        return task.node_filter
    return {"filter_set_type": "intersection", "filter_set": [{"node_names": [task.node_name], "filter_type": "union"}]}
