"""Tasks: what was asked, and how far it has come."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, IntEnum, StrEnum, auto
from typing import Any

from drydock.objects.clusters import ClusterOptions
from drydock.objects.limits.scope import Scope
from drydock.objects.machines import ImageRef


class Action(StrEnum):
    """The names of the built-in actions."""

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
    ACCEPT_NODES = "accept_nodes"
    INSPECT_NODES = "inspect_nodes"
    RESCUE_NODES = "rescue_nodes"
    UNRESCUE_NODES = "unrescue_nodes"
    APPLY_PLAN = "apply_plan"
    CHECK_DRIFT = "check_drift"
    SET_BMC_PASSWORDS = "set_bmc_passwords"
    DEPLOY_CLUSTER = "deploy_cluster"
    UPGRADE_CLUSTER = "upgrade_cluster"
    ROTATE_CLUSTER_CERTS = "rotate_cluster_certs"
    VERIFY_CLUSTER = "verify_cluster"
    DESTROY_CLUSTER = "destroy_cluster"
    SNAPSHOT_CLUSTER = "snapshot_cluster"
    RESTORE_CLUSTER = "restore_cluster"

    # The properties remain for programs that use them. Drydock itself goes by each action's declaration.

    @property
    def acts_on_a_cluster(self) -> bool:
        return "_cluster" in self

    @property
    def acts_on_nodes(self) -> bool:
        return self.endswith("_nodes") or self is Action.CHECK_DRIFT

    @property
    def singular(self) -> str:
        return self.removesuffix("s")

    @property
    def needs_explicit_nodes(self) -> bool:
        return self in (Action.DESTROY_NODES, Action.REDEPLOY_NODES)

    @property
    def writes_disks(self) -> bool:
        return self.needs_explicit_nodes or self is Action.DEPLOY_NODES

    @property
    def disrupts(self) -> bool:
        return self.needs_explicit_nodes or self in (Action.POWER_OFF_NODES, Action.REBOOT_NODES)


class Disruption(Enum):
    """Whether an action takes a running node down. If it may, locks and protection stop it, and the node is drained."""

    NEVER = auto()
    UNLESS_IDLE = auto()
    """Its guard may find that there is nothing to do, and that succeeds even on a locked or protected node."""
    ALWAYS = auto()


class Phase(IntEnum):
    """The parts of a node's recipe, in the order in which they run."""

    CHECK = auto()
    """Checks that concern neither the driver nor the machine, such as membership of a cluster."""
    TRIAL = auto()
    """The guard again, ahead of time, so that a node that it will refuse is not drained. It leaves no trace."""
    BEFORE_DISRUPTION = auto()
    GUARD = auto()
    """Looks at the machine, changes nothing, and decides whether the work may go ahead."""
    WORK = auto()
    AFTER = auto()
    """A failure here is no failure of the work, so the work's own clean-up does not run."""
    CLEAN_UP = auto()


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
class Rollout:
    """How to take a task's nodes in stages. With nothing set, all start at once."""

    strategy: str | None = None
    """The name of a DeploymentStrategy document."""
    canary: int | None = None
    """This many nodes go first, and must all succeed."""
    batch_size: int | None = None
    max_per_rack: int | None = None
    max_failures: int | None = None
    """Once more than this many nodes have failed, no further one starts."""


@dataclass(frozen=True, slots=True)
class Repeat:
    """What makes a task a retry."""

    task_id: str
    """The task that it repeats."""
    after: int
    """The sequence number at which the first attempt had queued. What has changed a node since is not undone."""


@dataclass(frozen=True, slots=True)
class TaskOptions:
    approve_wipes: tuple[str, ...] = ()
    """Nodes that may be rebooted and overwritten although Drydock did not put their data there."""
    force: bool = False
    """Relabel a node even if the design gives it no labels. Erase or reinstall one even if it is in a cluster."""
    adopt: bool = False
    """When preparing, record a running machine that Drydock does not know as deployed, and leave it alone."""
    full_erase: bool = False
    """When destroying, overwrite whole disks and not only their signatures."""
    rollout: Rollout | None = None
    plan_id: str | None = None
    skip_drain: bool = False
    """Take a node down, or bring it up, without a word to Kubernetes."""
    cluster: ClusterOptions | None = None
    install_blank: bool = False
    """Approve a plan's installs. Unlike `approve_wipes`, this lifts no guard."""
    repeats: Repeat | None = None
    extra: Mapping[str, Any] = field(default_factory=dict, hash=False)
    """The options that only the task's own action has, as JSON values."""


@dataclass(frozen=True, slots=True)
class Caller:
    user: str | None = None
    context_marker: str | None = None
    end_user: str | None = None
    scope: Scope | None = None
    """Set if the caller's token is limited to racks or tags."""


@dataclass(frozen=True, slots=True)
class TaskRequest:
    action: Action | str
    design_ref: str = field(repr=False)
    node_filter: Mapping[str, Any] | None = None
    """As the caller wrote it, and already checked."""
    options: TaskOptions = TaskOptions()
    queues_for_nodes: bool = field(default=True, compare=False)
    """Whether later tasks on the same design must let it join its nodes' queues first."""


@dataclass(frozen=True, slots=True)
class StepRecord:
    name: str
    started: float
    finished: float | None = None
    status: ResultStatus = ResultStatus.INCOMPLETE


LASTING = "task."
"""Progress under a key that starts with this outlasts a stage."""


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
    stages: tuple[str, ...] = ()
    """For a subtask that follows several recipes in a row: the present one, and those to come."""
    steps: tuple[str, ...] = ()
    """The steps that the present recipe had when the task began it."""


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
    images: Mapping[str, ImageRef] | None = None
    """By name, as they were when the task started. None if it pinned none."""


@dataclass(frozen=True, slots=True)
class SubtaskSummary:
    id: str
    node_name: str | None
    gate: int
    status: TaskStatus
    result: ResultStatus
    untouched: bool
    """It was dropped before its first step."""


@dataclass(frozen=True, slots=True)
class Family:
    """What a root task needs to know of other tasks."""

    ahead: str | None = None
    """An earlier task on the same design that has yet to join its nodes' queues."""
    subtasks: Sequence[SubtaskSummary] = ()
    """There may be thousands. They are read from the database at the first look."""
    is_busy: bool = False
    """Whether a subtask is through its gate and has not ended, or `is_filling`."""
    next_gate: int | None = None
    """The lowest gate that is still closed."""
    is_filling: bool = False
    """Whether part of a large fan-out, or of the opening of a large gate, has yet to be carried out."""


def results_by_node(subtasks: Iterable["SubtaskSummary | Task"]) -> dict[str, ResultStatus]:
    """A node with several subtasks has failed once any has, and succeeded once all have."""
    order = (ResultStatus.FAILURE, ResultStatus.INCOMPLETE, ResultStatus.PARTIAL_SUCCESS, ResultStatus.SUCCESS)
    results: dict[str, ResultStatus] = {}
    for one in subtasks:
        if one.node_name:
            results[one.node_name] = min(one.result, results.get(one.node_name, one.result), key=order.index)
    return results


@dataclass(frozen=True, slots=True)
class Message:
    sequence: int
    task_id: str
    text: str
    error: bool
    context_type: str
    context: str
    time: float
    user: str | None = None
    """Who caused it, for the events that a person answers for."""


@dataclass(frozen=True, slots=True)
class TaskReport:
    task: Task
    messages: tuple[Message, ...] = ()
    subtasks: tuple[SubtaskSummary, ...] = ()
    has_build_data: bool = False

    def nodes_with(self, result: ResultStatus) -> list[str]:
        return [name for name, own in results_by_node(self.subtasks or (self.task,)).items() if own is result]

    @property
    def untouched_nodes(self) -> list[str]:
        touched = {one.node_name for one in self.subtasks if not one.untouched}
        return [name for name in results_by_node(self.subtasks) if name not in touched]


@dataclass(frozen=True, slots=True)
class BuildData:
    node_name: str
    task_id: str
    collected: float
    generator: str
    data_format: str
    content: str
