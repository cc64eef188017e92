"""The last steps of a clean-up: a system that the task took down, and did not write over, is started again."""

from collections.abc import Callable

from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import reach_power, settle_power
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.progress import Namespace

FOUND_RUNNING = Namespace("node", was_flat=False).key("found_running", False, lasting=True)
"""The task took over a machine that was running a system. It outlasts a stage: a plan prepares, then deploys."""


def restore_steps(
    oob: Oob, is_down_for_nothing: Callable[[StepContext], bool], boot_from_disk: Callable[[StepContext], Outcome]
) -> tuple[Step, ...]:
    """Both try until their deadline: a BMC that is busy for a moment must not cost a node its service."""

    def restore_boot(context: StepContext) -> Outcome:
        return boot_from_disk(context) if is_down_for_nothing(context) else Done()

    def restore_power(context: StepContext) -> Outcome:
        return reach_power(context, oob, PowerState.ON) if is_down_for_nothing(context) else settle_power(context, oob)

    return (
        Step("restore_boot", restore_boot, Pool.OOB, tries=None),
        Step("restore_power", restore_power, Pool.OOB, tries=None),
    )
