"""A RAID controller, with each maker's way of taking a change."""

import hashlib
import itertools
import uuid
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from drydock.objects.hardware.raid_design import RaidVolume
from drydock.objects.machines import Disk
from drydock.objects.sizes import Size
from drydock.sim.components.component import Component
from drydock.sim.components.raid_work import RaidWork
from drydock.sim.components.storage import VOLUME_MODEL, drive_document
from drydock.sim.log import Happening
from drydock.sim.messages import Document, RefusalError, Reply, Request, collection, link, resource

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

# The drives that each level spends on redundancy. A mirror spends half.
_PARITY = {"RAID0": 0, "RAID1": None, "RAID5": 1, "RAID6": 2, "RAID10": None, "RAID50": 2, "RAID60": 4}
_DRIVE_BYTES = 3840 * 10**9
_HEADER_BYTES = 2**25
_APPLY_TIMES = {"dell": ["Immediate", "OnReset"], "lenovo": ["Immediate"], "supermicro": ["OnReset"]}


@dataclass(slots=True)
class Bay:
    """A drive behind the controller."""

    disk: Disk
    state: str = "Ready"
    """Or, in Dell's words, `NonRAID` or `Foreign`."""
    health: str = "OK"


@dataclass(frozen=True, slots=True)
class Array:
    """A volume. `disk` is its bay among the machine's disks."""

    name: str
    level: str
    bays: tuple[str, ...]
    disk: str


class Raid(Component):
    """It is fitted to a machine whose design has `raid`, and starts with no volume.

    A Dell's drives come as NonRAID, and are listed as raw volumes until they have been converted. An iLO calls the
    name DisplayName. A Lenovo gives no WWN and lists its empty bays. A Supermicro waits for the next self-test.
    """

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.bays: dict[str, Bay] = {}
        self.volumes: dict[str, Array] = {}
        self.requests: list[str] = []
        """What each change that it accepted was for."""
        self._maker = machine.vendor.name
        self._listing = f"{machine.vendor.system_path}/Storage"
        self._path = f"{self._listing}/RAID.1"
        self._service = f"{machine.vendor.system_path}/Oem/Dell/DellRaidService"
        self._designed: list[tuple[str, str, tuple[str, ...]]] = []
        self._made = itertools.count()

    def fit(self, wanted: Mapping[str, RaidVolume]) -> None:
        """Add drives for a design's volumes. Their sizes differ a little, so that each volume has its own."""
        for place, (name, spec) in enumerate(wanted.items()):
            least, most = (Size.parse(one).amount if one else 0 for one in (spec.drives.min_size, spec.drives.max_size))
            size = max(least, (most or max(_DRIVE_BYTES, least + 10**11)) - place * 10**9)
            self._path = f"{self._listing}/{spec.controller}" if spec.controller else self._path
            bays = [
                self.add_drive(size, spec.drives.kind or "ssd", spec.drives.model) for _ in range(spec.drives.count)
            ]
            self._designed.append((name, spec.raid_type, tuple(bays)))

    def make_designed(self) -> None:
        """Make the volumes that the drives were fitted for, as a factory would."""
        for volume in self._designed:
            self.make_volume(*volume)

    def add_drive(self, size: int, kind: str = "ssd", model: str | None = None) -> str:
        bay = f"Disk.Bay.{len(self.bays)}"
        facts = {"serial": f"SIMR{self._mark()[:12].upper()}", "model": model or "Simulated drive"}
        disk = Disk.model_validate({"name": kind, "size": size, "blank": True, "rotational": kind == "hdd", **facts})
        self.bays[bay] = Bay(disk, "NonRAID" if self._maker == "dell" else "Ready")
        return bay

    def make_volume(self, name: str, level: str, bays: tuple[str, ...]) -> str:
        """Make one at once, as at the controller's own console. It takes the lowest Id that is free."""
        parity, least = _PARITY[level], min(self.bays[bay].disk.size for bay in bays)
        size = (len(bays) // 2 if parity is None else len(bays) - parity) * (least - _HEADER_BYTES)
        mark, number = self._mark(), next(one for one in map(str, itertools.count()) if one not in self.volumes)
        disk = Disk(name="", size=size, blank=True, serial=mark[:16], wwn=f"0x6{mark[:31]}", model=VOLUME_MODEL)
        self.volumes[number] = Array(name, level, bays, self.machine.add_disk(disk))
        for bay in bays:
            self.bays[bay].state = "Online"
        self.machine.note(Happening.VOLUME_MADE, name)
        return number

    def members(self, path: str) -> Document:
        if self.bays and path == self._listing:
            direct = [] if self._maker == "ami" else [f"{path}/Direct"]
            return collection(path, [*direct, self._path])
        if self.bays and self._maker == "dell" and path == self.machine.vendor.system_path:
            managers = [link(self.machine.vendor.manager_path or "")]
            return {"Links": {"ManagedBy": managers, "Oem": {"Dell": {"DellRaidService": link(self._service)}}}}
        return {}

    def document(self, path: str) -> Document | None:
        if not self.bays:
            return None
        if path == self._service:
            action = {"target": f"{path}/Actions/DellRaidService.ConvertToRAID"}
            return resource(path, Actions={"#DellRaidService.ConvertToRAID": action})
        kind, _, name = path.removeprefix(self._path).lstrip("/").partition("/")
        if not path.startswith(self._path):
            return None
        if kind == "Drives":
            return self._drive(path, name)
        if kind == "Volumes":
            return self._volume(path, name) if name else self._collection(path)
        if kind == "Controllers":
            return resource(path, SupportedRAIDTypes=list(_PARITY)) if name else collection(path, [f"{path}/0"])
        return None if kind else self._controller()

    def write(self, request: Request) -> Reply | None:
        volumes = f"{self._path}/Volumes"
        folder, _, name = request.path.rpartition("/")
        if not self.bays:
            return None
        if (request.method, request.path) == ("POST", volumes):
            return self._create(request)
        if request.method == "POST" and request.path.startswith(self._service):
            return self._convert(request)
        if (request.method, folder) == ("DELETE", volumes) and self._volume(request.path, name):
            return self._accept(request, f"delete {name}", lambda: self._delete(name))
        return None

    def _controller(self) -> Document:
        empty = ["Empty"] if self._maker == "lenovo" else []
        drives = [link(f"{self._path}/Drives/{bay}") for bay in (*self.bays, *empty)]
        document = resource(self._path, Drives=drives, Volumes=link(f"{self._path}/Volumes"))
        if self._maker == "hpe":
            return document | {"Controllers": link(f"{self._path}/Controllers")}
        return document | {"StorageControllers": [{"SupportedRAIDTypes": list(_PARITY)}]}

    def _collection(self, path: str) -> Document:
        names = [*self.volumes, *(name for name, bay in self.bays.items() if bay.state == "NonRAID")]
        times = _APPLY_TIMES.get(self._maker)
        support = {"@Redfish.OperationApplyTimeSupport": {"SupportedValues": times}} if times else {}
        return collection(path, (f"{path}/{name}" for name in names)) | support

    def _drive(self, path: str, name: str) -> Document:
        if (bay := self.bays.get(name)) is None:
            return resource(path, Status={"State": "Absent"})
        oem = {"Oem": {"Dell": {"DellPhysicalDisk": {"RaidStatus": bay.state}}}} if self._maker == "dell" else {}
        return drive_document(path, bay.disk) | oem | {"Status": {"State": "Enabled", "Health": bay.health}}

    def _volume(self, path: str, name: str) -> Document | None:
        if name in self.bays and self.bays[name].state == "NonRAID":
            return resource(path, VolumeType="RawDevice", Links={"Drives": [link(f"{self._path}/Drives/{name}")]})
        if (array := self.volumes.get(name)) is None:
            return None
        disk, drives = self.machine.disks[array.disk], [link(f"{self._path}/Drives/{bay}") for bay in array.bays]
        wwn = (disk.wwn or "").removeprefix("0x")
        names = {
            "hpe": {"Name": f"SR Volume {name}", "DisplayName": array.name} | _identified("UUID", str(uuid.UUID(wwn))),
            "lenovo": {"Name": array.name},
        }.get(self._maker, {"Name": array.name} | _identified("NAA", wwn))
        return resource(path, RAIDType=array.level, CapacityBytes=disk.size, Links={"Drives": drives}) | names

    def _create(self, request: Request) -> Reply:
        key, body = "DisplayName" if self._maker == "hpe" else "Name", request.body or {}
        # Among these is CapacityBytes, since a size that a client has worked out is often refused.
        for unknown in sorted(body.keys() - {key, "RAIDType", "Links", "@Redfish.OperationApplyTime"}):
            raise RefusalError(400, "PropertyUnknown", f"{unknown} is not a property of this request.", unknown)
        name, level = str(body.get(key)), str(body.get("RAIDType"))
        bays = tuple(str(one.get("@odata.id")).rpartition("/")[2] for one in body.get("Links", {}).get("Drives", ()))

        def check() -> None:
            if (
                level not in _PARITY
                or not bays
                or any(bay not in self.bays or self.bays[bay].state != "Ready" for bay in bays)
            ):
                raise RefusalError(400, "PropertyValueIncorrect", "The drives are not ready for this level.", "Drives")

        def create() -> None:
            check()
            self.make_volume(name, level, bays)

        check()
        return self._accept(request, f"create {name}", create)

    def _convert(self, request: Request) -> Reply:
        bays = request.member("PDArray")
        if not isinstance(bays, list) or any(bay not in self.bays or self.bays[bay].state != "NonRAID" for bay in bays):
            raise RefusalError(
                400, "ActionParameterValueNotInList", "Only a NonRAID drive can be converted.", "PDArray"
            )

        def convert() -> None:
            for bay in bays:
                self.bays[bay].state = "Ready"

        return self._accept(request, f"convert {' '.join(bays)}", convert)

    def _delete(self, name: str) -> None:
        if (array := self.volumes.pop(name, None)) is None:
            raise RefusalError(400, "ResourceCannotBeDeleted", "It is a plain disk, or has gone.")
        self.machine.remove_disk(array.disk)
        for bay in array.bays:
            self.bays[bay].state = "Ready"
        self.machine.note(Happening.VOLUME_DELETED, array.name)

    def _accept(self, request: Request, what: str, work: Callable[[], None]) -> Reply:
        offered = _APPLY_TIMES.get(self._maker, [])
        if (when := request.member("@Redfish.OperationApplyTime")) and when not in offered:
            raise RefusalError(400, "PropertyValueNotInList", f"{when} is not offered.", "@Redfish.OperationApplyTime")
        reply = self.machine.components[RaidWork].accept(request, work, (when or next(iter(offered), "")) == "OnReset")
        self.requests.append(what)
        return reply

    def _mark(self) -> str:
        return hashlib.sha256(f"{self.machine.hardware.boot_mac} raid {next(self._made)}".encode()).hexdigest()


def _identified(form: str, name: str) -> Document:
    return {"Identifiers": [{"DurableNameFormat": form, "DurableName": name}]}
