"""A plan: what it would take to bring the site's nodes to a design."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import Any

from pydantic import BaseModel, ConfigDict


class ChangeKind(StrEnum):
    """In the order in which a rollout takes them, so that a canary is an install whenever there is one."""

    INSTALL = "install"
    REINSTALL = "reinstall"
    REMOVE = "remove"
    CONFIGURE = "configure"
    RELABEL = "relabel"


class FieldChange(BaseModel):
    model_config = ConfigDict(frozen=True)

    field: str
    before: str | None
    after: str | None

    def __str__(self) -> str:
        if self.before is None:
            return f"{self.field} is added: {self.after}"
        return f"{self.field} is removed" if self.after is None else f"{self.field}: {self.before} -> {self.after}"


class Change(BaseModel):
    model_config = ConfigDict(frozen=True)

    node: str
    kind: ChangeKind
    notes: tuple[str, ...] = ()
    fields: tuple[FieldChange, ...] = ()
    disks: tuple[str, ...] = ()
    """Those that would be wiped."""
    baseline_digest: str | None = None
    """The design that the node was deployed from."""
    had_labels: bool = False
    planned_for: str = ""
    """A digest of the node's record when the plan was made."""
    reboots: int = 0
    """How many it takes to configure the hardware, beyond those of an install."""
    drives: tuple[str, ...] = ()
    """Those of `disks` that configuring the hardware would wipe."""
    read_at: float | None = None
    """When the hardware was read, if the change rests on a reading."""

    @property
    def wipes(self) -> bool:
        return self.kind not in (ChangeKind.RELABEL, ChangeKind.CONFIGURE)

    @property
    def disrupts(self) -> bool:
        """Whether a lock or protection stops it."""
        return self.kind is not ChangeKind.RELABEL


class Note(BaseModel):
    """Something to know about a node, which is no change."""

    model_config = ConfigDict(frozen=True)

    node: str
    note: str


@dataclass(frozen=True, slots=True)
class Plan:
    id: str
    design_ref: str = field(repr=False)
    design_digest: str
    node_filter: Mapping[str, Any] | None
    changes: tuple[Change, ...]
    created: float
    created_by: str | None
    task_id: str | None = None
    """The task that applied it. A plan is applied once."""
    notes: tuple[Note, ...] = ()
    reinstall_outdated: bool = False
    """Whether a node whose image is out of date counts as one to reinstall."""
