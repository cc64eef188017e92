"""The virtual CD drives of one System."""

import math
from collections.abc import Sequence

from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.changes import Change
from drydock.drivers.oob.redfish.replies import Document, RefusedError, link, links, member, strings, text
from drydock.drivers.oob.redfish.service import OptionalReads, Service
from drydock.drivers.oob.redfish.system import Host
from drydock.objects.errors import DrydockError

_INSERT, _EJECT = "#VirtualMedia.InsertMedia", "#VirtualMedia.EjectMedia"


def insert(host: Host, change: Change, url: str) -> None:
    """Make the image at `url` the only one in a drive."""
    found = required_drives(host)
    loaded = {path: drive for path, drive in found.items() if drive.get("Inserted")}
    if [drive.get("Image") for drive in loaded.values()] == [url]:
        return
    # A BMC may show the URL in a form of its own, so what is in a drive once they were emptied is this change's image.
    if _EJECT not in change.notes:
        for path, drive in loaded.items():
            _eject(host.service, change, path, drive)
        change.notes[_EJECT] = None

    def fill(path: str) -> None:
        # Some BMCs offer the action only while the drive is empty, and the choice must not change halfway.
        if path not in change.notes:
            drive = host.service.get(path) if path in loaded else found[path]
            change.notes[path] = text(drive, "Actions", _INSERT, "target")
        action = change.notes[path]
        _write(host.service, change, path, action, quirks.insert_forms(url, action is not None), _INSERT)

    try:
        path = host.service.forms.first_accepted((host.path, "drive"), sorted(found, key=quirks.drive_rank), fill)
    except RefusedError as error:
        raise DrydockError(
            f"no virtual CD drive took {url} ({error}). The BMC must be able to reach [netboot] url"
        ) from error
    if not member(host.service.get(path), "Inserted"):
        raise change.not_shown_yet(f"{path} does not show the image yet")


def eject(host: Host, change: Change) -> None:
    for path, drive in drives(host.service, host.document).items():
        if drive.get("Inserted"):
            _eject(host.service, change, path, drive)


def required_drives(host: Host) -> dict[str, Document]:
    if not (found := drives(host.service, host.document)):
        raise DrydockError(
            "it has no virtual CD drive. Some BMCs need a licence for one, or leave oob.virtual_media out"
        )
    return found


def drives(service: Service, system: Document) -> dict[str, Document]:
    """Return the CD drives that can be read, by path. Raise if there are none, and a failed read may be why.

    Newer BMCs list the drives under the System, and older ones under its Manager.
    """
    reads = OptionalReads(service, math.inf)  # Any one drive is optional, but a slow BMC's are still needed.
    found = _cd_drives(reads, system)
    if not found:
        for manager in links(system, "Links", "ManagedBy"):
            found |= _cd_drives(reads, reads.get(manager))
    if reads.faults and not found:
        raise reads.faults[0]
    return found


def _cd_drives(reads: OptionalReads, owner: Document | None) -> dict[str, Document]:
    documents = {path: reads.get(path) for path in reads.members(link(owner, "VirtualMedia"))}
    return {path: one for path, one in documents.items() if one and {"CD", "DVD"} & set(strings(one, "MediaTypes"))}


def _eject(service: Service, change: Change, path: str, drive: Document) -> None:
    action, refusal = text(drive, "Actions", _EJECT, "target"), None
    try:
        _write(service, change, path, action, quirks.eject_forms(action is not None), _EJECT)
    except RefusedError as error:
        refusal = error  # It does not matter if the drive has become empty by itself.
    if member(service.get(path), "Inserted"):
        raise refusal or change.not_shown_yet(f"{path} still holds an image")


def _write(
    service: Service, change: Change, path: str, action: str | None, bodies: Sequence[object], name: str
) -> None:
    def send(form: int) -> None:
        if action:
            change.write("POST", action, bodies[form])
        else:
            # An eject just before has changed the ETag.
            change.write("PATCH", path, bodies[form], text(service.get(path), "@odata.etag"))

    service.forms.first_accepted((name, action is None), range(len(bodies)), send)
