"""Asks a system to shut down before its power is cut, and waits for that up to a limit."""

from typing import Self

from pydantic import Field, StrictBool, model_validator

from drydock.actions.options import Options
from drydock.drivers.abilities import ability
from drydock.drivers.hardware.shutdown import Shutdown
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Failed, Outcome, Wait
from drydock.objects.progress import Key, Namespace

_KEYS = Namespace("shutdown", was_flat=False)
_UNTIL: Key[float | None] = _KEYS.key("until", None)
"""Set from just before the request is sent until the machine is off, or the time is up."""
_IS_ASKED = _KEYS.key("is_asked", False)
_IS_OVER = _KEYS.key("is_over", False)
_OVER = _UNTIL.to(None) | _IS_OVER.to(True)
ASK_AGAIN = _IS_ASKED.to(False) | _IS_OVER.to(False)
"""The progress of a step that has started the machine, and may have to shut it down once more."""


class ShutdownOptions(Options):
    graceful: StrictBool = Field(False, description="Ask the system to shut down before the power is cut.")
    force_after_seconds: float = Field(
        300, ge=1, le=86_400, strict=True, description="With graceful: how long the system has to shut down."
    )

    @model_validator(mode="after")
    def _limit_needs_graceful(self) -> Self:
        if not self.graceful and self.force_after_seconds != type(self).model_fields["force_after_seconds"].default:
            raise ValueError('force_after_seconds needs "graceful": true, or the power would be cut at once')
        return self


def shut_down(context: StepContext, oob: Oob) -> Outcome | None:
    """Return None once the power may be cut."""
    options, bmc = ShutdownOptions.of(context), context.node.bmc
    if not options.graceful or _IS_OVER.of(context):
        return None
    if _IS_ASKED.of(context) or oob.power_state(bmc) is PowerState.OFF:
        return _wait_out(context, oob, "so its power is cut")
    until = _UNTIL.to(context.now + options.force_after_seconds)
    if _UNTIL.of(context) is None:
        # This is stored first. A cancel drops the outcome of the call that asks, and the clean-up must know of it.
        return Wait(0, "the request to shut down", progress=until)
    try:
        ability(oob, Shutdown).request_shutdown(bmc)
    except TransientError:
        raise
    except DrydockError as error:
        return Failed(f"{error}. The power was not cut: without `graceful` it would be", progress=_OVER)
    said = Say(f"Asked the system to shut down. It has {options.force_after_seconds:g} s.")
    return Wait(0, "the system to shut down", progress=until | _IS_ASKED.to(True), effects=[said], renews=True)


def await_shutdown(context: StepContext, oob: Oob) -> Wait | None:
    """Return None unless a request is outstanding. One cannot be taken back, so a clean-up waits for it too."""
    if _UNTIL.of(context) is not None and not _IS_ASKED.of(context):
        # The outcome of the call that asked was dropped, so the request may have gone out just now.
        until = _UNTIL.to(context.now + ShutdownOptions.of(context).force_after_seconds)
        return Wait(0, "the system to shut down", progress=until | _IS_ASKED.to(True))
    return _wait_out(context, oob, "but may yet")


def _wait_out(context: StepContext, oob: Oob, consequence: str) -> Wait | None:
    if (until := _UNTIL.of(context)) is None:
        return None
    if oob.power_state(context.node.bmc) is PowerState.OFF:
        said = "The system has shut down."
    elif context.now >= until:
        seconds = ShutdownOptions.of(context).force_after_seconds
        said = f"Warning: the system has not shut down within {seconds:g} s, {consequence}."
    else:
        # The wait has a limit of its own, which may be longer than the step's.
        return Wait(min(context.pause(shortest=0.5), until - context.now), "the system to shut down", renews=True)
    return Wait(0, "the power", progress=_OVER, effects=[Say(said)], renews=True)
