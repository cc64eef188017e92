"""Shows a task, and follows it to its end."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import wraps
from typing import Any

import click
from rich.text import Text

from drydock.cli.options import json_option
from drydock.cli.output import is_terminal, print_fields, print_json, print_table, terminal, to_the_second
from drydock.cli.progress import Progress, printable
from drydock.client import DrydockClient, Task, has_succeeded
from drydock.client.shapes import Json, errors_of, has_ended

# The whole tree is read for each frame of the display, so a large one is read less often.
_NODES_PER_SECOND = 200


@dataclass(frozen=True, slots=True)
class Following:
    block: bool
    as_json: bool
    poll_interval: float = 15
    timeout: float | None = None


def following_options(*, block: bool | None) -> Callable[[Callable[..., None]], Callable[..., None]]:
    """Give a command a `following` argument. `block` is the flag's default, or None for a command that always waits."""

    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        @click.option(
            "--poll-interval",
            type=click.FloatRange(min=0, min_open=True),
            default=15,
            metavar="SECONDS",
            help="The longest pause between two looks at the task.",
        )
        @click.option(
            "--timeout", type=click.FloatRange(min=0), metavar="SECONDS", help="Stop waiting. The task runs on."
        )
        @json_option
        @wraps(command)
        def gathered(*given: Any, as_json: bool, poll_interval: float, timeout: float | None, **rest: Any) -> None:
            command(*given, following=Following(rest.pop("block", True), as_json, poll_interval, timeout), **rest)

        if block is None:
            return gathered
        explanation = "Wait for the task, and exit with 1 unless it succeeded."
        return click.option("--block/--no-block", "-b", default=block, show_default=True, help=explanation)(gathered)

    return decorate


def follow(client: DrydockClient, task: Task, following: Following) -> None:
    """Print the task, after waiting for it if asked. A wait exits with 1 unless the task succeeded."""
    if following.block:
        task = wait_for(client, task, following)
    show(client, task, following.as_json)
    if following.block and not has_succeeded(task):
        raise SystemExit(1)


def wait_for(client: DrydockClient, task: Task, following: Following) -> Task:
    """Progress goes to standard error, so that standard output holds the result alone."""
    console, task_id = terminal(stderr=True), task["task_id"]
    console.print(f"Task {task_id}", soft_wrap=True)
    interval = following.poll_interval
    try:
        with Progress(console, task["action"], ()) as progress:

            def redraw(root: Task, subtasks: list[Task]) -> None:
                progress.update(dict(root), [_event_of(subtask) for subtask in subtasks if subtask["node"]])

            if console.is_terminal:
                interval = min(interval, 1 + len(task["subtask_id_list"]) / _NODES_PER_SECOND)
            return client.wait(task_id, following.timeout, interval, on_progress=redraw)
    except KeyboardInterrupt:
        console.print(f"The task runs on. To stop it: drydock task cancel {task_id}", soft_wrap=True)
        raise


def show(client: DrydockClient, task: Task, as_json: bool) -> None:
    if as_json or not is_terminal():
        print_json(task)
        return
    print_fields(
        [
            ("Task", task["task_id"]),
            ("Action", task["action"]),
            ("Node", task["node"]),
            ("Design", task["design_ref"]),
            *(("Image", describe_image(name, sha256)) for name, sha256 in task.get("images", {}).items()),
            ("Options", "; ".join(_settings_in(task.get("options", {})))),
            ("Retry of", task.get("retry_of")),
            ("Created", f"{to_the_second(task['created'])} UTC by {task['created_by'] or 'its parent'}"),
            ("Cancelled by", task["terminated_by"]),
            ("Status", task["status"]),
            ("Result", task["result"]["status"]),
        ]
    )
    console = terminal()
    if task["subtask_id_list"]:
        _, subtasks = client.get_task_tree(task["task_id"])
        console.print()
        print_table(
            ("Node", "State", "Step", "Subtask"),
            ((one["node"], state_of(one), _step_of(one), one["task_id"]) for one in subtasks),
        )
    messages = task["result"]["details"]["messageList"]
    if messages:
        console.print()
    for message in messages:
        line = f"{to_the_second(message['ts'])[11:]} {printable(message['message'])}"
        console.print(Text(line, "red" if message["error"] else ""), soft_wrap=True)


def state_of(task: Task) -> str:
    return task["result"]["status"] if task["status"] == "complete" else task["status"]


def describe_image(name: str, sha256: str) -> str:
    return f"{name}, SHA-256 {sha256}"


def _settings_in(options: Json) -> Iterator[str]:
    """Describe the options that are set. A rollout's `max_failures` of 0 is one."""
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _settings_in({f"{name}.{key}": inner for key, inner in value.items()})
        elif value is True:
            yield name
        elif value is not False and value not in (None, []):
            yield f"{name}: {', '.join(value) if isinstance(value, list) else value}"


def _step_of(task: Task) -> str:
    """The step that failed, or else the latest."""
    failed = [step for step in task["steps"] if step["status"] == "failure"]
    if not (steps := failed[:1] or task["steps"][-1:]):
        return ""
    return steps[0]["name"] + (f": waiting for {steps[0]['waiting_for']}" if steps[0]["waiting_for"] else "")


def _event_of(subtask: Task) -> dict[str, Any]:
    errors = errors_of(subtask) if has_ended(subtask) else []
    latest = errors[0] if errors else _step_of(subtask) or subtask["status"]
    return {"task_id": subtask["task_id"], "context_type": "node", "context": subtask["node"], "message": latest}
