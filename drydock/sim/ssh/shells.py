"""What a BMC's SSH session does: its maker's shell, and the console behind it.

The prompts, commands and keys are those that the ssh-console of github.com/NVIDIA/bare-metal-manager-core expects.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from drydock.sim.components.serial_port import SerialPort


@dataclass(frozen=True, slots=True)
class _Shell:
    prompt: str
    opens: str
    banner: str
    leaves: bytes
    """A pattern for the keys that lead back to the prompt."""
    kills: str | None = None


_SHELLS = {
    "dell": _Shell("racadm>>", "connect com2", "Connected to Serial Device 2. To end type: ^\\\r\n", rb"\x1c"),
    "hpe": _Shell("</>hpiLO-> ", "vsp", "Press 'ESC (' to return to the CLI Session.\r\n", rb"\x1b\("),
    "lenovo": _Shell("system> ", "console 1", "", rb"\x1b\(", kills="console kill 1"),
    "supermicro": _Shell("-> ", "start", "press <Enter>, <Esc>, and then <T> to terminate session\r\n", rb"\r\x1b[Tt]"),
}


class Session:
    """One login. A maker with no shell puts it on the console at once, and any number of those can share that."""

    def __init__(self, port: SerialPort, send: Callable[[bytes], None]) -> None:
        self._port = port
        self._send = send
        self._shell = _SHELLS.get(port.machine.vendor.name)
        self._is_on_console = self._shell is None
        self._position: int | None = None
        self._keys = b""
        self._prompt()

    def show_output(self) -> None:
        if self._is_on_console and self._shell and self._port.holder is not self:
            self._leave()
        if self._is_on_console:
            output, self._position = self._port.output_from(self._position)
            self._send(output)

    def take(self, key: bytes) -> None:
        self._keys = (self._keys + key)[-200:]
        if self._shell and not self._is_on_console:
            self._send(key)
            if key in b"\r\n":
                self._run(self._shell, self._keys.decode(errors="replace").strip())
        elif self._shell and re.search(self._shell.leaves + rb"\Z", self._keys):
            self._leave()
        else:
            self._port.take_in(key)

    def close(self) -> None:
        if self._port.holder is self:
            self._port.holder = None

    def _run(self, shell: _Shell, command: str) -> None:
        self._keys = b""
        self._port.shell_commands.append(command)
        if command == shell.kills:
            self._port.holder = None
        if command == shell.opens and self._port.holder is None:
            self._port.holder, self._is_on_console = self, True
            self._send(f"\n{shell.banner}".encode())
            return
        if command == shell.opens:
            self._send(b"\nThe serial port is in use by another session.")
        self._prompt()

    def _leave(self) -> None:
        self.close()
        self._is_on_console, self._keys = False, b""
        self._prompt()

    def _prompt(self) -> None:
        if self._shell:
            self._send(f"\r\n{self._shell.prompt}".encode())
