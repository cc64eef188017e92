"""Steps that switch a machine's power, for any recipe to use."""

from contextlib import suppress

from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import TransientError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Outcome, Wait


def power_step(name: str, oob: Oob, wanted: PowerState) -> Step:
    return Step(name, lambda context: reach_power(context, oob, wanted), Pool.OOB, tries=None)


def reach_power(context: StepContext, oob: Oob, wanted: PowerState) -> Outcome:
    """Done only once the BMC reports `wanted`: that it accepted the request proves nothing.

    The engine reports the power as changing for as long as an earlier request may still take effect.
    """
    bmc = context.node.bmc
    power = oob.power_state(bmc)
    if power is not wanted and (power is not PowerState.CHANGING or _may_ask(context, wanted)):
        oob.set_power(bmc, wanted)
        with suppress(TransientError):
            power = oob.power_state(bmc)
    return Done() if power is wanted else _wait(context, f"the power to go {wanted}")


def settle_power(context: StepContext, oob: Oob) -> Outcome:
    """Done once no request is under way, so that the stored power is true and the next task can trust a reading."""
    if context.power_request is None:
        return Done()
    try:
        return still_switching(context, oob.power_state(context.node.bmc)) or Done()
    except TransientError as error:
        if context.now < context.power_request.expires:
            raise
        return Done(
            effects=[Say(f"Warning: whether the power went {context.power_request.wanted} is unknown: {error}")]
        )


def still_switching(context: StepContext, power: PowerState) -> Wait | None:
    """Return a wait if `power`, which has just been read, is about to be changed by an earlier request."""
    if context.power_request and power is PowerState.CHANGING:
        return _wait(context, f"the BMC to carry out the request to power {context.power_request.wanted}")
    return None


def _may_ask(context: StepContext, wanted: PowerState) -> bool:
    """Whether to ask although the power is changing."""
    request = context.power_request
    return request is None or (request.wanted is wanted and request.is_worth_repeating(context.now))


def _wait(context: StepContext, reason: str) -> Wait:
    return Wait(context.pause(shortest=0.5), reason)
