"""The JSON that the API answers with."""

from typing import Any, NotRequired, TypedDict

Json = dict[str, Any]


class Message(TypedDict):
    message: str
    error: bool
    context_type: str
    context: str
    ts: str


class Details(TypedDict):
    errorCount: int
    messageList: list[Message]


class Result(TypedDict):
    status: str
    successes: list[str]
    failures: list[str]
    untouched: list[str]
    links: list[dict[str, str]]
    details: Details


class Step(TypedDict):
    name: str
    status: str
    started: str
    finished: str | None
    waiting_for: str | None


class Task(TypedDict):
    task_id: str
    action: str
    status: str
    design_ref: str
    node_filter: Json | None
    parent_task_id: str | None
    subtask_id_list: list[str]
    created: str
    created_by: str | None
    updated: str | None
    terminate: bool
    terminated: str | None
    terminated_by: str | None
    result: Result
    node: str | None
    steps: list[Step]
    options: NotRequired[Json]
    retry_of: NotRequired[str | None]
    images: NotRequired[dict[str, str]]
    build_data: NotRequired[list[Json]]
    subtask_errors: NotRequired[dict[str, Result]]


def has_ended(task: Task) -> bool:
    return task["status"] in ("complete", "terminated")


def has_succeeded(task: Task) -> bool:
    """Whether it has ended, and nothing in it failed."""
    return has_ended(task) and task["result"]["status"] == "success"


def errors_of(task: Task) -> list[str]:
    return [message["message"] for message in task["result"]["details"]["messageList"] if message["error"]]


def remarks_of(task: Task) -> list[str]:
    """The messages that are no errors. Those of a task that has just been posted say how its request was read."""
    return [message["message"] for message in task["result"]["details"]["messageList"] if not message["error"]]
