"""Tasks: what was asked, and how far it has come."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any


class Action(StrEnum):
    VALIDATE_DESIGN = "validate_design"
    VERIFY_SITE = "verify_site"
    PREPARE_SITE = "prepare_site"
    VERIFY_NODES = "verify_nodes"
    PREPARE_NODES = "prepare_nodes"
    DEPLOY_NODES = "deploy_nodes"
    DESTROY_NODES = "destroy_nodes"
    RELABEL_NODES = "relabel_nodes"
    REDEPLOY_NODES = "redeploy_nodes"
    POWER_ON_NODES = "power_on_nodes"
    POWER_OFF_NODES = "power_off_nodes"
    REBOOT_NODES = "reboot_nodes"

    @property
    def acts_on_nodes(self) -> bool:
        return self.endswith("_nodes")

    @property
    def singular(self) -> str:
        """The action of each node's subtask."""
        return self.removesuffix("s")

    @property
    def needs_explicit_nodes(self) -> bool:
        """Whether a forgotten filter would be a disaster."""
        return self in (Action.DESTROY_NODES, Action.REDEPLOY_NODES)

    @property
    def writes_disks(self) -> bool:
        return self in (Action.DEPLOY_NODES, Action.DESTROY_NODES, Action.REDEPLOY_NODES)

    @property
    def disrupts(self) -> bool:
        """Whether it takes a running node down."""
        return self in (Action.DESTROY_NODES, Action.REDEPLOY_NODES, Action.POWER_OFF_NODES, Action.REBOOT_NODES)


class TaskStatus(StrEnum):
    REQUESTED = "requested"
    """A subtask whose gate is still closed."""
    QUEUED = "queued"
    RUNNING = "running"
    TERMINATING = "terminating"
    COMPLETE = "complete"
    TERMINATED = "terminated"

    @property
    def is_final(self) -> bool:
        return self in (TaskStatus.COMPLETE, TaskStatus.TERMINATED)


class ResultStatus(StrEnum):
    INCOMPLETE = "incomplete"
    SUCCESS = "success"
    PARTIAL_SUCCESS = "partial_success"
    FAILURE = "failure"


@dataclass(frozen=True, slots=True)
class TaskOptions:
    approve_wipes: tuple[str, ...] = ()
    """Nodes that may be rebooted and overwritten although Drydock did not put their data there."""
    force: bool = False
    """Relabel a node even if the design gives it no labels."""
    adopt: bool = False
    """When preparing, record a running machine that Drydock does not know as deployed, and leave it alone."""
    full_erase: bool = False
    """When destroying, overwrite whole disks and not only their signatures."""


@dataclass(frozen=True, slots=True)
class Caller:
    user: str | None = None
    context_marker: str | None = None
    end_user: str | None = None


@dataclass(frozen=True, slots=True)
class TaskRequest:
    action: Action
    design_ref: str = field(repr=False)
    node_filter: Mapping[str, Any] | None = None
    """As the caller wrote it, and already checked."""
    options: TaskOptions = TaskOptions()


@dataclass(frozen=True, slots=True)
class StepRecord:
    name: str
    started: float
    finished: float | None = None
    status: ResultStatus = ResultStatus.INCOMPLETE


@dataclass(frozen=True, slots=True)
class Run:
    """A task's place in its recipe: all that another orchestrator needs to carry on."""

    step: str | None = None
    """None until the first step has run."""
    deadline: float | None = None
    """None until `step` has been called."""
    failed_tries: int = 0
    waiting_for: str | None = None
    failure: str | None = None
    """Once set, only the recipe's clean-up steps run."""
    progress: Mapping[str, Any] = field(default_factory=dict)
    history: tuple[StepRecord, ...] = ()


@dataclass(frozen=True, slots=True)
class Task:
    """Times are seconds since the epoch, by the database's clock."""

    id: str
    sequence: int
    parent_id: str | None
    action: str
    node_name: str | None
    oob_type: str | None
    design_ref: str = field(repr=False)
    design_digest: str | None
    node_filter: Mapping[str, Any] | None
    options: TaskOptions
    status: TaskStatus
    result: ResultStatus
    run: Run
    caller: Caller
    created: float
    updated: float | None
    cancelled: float | None
    cancelled_by: str | None


@dataclass(frozen=True, slots=True)
class Family:
    """What a root task needs to know of other tasks."""

    ahead: str | None = None
    """An earlier task on the same design that has yet to join its nodes' queues."""
    next_gate: int | None = None
    """The lowest gate that is still closed."""
    active: int = 0
    """Subtasks that are released and unfinished."""
    succeeded: int = 0
    failed: int = 0


@dataclass(frozen=True, slots=True)
class Message:
    sequence: int
    task_id: str
    text: str
    error: bool
    context_type: str
    context: str
    time: float


@dataclass(frozen=True, slots=True)
class SubtaskSummary:
    id: str
    node_name: str | None
    result: ResultStatus


@dataclass(frozen=True, slots=True)
class TaskReport:
    task: Task
    messages: tuple[Message, ...] = ()
    subtasks: tuple[SubtaskSummary, ...] = ()

    def nodes_with(self, result: ResultStatus) -> list[str]:
        members: tuple[SubtaskSummary | Task, ...] = self.subtasks or (self.task,)
        return [member.node_name for member in members if member.node_name and member.result is result]


@dataclass(frozen=True, slots=True)
class BuildData:
    node_name: str
    task_id: str
    collected: float
    generator: str
    data_format: str
    content: str
