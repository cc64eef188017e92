"""What passes between the store and the orchestrator: claimed work one way, its consequences the other."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from drydock.objects.boot_actions import Signal
from drydock.objects.effects import Effect
from drydock.objects.machines import NodeLock, NodeRecord
from drydock.objects.mail import Inbox
from drydock.objects.power import PowerRequest
from drydock.objects.tasks import Family, ResultStatus, Run, Task


@dataclass(frozen=True, slots=True)
class Claim:
    """The right to run one step of `task`, and the stored state at that moment."""

    task: Task
    lease: str
    pool: str
    now: float
    late: float = 0.0
    """How long the task was due before anybody was free to claim it."""
    record: NodeRecord | None = None
    inbox: Inbox = field(default_factory=dict)
    signals: tuple[Signal, ...] = ()
    family: Family = field(default_factory=Family)
    lock: NodeLock | None = None
    power_request: PowerRequest | None = None


@dataclass(frozen=True, slots=True)
class Charge:
    """One failure, to be taken from a root task's budget if it has one."""

    root_id: str
    if_overdrawn: str
    """The reason with which the root's unstarted subtasks are dropped, if the budget does not cover it."""


@dataclass(frozen=True, slots=True)
class Continue:
    """A transition after which the task runs another step, or the same one again."""

    run: Run
    effects: Sequence[Effect]
    pool: str
    due: float
    wakes_early: bool = True
    """Whether a wake-up that came while the step ran makes the task due at once."""
    charge: Charge | None = None


@dataclass(frozen=True, slots=True)
class End:
    """A transition that ends the task."""

    run: Run
    effects: Sequence[Effect]
    result: ResultStatus
    charge: Charge | None = None


Transition = Continue | End


@dataclass(frozen=True, slots=True)
class Settlement:
    """The result of a claim, ready to be stored."""

    claim: Claim
    transition: Transition
    if_refused: Callable[[str], Transition]
    """What to store instead, given the reason why `transition` cannot be stored."""
