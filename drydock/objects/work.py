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
class Continue:
    run: Run
    effects: Sequence[Effect]
    pool: str
    due: float


@dataclass(frozen=True, slots=True)
class End:
    run: Run
    effects: Sequence[Effect]
    result: ResultStatus


Transition = Continue | End


@dataclass(frozen=True, slots=True)
class Settlement:
    claim: Claim
    transition: Transition
    if_refused: Callable[[str], Transition]
    """What to store instead, given the reason why `transition` cannot be stored."""
