"""The optional ability to open a machine's serial console."""

from typing import Protocol, runtime_checkable

from drydock.drivers.abilities import changes_nothing
from drydock.objects.site import Bmc


class ConsoleSession(Protocol):
    """An open serial console. One thread uses it. Once it has ended, `read` and `write` raise a TransientError."""

    def read(self, seconds: float) -> bytes:
        """Return what the machine has written, or nothing if it writes nothing for that long."""

    def write(self, text: str) -> None:
        """Send keys to the machine. None of them may reach the BMC itself, or the program that holds the session."""

    def close(self) -> None: ...


@runtime_checkable
class SerialConsole(Protocol):
    """An optional ability of an OOB driver."""

    @changes_nothing
    def open_console(self, bmc: Bmc, take_over: bool) -> ConsoleSession:
        """Return once the console is open. With `take_over`, end another's session if that is in the way."""
