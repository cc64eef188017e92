"""An optional ability of an OOB driver: describing a machine for `drydock probe`, without changing it."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

from drydock.objects.findings import Finding, Level
from drydock.objects.hardware.reading import HardwareReading
from drydock.objects.identity import Identity
from drydock.objects.machines import BootMode, PowerState
from drydock.objects.site import Bmc


@dataclass(frozen=True, slots=True)
class Certificate:
    """The TLS certificate that a BMC showed."""

    fingerprint: str
    """Its SHA-256 digest, as `oob.fingerprint` takes it."""
    is_trusted: bool
    """Whether the node's settings pin it or name a CA that vouches for it."""
    subject: str | None = None
    expires: str | None = None


@dataclass(frozen=True, slots=True)
class Reply:
    """One answer of a BMC, kept for a recording. Of the request it holds neither the headers nor the body."""

    method: str
    path: str
    status: int
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: object = field(default=None, repr=False)
    """JSON data. Identifiers are recognised by their keys, so text must be parsed into keys and values."""


@dataclass(slots=True)
class Survey:
    """What has been learned of one machine so far. None means "not known", and never "no"."""

    is_reachable: bool | None = None
    certificate: Certificate | None = None
    is_logged_in: bool | None = None
    announced_serial: str | None = None
    """What a BMC that let nobody in says of itself anyway. It is only a hint."""
    vendor: str | None = None
    model: str | None = None
    bios_version: str | None = None
    bmc_version: str | None = None
    identity: Identity | None = None
    """What `identify` returns."""
    power: PowerState | None = None
    boot_mode: BootMode | None = None
    boot_modes: tuple[BootMode, ...] | None = None
    """The modes that the driver can boot the machine in."""
    can_boot_from_network: bool | None = None
    secure_boot: bool | None = None
    """Whether it will be on at the next boot."""
    has_virtual_cd: bool | None = None
    findings: list[Finding] = field(default_factory=list)
    """What only the driver can judge. The probe itself holds the other fields against the design."""
    replies: list[Reply] = field(default_factory=list, repr=False)
    secrets: set[str] = field(default_factory=set, repr=False)
    """Session tokens and the like, which must appear in no report or recording."""
    hardware: HardwareReading | None = field(default=None, repr=False)
    """If this is left unset, the probe asks a driver that is a `HardwareReader` for it."""
    optional_until: float = math.inf
    """When to stop reading the hardware, by the monotonic clock, so that the nodes still waiting get their turn."""
    is_recorded: bool = True
    """Whether the bodies of `replies` are wanted. Those of a thousand BMCs take gigabytes."""

    def note(self, level: Level, code: str, message: str, remedy: str) -> None:
        """Add a finding. An error means that Drydock could not install the machine."""
        self.findings.append(Finding(code, level, message, remedy=remedy))


@runtime_checkable
class Surveyor(Protocol):
    """An optional ability of a driver. One that lacks it is asked for the identity and the power alone."""

    def survey(self, bmc: Bmc, survey: Survey) -> None:
        """Fill in `survey`. Change nothing, and close any session before returning, even after the time is up.

        If this raises DrydockError, the node is not ready, and what has been filled in is still reported.
        """
