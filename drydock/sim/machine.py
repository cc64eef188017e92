"""One simulated machine: its power, firmware, ramdisk and installed system."""

import hashlib
import http.client
import json
import random
import threading
import time
import urllib.error
import urllib.request
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any
from urllib.parse import urlencode

from drydock.agent.disks import locate
from drydock.agent.erase.procedure import Erasure
from drydock.agent.link import DismissedError, Link
from drydock.agent.orders import EraseOrder, Evidence, level_of
from drydock.agent.session import OrderError, run_session
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Inventory, PowerState
from drydock.sim import first_boot, repairs, whole_disks
from drydock.sim.board import ENABLED, MODE, TARGET, Board
from drydock.sim.components.catalogue import COMPONENTS
from drydock.sim.components.component import Components
from drydock.sim.drives import Bay, SimulatedDrive
from drydock.sim.faults import Fault
from drydock.sim.hardware import disk_names
from drydock.sim.kernel_disks import Numbering, list_paths
from drydock.sim.loaders import check_loaders
from drydock.sim.log import Content, Entry, Happening, Running
from drydock.sim.vendors.vendor import Source, StallError, Vendor

_CALL_SECONDS = 60
_RETRY_SECONDS = 0.5
_REPORT_SECONDS = 0.2
_OPENER = urllib.request.build_opener(urllib.request.ProxyHandler({}))


@dataclass(slots=True)
class _System:
    hostname: str
    disks: frozenset[str]
    boot_mode: str
    token: str | None = None
    """The installer's, kept until the first boot has been reported."""
    order: Mapping[str, Any] = field(default_factory=dict)


class SimulatedMachine:
    """Starts off and blank. Tests read the counters and may change `faults` at any time."""

    def __init__(
        self,
        hardware: Inventory,
        api_url: str,
        install_seconds: float = 0.0,
        vendor: Vendor | None = None,
        post_seconds: float = 0.0,
    ) -> None:
        self.vendor = vendor or Vendor()
        self.hardware = self.vendor.build(hardware)
        self.post_seconds = post_seconds
        self.install_seconds = install_seconds
        self.erase_seconds = 0.0
        """How long each drive takes to be overwritten or purged."""
        self.shutdown_seconds = 0.0
        self.faults: set[Fault] = set()
        self.host_key = ""
        """What its system reports. With none, the service never tries SSH on the design's real address."""
        self.disks: dict[str, Disk] = {disk.name: disk for disk in self.hardware.disks}
        """By bay, which is the name that the disk has at the first boot."""
        self.power = PowerState.OFF
        self.running: Running = "nothing"
        mode = "UEFI" if hardware.boot_mode == "uefi" else "Legacy"
        self.boot_override = {TARGET: "None", ENABLED: "Disabled", MODE: mode}
        self.board = Board(mode, self.boot_override)
        self.boots = 0
        self.power_changes = 0
        self.installs = 0
        """Counted when the first byte is written, like `erases`, so a broken-off install counts."""
        self.erases = 0
        self.orders: list[Mapping[str, Any]] = []
        self.whole_disks: dict[str, Mapping[str, Any]] = {}
        """By bay, the order of the whole-disk image that it holds."""
        self.ramdisk_keys: list[str] = []
        """The SSH keys that its ramdisk was last told to let in. Nothing listens."""
        self.log: list[Entry] = []
        self._api_url = api_url
        self._foreign_disks: set[str] = set()
        self._replacements = 0
        self._numbering: Numbering | None = None
        self._choices = random.Random(hardware.uuid)
        self._system: _System | None = None
        self._lock = threading.RLock()
        self._power_cut = threading.Event()
        self.components = Components((kind(self) for kind in COMPONENTS), self._lock)
        self.note(Happening.MADE)

    @property
    def hostname(self) -> str | None:
        """That of the system on its disks, if they hold one."""
        system = self._system
        return system.hostname if system else None

    @property
    def runs_talos(self) -> bool:
        system = self._system
        return bool(self.running == "system" and system and first_boot.is_talos(system.order))

    def note(self, what: Happening, detail: str = "", address: str | None = None) -> None:
        """Add to `log`."""
        with self._lock:
            disks = {disk.serial or name: self._content_of(disk) for name, disk in self.disks.items()}
            self.log.append(Entry(time.time(), what, detail, address, self.power, self.running, self.hostname, disks))

    def load_foreign_system(self, hostname: str = "foreign", running: bool = True) -> None:
        """Fill every disk with a system that someone else installed. No counter moves."""
        with self._lock:
            self._power_cut.set()
            self._power_cut = threading.Event()
            self._mark(frozenset(self.disks), blank=False)
            self._foreign_disks = set(self.disks)
            self._system = _System(hostname, frozenset(self.disks), self.vendor.boot_mode(self.board))
            self.board.is_on, self.board.has_new_boot_entry, self.board.self_test_ends = running, False, 0.0
            self.power = PowerState.ON if running else PowerState.OFF
            self.running = "system" if running else "nothing"
            self.note(Happening.INSTALLED_BY_HAND)

    def replace_disk(self, name: str, blank: bool = True) -> None:
        """Put another disk of the same size in its bay. A system that was on the old one is lost, and crashes."""
        with self._lock:
            if name not in self.disks:
                raise DrydockError(f"the machine has no disk {name!r}: choose from {', '.join(self.disks)}")
            self._replacements += 1
            mark = hashlib.sha256(f"{self.hardware.uuid} {self._replacements}".encode()).hexdigest()
            marks = {"serial": f"SIMD{mark[:12].upper()}", "wwn": f"0x5{mark[:15]}"}
            self.disks = self.disks | {name: self.disks[name].model_copy(update=marks)}
            self._mark(frozenset([name]), blank)
            self._foreign_disks.add(name)
            self._crash_if_lost()
            self.note(Happening.DISK_REPLACED, name)

    def add_disk(self, disk: Disk) -> str:
        """Show the kernel another disk, as a RAID controller does for a new volume. Return its bay."""
        with self._lock:
            name = next(name for name in disk_names() if name not in self.disks)
            self.disks, self._numbering = self.disks | {name: disk.model_copy(update={"name": name})}, None
            return name

    def remove_disk(self, name: str) -> None:
        """Take a disk away. A system that was on it is lost, and crashes."""
        with self._lock:
            self._mark(frozenset([name]), blank=True)
            self.disks = {bay: disk for bay, disk in self.disks.items() if bay != name}
            self._crash_if_lost()

    def _crash_if_lost(self) -> None:
        if self.running == "system" and self._system is None:
            self._power_cut.set()
            self.running = "firmware"

    def remove_dimm(self, slot: str | None = None) -> None:
        """Take a memory module out, by default the last. The next boot of the ramdisk reports that."""
        with self._lock:
            self.hardware = repairs.without_dimm(self.hardware, slot)

    def replace_board(self) -> None:
        """Give it another UUID, serial number and MACs, and keep its disks. That leaves it off."""
        with self._lock:
            self.power_off()
            self.hardware = repairs.with_new_board(self.hardware, self.vendor.usb_nic_mac)

    def power_on(self) -> None:
        with self._lock:
            if self.power is PowerState.ON:
                return
            self.power, self.running = PowerState.ON, "firmware"
            self.power_changes += 1
            self.boots += 1
            post_seconds = self.post_seconds * self.vendor.self_tests()
            self.board.is_on, self.board.self_test_ends = True, time.monotonic() + post_seconds
            source = self._choose_source()
            self._power_cut = threading.Event()
            self.note(Happening.POWERED_ON)
            self.components.each(lambda part: part.powered_on())
            if Fault.NEVER_BOOTS not in self.faults:
                boot = _Boot(self, self._power_cut)
                threading.Thread(target=boot.run, args=(post_seconds, source), name="sim-machine", daemon=True).start()

    def power_off(self) -> None:
        with self._lock:
            self._power_cut.set()
            was_on = self.power is PowerState.ON
            self.power, self.running = PowerState.OFF, "nothing"
            if was_on:
                self.board.is_on, self.board.switched_off_at = False, time.monotonic()
                self.power_changes += 1
                self.note(Happening.POWERED_OFF)
                self.components.each(lambda part: part.powered_off())

    def press_power_button(self) -> None:
        """A system shuts down within `shutdown_seconds`, and firmware at once. Nothing in the ramdisk listens."""

        def shut_down(power_cut: threading.Event) -> None:
            power_cut.wait(self.shutdown_seconds)
            with self._lock:
                if not power_cut.is_set():
                    self.power_off()

        with self._lock:
            if self.running == "ramdisk" or Fault.IGNORES_SHUTDOWN in self.faults:
                return
            if self.running == "system" and self.shutdown_seconds:
                threading.Thread(target=shut_down, args=(self._power_cut,), name="sim-shutdown", daemon=True).start()
            else:
                self.power_off()

    def halt(self) -> None:
        """Stop calling the service, and leave the state as it is for whoever wants to look."""
        self._power_cut.set()

    def can_reach(self, url: str) -> bool:
        """The simulated network leads to the service and nowhere else."""
        return url.startswith(f"{self._api_url}/")

    def finish_tasks(self) -> None:
        """Let the BMC carry out the tasks that are due."""
        with self._lock:
            self.board.tasks.catch_up()

    def _paths(self) -> list[tuple[str, Disk]]:
        """Return what the ramdisk's kernel lists, with each entry's bay."""
        numbering = self._numbering or Numbering()
        return [(bay, numbering.of(disk)) for bay, disk in list_paths(self.disks, self.vendor.has_second_path)]

    def _find_disks(self) -> None:
        """A new or erased machine counts its disks as the design does, since its author wrote down what they saw."""
        if self._numbering and self.vendor.renames_disks:
            disks = [disk for _, disk in list_paths(self.disks, self.vendor.has_second_path)]
            self._numbering = self._numbering.reshuffled(disks, self._choices)
        else:
            self._numbering = Numbering()

    def _choose_source(self) -> Source | StallError:
        self.board.tasks.catch_up()
        try:
            source = self.vendor.choose_source(self.board)
        except StallError as stall:
            return stall
        finally:
            self.board.has_new_boot_entry = False
        if source is Source.VIRTUAL_CD and not self._cd():
            source = Source.BOOT_ORDER
        return Source.NETWORK if source is Source.BOOT_ORDER and self._system is None else source

    def _cd(self) -> str | None:
        drives = (drive.id for drive in self.vendor.drives if "CD" in drive.media_types)
        return next(filter(None, map(self.board.images.get, drives)), None)

    def _content_of(self, disk: Disk) -> Content:
        if disk.blank:
            return "blank"
        return "foreign" if disk.name in self._foreign_disks else "drydock"

    def _mark(self, names: frozenset[str], blank: bool) -> None:
        self._foreign_disks -= names
        self.whole_disks = {bay: order for bay, order in self.whole_disks.items() if bay not in names}
        self.disks = {
            name: disk.model_copy(update={"blank": blank}) if name in names else disk
            for name, disk in self.disks.items()
        }
        if self._system and self._system.disks & names:
            self._system = None


class _Boot:
    """From one power-on to the next power-off. To the agent's session, this is the machine."""

    def __init__(self, machine: SimulatedMachine, power_cut: threading.Event) -> None:
        self._machine = machine
        self._power_cut = power_cut
        self._link = Link(machine._api_url, stop=power_cut)
        self._mode = machine.vendor.boot_mode(machine.board)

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
                machine._find_disks()
                machine.note(Happening.BOOTED)
            with suppress(DismissedError):
                run_session(self, self._link)
            self._link.linger()
        else:
            self._boot_the_disk()

    def inventory(self) -> Mapping[str, Any]:
        machine = self._machine
        disks = [disk for _, disk in machine._paths()]
        if machine.vendor.renames_disks:
            disks.sort(key=lambda disk: (len(disk.name), disk.name))
        if Fault.DISK_FAILING in machine.faults:
            disks[0] = repairs.failing(disks[0])
        mode = "uefi" if self._mode == "UEFI" else "bios"
        present = {"disks": tuple(disks), "boot_mode": mode}
        return machine.hardware.model_copy(update=present).model_dump(mode="json")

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
            machine._mark(disks, blank=False)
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
            machine._system = _System(order["hostname"], disks, self._mode, link.token, order)
            if "whole_disk" in order:
                bay = self._bays_of(order)[order["whole_disk"]["disk"]]
                machine.whole_disks[bay] = order
                link.warnings += whole_disks.twin_warnings(machine.whole_disks, bay)
            machine.board.has_new_boot_entry = self._mode == "UEFI"
            machine.note(Happening.INSTALL_DONE)
        return f"Simulated an install on {', '.join(sorted(disks))}."

    def erase(self, order: EraseOrder, link: Link) -> str:
        disks = self._ordered_disks(order)

        def begin_writing() -> None:
            with self._writing(order, link, "erasing the disks") as machine:
                machine.erases += 1
                machine._mark(disks, blank=True)
                machine._numbering = None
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

    def _bay(self, name: str) -> Bay:
        def note_erased() -> None:
            with self._powered() as machine:
                machine.note(Happening.DRIVE_ERASED, name)

        return Bay({}, self._machine.faults, self._machine.erase_seconds, self._link.pause, note_erased)

    @contextmanager
    def _powered(self) -> Iterator[SimulatedMachine]:
        with self._machine._lock:
            self._link.pause(0)
            yield self._machine

    @contextmanager
    def _writing(self, order: Mapping[str, Any], link: Link, message: str) -> Iterator[SimulatedMachine]:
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
        paths = self._machine._paths()
        bays = {disk.name: bay for bay, disk in paths}
        names = locate(order["disks"], [disk.model_dump(mode="json") for _, disk in paths])
        return [bays[name] for name in names]

    def _is_offered_the_ramdisk(self) -> bool:
        hardware = self._machine.hardware
        query = urlencode({"mac": hardware.boot_mac, "uuid": hardware.uuid, "serial": hardware.serial})
        script = self._call(urllib.request.Request(f"{self._link.url}/boot/ipxe?{query}"))
        return any(line.split()[:1] == [b"kernel"] for line in script.splitlines())

    def _can_read_the_cd(self) -> bool:
        url = self._machine._cd()
        return bool(url and self._call(urllib.request.Request(url, headers={"Range": "bytes=0-2047"})))

    def _boot_the_disk(self) -> None:
        with self._powered() as machine:
            system = machine._system
            if system is None:
                return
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
