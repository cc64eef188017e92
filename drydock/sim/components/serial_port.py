"""A machine's serial port, and what its firmware, ramdisk and system print on it."""

import threading
from typing import TYPE_CHECKING

from drydock.sim.components.component import Component
from drydock.sim.faults import Fault
from drydock.sim.log import Entry, Happening
from drydock.sim.messages import Document

if TYPE_CHECKING:
    from drydock.sim.machine import SimulatedMachine

_SAYS = {
    Happening.POWERED_ON: "\x1b[2J\x1b[1;1H\x1b[1mSimulated firmware\x1b[0m\x1b[2;1HRunning the self-test\r\n",
    Happening.INSTALL_BEGUN: "drydock: Writing the disks\r\n",
    Happening.INSTALL_DONE: "drydock: the order has ended\r\n",
    Happening.ERASED: "drydock: Erasing the disks\r\n",
}


class SerialPort(Component):
    """The machine's end of the serial line. A running machine echoes what is typed, and runs none of it."""

    def __init__(self, machine: "SimulatedMachine") -> None:
        super().__init__(machine)
        self.typed = bytearray()
        self.shell_commands: list[str] = []
        """What was entered at the BMC's own prompt."""
        self.ssh_port = 0
        self.ssh_logins = 0
        self.holder: object | None = None
        """The one session that has the console. Setting it to None throws that back to the BMC's prompt."""
        self._output = bytearray()
        self._screen_starts = 0
        self._entries_shown = 0
        self._lock = threading.RLock()

    def members(self, path: str) -> Document:
        """Dell, HPE and Lenovo do not say where their console is, and AMI has none over SSH."""
        vendor = self.machine.vendor
        if path != vendor.system_path or vendor.name not in ("plain", "openbmc", "supermicro") or not self.ssh_port:
            return {}
        ssh = {"ServiceEnabled": True, "Port": self.ssh_port, "SharedWithManagerCLI": vendor.name == "supermicro"}
        entry = {"ConsoleEntryCommand": "cd system1/sol1; start"} if vendor.name == "supermicro" else {}
        return {"SerialConsole": {"SSH": ssh | entry}}

    def write_out(self, data: bytes) -> None:
        """Have the machine print this."""
        with self._lock:
            self._catch_up()
            self._output += data

    def output_from(self, position: int | None) -> tuple[bytes, int]:
        """Return the output and its end. None stands for the last power-on: a simulated boot is over in a moment."""
        with self._lock:
            self._catch_up()
            return bytes(self._output[self._screen_starts if position is None else position :]), len(self._output)

    def take_in(self, keys: bytes) -> None:
        self.typed += keys
        if self.machine.running in ("ramdisk", "system"):
            self.write_out(keys.replace(b"\r", f"\r\n{_prompt(self.machine.log[-1])}".encode()))

    def _catch_up(self) -> None:
        for entry in self.machine.log[self._entries_shown :]:
            self._entries_shown += 1
            if entry.what in (Happening.POWERED_ON, Happening.POWERED_OFF):
                self._screen_starts = len(self._output)
            self._output += self._text_for(entry).encode()

    def _text_for(self, entry: Entry) -> str:
        if entry.what is Happening.POWERED_ON and Fault.NEVER_BOOTS in self.machine.faults:
            return f"{_SAYS[entry.what]}No bootable device was found\r\n"
        if entry.what is Happening.STALLED:
            return f"{entry.detail}\r\n"
        if entry.what in (Happening.BOOTED, Happening.INSTALLED_BY_HAND) and entry.running != "nothing":
            return f"Booting the {entry.running}\r\n{_prompt(entry)}"
        return _SAYS.get(entry.what, "")


def _prompt(entry: Entry) -> str:
    return f"{entry.hostname} login: " if entry.running == "system" else ""
