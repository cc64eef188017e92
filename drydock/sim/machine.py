"""One simulated machine: its power, its parts and what its disks hold. `boot` has what runs on it."""

import hashlib
import random
import threading
import time
from collections.abc import Mapping
from typing import Any

from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Inventory, PowerState
from drydock.sim import first_boot, repairs
from drydock.sim.board import ENABLED, MODE, TARGET, Board
from drydock.sim.boot import Boot, System
from drydock.sim.components.catalogue import COMPONENTS
from drydock.sim.components.component import Components
from drydock.sim.faults import Fault
from drydock.sim.hardware import disk_names
from drydock.sim.kernel_disks import Numbering, list_paths
from drydock.sim.log import Content, Entry, Happening, Running
from drydock.sim.vendors.vendor import Source, StallError, Vendor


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
        self.has_heard_switches = threading.Event()
        """While this is clear, a ramdisk is still listening for its NICs' neighbours."""
        self.has_heard_switches.set()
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
        """How often its firmware has started. A jump with kexec is no start."""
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
        self.api_url = api_url
        self._foreign_disks: set[str] = set()
        self._replacements = 0
        self.numbering: Numbering | None = None
        self._choices = random.Random(hardware.uuid)
        self.system: System | None = None
        self.lock = threading.RLock()
        self._power_cut = threading.Event()
        self.components = Components((kind(self) for kind in COMPONENTS), self.lock)
        self.note(Happening.MADE)

    @property
    def hostname(self) -> str | None:
        """That of the system on its disks, if they hold one."""
        system = self.system
        return system.hostname if system else None

    @property
    def runs_talos(self) -> bool:
        system = self.system
        return bool(self.running == "system" and system and first_boot.is_talos(system.order))

    def note(self, what: Happening, detail: str = "", address: str | None = None) -> None:
        """Add to `log`."""
        with self.lock:
            disks = {disk.serial or name: self._content_of(disk) for name, disk in self.disks.items()}
            self.log.append(Entry(time.time(), what, detail, address, self.power, self.running, self.hostname, disks))

    def load_foreign_system(self, hostname: str = "foreign", running: bool = True) -> None:
        """Fill every disk with a system that someone else installed. No counter moves."""
        with self.lock:
            self._power_cut.set()
            self._power_cut = threading.Event()
            self.mark(frozenset(self.disks), blank=False)
            self._foreign_disks = set(self.disks)
            self.system = System(hostname, frozenset(self.disks), self.vendor.boot_mode(self.board))
            self.board.is_on, self.board.has_new_boot_entry, self.board.self_test_ends = running, False, 0.0
            self.power = PowerState.ON if running else PowerState.OFF
            self.running = "system" if running else "nothing"
            self.note(Happening.INSTALLED_BY_HAND)

    def replace_disk(self, name: str, blank: bool = True) -> None:
        """Put another disk of the same size in its bay. A system that was on the old one is lost, and crashes."""
        with self.lock:
            if name not in self.disks:
                raise DrydockError(f"the machine has no disk {name!r}: choose from {', '.join(self.disks)}")
            self._replacements += 1
            mark = hashlib.sha256(f"{self.hardware.uuid} {self._replacements}".encode()).hexdigest()
            marks = {"serial": f"SIMD{mark[:12].upper()}", "wwn": f"0x5{mark[:15]}"}
            self.disks = self.disks | {name: self.disks[name].model_copy(update=marks)}
            self.mark(frozenset([name]), blank)
            self._foreign_disks.add(name)
            self._crash_if_lost()
            self.note(Happening.DISK_REPLACED, name)

    def add_disk(self, disk: Disk) -> str:
        """Show the kernel another disk, as a RAID controller does for a new volume. Return its bay."""
        with self.lock:
            name = next(name for name in disk_names() if name not in self.disks)
            self.disks, self.numbering = self.disks | {name: disk.model_copy(update={"name": name})}, None
            return name

    def remove_disk(self, name: str) -> None:
        """Take a disk away. A system that was on it is lost, and crashes."""
        with self.lock:
            self.mark(frozenset([name]), blank=True)
            self.disks = {bay: disk for bay, disk in self.disks.items() if bay != name}
            self._crash_if_lost()

    def _crash_if_lost(self) -> None:
        if self.running == "system" and self.system is None:
            self._power_cut.set()
            self.running = "firmware"

    def remove_dimm(self, slot: str | None = None) -> None:
        """Take a memory module out, by default the last. The next boot of the ramdisk reports that."""
        with self.lock:
            self.hardware = repairs.without_dimm(self.hardware, slot)

    def replace_board(self) -> None:
        """Give it another UUID, serial number and MACs, and keep its disks. That leaves it off."""
        with self.lock:
            self.power_off()
            self.hardware = repairs.with_new_board(self.hardware, self.vendor.usb_nic_mac)

    def power_on(self) -> None:
        with self.lock:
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
                boot = Boot(self, self._power_cut)
                threading.Thread(target=boot.run, args=(post_seconds, source), name="sim-machine", daemon=True).start()

    def power_off(self) -> None:
        with self.lock:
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
            with self.lock:
                if not power_cut.is_set():
                    self.power_off()

        with self.lock:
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
        return url.startswith(f"{self.api_url}/")

    def finish_tasks(self) -> None:
        """Let the BMC carry out the tasks that are due."""
        with self.lock:
            self.board.tasks.catch_up()

    def paths(self) -> list[tuple[str, Disk]]:
        """Return what the ramdisk's kernel lists, with each entry's bay."""
        numbering = self.numbering or Numbering()
        return [(bay, numbering.of(disk)) for bay, disk in list_paths(self.disks, self.vendor.has_second_path)]

    def find_disks(self) -> None:
        """A new or erased machine counts its disks as the design does, since its author wrote down what they saw."""
        if self.numbering and self.vendor.renames_disks:
            disks = [disk for _, disk in list_paths(self.disks, self.vendor.has_second_path)]
            self.numbering = self.numbering.reshuffled(disks, self._choices)
        else:
            self.numbering = Numbering()

    def _choose_source(self) -> Source | StallError:
        self.board.tasks.catch_up()
        try:
            source = self.vendor.choose_source(self.board)
        except StallError as stall:
            return stall
        finally:
            self.board.has_new_boot_entry = False
        if source is Source.VIRTUAL_CD and not self.cd():
            source = Source.BOOT_ORDER
        return Source.NETWORK if source is Source.BOOT_ORDER and self.system is None else source

    def cd(self) -> str | None:
        drives = (drive.id for drive in self.vendor.drives if "CD" in drive.media_types)
        return next(filter(None, map(self.board.images.get, drives)), None)

    def _content_of(self, disk: Disk) -> Content:
        if disk.blank:
            return "blank"
        return "foreign" if disk.name in self._foreign_disks else "drydock"

    def mark(self, names: frozenset[str], blank: bool) -> None:
        self._foreign_disks -= names
        self.whole_disks = {bay: order for bay, order in self.whole_disks.items() if bay not in names}
        self.disks = {
            name: disk.model_copy(update={"blank": blank}) if name in names else disk
            for name, disk in self.disks.items()
        }
        if self.system and self.system.disks & names:
            self.system = None
