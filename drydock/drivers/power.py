"""Steps that switch a machine's power, for any recipe to use."""

from contextlib import suppress

from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import SaveNode
from drydock.objects.errors import TransientError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Outcome, Wait

# Some BMCs drop a request, and others start their delay again with each one. So ask again, but rarely.
_ASK_AGAIN_SECONDS = 30


def power_step(name: str, oob: Oob, wanted: PowerState) -> Step:
    return Step(name, lambda context: reach_power(context, oob, wanted), Pool.OOB, tries=None)


def reach_power(context: StepContext, oob: Oob, wanted: PowerState) -> Outcome:
    """Done only once the BMC reports `wanted`: that it accepted the request proves nothing."""
    bmc, record = context.node.bmc, context.record
    key = f"{context.task.run.step}.asked"
    asked = context.progress.get(key)
    may_ask = asked is None or context.now - asked >= _ASK_AGAIN_SECONDS
    # Asking for the present state is harmless, so a look beforehand pays only if the machine is likely to be there.
    is_likely_elsewhere = asked is None and record is not None and record.power not in (None, wanted)
    is_there = not is_likely_elsewhere and oob.power_state(bmc) is wanted
    if may_ask and not is_there:
        oob.set_power(bmc, wanted)
        asked = context.now
        # If this look fails, the request must still be remembered.
        with suppress(TransientError):
            is_there = oob.power_state(bmc) is wanted
    if is_there:
        is_news = record is not None and record.power is not wanted
        return Done(effects=[SaveNode(record.model_copy(update={"power": wanted}))] if record and is_news else [])
    pause = min(max((context.now - (asked or 0)) / 2, 0.5), 5)
    return Wait(pause, f"the power to go {wanted}", progress={key: asked})
