"""The virtual drives of a BMC."""

from drydock.sim.machine import SimulatedMachine
from drydock.sim.messages import Document, RefusalError, Reply, Request, collection, resource
from drydock.sim.vendors.vendor import Drive, Vendor

_INSERT = "VirtualMedia.InsertMedia"
_EJECT = "VirtualMedia.EjectMedia"


def drives_path(vendor: Vendor) -> str:
    return f"{vendor.system_path if vendor.drives_under_system else vendor.manager_path}/VirtualMedia"


def media_document(path: str, machine: SimulatedMachine) -> Document | None:
    drives = _drives(machine.vendor)
    if drives and path == drives_path(machine.vendor):
        return collection(path, drives)
    if (drive := drives.get(path)) is None:
        return None
    url = machine.board.images.get(drive.id)
    document = resource(
        path,
        MediaTypes=list(drive.media_types),
        Image=url,
        ImageName=url and url.rpartition("/")[2],
        Inserted=url is not None,
        ConnectedVia="URI" if url else "NotConnected",
        WriteProtected=True,
    )
    if drive.loaded_by == "action":
        document["Actions"] = {f"#{name}": {"target": f"{path}/Actions/{name}"} for name in (_INSERT, _EJECT)}
    return machine.vendor.drive_members(machine.board, drive, document)


def takes_patch(path: str, vendor: Vendor) -> bool:
    drive = _drives(vendor).get(path)
    return drive is not None and drive.loaded_by == "patch"


def change_media(request: Request, machine: SimulatedMachine) -> Reply | None:
    path, _, action = request.path.partition("/Actions/")
    if (drive := _drives(machine.vendor).get(path)) is None:
        return None
    if (request.method, drive.loaded_by, action) == ("PATCH", "patch", ""):
        action = _INSERT if request.member("Image") else _EJECT
    elif (request.method, drive.loaded_by) != ("POST", "action") or action not in (_INSERT, _EJECT):
        raise RefusalError(405, "ActionNotSupported", f"{drive.id} does not take this request.")
    if machine.board.tasks.is_busy_with(drive.id):
        raise RefusalError(409, "ResourceInUse", "An image is being attached.")
    return _insert(drive, request.body or {}, machine) if action == _INSERT else _eject(drive, machine)


def _drives(vendor: Vendor) -> dict[str, Drive]:
    return {f"{drives_path(vendor)}/{drive.id}": drive for drive in vendor.drives}


def _insert(drive: Drive, body: Document, machine: SimulatedMachine) -> Reply:
    board, url = machine.board, body.get("Image")
    if not isinstance(url, str):
        raise RefusalError(400, "ActionParameterMissing", "The action requires the parameter Image.", "Image")
    machine.vendor.check_insert(body)
    if drive.id in board.images:
        raise RefusalError(409, "ResourceInUse", f"{drive.id} already holds an image.")

    def attach() -> None:
        if not machine.can_reach(url):
            raise RefusalError(400, "CouldNotEstablishConnection", "There is no route to the image.")
        board.images[drive.id] = url

    if machine.vendor.inserts_by_task:
        return board.tasks.start(drive.id, attach)
    attach()
    return Reply(204)


def _eject(drive: Drive, machine: SimulatedMachine) -> Reply:
    # An empty drive refuses (sushy's note bug-2114737).
    if drive.id not in machine.board.images:
        raise RefusalError(400, "ActionNotSupported", f"{drive.id} holds no image.")
    machine.board.ejected[drive.id] = machine.board.images.pop(drive.id)
    return Reply(204)
