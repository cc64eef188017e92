"""Firmware updates: what a BMC offers and reports, and what Drydock stores of one that it has begun."""

from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from pydantic import BaseModel

from drydock.objects.hardware.firmware_design import Role
from drydock.objects.hardware.reading import Firmware


@dataclass(frozen=True, slots=True)
class UpdateService:
    """What a machine runs, and the ways in which its BMC takes an image."""

    model: str | None
    """The maker's name, where the BMC gives no model."""
    running: tuple[Firmware, ...]
    takes_push: bool = False
    pull_schemes: tuple[str, ...] = ()
    most_bytes: int | None = None
    in_self_test: bool | None = None


@dataclass(frozen=True, slots=True)
class Delivery:
    """One image, for some of a machine's components."""

    role: Role
    components: tuple[Firmware, ...]
    name: str
    source: Path | str = field(repr=False)
    """The checked file to push, or the URL to pull."""


class UpdateState(StrEnum):
    STARTING = "starting"
    RUNNING = "running"
    SCHEDULED = "scheduled"
    """A job that the next self-test carries out, and that can still be deleted."""
    COMPLETED = "completed"
    """The BMC has done its part, which may only have been to stage the image."""
    FAILED = "failed"

    @property
    def is_at_work(self) -> bool:
        return self in (UpdateState.STARTING, UpdateState.RUNNING)

    @property
    def has_ended(self) -> bool:
        return self in (UpdateState.COMPLETED, UpdateState.FAILED)


@dataclass(frozen=True, slots=True)
class UpdateTask:
    """A task or job of a BMC."""

    id: str
    path: str
    state: UpdateState
    is_for_firmware: bool = True
    percent: int | None = None
    message: str = ""
    needs_bmc_restart: bool = False
    """If it was for the BMC's own firmware: whether the BMC waits to be told to restart."""


class Flash(BaseModel, frozen=True):
    """An update that may be under way. It is stored before the image is sent, and can outlive its task."""

    task_id: str
    key: str
    version: str
    role: Role = Role.OTHER
    count: int = 1
    """How many components the key stands for."""
    old: tuple[str, ...] = ()
    """The versions that are to be replaced."""
    known: tuple[str, ...] = ()
    """The ids of the tasks that the BMC had before. If its reply is lost, a new one is ours."""
    sends: int = 0
    is_sent: bool = False
    """Whether the BMC may have the image."""
    is_accepted: bool = False
    task: str | None = None
    fault: str = ""
    """Why the last send drew no answer."""
    bmc_restarts: int = 0
    has_booted: bool = False
    is_parked: bool = False
    """Whether its task has left it staged. Nothing is being written then, but the next boot may flash it."""
    active_at: float = 0
    """The time of the last sign of work, by the database's clock."""
