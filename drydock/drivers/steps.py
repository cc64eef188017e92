"""Steps and recipes: the form in which all work reaches the orchestrator."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from drydock.objects.boot_actions import Signal
from drydock.objects.clusters import ClusterOptions
from drydock.objects.errors import DrydockError
from drydock.objects.machines import NodeLock, NodeRecord
from drydock.objects.mail import Inbox
from drydock.objects.outcomes import Outcome
from drydock.objects.power import PowerRequest
from drydock.objects.progress import Namespace
from drydock.objects.site import Node, Site
from drydock.objects.tasks import Family, Phase, Task


class Pool(StrEnum):
    """Whose threads a step uses, so that one slow far end cannot starve the others."""

    ENGINE = "engine"
    DESIGN = "design"
    NODE = "node"
    OOB = "oob"
    """Stands for one pool per OOB driver."""
    KUBERNETES = "kubernetes"
    CLUSTER = "cluster"


PAST_RETURN = Namespace("engine", was_flat=False).key("past_return", False)
"""In a task's progress once stopping would do more harm than finishing. A lock no longer stops it then."""


@dataclass(frozen=True, slots=True)
class StepContext:
    """The stored state at the moment the step was claimed."""

    task: Task
    now: float
    load_site: Callable[[], Site] = field(repr=False)
    record: NodeRecord | None = None
    inbox: Inbox = field(default_factory=dict)
    signals: tuple[Signal, ...] = ()
    family: Family = field(default_factory=Family)
    lock: NodeLock | None = None
    power_request: PowerRequest | None = None
    """A request to the node's BMC, from this task or an earlier one, that may still take effect."""
    failed_in: Phase | None = None
    """For a clean-up step: the phase in which the task failed."""

    @property
    def site(self) -> Site:
        """The design that the task pinned."""
        return self.load_site()

    @property
    def node(self) -> Node:
        return self.site.nodes[self.task.node_name or ""]

    @property
    def cluster(self) -> ClusterOptions:
        if self.task.options.cluster is None:
            raise DrydockError("the task is about no cluster")
        return self.task.options.cluster

    @property
    def progress(self) -> Mapping[str, Any]:
        return self.task.run.progress

    def has_entered(self, step_name: str) -> bool:
        """Whether the task has come as far as that step. If so, the step may have acted, even if it did not end."""
        return any(step.name == step_name for step in self.task.run.history)

    def pause(self, shortest: float = 0.2, longest: float = 5) -> float:
        """Return how long to wait before the next look. It grows with the time that the step has waited so far."""
        return min(max((self.now - self.task.run.history[-1].started) / 2, shortest), longest)

    @property
    def wipe_is_approved(self) -> bool:
        return self.task.node_name in self.task.options.approve_wipes


@dataclass(frozen=True, slots=True)
class Step:
    """A short, repeatable piece of work.

    `run` never sleeps and never writes task state. After a crash it is called again with the same context, so
    whatever it does outside must be safe to do twice.
    """

    name: str
    """Unique in its recipe. It is stored with running tasks, which fail if it has gone when they reach it."""
    run: Callable[[StepContext], Outcome]
    pool: Pool = Pool.NODE
    timeout: str | None = None
    """The `[timeouts]` option that bounds the step, unless one that is named like the step is set."""
    tries: int | None = 5
    """How many passing faults in a row fail the step. None leaves it to the deadline, as a `BusyError` always does."""
    supervises: bool = False
    """Whether it only waits for other tasks. They have the deadlines, so it has none, and a cancel does not end it."""
    is_guard: bool = False
    """Whether it decides that its recipe may go ahead. Neither it nor a step before it changes anything outside.

    Where nodes are drained, these steps run before the drain as a trial, and again after it.
    """
    stores_power: bool = True
    """Whether the power that it reads from the node's BMC goes into the node's record."""
    phase: Phase = Phase.WORK
    """The engine puts a guard, and the steps before it, in the guard's phase by itself."""


@dataclass(frozen=True, slots=True)
class Recipe:
    """The steps that carry out one action on one node or site."""

    steps: tuple[Step, ...]
    cleanup: tuple[Step, ...] = ()
    """Run after a failure, a timeout or a cancellation, while the task still holds the node."""
    disrupts: bool = False
    """For a cluster driver's recipe: whether it takes the node or its services down, so that a lock must stop it."""
