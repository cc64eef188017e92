"""What a step can answer."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from drydock.objects.effects import Effect
from drydock.objects.tasks import Phase, ResultStatus


@dataclass(frozen=True, slots=True, kw_only=True)
class _Outcome:
    progress: Mapping[str, Any] = field(default_factory=dict)
    """JSON values to merge into the task's saved progress. They are stored in clear, so never a secret."""
    effects: Sequence[Effect] = ()


@dataclass(frozen=True, slots=True)
class Done(_Outcome):
    """Go on to the next step."""

    skip_to: Phase | None = field(default=None, kw_only=True)
    """Leave out the steps of the phases before this one."""


@dataclass(frozen=True, slots=True)
class Finished(_Outcome):
    """End the task here: the remaining steps have nothing to do."""

    result: ResultStatus = ResultStatus.SUCCESS


@dataclass(frozen=True, slots=True)
class Wait(_Outcome):
    """Call this step again after `seconds`, or as soon as the node sends a message."""

    seconds: float
    reason: str
    """Completes the sentence "waiting for ..."."""
    renews: bool = field(default=False, kw_only=True)
    """The work has advanced since the last call, so the step's time limit starts again."""
    advice: str = field(default="", kw_only=True)
    """Sentences on the likely causes, which are shown only if the step times out."""


@dataclass(frozen=True, slots=True)
class Retry(_Outcome):
    """A fault that may pass. Call this step again after a growing pause."""

    cause: str
    is_busy: bool = field(default=False, kw_only=True)
    """Whether the far end said "not now". Such tries are not counted: only the step's deadline ends them."""
    after: float | None = field(default=None, kw_only=True)
    """The seconds that a busy far end asked us to wait."""


@dataclass(frozen=True, slots=True)
class Failed(_Outcome):
    cause: str


Outcome = Done | Finished | Wait | Retry | Failed
