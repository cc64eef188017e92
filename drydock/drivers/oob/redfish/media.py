"""The virtual CD drives of one System."""

from sushy.exceptions import HTTPError, MissingActionError
from sushy.resources.manager.virtual_media import VirtualMedia

from drydock.drivers.oob.redfish.replies import link, links, member
from drydock.drivers.oob.redfish.service import Document, Service
from drydock.drivers.oob.redfish.sushy_adapter import as_fault
from drydock.objects.errors import DrydockError, TransientError


def insert(service: Service, system: Document, url: str) -> None:
    drives = _drives(service, system)
    if not drives:
        raise DrydockError("it has no virtual CD drive. Some BMCs need a licence for one")
    loaded = [path for path, drive in drives.items() if drive.inserted]
    if [drives[path].image for path in loaded] == [url]:
        return
    for path in loaded:
        _eject(service, drives[path])
    refusals = []
    # Lenovo keeps some drives for its own console, and they refuse. Its EXT drives are the ones meant for us.
    for path in sorted(drives, key=lambda path: "/EXT" not in path):
        try:
            drives[path].insert_media(url)
        except (MissingActionError, HTTPError) as error:
            if isinstance(fault := as_fault(error), TransientError):
                raise
            refusals.append(str(fault))
            continue
        if not member(service.get(path), "Inserted"):
            raise TransientError(f"{path} does not show the image yet")
        return
    raise DrydockError(f"no virtual CD drive took the image: {'; '.join(refusals[:3])}")


def eject(service: Service, system: Document) -> None:
    for drive in _drives(service, system).values():
        if drive.inserted:
            _eject(service, drive)


def _eject(service: Service, drive: VirtualMedia) -> None:
    drive.eject_media()
    # sushy ignores most errors from an eject, so the drive is read again.
    if member(service.get(drive.path), "Inserted"):
        raise TransientError(f"{drive.path} still holds an image")


def _drives(service: Service, system: Document) -> dict[str, VirtualMedia]:
    """Newer BMCs list the drives under the System, and older ones under its Manager."""
    paths = service.members(link(system, "VirtualMedia"))
    if not paths:
        managers = map(service.get_if_present, links(system, "Links", "ManagedBy"))
        paths = [path for manager in managers for path in service.members(link(manager, "VirtualMedia"))]
    documents = {path: service.get(path) for path in paths}
    return {
        path: service.connector.resource(VirtualMedia, path, document)
        for path, document in documents.items()
        if {"CD", "DVD"} & set(document.get("MediaTypes") or ())
    }
