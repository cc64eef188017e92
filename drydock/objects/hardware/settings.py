"""A machine's BIOS settings as a task needs them: with all that its next reboot would change, and their registry."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum

from drydock.objects.hardware.attributes import Attributes, Value
from drydock.objects.hardware.reading import SecureBoot


class JobState(StrEnum):
    QUEUED = "queued"
    """The BMC has yet to schedule it, so a reboot would pass it by."""
    SCHEDULED = "scheduled"
    RUNNING = "running"
    FAILED = "failed"


@dataclass(frozen=True, slots=True)
class Job:
    """Work in a BMC's own queue, as a Dell has it. One that has succeeded is of no interest."""

    id: str
    type: str
    state: JobState
    is_for_bios: bool
    message: str = ""

    def __str__(self) -> str:
        return f"job {self.id} ({self.type})"


@dataclass(frozen=True, slots=True)
class Settings:
    """The values may hold a password's hash, so this is never stored, and `is_secret` decides what is shown."""

    attributes: Attributes | None = field(default=None, repr=False)
    """None if the BMC offers no BIOS settings."""
    pending: Attributes = field(default_factory=dict, repr=False)
    """Those that differ from `attributes`."""
    shows_pending: bool = False
    secure_boot: SecureBoot | None = None
    secure_boot_attributes: frozenset[str] = frozenset()
    """The attributes that are another view of Secure Boot."""
    boot_once: str | None = None
    """The device that the next boot alone is sent to, by its Redfish name."""
    boot_once_attributes: frozenset[str] = frozenset()
    """The attributes in which the BMC keeps a boot override."""
    boot_mode_attributes: Mapping[str, str] = field(default_factory=dict)
    """The pending attributes that set the boot mode, each with `bios` or `uefi`."""
    is_uefi: bool | None = None
    other_pending: tuple[str, ...] = ()
    """In words, such as "a new boot order"."""
    jobs: tuple[Job, ...] = ()
    in_self_test: bool | None = None
    """Few BMCs say, and some stay stuck at one answer."""
    last_attempt: str | None = None
    """When the firmware last tried to apply settings, by the BMC's clock."""
    complaints: str = ""
    """What it found wrong with them."""
    off_seconds: float = 0
    """How long the power must stay off in a reboot."""


@dataclass(frozen=True, slots=True)
class Condition:
    attribute: str
    is_equal: bool
    value: Value

    def __str__(self) -> str:
        return f"{self.attribute} is {'' if self.is_equal else 'not '}{self.value}"


@dataclass(frozen=True, slots=True)
class Dependency:
    """While its conditions hold, an attribute is read-only, or is given a value."""

    conditions: tuple[Condition, ...]
    needs_all: bool
    forced_value: Value = None
    """None for one that makes the attribute read-only."""


@dataclass(frozen=True, slots=True)
class Definition:
    """What a registry says of one attribute."""

    type: str
    """`Enumeration`, `String`, `Integer`, `Boolean` or `Password`."""
    choices: tuple[tuple[str, str], ...] = ()
    """The name of each value, and the name that the setup screen has for it."""
    is_read_only: bool = False
    """On a Dell, that is with the other attributes as they are now."""
    is_write_only: bool = False
    lowest: int | None = None
    highest: int | None = None
    """With `lowest`, the bounds of a number or of a text's length."""
    step: int = 1
    dependencies: tuple[Dependency, ...] = ()


Registry = Mapping[str, Definition]
