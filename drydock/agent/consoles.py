"""Shows the agent's messages on the screen and on every serial port.

The kernel gives a program's output only to the last `console=` of its command line (Linux,
Documentation/admin-guide/serial-console.rst). Operators watch the BMC's screen, or its serial line on any port.
"""

import io
import os
import termios
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from drydock.agent.hardware import SYS, read

_NO_UART = "0"


class Consoles(io.TextIOBase):
    """A text stream that writes to several terminals. One that does not keep up loses text, and delays nothing."""

    def __init__(self, descriptors: Sequence[int]) -> None:
        self._descriptors = descriptors

    def write(self, text: str) -> int:
        for descriptor in self._descriptors:
            with suppress(OSError):
                os.write(descriptor, text.encode(errors="replace"))
        return len(text)


def open_consoles(sys: Path = SYS, dev: Path = Path("/dev")) -> Consoles | None:
    """Return None if no terminal can be opened."""
    of_kernel = (read(sys / "class/tty/console/active") or "").split()
    ports = [port.name for port in sorted(sys.glob("class/tty/ttyS*")) if read(port / "type") != _NO_UART]
    descriptors = []
    for name in dict.fromkeys(["tty0", *of_kernel, *ports]):
        with suppress(OSError, termios.error):
            descriptors.append(os.open(dev / name, os.O_WRONLY | os.O_NOCTTY | os.O_NONBLOCK))
            if name in ports and name not in of_kernel:
                _set_line(descriptors[-1])
    return Consoles(descriptors) if descriptors else None


def _set_line(descriptor: int) -> None:
    """A port that is not the kernel's console starts at 9600 baud. Make it 115200, 8N1, with no flow control."""
    characters = termios.tcgetattr(descriptor)[-1]
    output, control = termios.OPOST | termios.ONLCR, termios.CS8 | termios.CLOCAL
    termios.tcsetattr(
        descriptor, termios.TCSANOW, [0, output, control, 0, termios.B115200, termios.B115200, characters]
    )
