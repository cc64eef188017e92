"""The state that a machine's BMC and its firmware share."""

import math
import time
from dataclasses import dataclass, field

from drydock.sim.tasks import Tasks

TARGET = "BootSourceOverrideTarget"
ENABLED = "BootSourceOverrideEnabled"
MODE = "BootSourceOverrideMode"


@dataclass(slots=True)
class Board:
    """A system board. Its times are by the monotonic clock."""

    setup_mode: str
    """`UEFI` or `Legacy`, as its firmware was set up."""
    override: dict[str, str]
    is_on: bool = False
    switched_off_at: float = -math.inf
    self_test_ends: float = -math.inf
    has_new_boot_entry: bool = False
    """Whether an installer has added a UEFI boot entry since the last self-test."""
    images: dict[str, str] = field(default_factory=dict)
    """The URL in each virtual drive that is loaded."""
    ejected: dict[str, str] = field(default_factory=dict)
    """The URL that each virtual drive last held."""
    tasks: Tasks = field(default_factory=Tasks)

    @property
    def in_self_test(self) -> bool:
        return self.is_on and time.monotonic() < self.self_test_ends

    @property
    def seconds_off(self) -> float:
        return 0.0 if self.is_on else time.monotonic() - self.switched_off_at

    def take_override(self) -> str | None:
        """Return the target that is in force, and use it up if it was for one boot."""
        target = self.override[TARGET] if self.override[ENABLED] != "Disabled" else "None"
        if self.override[ENABLED] == "Once":
            self.override |= {TARGET: "None", ENABLED: "Disabled"}
        return None if target == "None" else target
