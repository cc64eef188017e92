"""The optional ability to ask a machine's system to shut down."""

from typing import Protocol, runtime_checkable

from drydock.objects.site import Bmc


@runtime_checkable
class Shutdown(Protocol):
    """An optional ability of an OOB driver: a short press of the power button."""

    def request_shutdown(self, bmc: Bmc) -> None:
        """Return without waiting. The system may ignore it. A machine that is off stays off, and that succeeds."""
