"""The last steps of a clean-up: a system that the task took down, and did not write over, is started again."""

from collections.abc import Callable

from drydock.drivers.oob.interface import Oob
from drydock.drivers.power import reach_power, settle_power
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.machines import BootDevice, PowerState
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.progress import Namespace

FOUND_RUNNING = Namespace("node", was_flat=False).key("found_running", False, lasting=True)
"""The task took over a machine that was running a system. It outlasts a stage: a plan prepares, then deploys."""


def restore_steps(oob: Oob, is_down_for_nothing: Callable[[StepContext], bool]) -> tuple[Step, ...]:
    def restore_boot(context: StepContext) -> Outcome:
        if is_down_for_nothing(context):
            oob.set_boot_device(context.node.bmc, BootDevice.DISK, context.node.hardware.boot_mode)
        return Done()

    def restore_power(context: StepContext) -> Outcome:
        return reach_power(context, oob, PowerState.ON) if is_down_for_nothing(context) else settle_power(context, oob)

    return Step("restore_boot", restore_boot, Pool.OOB), Step("restore_power", restore_power, Pool.OOB)
