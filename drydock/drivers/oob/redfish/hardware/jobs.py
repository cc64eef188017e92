"""The job queue of a Dell, where changes wait for the next reboot."""

import re

from drydock.drivers.oob.redfish.replies import Document, RefusedError, link, member, text
from drydock.drivers.oob.redfish.service import Service
from drydock.objects.hardware.settings import Job, JobState

_STATES = {
    **dict.fromkeys(("New", "Scheduling", "Downloading", "Waiting"), JobState.QUEUED),
    **dict.fromkeys(("Running", "Paused", "RebootPending"), JobState.RUNNING),
    **dict.fromkeys(("Failed", "CompletedWithErrors", "RebootFailed"), JobState.FAILED),
}
_SUCCEEDED = ("Completed", "RebootCompleted")
_FOR_BIOS = re.compile(r"BIOS_?Configuration", re.I)


def queue_of(bios_settings: Document | None) -> str | None:
    return link(bios_settings, "Oem", "Dell", "Jobs")


def read_jobs(service: Service, queue: str | None) -> dict[str, Job]:
    """Return the jobs that have not succeeded, by path. A state that is not known counts as waiting for a reboot."""
    jobs = {}
    for path, document in _documents(service, queue).items() if queue else ():
        if (state := text(document, "JobState")) not in _SUCCEEDED:
            kind = text(document, "JobType") or "Unknown"
            jobs[path] = Job(
                text(document, "Id") or path,
                kind,
                _STATES.get(state or "", JobState.SCHEDULED),
                is_for_bios=bool(_FOR_BIOS.fullmatch(kind)),
                message=" ".join((text(document, "Message") or "").split())[:300],
            )
    return jobs


def _documents(service: Service, queue: str) -> dict[str, Document]:
    """The queue keeps up to some hundreds of old jobs, so it is asked to list them whole."""
    try:
        page = service.get(f"{queue}?$expand=*($levels=1)")
    except RefusedError:
        page = {}
    listed = {link(one): one for one in member(page, "Members") or () if text(one, "JobState")}
    is_whole = listed and len(listed) == len(page["Members"]) and not text(page, "Members@odata.nextLink")
    paths = filter(None, listed) if is_whole else service.members(queue)
    return {path: document for path in paths if (document := listed.get(path) or service.get_if_present(path))}
