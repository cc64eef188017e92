"""A reading of one machine's hardware, in parts that are read, and can fail, one by one."""

import re
from collections.abc import Collection, Iterable
from datetime import UTC, datetime
from enum import StrEnum
from typing import Self

from pydantic import Field, field_validator

from drydock.objects.hardware.attributes import Attributes, Value, without_secrets
from drydock.objects.hardware.storage import Controller, Reported


class Part(StrEnum):
    """Each value is the name of a field of `HardwareReading`."""

    HEALTH = "health"
    FIRMWARE = "firmware"
    BIOS = "bios"
    STORAGE = "storage"
    SECURE_BOOT = "secure_boot"
    LOG = "log"

    @property
    def noun(self) -> str:
        """For use in a sentence."""
        names = {"firmware": "the firmware versions", "bios": "the BIOS settings", "secure_boot": "Secure Boot"}
        return (names | {"storage": "the drives and volumes", "log": "the hardware log"}).get(self, f"the {self}")


ALL_PARTS = frozenset(Part)
RECENT_ENTRIES = 50
_MAX_CHARACTERS = 500
_DELL_ID = re.compile(r"Installed-\d+-.*?(?:__(?P<device>.+))?")


class Severity(StrEnum):
    """Redfish's three grades, from best to worst."""

    OK = "OK"
    WARNING = "Warning"
    CRITICAL = "Critical"

    @property
    def rank(self) -> int:
        return list(Severity).index(self)

    @staticmethod
    def worst(grades: "Iterable[Severity | None]") -> "Severity | None":
        return max(filter(None, grades), key=lambda grade: grade.rank, default=None)


class Health(Reported):
    """The worst that the BMC says of the machine or of a part of it."""

    status: Severity
    problems: tuple[str, ...] = ()
    """One line for each part that is not well."""

    def __str__(self) -> str:
        return f"{self.status} ({'; '.join(self.problems)})" if self.problems else self.status.value


class Firmware(Reported):
    """An image that is running. Its version is free text, which has no order."""

    id: str
    name: str
    version: str

    @property
    def component(self) -> str:
        """A name that is the same on every machine of the model, and after an update.

        Dell's Ids hold the version, and HPE's are numbers that shift with the cards that are fitted.
        """
        if dell := _DELL_ID.fullmatch(self.id):
            return dell["device"] or self.name
        return self.name if self.id.isdecimal() else self.id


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

    @property
    def will_enforce(self) -> bool | None:
        """Whether the next boot starts only signed loaders, or None if the BMC does not say."""
        return False if self.mode == "SetupMode" else self.active if self.enabled is None else self.enabled

    def trusts_one_of(self, signers: Collection[str]) -> bool | None:
        """Return None if the BMC's list does not tell. Some give only a certificate's owner, or an id."""
        listed = [name.casefold() for name in self.authorities or ()]
        if any(signer.casefold() in name for signer in signers for name in listed):
            return True
        is_vague = not listed or any(name == "microsoft corporation" or " " not in name for name in listed)
        return None if is_vague else False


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
    bmc_time: str | None = None
    """What the BMC's clock said when the log was read."""
    faults: dict[Part, str] = Field(default_factory=dict)
    """Why each part that failed could not be read."""
    read_at: dict[Part, float] = Field(default_factory=dict)
    """When each part was read, or found to be lacking."""
    spellings: dict[str, Value] = Field(default_factory=dict)
    """For a plan: the BIOS's own value for a design's `NAME=VALUE`, as its registry gave it when a task last asked."""

    def taken_at(self, now: float, parts: frozenset[Part] = ALL_PARTS) -> Self:
        """Return the reading with its time, given the parts that were asked for."""
        return self.model_copy(update={"read_at": {part: now for part in Part if part in parts - self.faults.keys()}})

    def updated(self, later: "HardwareReading") -> Self:
        """Take the parts that `later` has read. The others keep their values and their times."""
        faults = {part: fault for part, fault in self.faults.items() if part not in later.read_at}
        changes = {part.value: getattr(later, part) for part in later.read_at}
        changes |= {"bmc_time": later.bmc_time} if Part.LOG in later.read_at else {}
        names = {"vendor": later.vendor or self.vendor, "model": later.model or self.model}
        times = {"faults": faults | later.faults, "read_at": self.read_at | later.read_at}
        return self.model_copy(update=changes | names | times | {"spellings": self.spellings | later.spellings})


def one_line(text: str) -> str:
    """Return a BMC's words without padding or control characters, and of a length that is fit to store."""
    text = text[:_MAX_CHARACTERS]
    return (text if text.isprintable() else "".join(one if one.isprintable() else " " for one in text)).strip()


def seconds_of(bmc_time: str | None) -> float | None:
    """Return a BMC's time in seconds since the epoch, or None if it is no time. One without a zone counts as UTC."""
    try:
        moment = datetime.fromisoformat(bmc_time or "")
    except ValueError:
        return None
    return moment.replace(tzinfo=moment.tzinfo or UTC).timestamp()
