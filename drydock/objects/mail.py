"""The stored mailbox through which a booting machine and its task's steps talk."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import Enum, auto
from typing import Any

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


class Admission(Enum):
    """Whether a booting machine may use a node's mailbox, or why not."""

    ADMITTED = auto()
    NOT_EXPECTED = auto()
    ALREADY_TAKEN = auto()
