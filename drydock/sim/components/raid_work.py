"""How a simulated BMC carries out a change of volumes: at once, as a task, or as one of a Dell's jobs."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from drydock.sim.components.component import Component
from drydock.sim.components.jobs import Job, Jobs
from drydock.sim.components.updates import Updates
from drydock.sim.messages import ROOT, Document, RefusalError, Reply, Request, collection, link, resource

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

_SERVICE = f"{ROOT}/TaskService"
_TASKS = f"{_SERVICE}/Tasks"
_REAL_TIME = "RealTimeNoRebootConfiguration"


@dataclass(slots=True)
class _Task:
    """One change. `due` is infinite for one that waits for a self-test."""

    target: str
    work: Callable[[], None]
    due: float
    state: str
    message: str = ""
    job: Job | None = None

    @property
    def is_open(self) -> bool:
        return self.state in ("Pending", "Running")


class RaidWork(Component):
    """A controller takes one change at a time, and none while it has no power or is still starting."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.seconds = 0.3
        """How long a change takes."""
        self.failure: str | None = None
        """If it is set, each change fails with this message once it is due."""
        self._tasks: dict[str, _Task] = {}
        self._count = 0

    def accept(self, request: Request, work: Callable[[], None], waits: bool) -> Reply:
        maker, board, jobs = self.machine.vendor.name, self.machine.board, self.machine.components[Jobs]
        if any(task.is_open for task in self._tasks.values()) or jobs.open_job("RAIDConfiguration"):
            raise RefusalError(400, "GeneralError", "The controller has another change pending.")
        if not waits and not board.is_on:
            raise RefusalError(400, "GeneralError", "The controller has no power.")
        if not waits and board.in_self_test:
            raise RefusalError(503, "ServiceTemporarilyUnavailable", "The controller is starting.")
        if jobs.path and waits:
            return Reply(202, None, {"Location": jobs.add("RAIDConfiguration", lambda: self._carry_out(work)).path})
        if not waits and maker not in ("dell", "lenovo"):
            self._carry_out(work)
            return Reply(201 if request.method == "POST" else 204)
        self._count += 1
        path, due = f"{_TASKS}/Volumes{self._count}", math.inf if waits else time.monotonic() + self.seconds
        task = self._tasks[path] = _Task(request.path, work, due, "Pending" if waits else "Running")
        if jobs.path:
            task.job = jobs.add(_REAL_TIME, lambda: None)
            task.job.outcome = "Running"
        return Reply(202, None, {"Location": task.job.path if task.job else path})

    def queue_foreign_change(self) -> None:
        """Leave a change of somebody else's, on another controller, waiting for the next self-test."""
        if (jobs := self.machine.components[Jobs]).path:
            jobs.add("RAIDConfiguration", lambda: None)
        else:
            target = f"{self.machine.vendor.system_path}/Storage/RAID.2/Volumes"
            self._tasks[f"{_TASKS}/Theirs"] = _Task(target, lambda: None, math.inf, "Pending")

    def members(self, path: str) -> Document:
        vendor = self.machine.vendor
        if path == vendor.manager_path and (queue := self.machine.components[Jobs].path):
            return {"Links": {"ManagerForServers": [link(vendor.system_path)], "Oem": {"Dell": {"Jobs": link(queue)}}}}
        return {"TaskService": link(_SERVICE)} if path == ROOT else {}

    def document(self, path: str) -> Document | None:
        if task := self._tasks.get(path):
            messages = [{"Message": task.message}] if task.message else []
            return resource(path, TaskState=task.state, Payload={"TargetUri": task.target}, Messages=messages)
        if path == _SERVICE:
            return resource(path, Tasks=link(_TASKS))
        if path != _TASKS:
            return None
        flashes = (self.machine.components[Updates].document(path) or {}).get("Members", ())
        return collection(path, [*(one["@odata.id"] for one in flashes), *self._tasks])

    def intercept(self, request: Request) -> Reply | None:
        self._finish(lambda task: task.due <= time.monotonic())
        return None

    def write(self, request: Request) -> Reply | None:
        if request.method != "DELETE" or (task := self._tasks.get(request.path)) is None:
            return None
        if task.state == "Running":
            raise RefusalError(400, "ResourceCannotBeDeleted", "The task is running.")
        del self._tasks[request.path]
        return Reply(204)

    def powered_on(self) -> None:
        for task in (task for task in self._tasks.values() if task.state == "Pending"):
            task.state = "Running"

    def self_test_ended(self) -> None:
        self._finish(lambda task: task.state == "Running")

    def powered_off(self) -> None:
        self._finish(lambda task: task.due <= time.monotonic())
        for task in (task for task in self._tasks.values() if task.state == "Running"):
            task.state, task.message = "Exception", "It was broken off, since the power was cut."

    def _finish(self, is_due: Callable[[_Task], bool]) -> None:
        for task in (task for task in self._tasks.values() if task.is_open and is_due(task)):
            try:
                self._carry_out(task.work)
                task.state = "Completed"
            except RefusalError as refusal:
                task.state, task.message = "Exception", str(refusal)
            if task.job:
                task.job.outcome, task.job.message = "Failed" if task.message else "Completed", task.message

    def _carry_out(self, work: Callable[[], None]) -> None:
        if self.failure:
            raise RefusalError(400, "GeneralError", self.failure)
        work()
