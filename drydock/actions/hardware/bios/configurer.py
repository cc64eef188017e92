"""BIOS settings and Secure Boot, as one kind of change: on a Dell they must go into the same job."""

from collections.abc import Callable
from dataclasses import replace
from functools import cache

from pydantic import BaseModel

from drydock.actions.declaration import Backend
from drydock.actions.hardware.bios import planning
from drydock.actions.hardware.bios.pending import ForeignChangeError, foreign_changes
from drydock.actions.hardware.bios.resolution import Resolution, resolve
from drydock.actions.hardware.bios.spellings import with_spellings
from drydock.actions.hardware.bios.values import is_same
from drydock.actions.hardware.configurer import Configurer, Difference, Intent
from drydock.actions.hardware.progress import Round
from drydock.drivers.abilities import ability, has_ability
from drydock.drivers.hardware.settings import SettingsWriter
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import BusyError, DrydockError
from drydock.objects.hardware.attributes import Attributes, Value
from drydock.objects.hardware.bios_design import shown
from drydock.objects.hardware.reading import HardwareReading, Part
from drydock.objects.hardware.settings import Job, JobState, Registry, Settings
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.plans import FieldChange
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Node
from drydock.objects.wording import listed

_KEYS = Namespace("bios", was_flat=False)
_WAS_BLOCKED = _KEYS.key("was_blocked", False)
"""The round wrote nothing, and its reboot only clears the BMC's queue."""
_SHOWN_AT_ONCE = _KEYS.key("shown_at_once", False)
_SINCE: Key[tuple[str, float] | None] = _KEYS.key("since", None)
"""What the task has been waiting out, and since when."""
_SHOWS_SECONDS = 20
_SETTLES_SECONDS = 180
"""Firmware takes the pending values early in its self-test, and may publish the new ones only at its end."""
_SETTLES_AFTER_SELF_TEST_SECONDS = 15
_STUCK_SECONDS = 300
_LONGEST_SELF_TEST_SECONDS = 1200
_IF_NOT_APPLIED = "Look at the machine's console: a setup password or a lockdown mode can keep settings from applying"


class _Work(BaseModel):
    """The intent of one round."""

    new: Attributes = {}
    old: Attributes = {}
    forms: dict[str, list[Value]] = {}
    """The ways in which the machine may spell each new value."""
    secure_boot: bool | None = None
    found_staged: list[str] = []
    """What was pending before this task, and so is not its to take back."""
    installs: bool = False
    failed_jobs: list[str] = []
    queued_jobs: list[str] = []
    last_attempt: str | None = None

    def has(self, values: Attributes, name: str) -> bool:
        return name in values and any(is_same(values[name], form) for form in self.forms[name])


class BiosConfigurer(Configurer):
    """Brings a machine to its HardwareProfile's `bios` and `secure_boot`, and guards every reboot against others'."""

    name = "bios"
    parts = frozenset({Part.BIOS, Part.SECURE_BOOT})

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._oob = backend.services.oob
        self._bmc = ability(self._oob, SettingsWriter)

    def is_designed(self, node: Node) -> bool:
        return bool(node.hardware.bios) or node.hardware.secure_boot is not None

    def planned(self, node: Node, reading: HardwareReading, installs: bool) -> Difference | None:
        return planning.planned(node, reading, installs)

    def annotated(self, context: StepContext, reading: HardwareReading) -> HardwareReading:
        return with_spellings(context.node, reading, self._oob)

    def check_reboot(self, context: StepContext, installs: bool) -> None:
        if has_ability(self._oob, SettingsWriter, context.node.bmc):
            self._refuse_others(context, self._bmc.read_settings(context.node.bmc), installs, self._registry(context))

    def look(self, context: StepContext, installs: bool) -> Difference | None:
        node = context.node
        if not has_ability(self._oob, SettingsWriter, node.bmc):
            raise DrydockError(
                f"oob.type {node.bmc.type} cannot change BIOS settings or Secure Boot, which HardwareProfile "
                f"{node.hardware_profile} sets. Use redfish, or a profile without `bios` and `secure_boot`"
            )
        settings, registry = self._bmc.read_settings(node.bmc), self._registry(context)
        self._refuse_others(context, settings, installs, registry)
        result, secure_boot = _resolved(node, settings, registry), _secure_boot_to_set(node, settings, installs)
        if not result.now and secure_boot is None:
            return None
        current, new = settings.attributes or {}, {name: result.wanted[name] for name in result.now}
        fields = [FieldChange(field=f"bios.{one}", before=shown(current[one]), after=shown(new[one])) for one in new]
        staged = [name for name in new if name in settings.pending]
        if secure_boot is not None:
            fields.append(planning.secure_boot_change(settings.secure_boot, secure_boot))
            staged += ["secure_boot"] if settings.secure_boot and settings.secure_boot.enabled is secure_boot else []
        work = _Work(
            new=new,
            old={name: current[name] for name in new},
            forms={name: _forms(name, value, registry()) for name, value in new.items()},
            secure_boot=secure_boot,
            found_staged=staged,
            installs=installs,
            failed_jobs=[job.id for job in settings.jobs if job.state is JobState.FAILED],
            queued_jobs=[job.id for job in settings.jobs if _is_in_the_way(job)],
            last_attempt=settings.last_attempt,
        )
        notes = [f"setting {listed(result.later)} has to wait for another reboot"] if result.later else []
        if _is_blocked(work, settings):
            notes.append("a job that is queued already must run first, so this takes another reboot")
        notes += [f"Warning: {planning.UNSIGNED}"] if secure_boot else []
        if new and registry() is None:
            notes.append("Warning: the BMC has no attribute registry, so the values could not be checked beforehand")
        return Difference(
            tuple(fields),
            shares_install=True,
            notes=tuple(notes),
            intent=work.model_dump(mode="json"),
            off_seconds=settings.off_seconds,
        )

    def write(self, context: StepContext, intent: Intent) -> Outcome:
        work, bmc = _Work.model_validate(intent), context.node.bmc
        settings = self._bmc.read_settings(bmc)
        self._refuse_others(context, settings, work.installs, self._registry(context))
        if _is_blocked(work, settings):
            return Done(progress=_WAS_BLOCKED.to(True))
        self._bmc.write_settings(bmc, work.new, work.secure_boot)
        settings = self._bmc.read_settings(bmc)
        if not settings.shows_pending or not (ignored := _neither_set_nor_pending(work, settings)):
            at_once = not any(work.has(settings.pending, name) for name in work.new)
            return Done(progress=_SINCE.to(None) | _WAS_BLOCKED.to(False) | _SHOWN_AT_ONCE.to(at_once))
        return _wait_out(context, "the BMC to show the new values as pending", _SHOWS_SECONDS) or Failed(
            f"the BMC accepted {listed(ignored)}, but does not hold that for the next boot. Nothing was rebooted"
        )

    def confirm(self, context: StepContext, intent: Intent) -> Outcome:
        work, settings = _Work.model_validate(intent), self._bmc.read_settings(context.node.bmc)
        for job in settings.jobs:
            if job.is_for_bios and job.state is not JobState.FAILED:
                # A Dell shows the new values before its job has ended, and takes them back if that fails.
                return Wait(context.pause(), f"{job}, which is {job.state}", advice=_IF_NOT_APPLIED)
            if job.is_for_bios and job.id not in work.failed_jobs:
                return Failed(f"{job} failed: {job.message}")
        return Done() if _WAS_BLOCKED.of(context) else _read_back(context, work, settings)

    def withdraw(self, context: StepContext, intent: Intent, has_rebooted: bool) -> Outcome:
        if has_rebooted and context.task.cancelled and isinstance(wait := self.confirm(context, intent), Wait):
            # The firmware is at work: taking a value back, or cutting the power, would race with it.
            return replace(wait, renews=context.now < context.task.cancelled + _LONGEST_SELF_TEST_SECONDS)
        work, bmc = _Work.model_validate(intent), context.node.bmc
        settings = self._bmc.read_settings(bmc)
        jobs = [job for job in settings.jobs if job.is_for_bios and job.state is not JobState.FAILED]
        if any(job.state is JobState.RUNNING for job in jobs):
            return Done(effects=[Say("The firmware is applying the settings, and was left to finish.")])
        # Some BMCs show a value at once that only a reboot puts in force. A later task would take it for done.
        is_only_shown = _SHOWN_AT_ONCE.of(context) and not has_rebooted
        written = (settings.attributes or {}) | settings.pending if is_only_shown else settings.pending
        old = {name: work.old[name] for name in work.new if work.has(written, name) and name not in work.found_staged}
        state, was_secure = settings.secure_boot, None
        is_ours = state and state.enabled is work.secure_boot is not None and "secure_boot" not in work.found_staged
        if state and is_ours and (is_only_shown or state.active is not state.enabled):
            was_secure = not work.secure_boot
        if not old and was_secure is None:
            return Done()
        names = listed([*old, *([] if was_secure is None else ["Secure Boot"])])
        if (
            jobs
            and settings.pending.keys() - old.keys() - settings.secure_boot_attributes - settings.boot_once_attributes
        ):
            return Failed(f"the change to {names} is still pending, since {jobs[0]} holds other changes too")
        self._bmc.withdraw_settings(bmc, old, was_secure)
        return Done(effects=[Say(f"Took back the pending change to {names}.")])

    def _refuse_others(
        self, context: StepContext, settings: Settings, installs: bool, registry: Callable[[], Registry | None]
    ) -> None:
        node, own_types = context.node, Round.of(context).job_types
        if running := [job for job in settings.jobs if job.state is JobState.RUNNING and job.type not in own_types]:
            raise BusyError(f"the BMC is running {running[0]}")
        wanted = _secure_boot_wanted(node, installs)
        if changes := foreign_changes(
            node, settings, registry, secure_boot=wanted, installs=installs, own_job_types=own_types
        ):
            raise ForeignChangeError(changes)

    def _registry(self, context: StepContext) -> Callable[[], Registry | None]:
        """It can be a megabyte, so it is read only when there is something to check."""
        return cache(lambda: self._bmc.read_registry(context.node.bmc))


def _resolved(node: Node, settings: Settings, registry: Callable[[], Registry | None]) -> Resolution:
    design, current = node.hardware.bios, settings.attributes
    if not design:
        return Resolution()
    if current is None:
        raise DrydockError(f"its BMC offers no BIOS settings, which HardwareProfile {node.hardware_profile} sets")
    result = resolve(design, current, None)
    if result.now or result.faults:
        result = resolve(design, current, registry())
    if node.hardware.secure_boot is not None:
        twice = sorted(settings.secure_boot_attributes & result.wanted.keys())
        result.faults += [f"bios.{name} is the same setting as secure_boot: keep that one alone" for name in twice]
    if result.faults:
        faults = "; ".join(result.faults[:10]) + (f"; and {more} more" if (more := len(result.faults[10:])) else "")
        raise DrydockError(f"HardwareProfile {node.hardware_profile} does not fit the machine: {faults}")
    return result


def _secure_boot_wanted(node: Node, installs: bool) -> bool | None:
    """It is turned on only after an install. If that fails, the old system may need it off."""
    designed = node.hardware.secure_boot
    return None if installs and designed else designed


def _secure_boot_to_set(node: Node, settings: Settings, installs: bool) -> bool | None:
    """Return None if it needs no change. What would stop it after an install is refused before."""
    state, profile, wanted = settings.secure_boot, node.hardware, _secure_boot_wanted(node, installs)
    if profile.secure_boot is None:
        return None
    if state is None or state.enabled is None:
        raise DrydockError(f"its BMC does not offer Secure Boot, which HardwareProfile {node.hardware_profile} sets")
    if profile.secure_boot and state.mode == "SetupMode":
        raise DrydockError(
            "the firmware has no platform key (SetupMode), so Secure Boot would enforce nothing. "
            "Restore its default keys on the BMC or in the firmware's setup"
        )
    if profile.secure_boot and settings.is_uefi is False and not (installs and profile.boot_mode == "uefi"):
        raise DrydockError("Secure Boot needs UEFI, and the machine boots in legacy mode: see the profile's boot_mode")
    return None if wanted is None or planning.is_in_force(state, wanted) else wanted


def _forms(name: str, value: Value, registry: Registry | None) -> list[Value]:
    choices = registry[name].choices if registry and name in registry else ()
    return [value, *(one for names in choices if value in names for one in names if one != value)]


def _is_in_the_way(job: Job) -> bool:
    return job.is_for_bios and job.state is not JobState.FAILED


def _neither_set_nor_pending(work: _Work, settings: Settings) -> list[str]:
    next_values = (settings.attributes or {}) | settings.pending
    return [f"{name}: {shown(value)}" for name, value in work.new.items() if not work.has(next_values, name)]


def _is_blocked(work: _Work, settings: Settings) -> bool:
    """A Dell takes no further value while a job is queued, such as the one for Drydock's own boot setting."""
    state = settings.secure_boot
    lacks_secure_boot = work.secure_boot is not None and state is not None and state.enabled is not work.secure_boot
    is_lacking = lacks_secure_boot or _neither_set_nor_pending(work, settings)
    return bool(is_lacking and any(_is_in_the_way(job) and job.id in work.queued_jobs for job in settings.jobs))


def _read_back(context: StepContext, work: _Work, settings: Settings) -> Outcome:
    current = settings.attributes or {}
    missing = [f"{name} is {shown(current.get(name))}" for name in work.new if not work.has(current, name)]
    is_pending = any(work.has(settings.pending, name) and not work.has(current, name) for name in work.new)
    if work.secure_boot is not None and not planning.is_in_force(settings.secure_boot, work.secure_boot):
        missing.append(f"Secure Boot is {'off' if work.secure_boot else 'on'}")
        is_pending = is_pending or len(missing) == 1
    if not missing:
        wait = _wait_out(context, "the self-test to end", _STUCK_SECONDS) if settings.in_self_test else None
        return wait or Done(progress=_SINCE.to(None), effects=[Say("Read back the new settings.")])
    failure = f"after the reboot {listed(missing)}"
    if settings.complaints and settings.last_attempt != work.last_attempt:
        return Failed(f"{failure}. The firmware says: {settings.complaints}")
    if is_pending or settings.in_self_test or not settings.shows_pending:
        return Wait(context.pause(), f"the firmware to apply the change ({listed(missing)})", advice=_IF_NOT_APPLIED)
    seconds = _SETTLES_SECONDS if settings.in_self_test is None else _SETTLES_AFTER_SELF_TEST_SECONDS
    return _wait_out(context, "the firmware to show the new values", seconds) or Failed(
        f"{failure}: the firmware dropped the change. Another setting may rule it out"
    )


def _wait_out(context: StepContext, reason: str, seconds: float) -> Wait | None:
    """Return a wait until the task has waited for `reason` for that long."""
    earlier = _SINCE.of(context)
    since = earlier[1] if earlier and earlier[0] == reason else context.now
    return Wait(context.pause(), reason, progress=_SINCE.to((reason, since))) if context.now < since + seconds else None
