"""Keeps every task away from a machine that may be writing its firmware, even after the task that began it."""

from dataclasses import replace

from drydock.drivers.abilities import ability
from drydock.drivers.hardware.updates import FirmwareUpdater
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Recipe, StepContext
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.firmware_design import Role, components_meant
from drydock.objects.hardware.updates import Flash, UpdateService, UpdateState, UpdateTask
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.site import Bmc
from drydock.store.records.flashes import Flashes


class FlashGuard:
    """A stored flash is a hint. It ends once the machine shows that it is over, or has been quiet for long enough."""

    def __init__(self, flashes: Flashes, oob: Oob, hold_minutes: float) -> None:
        self._flashes = flashes
        self._updater = ability(oob, FirmwareUpdater)
        self._hold_seconds = hold_minutes * 60

    def check_change(self, context: StepContext, bmc: Bmc, is_harmless: bool) -> None:
        """Raise unless the change is the flashing task's own, or the flash is over. A clean-up may only switch on."""
        task, name = context.task, context.node.name
        if (flash := self._flashes.find(name)) is None:
            return
        is_own = flash.task_id == task.id
        if flash.is_parked:
            if is_harmless:  # The power is going on.
                self._flashes.note(name, flash, is_parked=False, has_booted=True)
            return
        if (is_harmless and (is_own or flash.has_booted)) or (is_own and task.run.failure is None):
            return
        if why := self.sign_of_work(context, flash, bmc):
            raise DrydockError(
                f"refused: task {flash.task_id} began to flash firmware.{flash.key}, and a change of power now could "
                f"ruin it: {why}"
            )
        self._flashes.end(name, flash)

    def guarding(self, recipe: Recipe) -> Recipe:
        """Return a disruptive recipe whose guard also refuses. MAAS switches the power itself, past the OOB driver."""
        guard = next((step for step in recipe.steps if step.is_guard), recipe.steps[0])

        def run(context: StepContext) -> Outcome:
            # A guard may find that there is nothing to do. Any other first step may already be the disruption.
            if not guard.is_guard:
                self.check_change(context, context.node.bmc, is_harmless=False)
            outcome = guard.run(context)
            if guard.is_guard and isinstance(outcome, Done):
                self.check_change(context, context.node.bmc, is_harmless=False)
            return outcome

        return replace(recipe, steps=tuple(replace(step, run=run) if step is guard else step for step in recipe.steps))

    def sign_of_work(self, context: StepContext, flash: Flash, bmc: Bmc) -> str | None:
        """Say why the flash may not be over. Return None if it is."""
        if not flash.is_sent:
            return None
        doubt = "the machine does not show the new version"
        try:
            task = self.task_of(flash, bmc)
            if task and task.state.is_at_work and not awaits_boot(flash, task):
                self._flashes.note(context.node.name, flash)
                return f"the BMC's task {task.id} is still {task.state}"
            if task and task.state is UpdateState.FAILED:
                return None
            service = self._updater.read_update_service(bmc)
            is_due = task and task.state is UpdateState.SCHEDULED
            if has_changed(flash, service) and not (is_due or service.in_self_test):
                return None
        except DrydockError as error:
            doubt = str(error)
        if (left := flash.active_at + self._hold_seconds - context.now) <= 0:
            return None
        return f"{doubt}. It is left alone for up to {left / 60:.0f} min more ([hardware] flash_hold_minutes)"

    def task_of(self, flash: Flash, bmc: Bmc) -> UpdateTask | None:
        """If no reply named a task, ours is one that was not there before."""
        if flash.task:
            return self._updater.read_update(bmc, flash.task)
        new = (one for one in self._updater.list_updates(bmc) if one.id not in flash.known)
        # The reset that follows may have a task of its own.
        new = (one for one in new if one.is_for_firmware or not flash.has_booted)
        return max(new, key=lambda one: (one.is_for_firmware, not one.state.has_ended), default=None)


def versions_of(flash: Flash, service: UpdateService) -> set[str]:
    """Return what the flashed components run. A BMC that has just started may list only some, which counts as none."""
    meant = components_meant(flash.key, service.running)
    return {one.version for one in meant} if len(meant) >= flash.count else set()


def has_changed(flash: Flash, service: UpdateService) -> bool:
    versions = versions_of(flash, service)
    return bool(versions) and versions.isdisjoint(flash.old)


def awaits_boot(flash: Flash, task: UpdateTask | None) -> bool:
    """Some cards' tasks start only in the host's next boot: Ironic's redfish/firmware.py."""
    is_starting = task is not None and task.state is UpdateState.STARTING and not task.percent
    return is_starting and flash.role is Role.OTHER and not flash.has_booted
