"""The work that a BMC accepts with a 202 and carries out later."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from drydock.sim.messages import ROOT, Document, RefusalError, Reply, link, resource

_TASKS = f"{ROOT}/TaskService/Tasks"
_SECONDS = 0.5


@dataclass(slots=True)
class _Task:
    path: str
    subject: str
    due: float
    work: Callable[[], None] | None
    failure: RefusalError | None = None

    @property
    def document(self) -> Document:
        state = "Running" if self.work else "Exception" if self.failure else "Completed"
        messages = [self.failure.message] if self.failure else []
        # A DGX H100 says OK even of a task that has failed (NVIDIA/libredfish, tests/mockups/nvidia_viking).
        return resource(self.path, TaskState=state, TaskStatus="OK", Messages=messages)


class Tasks:
    """The tasks of one BMC."""

    def __init__(self) -> None:
        self._tasks: dict[str, _Task] = {}

    def start(self, subject: str, work: Callable[[], None]) -> Reply:
        """Call `work` a little later. If it raises a refusal, the task fails with that message."""
        path = f"{_TASKS}/{len(self._tasks) + 1}"
        task = self._tasks[path] = _Task(path, subject, time.monotonic() + _SECONDS, work)
        return Reply(202, link(path) | task.document, {"Location": path})

    def is_busy_with(self, subject: str) -> bool:
        return any(task.work and task.subject == subject for task in self._tasks.values())

    def catch_up(self) -> None:
        """Carry out the tasks that are due."""
        for task in self._tasks.values():
            if task.work and task.due <= time.monotonic():
                work, task.work = task.work, None
                try:
                    work()
                except RefusalError as refusal:
                    task.failure = refusal

    def read(self, path: str) -> Reply | None:
        task = self._tasks.get(path)
        return Reply(202 if task.work else 200, task.document) if task else None
