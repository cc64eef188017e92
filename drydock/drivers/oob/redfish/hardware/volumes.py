"""Makes and deletes RAID volumes."""

import re
from dataclasses import replace

from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.changes import Change
from drydock.drivers.oob.redfish.hardware.jobs import read_jobs
from drydock.drivers.oob.redfish.hardware.resources import Resources, id_of
from drydock.drivers.oob.redfish.hardware.storage import apply_times, drives_of, read_controller
from drydock.drivers.oob.redfish.replies import Document, link, messages_in, text
from drydock.drivers.oob.redfish.system import Host
from drydock.drivers.oob.redfish.tasks import UnderWayError
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.settings import Job, JobState

_DELL_JOB = re.compile(r"RAID_?Configuration|RealTimeNoRebootConfiguration", re.I)
_TASK_STATES = {
    **dict.fromkeys(("New", "Starting", "Pending", "Suspended"), JobState.SCHEDULED),
    **dict.fromkeys(("Exception", "Killed", "Cancelled"), JobState.FAILED),
}
# The key for the volume's name, and whether its drives go under Links. The second is HPE's, by the Capabilities of
# its collection (tests/mockups/hpe of NVIDIA/libredfish).
_FORMS = (("Name", True), ("DisplayName", True))
# The second is for BOSS cards (src/dell.rs there). Another maker might ignore those drives, and choose its own.
_DELL_FORMS = (("Name", True), ("Name", False))


class Volumes:
    """The RAID controllers of one System."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._resources = Resources(host)

    def jobs(self) -> list[Job]:
        """Each job's `id` is its path."""
        resources = self._resources
        is_dell = self._host.vendor is quirks.DELL
        if is_dell and (queue := link(resources.manager, "Links", "Oem", "Dell", "Jobs")):
            found = read_jobs(self._host.service, queue).items()
            return [replace(job, id=path) for path, job in found if _DELL_JOB.fullmatch(job.type)]
        tasks = resources.members(link(resources.get(link(resources.root, "TaskService")), "Tasks"))
        return [
            Job(path, "volumes", _TASK_STATES.get(state, JobState.RUNNING), False, messages_in(task))
            for task in tasks
            if self._is_for_own_volumes(text(task, "Payload", "TargetUri") or "") and (path := link(task))
            if (state := text(task, "TaskState") or "") != "Completed"
        ]

    def cancel(self, job: Job) -> None:
        """A task is cancelled through its monitor."""
        with self._host.service.changes.making(job.id, "cancel") as change:
            change.write("DELETE", text(self._resources.get(job.id), "TaskMonitor") or job.id, None)

    def change(self, operation: Operation) -> None:
        changes, subject = self._host.service.changes, (self._host.path, "volumes")
        storage = self._storage(operation)
        try:
            with changes.making(subject, str(operation)) as change:
                if operation.volume:
                    self._delete(change, storage, operation)
                elif operation.level:
                    self._create(change, storage, operation)
                else:
                    self._convert(change, operation)
        except UnderWayError:
            # Such a task cannot end before the reboot, which the caller has yet to make.
            if not operation.needs_reboot or getattr(changes.unfinished(subject), "goal", None) != str(operation):
                raise
            changes.forget(subject)

    def _is_for_own_volumes(self, target: str) -> bool:
        """A BMC with several Systems lists the tasks of all."""
        target, own = target.lower(), f"{self._host.path.lower().rstrip('/')}/"
        return "/volumes" in target and (own in target or "/systems/" not in target)

    def _storage(self, operation: Operation) -> Document:
        """Return the controller's resource. This is the last look before the write, and is made in the same session."""
        listed = self._resources.members(link(self._host.document, "Storage"))
        matches = [storage for storage in listed if id_of(storage) == operation.controller]
        if len(matches) != 1:
            raise DrydockError(f"it lists {len(matches)} controllers as {operation.controller}")
        serials = {drive.id: drive.serial for drive in read_controller(self._resources, matches[0]).drives}
        if swapped := [drive for drive in operation.drives if serials.get(drive.id) != drive.serial]:
            raise DrydockError(f"the drive {swapped[0]} is no longer in its bay, so nothing was sent")
        return matches[0]

    def _delete(self, change: Change, storage: Document, operation: Operation) -> None:
        """A controller gives a deleted volume's Id to the next one that is made, so the Id alone is not enough."""
        doomed = operation.volume
        assert doomed is not None
        for now in (one for one in read_controller(self._resources, storage).volumes if one.id == doomed.id):
            if now.is_raw or (now.level, now.wwn, set(now.drives)) != (doomed.level, doomed.wwn, set(doomed.drives)):
                raise DrydockError(f"volume {now.id} is no longer the one that was to be deleted, so nothing was sent")
            for document in (one for one in self._resources.members(link(storage, "Volumes")) if id_of(one) == now.id):
                change.write("DELETE", link(document) or "", None, text(document, "@odata.etag"))

    def _create(self, change: Change, storage: Document, operation: Operation) -> None:
        """No size is sent, since a computed maximum is refused: Ironic's note redfish-raid-max-size-fix."""
        paths = {id_of(drive): link(drive) for drive in drives_of(self._resources, storage)}
        drives = {"Drives": [{"@odata.id": paths[drive.id]} for drive in operation.drives]}
        when = "OnReset" if operation.needs_reboot else "Immediate"
        timing = {"@Redfish.OperationApplyTime": when} if when in apply_times(self._resources, storage) else {}
        collection = link(storage, "Volumes") or ""

        def send(form: tuple[str, bool]) -> None:
            key, is_linked = form
            members = {"Links": drives} if is_linked else drives
            change.write("POST", collection, {"RAIDType": operation.level, key: operation.name, **members, **timing})

        forms = _DELL_FORMS if self._host.vendor is quirks.DELL else _FORMS
        self._host.service.forms.first_accepted(collection, forms, send)

    def _convert(self, change: Change, operation: Operation) -> None:
        """Dell's action, as sushy/oem/dell/resources/system/raid_service.py sends it."""
        service = self._resources.get(link(self._host.document, "Links", "Oem", "Dell", "DellRaidService"))
        if (target := text(service, "Actions", "#DellRaidService.ConvertToRAID", "target")) is None:
            raise DrydockError("it offers no way to convert a drive to RAID: do that on the BMC")
        change.write("POST", target, {"PDArray": [drive.id for drive in operation.drives]})
