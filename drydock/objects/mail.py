"""The stored mailbox through which a booting machine and its task's steps talk."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

from pydantic import BaseModel, ConfigDict

from drydock.objects.identity import Identity

Inbox = Mapping[str, Mapping[str, Any]]
"""The latest message of each kind."""


@dataclass(frozen=True, slots=True)
class Sighting:
    """A machine that booted from the network and belongs to no node."""

    key: str
    details: Mapping[str, Any]
    last_seen: float


@dataclass(frozen=True, slots=True)
class Ramdisk:
    """The last boot of a node's machine into the ramdisk. It is forgotten once the machine is seen to be off."""

    last_seen: float
    """When its agent last called."""
    may_have_written: bool
    known_host: str | None = None
    """Only for a rescued machine that came back by itself: its address and host key, or "" until it gives them."""


@dataclass(frozen=True, slots=True)
class Standby:
    """How things stand for a ramdisk that waits for a task."""

    is_expected: bool
    """Whether a task has opened the node's mailbox, and no machine has answered yet."""
    seconds_left: float | None
    """Of the time for which it is kept. Negative once that has passed, and None if it is not kept."""
    is_held: bool
    """Whether a lock, a task or a firmware update needs the power to stay as it is."""


class Admission(Enum):
    """Whether a booting machine may use a node's mailbox, or why not."""

    ADMITTED = auto()
    NOT_EXPECTED = auto()
    ALREADY_TAKEN = auto()


class BootedMachine(BaseModel):
    """What a machine that boots from the network says of itself. Anybody can say anything."""

    model_config = ConfigDict(frozen=True)

    identity: Identity
    macs: tuple[str, ...]
    """Those of all the NICs that it named, also the ones that identify no machine."""
    bmc_address: str | None = None
    is_complete: bool = True
    """False for what iPXE says: it names only the NIC that it uses, and cannot ask the BMC."""


def sighting_key(identity: Identity, boot_mac: str | None = None) -> str | None:
    """Return the key under which iPXE and the agent list the same machine. A UUID alone may be a whole batch's."""
    if identity.uuid and identity.serial:
        return ", ".join(sorted(Identity.of(identity.uuid, identity.serial).keys))
    return min(Identity.of(macs=[boot_mac]).keys or identity.keys, default=None)
