"""One boot of a simulated machine: its self-test, its ramdisk and its installed system."""

import hashlib
import http.client
import json
import threading
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from drydock.agent.disks import locate
from drydock.agent.erase.procedure import Erasure
from drydock.agent.link import DismissedError, Link
from drydock.agent.orders import EraseOrder, Evidence, level_of
from drydock.agent.session import OrderError, run_session
from drydock.sim import first_boot, repairs, whole_disks
from drydock.sim.components.loaders import check_loaders
from drydock.sim.drives import Bay, SimulatedDrive
from drydock.sim.faults import Fault
from drydock.sim.log import Happening
from drydock.sim.vendors.vendor import Source, StallError

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

_CALL_SECONDS = 60
_RETRY_SECONDS = 0.5
_REPORT_SECONDS = 0.2
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(slots=True)
class System:
    """What is installed on a machine's disks."""

    hostname: str
    disks: frozenset[str]
    boot_mode: str
    token: str | None = None
    """The installer's, kept until the first boot has been reported."""
    order: Mapping[str, Any] = field(default_factory=dict)


class Boot:
    """From one power-on to the next power-off. To the agent's session, this is the machine."""

    def __init__(self, machine: "SimulatedMachine", power_cut: threading.Event) -> None:
        self._machine = machine
        self._power_cut = power_cut
        self._link = Link(machine.api_url, stop=power_cut)
        self._mode = machine.vendor.boot_mode(machine.board)
        self._has_jumped = False

    def run(self, post_seconds: float, source: Source | StallError) -> None:
        with suppress(DismissedError):
            self._link.pause(post_seconds)
            with self._powered() as machine:
                machine.components.each(lambda part: part.self_test_ended())
            try:
                self._start_from(source)
            except StallError as stall:
                with self._powered() as machine:
                    machine.note(Happening.STALLED, str(stall))

    def _start_from(self, source: Source | StallError) -> None:
        if isinstance(source, StallError):
            raise source
        if self._machine.faults >= {Fault.SECURE_BOOT, Fault.NO_THIRD_PARTY_CA}:
            raise StallError("Secure Boot refuses a loader of the third-party CA")
        if (source is Source.NETWORK and self._is_offered_the_ramdisk()) or (
            source is Source.VIRTUAL_CD and self._can_read_the_cd()
        ):
            with self._powered() as machine:
                machine.running = "ramdisk"
                machine.find_disks()
                machine.note(Happening.BOOTED)
            with suppress(DismissedError):
                run_session(self, self._link)
            if not self._has_jumped:
                self._link.linger()
        else:
            self._boot_the_disk()

    def inventory(self) -> Mapping[str, Any]:
        machine = self._machine
        disks = [disk for _, disk in machine.paths()]
        if machine.vendor.renames_disks:
            disks.sort(key=lambda disk: (len(disk.name), disk.name))
        if Fault.DISK_FAILING in machine.faults:
            disks[0] = repairs.failing(disks[0])
        mode = "uefi" if self._mode == "UEFI" else "bios"
        present: dict[str, object] = {"disks": tuple(disks), "boot_mode": mode}
        if self.is_listening():
            present["nics"] = tuple(nic.model_copy(update={"neighbour": None}) for nic in machine.hardware.nics)
        return machine.hardware.model_copy(update=present).model_dump(mode="json")

    def is_listening(self) -> bool:
        return not self._machine.has_heard_switches.is_set()

    def await_nics(self) -> Sequence[Mapping[str, Any]]:
        while self.is_listening():
            self._link.pause(_REPORT_SECONDS)
        return [nic.model_dump(mode="json") for nic in self._machine.hardware.nics]

    def install(self, order: Mapping[str, Any], link: Link) -> str:
        disks = self._ordered_disks(order)
        if len(disks) < len(order["disks"]):
            raise OrderError("the order lays out two paths to one disk as if they were two disks")
        if order.get("secure_boot") or Fault.SECURE_BOOT in self._machine.faults:
            check_loaders(order, self._machine.faults)
        if "whole_disk" in order:
            whole_disks.check_image(order, link)
        else:
            _check_image(order["image"], link)
        with self._writing(order, link, "writing the image") as machine:
            machine.installs += 1
            machine.mark(disks, blank=False)
            machine.note(Happening.INSTALL_BEGUN)
        written: list[str] = []
        seconds = machine.install_seconds
        with link.sending_log(lambda: "\n".join(written)):
            for tenth in range(10) if seconds else ():
                written.append(f"Writing the image: {tenth * 10}%")
                link.pause(seconds / 10)
        if Fault.INSTALL_FAILS in machine.faults:
            raise OrderError("simulated fault: input/output error while writing the image", "The disk is simulated.")
        with self._powered():
            self._check_disks(order)
            machine.system = System(order["hostname"], disks, self._mode, link.token, order)
            if "whole_disk" in order:
                bay = self._bays_of(order)[order["whole_disk"]["disk"]]
                machine.whole_disks[bay] = order
                link.warnings += whole_disks.twin_warnings(machine.whole_disks, bay)
            machine.board.has_new_boot_entry = self._mode == "UEFI"
            machine.note(Happening.INSTALL_DONE)
        if order.get("kexec") and Fault.KEXEC_LOCKED_DOWN in machine.faults:
            link.warnings.append("kexec could not load the new kernel, so the firmware starts it: simulated lockdown")
        elif order.get("kexec"):
            link.result = {"kexec": True}
        return f"Simulated an install on {', '.join(sorted(disks))}."

    def erase(self, order: EraseOrder, link: Link) -> str:
        disks = self._ordered_disks(order)

        def begin_writing() -> None:
            with self._writing(order, link, "erasing the disks") as machine:
                machine.erases += 1
                machine.mark(disks, blank=True)
                machine.numbering = None
                machine.note(Happening.ERASED)

        bays = {bay: self._bay(bay) for bay in disks}
        drives = [
            SimulatedDrive(disk["name"], self._machine.disks[bay], bays[bay])
            for disk, bay in zip(order["disks"], self._bays_of(order), strict=True)
        ]
        erasure = Erasure(drives, partial(link.report, "progress"), _REPORT_SECONDS)
        if erased := erasure.run(level_of(order), begin_writing):
            link.result = Evidence(disks=erased, raid_controllers=[], unwritable=[])
        return f"Simulated erasing {', '.join(sorted(disks))}."

    def open_ssh(self, keys: list[str]) -> str:
        with self._powered() as machine:
            machine.ramdisk_keys = list(keys)
            return repairs.made_up_login(machine.hardware, machine.boots)

    def rescue(self) -> str:
        return "Simulated a rescue."

    def jump(self) -> None:
        self._has_jumped = True
        if Fault.KEXEC_HANGS in self._machine.faults:
            raise StallError("the new kernel hangs after kexec")
        self._boot_the_disk()

    def power_off(self) -> None:
        with self._powered() as machine:
            machine.power_off()

    def _bay(self, name: str) -> Bay:
        def note_erased() -> None:
            with self._powered() as machine:
                machine.note(Happening.DRIVE_ERASED, name)

        return Bay({}, self._machine.faults, self._machine.erase_seconds, self._link.pause, note_erased)

    @contextmanager
    def _powered(self) -> Iterator["SimulatedMachine"]:
        with self._machine.lock:
            self._link.pause(0)
            yield self._machine

    @contextmanager
    def _writing(self, order: Mapping[str, Any], link: Link, message: str) -> Iterator["SimulatedMachine"]:
        with self._powered() as machine:
            machine.note(Happening.WRITE_ASKED)
        link.begin_writing(message)
        with self._powered() as machine:
            self._check_disks(order)
            yield machine

    def _ordered_disks(self, order: Mapping[str, Any]) -> frozenset[str]:
        self._machine.orders.append(order)
        return self._check_disks(order)

    def _check_disks(self, order: Mapping[str, Any]) -> frozenset[str]:
        """Return the bays of the ordered disks. A disk can be pulled at any moment, so each write checks again."""
        return frozenset(self._bays_of(order))

    def _bays_of(self, order: Mapping[str, Any]) -> list[str]:
        paths = self._machine.paths()
        bays = {disk.name: bay for bay, disk in paths}
        names = locate(order["disks"], [disk.model_dump(mode="json") for _, disk in paths])
        return [bays[name] for name in names]

    def _is_offered_the_ramdisk(self) -> bool:
        hardware = self._machine.hardware
        query = urlencode({"mac": hardware.boot_mac, "uuid": hardware.uuid, "serial": hardware.serial})
        script = self._call(urllib.request.Request(f"{self._link.url}/boot/ipxe?{query}"))
        return any(line.split()[:1] == [b"kernel"] for line in script.splitlines())

    def _can_read_the_cd(self) -> bool:
        url = self._machine.cd()
        return bool(url and self._call(urllib.request.Request(url, headers={"Range": "bytes=0-2047"})))

    def _boot_the_disk(self) -> None:
        with self._powered() as machine:
            system = machine.system
            if system is None:
                return
            if not self._has_jumped:
                machine.vendor.check_loader(machine.board, system.boot_mode)
            machine.running = "system"
            machine.note(Happening.BOOTED)
        if not (token := system.token and first_boot.token_in(system.order, system.token)):
            return
        link, is_well = Link(self._link.url, token, self._power_cut), True
        with suppress(DismissedError):
            is_well = first_boot.report(system.order, link, machine.faults, machine.host_key)
        if is_well and (signals := system.order.get("signals")):
            body: dict[str, object] = {"status": "Success"}
            if Fault.BOOT_ACTION_FAILS in machine.faults:
                body = {"status": "Failure", "details": [{"message": "simulated fault", "error": True}]}
            headers = {"X-Bootaction-Key": signals["key"], "Content-Type": "application/json"}
            for action in signals["actions"]:
                self._call(urllib.request.Request(signals["url"] + action["id"], json.dumps(body).encode(), headers))
        with self._powered():
            system.token = None

    def _call(self, request: urllib.request.Request) -> bytes:
        """Keep trying while the service is away. A refusal gives an empty body."""
        self._link.pause(0)
        while True:
            try:
                with _OPENER.open(request, timeout=_CALL_SECONDS) as response:
                    return bytes(response.read())
            except urllib.error.HTTPError as error:
                error.close()
                if error.code < 500:
                    return b""
            except (OSError, http.client.HTTPException):
                pass
            self._link.pause(_RETRY_SECONDS)


def _check_image(image: Mapping[str, str], link: Link) -> None:
    while True:
        try:
            with link.download(image["path"]) as response:
                digest = hashlib.sha256(response.read()).hexdigest()
            break
        except urllib.error.HTTPError as error:
            error.close()
            if error.code < 500:
                raise OrderError(f"cannot download the image: HTTP {error.code}") from error
        except (OSError, http.client.HTTPException):
            pass
        link.pause(_RETRY_SECONDS)
    if digest != image["sha256"]:
        raise OrderError(f"the image's SHA-256 is {digest}, not {image['sha256']}")
