"""Brings a machine's RAID volumes to its design, one operation in each round: controllers take one at a time."""

from collections.abc import Sequence

from pydantic import BaseModel

from drydock.actions.declaration import Backend
from drydock.actions.hardware.configurer import Configurer, Difference, Intent
from drydock.actions.hardware.raid import records
from drydock.design.layout.raid import Storage, kept_volumes, operations
from drydock.drivers.abilities import ability, has_ability
from drydock.drivers.hardware.raid import VolumeWriter
from drydock.drivers.hardware.reading import read_hardware
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.reading import HardwareReading, Part
from drydock.objects.hardware.settings import Job, JobState
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.plans import FieldChange
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Node

_KEYS = Namespace("raid", was_flat=False)
_ANNOUNCED = _KEYS.key("announced", "")
"""The operation that may have been sent. It is stored, with the node's new record, before the first try."""
_SENT = _KEYS.key("sent", "")
_JOB: Key[str | None] = _KEYS.key("job", None)
"""The id of that operation's job. It is empty if there is surely none, and None while that is not known."""
_WAS_REFUSED: Key[bool] = _KEYS.key("was_refused", False)
_NOT_BEGUN = _WAS_REFUSED.to(True) | _JOB.to("")
_JOB_TYPES = ("RAIDConfiguration", "RealTimeNoRebootConfiguration")
_IS_OFF = "RAID changes are off. They have never met a real BMC: to try them, set [hardware] allow_raid = true"
_MAY_HAVE_CHANGED = "Warning: its volumes may have changed. If its system is intact, `drydock node adopt` says so."
_SEVERAL_JOBS = "several jobs have been queued, and only one can be this task's. Withdraw them on the BMC"
_IF_NOT_SHOWN = "Look at the BMC's tasks and at the machine's console. The controller may still carry it out"


class _Work(BaseModel):
    """The intent of one round. With no operation, it only starts the machine."""

    operation: Operation | None = None
    installs: bool = False
    failed_jobs: list[str] = []


class RaidConfigurer(Configurer):
    """Makes the volumes of a HardwareProfile's `raid`, and deletes those that are in their way."""

    name = "raid"
    parts = frozenset({Part.STORAGE})
    changes_disks = True

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._oob = backend.services.oob
        self._bmc = ability(self._oob, VolumeWriter)

    def is_designed(self, node: Node) -> bool:
        return bool(node.hardware.raid)

    def register(self) -> None:
        records.register_inspections(self._backend)

    def stages_after(self, node: Node) -> tuple[str, ...]:
        return tuple(stage for stage in records.INSPECTIONS if stage in self._backend.registry.of_subtasks)

    def planned(self, node: Node, reading: HardwareReading, installs: bool) -> Difference | None:
        if Part.STORAGE not in reading.read_at:
            note = "its drives have not been read, so applying will stop rather than make or delete a RAID volume"
            return Difference(_fields(node, None), reboots=0, notes=(note,))
        storage = reading.storage or ()
        try:
            needed = operations(node, storage)
        except DrydockError as error:
            return Difference(_fields(node, storage), reboots=0, notes=(f"applying will fail: {error}",))
        if not needed:
            return None
        notes = [*map(str, needed), *(f"applying will fail: {why}" for why in [self._why_not(node)] if why)]
        # A machine that is off is started for the operations that take effect at once.
        reboots = sum(one.needs_reboot for one in needed) + (not needed[0].needs_reboot)
        return Difference(_fields(node, storage), reboots, drives=_wiped(needed), notes=tuple(notes))

    def check_reboot(self, context: StepContext, installs: bool) -> None:
        if not has_ability(self._oob, VolumeWriter, context.node.bmc):
            return
        try:
            jobs = self._open_jobs(context)
        except DrydockError:
            if self.is_designed(context.node):
                raise
            return  # A BMC that cannot list its tasks must still take BIOS settings.
        own = _own(context, jobs) if _ANNOUNCED.of(context) and context.task.run.failure is None else None
        _refuse_others([job for job in jobs if job is not own])

    def look(self, context: StepContext, installs: bool) -> Difference | None:
        node = context.node
        if not has_ability(self._oob, VolumeWriter, node.bmc):
            raise DrydockError(
                f"oob.type {node.bmc.type} cannot see RAID volumes. Use redfish, or a profile without raid"
            )
        _refuse_others(jobs := self._bmc.read_raid_jobs(node.bmc))
        storage = self._storage(context)
        if not (needed := operations(node, storage)):
            return None
        if why := self._why_not(node):
            raise DrydockError(f"it needs {needed[0]}, but {why}")
        first, failed = needed[0], [job.id for job in jobs]
        # A controller has no power while the machine is off.
        must_start = not first.needs_reboot and self._oob.power_state(node.bmc) is PowerState.OFF
        work = _Work(operation=None if must_start else first, installs=installs, failed_jobs=failed)
        return Difference(
            tuple(one for one in _fields(node, storage) if one.field == f"raid.{first.name}" and not must_start),
            reboots=int(must_start or first.needs_reboot),
            drives=_wiped(needed),
            notes=(f"starting the machine, before {first}" if must_start else str(first),),
            intent=work.model_dump(mode="json"),
            job_types=() if must_start else _JOB_TYPES,
        )

    def write(self, context: StepContext, intent: Intent) -> Outcome:
        work = _Work.model_validate(intent)
        if (operation := work.operation) is None:
            return Done()
        if _ANNOUNCED.of(context) != str(operation):
            if self._open_jobs(context):
                return Failed("somebody else has just asked for a change to its RAID volumes, so nothing was sent")
            marks = records.before_wipe(context, operation, work.installs)
            progress = {**marks.progress, **_ANNOUNCED.to(str(operation)), **_SENT.to(""), **_JOB.to(None)}
            return Wait(0, str(operation), progress=progress, effects=marks.effects)
        # The jobs are read first. If one ends meanwhile, the volumes that are read after it are the final ones.
        jobs = self._own_jobs(context, work)
        if jobs:
            is_ready = operation.needs_reboot and all(job.state is JobState.SCHEDULED for job in jobs)
            known = _JOB.to(own.id) if (own := _own(context, jobs)) else {}
            if not is_ready:
                return Wait(context.pause(), f"{jobs[0]}, for {operation}", progress=known)
            return Done(progress=known) if own else Failed(f"{operation}: {_SEVERAL_JOBS}")
        storage = self._storage(context)
        if operation.is_done(storage):
            return Done(progress=_JOB.to(""))
        if _SENT.of(context):
            return Done() if operation.needs_reboot else Wait(context.pause(), str(operation), advice=_IF_NOT_SHOWN)
        if not any(operation.is_same_as(one) for one in operations(context.node, storage)[:1]):
            return Failed(f"its drives or volumes have just changed, so {operation} was not begun", progress=_NOT_BEGUN)
        return self._send(context, operation)

    def confirm(self, context: StepContext, intent: Intent) -> Outcome:
        work = _Work.model_validate(intent)
        if (operation := work.operation) is None:
            # Its controllers may drop out of sight during the self-test.
            is_listed = any(controller.levels for controller in self._storage(context))
            return Done() if is_listed else Wait(context.pause(), "the BMC to list a RAID controller")
        if self._own_jobs(context, work) or not operation.is_done(self._storage(context)):
            return Wait(context.pause(), str(operation), advice=_IF_NOT_SHOWN)
        return Done(progress=_ANNOUNCED.to("") | records.PAST_UNDOING, effects=[Say(f"Done {operation}.")])

    def withdraw(self, context: StepContext, intent: Intent, has_rebooted: bool) -> Outcome:
        operation = _Work.model_validate(intent).operation
        if operation is None or _ANNOUNCED.of(context) != str(operation):
            return Done()
        jobs = self._open_jobs(context)
        for job in (job for job in jobs if job.state is JobState.RUNNING):
            return Wait(context.pause(), f"{job}, which must not be broken off")
        if own := _own(context, jobs):
            self._bmc.cancel_raid_job(context.node.bmc, own)
            progress = _WAS_REFUSED.to(True) | _JOB.to(own.id)
            return Wait(0.5, f"{own} to be gone", progress=progress, effects=[Say(f"Withdrew {own}.")])
        left = [Say(f"Warning: {job} is still pending, since it is not known to be this task's.") for job in jobs]
        if _WAS_REFUSED.of(context) and not operation.is_done(self._storage(context)):
            return Done(effects=[*left, *records.as_before(context)])
        return Done(effects=[*left, Say(_MAY_HAVE_CHANGED)])

    def _send(self, context: StepContext, operation: Operation) -> Outcome:
        try:
            self._bmc.change_volumes(context.node.bmc, operation)
        except TransientError:
            raise
        except DrydockError as error:
            return Failed(f"{operation}: {error}", progress=_NOT_BEGUN)
        return Wait(0, str(operation), progress=_SENT.to(str(operation)))

    def _why_not(self, node: Node) -> str | None:
        if not self._backend.hardware.allow_raid:
            return _IS_OFF
        if not self.stages_after(node):
            return "this service's node driver cannot inspect a machine again, which a change of volumes needs"
        return None

    def _storage(self, context: StepContext) -> Storage:
        reading = read_hardware(context, self._oob, self.parts)
        if fault := reading.faults.get(Part.STORAGE):
            raise TransientError(f"its drives and volumes could not be read: {fault}")
        return reading.storage or ()

    def _open_jobs(self, context: StepContext) -> list[Job]:
        return [job for job in self._bmc.read_raid_jobs(context.node.bmc) if job.state is not JobState.FAILED]

    def _own_jobs(self, context: StepContext, work: _Work) -> list[Job]:
        """There was none before the operation was announced. Raise if one has failed since."""
        listed, known = self._bmc.read_raid_jobs(context.node.bmc), _JOB.of(context)
        jobs = [job for job in listed if job.id not in work.failed_jobs and known in (None, job.id)]
        for job in (job for job in jobs if job.state is JobState.FAILED):
            raise DrydockError(f"{work.operation}: {job} failed: {job.message or 'the BMC gives no reason'}")
        return jobs


def _own(context: StepContext, jobs: Sequence[Job]) -> Job | None:
    """An operation makes one job at most. Until its id is known, it is taken to be the only one that is open."""
    if (known := _JOB.of(context)) is None:
        return jobs[0] if len(jobs) == 1 else None
    return next((job for job in jobs if job.id == known), None)


def _refuse_others(jobs: Sequence[Job]) -> None:
    """Raise unless all of them have failed."""
    for job in (job for job in jobs if job.state is JobState.RUNNING):
        raise BusyError(f"the BMC is running {job}")
    for job in (job for job in jobs if job.state is not JobState.FAILED):
        raise DrydockError(
            f"a change to its RAID volumes is pending, and would ride on a reboot: {job}. This task did not make it, "
            "and left it as it is. Have its owner apply it or withdraw it on the BMC"
        )


def _wiped(needed: Sequence[Operation]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(drive for operation in needed for drive in operation.wiped))


def _fields(node: Node, storage: Storage | None) -> tuple[FieldChange, ...]:
    kept = kept_volumes(node.hardware.raid, storage or ())
    named = {one.name: f"{one.level} of {len(one.drives)} drive(s)" for each in storage or () for one in each.volumes}
    return tuple(
        FieldChange(field=f"raid.{name}", before="not read" if storage is None else named.get(name), after=str(spec))
        for name, spec in node.hardware.raid.items()
        if name not in kept
    )
