"""Changes that a step asks for. They are stored with its outcome, in one transaction, or not at all."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from drydock.objects.boot_actions import Signal
from drydock.objects.clusters import ClusterEffect, SnapshotEffect
from drydock.objects.erasure.certificates import Certify
from drydock.objects.events.kinds import Event
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.limits.scope import SavePlacement
from drydock.objects.machines import ImageRef, NodeRecord, PowerState
from drydock.objects.power import PowerRequest


@dataclass(frozen=True, slots=True)
class Say:
    """Add a message to the task."""

    text: str
    error: bool = False


@dataclass(frozen=True, slots=True)
class SaveNode:
    """Store the node's record. The step fails instead if another node is bound to the same machine."""

    record: NodeRecord
    strict: bool = False
    """Whether a change of state that the life cycle lacks fails the step. Otherwise it is stored, with a warning."""


@dataclass(frozen=True, slots=True)
class SavePower:
    """Store what a step's calls to the BMC showed. The engine adds this by itself."""

    power: PowerState
    request: PowerRequest | None
    """The one that is still under way."""


@dataclass(frozen=True, slots=True)
class SaveHardware:
    """Store the parts that a reading has a time for. The node's other parts stay as they were last read."""

    reading: HardwareReading = field(repr=False)


@dataclass(frozen=True, slots=True)
class SaveBmc:
    """Store the way to a deployed node's BMC that has just been proved, for when no design names the node any more."""

    baseline_digest: str
    """The design that the node was deployed from, whose settings these replace."""
    address: str | None
    settings: dict[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class Announce:
    """Put an event about the node in the feed, in the name of the user who posted the task."""

    event: str
    """Such as "adopted"."""


@dataclass(frozen=True, slots=True)
class Publish:
    """Queue an event for the webhooks' receivers."""

    event: Event


@dataclass(frozen=True, slots=True)
class SaveBuildData:
    generator: str
    data_format: str
    content: str


@dataclass(frozen=True, slots=True)
class OpenMailbox:
    """Expect one boot of the node's machine. The mailbox goes when the task fails or ends."""


@dataclass(frozen=True, slots=True)
class WakeRamdisk:
    """Have a ramdisk that stands by call now. The news can be lost, so a step repeats this while it waits."""


@dataclass(frozen=True, slots=True)
class ForgetRamdisk:
    """The machine has left the ramdisk without going off. Its token no longer shows that it is in there."""


@dataclass(frozen=True, slots=True)
class SendOrder:
    """Leave an order for the machine that took the mailbox."""

    order: Mapping[str, Any] = field(repr=False)


@dataclass(frozen=True, slots=True)
class ExpectSignals:
    """Replace the node's boot action signals, and the key that opens them."""

    key: str = field(repr=False)
    signals: tuple[Signal, ...]


@dataclass(frozen=True, slots=True)
class DropSignals:
    """Forget the node's boot action signals and their key."""


@dataclass(frozen=True, slots=True)
class PinDesign:
    digest: str
    snapshot: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class PinImages:
    """Fix the images that the task and its later subtasks install."""

    images: tuple[ImageRef, ...]


@dataclass(frozen=True, slots=True)
class NewSubtask:
    action: str
    pool: str
    """Where its first step runs."""
    node_name: str | None = None
    oob_type: str | None = None
    gate: int = 0
    capped: bool = False
    """Whether it counts against the site-wide cap on installs and erasures."""
    refusal: str | None = None
    """If set, the subtask is born failed, for this reason."""
    stages: tuple[str, ...] = ()
    """Recipes to follow in a row under one lock, each named by its action. By default, that of `action`."""
    progress: Mapping[str, Any] = field(default_factory=dict)
    design_digest: str | None = None
    """By default, the parent's design."""


@dataclass(frozen=True, slots=True)
class QueueSubtasks:
    """Create the subtasks behind closed gates, and give each its place in its node's queue."""

    subtasks: tuple[NewSubtask, ...]
    """Those of one node must be in the order of their gates."""
    max_failures: int | None = None
    """Once more than this many have failed, no further one starts."""


@dataclass(frozen=True, slots=True)
class OpenGate:
    gate: int


@dataclass(frozen=True, slots=True)
class DropSubtasks:
    """Fail, as untouched, the subtasks that have not started: all of them, or those behind some gates."""

    reason: str
    gates: tuple[int, ...] | None = None


Effect = (
    Say
    | SaveNode
    | SavePower
    | SaveHardware
    | SaveBmc
    | Announce
    | Publish
    | SaveBuildData
    | OpenMailbox
    | WakeRamdisk
    | ForgetRamdisk
    | SendOrder
    | ExpectSignals
    | DropSignals
    | PinDesign
    | PinImages
    | QueueSubtasks
    | OpenGate
    | DropSubtasks
    | ClusterEffect
    | SnapshotEffect
    | Certify
    | SavePlacement
)
