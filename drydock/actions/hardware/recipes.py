"""The recipes that configure hardware: by themselves, and inside a node driver's recipe for an install."""

from dataclasses import replace

from drydock.actions.declaration import ActionServices
from drydock.actions.drain import SAME_BOOT, has_just_drained
from drydock.actions.hardware.progress import HAS_REBOOTED, HAS_WIPED, SHARED, failed_step
from drydock.actions.hardware.rounds import Rounds
from drydock.actions.hardware.survey import Survey
from drydock.drivers.binding import confirm_boot_mac, confirm_machine
from drydock.drivers.power import still_switching
from drydock.drivers.standby import NEEDS_A_BOOT
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome
from drydock.objects.tasks import Phase
from drydock.orchestrator.guarded_oob import MACHINE

_TIMEOUT = "configure_node"
_STARTS_THE_BOOT, _ENDS_THE_BOOT, _RESTORES_POWER = "power_on_node", "identify_node", "restore_power"


class Recipes:
    """Makes the recipes. `installs` says whether they run ahead of the installer."""

    def __init__(self, services: ActionServices, survey: Survey, installs: bool) -> None:
        self._services = services
        self._survey = survey
        self._installs = installs
        self._rounds = Rounds(survey, services.oob, installs)
        self._cleanup = (
            Step("withdraw_changes", self._rounds.withdraw, Pool.OOB, tries=None),
            Step("restore_found_power", self._rounds.restore_power, Pool.OOB, tries=None),
        )

    def alone(self) -> Recipe:
        guard = Step("check_hardware", self._guard, Pool.OOB, is_guard=True)
        return Recipe((guard, Step("configure_node", self._converge, Pool.OOB, tries=None)), self._cleanup)

    def within(self, recipe: Recipe) -> Recipe | None:
        """Return the driver's recipe with its boot shared, or None if the driver does not show where it boots."""
        names = [step.name for step in recipe.steps]
        guard = next((place for place, step in enumerate(recipe.steps) if step.is_guard), None)
        if guard is None or not {_STARTS_THE_BOOT, _ENDS_THE_BOOT} <= set(names[guard:]):
            return None
        rounds, start, end = self._rounds, names.index(_STARTS_THE_BOOT), names.index(_ENDS_THE_BOOT)
        steps = (
            Step("check_hardware", self._check_for_install, Pool.OOB),
            *recipe.steps[: guard + 1],
            Step("configure_node", self._before_boot, Pool.OOB, tries=None),
            *recipe.steps[guard + 1 : start],
            # After the boot device has been set, since a Dell takes no boot setting while a BIOS job is queued.
            Step("write_hardware", self._with_boot, Pool.OOB, tries=None),
            *recipe.steps[start : end + 1],
            Step("confirm_hardware", rounds.confirm_after_boot, Pool.OOB, _TIMEOUT, tries=None),
            *recipe.steps[end + 1 :],
        )
        cleanup = [self._checked(step) if step.name == _RESTORES_POWER else step for step in recipe.cleanup]
        return replace(recipe, steps=steps, cleanup=(*self._cleanup, *cleanup))

    def spare_unless_serving(self, context: StepContext) -> Outcome:
        """Leave out the drain for a machine that can be no node of a cluster, which may not exist yet."""
        is_at_risk = self._survey.designed(context.node) and _may_be_rebooted(context)
        is_on = is_at_risk and self._services.oob.power_state(context.node.bmc) is not PowerState.OFF
        return Done(skip_to=None if is_on else Phase.GUARD)

    def _guard(self, context: StepContext) -> Outcome:
        node, oob = context.node, self._services.oob
        if not self._survey.designed(node):
            return Finished(effects=[Say("Its HardwareProfile has nothing to configure.")])
        machine = self._confirmed(context)
        power = oob.power_state(node.bmc)
        if wait := still_switching(context, power):
            return wait
        try:
            found = self._survey.differences(context, self._installs)
        except TransientError:
            raise
        except DrydockError as error:
            return Failed(str(error), effects=self._survey.new_reading(context))
        if not found:
            effects = [*self._survey.new_reading(context), Say("Its hardware is as designed: left as it is.")]
            # Somebody may have made the change during the drain, and the cordon must still be lifted.
            after = Done(skip_to=Phase.AFTER, progress=SAME_BOOT, effects=effects)
            return after if has_just_drained(context) else Finished(effects=effects)
        if power is not PowerState.OFF and not _may_be_rebooted(context):
            return Failed(
                "the machine is running a system that Drydock has no record of installing, so it was not changed. "
                f"Run `drydock node adopt {node.name}`, or power it off",
                effects=self._survey.new_reading(context),
            )
        return machine

    def _check_for_install(self, context: StepContext) -> Outcome:
        machine = self._confirmed(context)
        found = self._survey.differences(context, self._installs).values()
        shared = SHARED.to(all(one.shares_install for one in found) if found else None)
        return Done(progress={**machine.progress, **shared, **NEEDS_A_BOOT.to(bool(found))})

    def _before_boot(self, context: StepContext) -> Outcome:
        return self._rounds.converge(context, leaves_shared=True) if SHARED.of(context) is False else Done()

    def _with_boot(self, context: StepContext) -> Outcome:
        return Done() if SHARED.of(context) is None else self._rounds.write_for_boot(context)

    def _confirmed(self, context: StepContext) -> Done:
        seen = confirm_machine(context, self._services.oob, self._services.owners)
        if context.record is None:
            confirm_boot_mac(context.node, seen)
        return Done(progress=MACHINE.to(seen.model_dump(mode="json")))

    def _converge(self, context: StepContext) -> Outcome:
        outcome = self._rounds.converge(context)
        if not isinstance(outcome, Done):
            return outcome
        if HAS_WIPED.of(context):
            # Its system may be gone, so it is not awaited. An install that follows brings it back into its cluster.
            return Finished(progress=outcome.progress, effects=outcome.effects)
        return outcome if HAS_REBOOTED.of(context) else replace(outcome, progress={**outcome.progress, **SAME_BOOT})

    def _checked(self, restore: Step) -> Step:
        """The driver would start the old system again, and with it the change that the task was stopped for."""

        def run(context: StepContext) -> Outcome:
            is_ours = failed_step(context) in ("configure_node", "write_hardware") and context.power_request is None
            if is_ours and self._services.oob.power_state(context.node.bmc) is PowerState.OFF:
                return self._rounds.refusal(context, PowerState.OFF) or restore.run(context)
            return restore.run(context)

        return replace(restore, run=run)


def _may_be_rebooted(context: StepContext) -> bool:
    return context.wipe_is_approved or bool(context.record and context.record.state.meaning.is_installed)
