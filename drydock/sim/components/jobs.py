"""A Dell's job queue, where changes wait for the next self-test. Other makers' machines have none."""

import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from drydock.sim.components.component import Component
from drydock.sim.messages import Document, RefusalError, Reply, Request, collection, resource

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

_SCHEDULING_SECONDS = 0.3


@dataclass(slots=True)
class Job:
    """Work for the next self-test."""

    path: str
    type: str
    finish: Callable[[], None]
    """If it raises a refusal, the job fails with that message."""
    drop: Callable[[], None]
    """Called if the job is deleted, or fails."""
    scheduled_at: float = field(default_factory=lambda: time.monotonic() + _SCHEDULING_SECONDS)
    outcome: str | None = None
    """`Running`, `Completed` or `Failed`, once it has started."""
    message: str = "Task successfully scheduled."

    @property
    def state(self) -> str:
        return self.outcome or ("Scheduled" if time.monotonic() >= self.scheduled_at else "New")

    @property
    def document(self) -> Document:
        return resource(self.path, JobType=self.type, JobState=self.state, Message=self.message)


class Jobs(Component):
    """The queue. A job that is still `New` at power-on is passed over (github.com/dell/iDRAC-Redfish-Scripting#84)."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.path = f"{machine.vendor.manager_path}/Oem/Dell/Jobs" if machine.vendor.name == "dell" else None
        self.jobs: dict[str, Job] = {}
        self._count = 0

    def add(self, kind: str, finish: Callable[[], None], drop: Callable[[], None] = lambda: None) -> Job:
        self._count += 1
        path = f"{self.path}/JID_{self._count:012}"
        self.jobs[path] = Job(path, kind, finish, drop)
        return self.jobs[path]

    def open_job(self, kind: str) -> Job | None:
        return next((job for job in self.jobs.values() if job.type == kind and job.outcome in (None, "Running")), None)

    def document(self, path: str) -> Document | None:
        if self.path and path == f"{self.path}?$expand=*($levels=1)":
            return collection(self.path, self.jobs) | {"Members": [job.document for job in self.jobs.values()]}
        if path == self.path:
            return collection(path, self.jobs)
        return self.jobs[path].document if path in self.jobs else None

    def write(self, request: Request) -> Reply | None:
        if request.method != "DELETE" or (job := self.jobs.get(request.path)) is None:
            return None
        if job.outcome == "Running":
            raise RefusalError(400, "IDRAC.2.8.SUP011", "A job that is running cannot be deleted.")
        del self.jobs[job.path]
        if job.outcome is None:
            job.drop()
        return Reply(200, {})

    def powered_on(self) -> None:
        for job in self.jobs.values():
            if job.state == "Scheduled":
                job.outcome, job.message = "Running", "Job in progress."

    def self_test_ended(self) -> None:
        for job in self._running():
            try:
                job.finish()
                job.outcome, job.message = "Completed", "Job completed successfully."
            except RefusalError as refusal:
                _fail(job, str(refusal))

    def powered_off(self) -> None:
        for job in self._running():
            _fail(job, "The job was broken off, since the power was cut.")

    def _running(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.outcome == "Running"]


def _fail(job: Job, message: str) -> None:
    job.outcome, job.message = "Failed", message
    job.drop()
