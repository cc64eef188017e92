"""What a task that configures hardware stores of its progress."""

from collections.abc import Mapping, Sequence
from enum import StrEnum
from typing import Any

from pydantic import BaseModel

from drydock.drivers.steps import StepContext
from drydock.objects.progress import Key, Namespace
from drydock.objects.tasks import ResultStatus

_KEYS = Namespace("hardware", was_flat=False)
_ROUND: Key[Mapping[str, Any]] = _KEYS.key("round", {})
FOUND_ON: Key[bool | None] = _KEYS.key("found_on", None)
"""The power to go back to. It is None until the first write is near, and once the power is an install's business."""
TRIED: Key[Sequence[str]] = _KEYS.key("tried", ())
"""A digest of what each round set out to do."""
SHARED: Key[bool | None] = _KEYS.key("shared", None)
"""What an install's guard found: whether its boot can apply all that differs. None if nothing does."""
HAS_REBOOTED = _KEYS.key("has_rebooted", False)
HAS_WIPED = _KEYS.key("has_wiped", False)
PLANNED_DRIVES: Key[Sequence[str] | None] = _KEYS.key("planned_drives", None, lasting=True)
"""The drives that the task's plan named, or None if it has no plan."""
MAY_REBOOT = _KEYS.key("may_reboot", True, lasting=True)
"""False for a plan's change that showed no reboot, and so needed no consent."""


class Next(StrEnum):
    """What a round does next."""

    LOOK = "look"
    WRITE = "write"
    POWER_OFF = "power_off"
    POWER_ON = "power_on"
    CONFIRM = "confirm"
    FINISH = "finish"


class Round(BaseModel, frozen=True):
    """Some writes, the reboot that they share, and reading them back."""

    next: Next = Next.LOOK
    intents: dict[str, dict[str, Any]] = {}
    """By the configurer's name."""
    done: tuple[str, ...] = ()
    """The configurers that have finished with the present part of the round."""
    reboots: bool = False
    job_types: tuple[str, ...] = ()
    off_seconds: float = 0
    off_since: float = 0

    @classmethod
    def of(cls, context: StepContext) -> "Round":
        return cls.model_validate(_ROUND.of(context))

    def stored(self, **changes: object) -> dict[str, Any]:
        """Return the `progress` of an outcome that stores the round, with some changes."""
        return _ROUND.to(self.model_copy(update=changes).model_dump(mode="json"))


def failed_step(context: StepContext) -> str | None:
    """For a clean-up step: the name of the step that failed."""
    return next((one.name for one in context.task.run.history if one.status is ResultStatus.FAILURE), None)
