"""The interface of one kind of hardware change, such as BIOS settings. The plan and the task both go by it."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from drydock.actions.declaration import Backend
from drydock.drivers.steps import StepContext
from drydock.objects.hardware.reading import HardwareReading, Part
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.plans import FieldChange
from drydock.objects.site import Node

Intent = Mapping[str, Any]
"""What a configurer is about to write, as JSON with no secret. It is stored before the first write."""


@dataclass(frozen=True, slots=True)
class Difference:
    """How one kind of a machine's hardware differs from its design."""

    fields: tuple[FieldChange, ...]
    reboots: int = 1
    """For a plan, all that it takes. For a task, any number but 0 ends this round with a reboot."""
    goes_first: bool = False
    """Whether the later kinds must wait for the next round, as BIOS settings do for a new BIOS."""
    drives: tuple[str, ...] = ()
    """Those whose data it destroys. They need `approve_wipes`, and a plan must have named them in the same words."""
    shares_install: bool = False
    """Whether an install's own boot may apply it."""
    notes: tuple[str, ...] = ()
    intent: Intent = field(default_factory=dict)
    job_types: tuple[str, ...] = ()
    """The types of the jobs that writing it queues on a BMC. Any other job is somebody else's."""
    off_seconds: float = 0
    """How long the power must stay off in its reboot."""


class Configurer(ABC):
    """One kind of hardware change.

    A task works in rounds: `look`, `write`, a reboot that all kinds share, and `confirm`. It then looks again, until
    nothing differs. So a change that takes several reboots returns only its next part from each look.

    The methods that take a context are parts of a step: they never sleep, and each can be called twice.
    """

    name: ClassVar[str]
    """Stored with running tasks."""
    parts: ClassVar[frozenset[Part]]
    """What `planned` needs of a reading. The task keeps these parts of the stored one up to date."""
    changes_disks: ClassVar[bool] = False
    """Whether a new node must be configured before it is inspected."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend

    @abstractmethod
    def is_designed(self, node: Node) -> bool:
        """Whether the design says anything of this kind. If not, only `check_reboot` is ever called."""

    @abstractmethod
    def planned(self, node: Node, reading: HardwareReading, installs: bool) -> Difference | None:
        """Compare the design with the last reading, which may lack any part. It calls no BMC, and never raises.

        `installs` says whether the plan also installs the node.
        """

    @abstractmethod
    def look(self, context: StepContext, installs: bool) -> Difference | None:
        """Compare the design with the machine, and change nothing. Raise DrydockError if it cannot be brought there.

        It stands in for `check_reboot`, and so raises whatever that would.
        `installs` says whether the installer has yet to boot. There is another look after the install.
        """

    @abstractmethod
    def write(self, context: StepContext, intent: Intent) -> Outcome:
        """Send the change. `Done` means that only the reboot is missing. A `Wait` that `renews` may go on for hours."""

    @abstractmethod
    def confirm(self, context: StepContext, intent: Intent) -> Outcome:
        """Wait until the machine shows the change, or fail."""

    def withdraw(self, context: StepContext, intent: Intent, has_rebooted: bool) -> Outcome:
        """After a failure or a cancel, take back what is still pending, or wait for what must not be broken off.

        `write` may have been called, whether or not it returned. `has_rebooted` says whether the round's reboot has
        started the machine again. No clean-up touches the power before this has ended.
        """
        return Done()

    def check_reboot(self, context: StepContext, installs: bool) -> None:  # noqa: B027 - optional.
        """Raise if the power must not be switched now. A BusyError makes the task wait.

        It is called before each change of power that configuring causes, a clean-up's included.
        """

    def annotated(self, context: StepContext, reading: HardwareReading) -> HardwareReading:
        """Return a reading that is about to be stored, with whatever else `planned` needs to know."""
        return reading

    def register(self) -> None:  # noqa: B027 - optional.
        """Add the recipes that `stages_after` names to the registry. It is called once, at start-up."""

    def stages_after(self, node: Node) -> tuple[str, ...]:
        """Return the subtasks' recipes that `configure_nodes` follows its own with, such as an inspection."""
        return ()
