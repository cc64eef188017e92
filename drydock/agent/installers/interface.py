"""What the agent asks of an installer, and what it gives one."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from drydock.agent.link import Link
from drydock.agent.orders import InstallOrder
from drydock.agent.shell import Shell


@dataclass(frozen=True, slots=True)
class Job:
    """One install order, with the means to carry it out."""

    order: InstallOrder
    shell: Shell
    link: Link
    progress: Callable[[str], None]
    """Tells the service what is being done. It raises DismissedError if the task no longer wants the install."""


class Installer(Protocol):
    """Puts one kind of image on a machine. The agent asks the service for leave to write between the two calls."""

    def prepare(self) -> None:
        """Fetch the image, and raise for whatever can be known to fail. This changes no disk."""

    def write(self) -> None:
        """Write the system and make it bootable. Nothing is left mounted, since the BMC cuts the power next."""
