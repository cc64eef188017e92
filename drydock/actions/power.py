"""The actions that only look at a node's BMC or switch its power. They are the same with every node driver."""

from collections.abc import Callable
from dataclasses import replace

from drydock.actions.declaration import ActionServices
from drydock.actions.node_action import NodeAction
from drydock.actions.shutdown import ShutdownOptions, await_shutdown, shut_down
from drydock.drivers.binding import confirm_boot_mac, confirm_machine
from drydock.drivers.power import power_step, reach_power, settle_power, still_switching
from drydock.drivers.steps import PAST_RETURN, Pool, Recipe, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.progress import Namespace
from drydock.objects.tasks import Disruption
from drydock.orchestrator.gate import if_reserved
from drydock.orchestrator.guarded_oob import MACHINE

_WAS_ON = Namespace("power").key("was_on", False)


def _switching(*states: PowerState) -> Callable[[ActionServices], Recipe]:
    """Return the maker of a recipe that confirms the machine, and then takes its power through `states`."""

    def recipe(services: ActionServices) -> Recipe:
        oob = services.oob

        def interrogate(context: StepContext) -> Outcome:
            # The gate lets a power-on pass, and that would start the disks' system.
            if PowerState.ON in states and (why := if_reserved(context)):
                return Failed(why)
            identity = confirm_machine(context, oob, services.owners)
            if context.record is None:
                confirm_boot_mac(context.node, identity)
            power = oob.power_state(replace(context.node.bmc, expected=identity))
            progress = _WAS_ON.to(power is not PowerState.OFF) | MACHINE.to(identity.model_dump(mode="json"))
            said = Say(f"The BMC reports {identity}; the power is {power}.")
            return still_switching(context, power) or Done(progress=progress, effects=[said])

        def cut_power(context: StepContext) -> Outcome:
            outcome = shut_down(context, oob) or reach_power(context, oob, PowerState.OFF)
            return replace(outcome, progress=PAST_RETURN.to(True)) if isinstance(outcome, Done) else outcome

        def restore_power(context: StepContext) -> Outcome:
            """A task that is stopped half way must not leave a machine off that it found running."""
            if waiting := await_shutdown(context, oob):
                return waiting
            return reach_power(context, oob, PowerState.ON) if _WAS_ON.of(context) else settle_power(context, oob)

        switches = {
            PowerState.OFF: Step("power_off_node", cut_power, Pool.OOB, tries=None),
            PowerState.ON: power_step("power_on_node", oob, PowerState.ON),
        }
        guard = Step("interrogate_oob", interrogate, Pool.OOB, is_guard=True)
        cleanup = (Step("restore_power", restore_power, Pool.OOB, tries=None),) if states else ()
        return Recipe((guard, *(switches[state] for state in states)), cleanup)

    return recipe


VERIFY_NODES = NodeAction(
    name="verify_nodes", summary="Check that each BMC leads to its node.", subtask="verify_node", recipe=_switching()
)
POWER_ON_NODES = NodeAction(
    name="power_on_nodes",
    summary="Power nodes on.",
    subtask="power_on_node",
    recipe=_switching(PowerState.ON),
    boots_system=True,
    sets_power=True,
)
POWER_OFF_NODES = NodeAction(
    name="power_off_nodes",
    summary="Cut nodes' power.",
    subtask="power_off_node",
    options=ShutdownOptions,
    recipe=_switching(PowerState.OFF),
    disruption=Disruption.ALWAYS,
    sets_power=True,
)
REBOOT_NODES = NodeAction(
    name="reboot_nodes",
    summary="Cut nodes' power and restore it.",
    subtask="reboot_node",
    options=ShutdownOptions,
    recipe=_switching(PowerState.OFF, PowerState.ON),
    disruption=Disruption.ALWAYS,
    boots_system=True,
    sets_power=True,
)
