"""A reading of one machine's hardware, in parts that are read, and can fail, one by one."""

from enum import StrEnum
from typing import Self

from pydantic import Field, field_validator

from drydock.objects.hardware.attributes import Attributes, without_secrets
from drydock.objects.hardware.storage import Controller, Reported


class Part(StrEnum):
    """Each value is the name of a field of `HardwareReading`."""

    HEALTH = "health"
    FIRMWARE = "firmware"
    BIOS = "bios"
    STORAGE = "storage"
    SECURE_BOOT = "secure_boot"
    LOG = "log"


ALL_PARTS = frozenset(Part)


class Severity(StrEnum):
    """Redfish's three grades, from best to worst."""

    OK = "OK"
    WARNING = "Warning"
    CRITICAL = "Critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)


class Health(Reported):
    """The worst that the BMC says of the machine or of a part of it."""

    status: Severity
    problems: tuple[str, ...] = ()
    """One line for each part that is not well."""


class Firmware(Reported):
    """An image that is running. Its version is free text, which has no order."""

    id: str
    name: str
    version: str


class Bios(Reported):
    """BIOS settings under the vendor's names. Passwords and their hashes are dropped on the way in."""

    attributes: Attributes
    pending: Attributes = Field(default_factory=dict)
    """The values that the next restart will change."""

    _drop_secrets = field_validator("attributes", "pending")(without_secrets)


class SecureBoot(Reported):
    """The state of UEFI Secure Boot."""

    enabled: bool | None = None
    """Whether it will be on at the next boot."""
    active: bool | None = None
    """Whether it was on at the last one."""
    mode: str | None = None
    """In `SetupMode` there is no platform key, and nothing is enforced."""
    authorities: tuple[str, ...] | None = None
    """The common name of each certificate that the firmware trusts to sign loaders."""


class LogEntry(Reported):
    """An entry of the BMC's hardware log."""

    id: str
    created: str | None = None
    """By the BMC's own clock, which may be far off."""
    severity: Severity | None = None
    message: str

    def __str__(self) -> str:
        return f"{self.created} {self.message}" if self.created else self.message


class HardwareReading(Reported):
    """What a BMC said. A part is None if it was not asked for, the BMC lacks it, or it is among the `faults`."""

    vendor: str | None = None
    model: str | None = None
    health: Health | None = None
    firmware: tuple[Firmware, ...] | None = None
    bios: Bios | None = None
    storage: tuple[Controller, ...] | None = None
    secure_boot: SecureBoot | None = None
    log: tuple[LogEntry, ...] | None = None
    """The latest entries, newest first."""
    faults: dict[Part, str] = Field(default_factory=dict)
    """Why each part that failed could not be read."""
    read_at: dict[Part, float] = Field(default_factory=dict)
    """When each part was read, or found to be lacking."""

    def taken_at(self, now: float, parts: frozenset[Part] = ALL_PARTS) -> Self:
        """Return the reading with its time, given the parts that were asked for."""
        return self.model_copy(update={"read_at": {part: now for part in Part if part in parts - self.faults.keys()}})

    def updated(self, later: "HardwareReading") -> Self:
        """Take the parts that `later` has read. The others keep their values and their times."""
        faults = {part: fault for part, fault in self.faults.items() if part not in later.read_at}
        changes = {part.value: getattr(later, part) for part in later.read_at}
        names = {"vendor": later.vendor or self.vendor, "model": later.model or self.model}
        times = {"faults": faults | later.faults, "read_at": self.read_at | later.read_at}
        return self.model_copy(update=changes | names | times)
