"""What is known about a cluster, as opposed to what a design wants of it, and the effects that change that."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from math import ceil
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from drydock.objects.cluster_documents import Cluster, ClusterTemplate

Operation = Literal["CREATE", "UPDATE", "DELETE"]
Outcome = Literal["IN_PROGRESS", "COMPLETE", "FAILED"]
Health = Literal["HEALTHY", "UNHEALTHY", "UNKNOWN"]
Certificates = Literal["leaf", "service_account", "authorities"]
RotationPhase = Literal["trust", "reissue", "drop"]


@dataclass(frozen=True, slots=True)
class ClusterOptions:
    """What a cluster task was asked."""

    name: str
    dry_run: bool = False
    allow_shrink: bool = False
    nodes_to_remove: tuple[str, ...] = ()
    rollback: bool = False
    max_batch_size: int = 1
    certificates: Certificates = "leaf"
    snapshot: str | None = None
    approve_age_minutes: int | None = None
    despite_quorum: bool = False


class MemberState(StrEnum):
    JOINING = "joining"
    ACTIVE = "active"
    LEAVING = "leaving"
    LOST = "lost"
    """It was active, and has since been erased, reinstalled or forgotten."""


class Member(BaseModel):
    """It holds all that is needed to remove the node, which by then may be gone from the design."""

    model_config = ConfigDict(frozen=True)

    node: str
    group: str
    rack: str | None
    address: str
    roles: tuple[str, ...]
    labels: dict[str, str] = Field(default_factory=dict)
    taints: tuple[str, ...] = ()
    state: MemberState = MemberState.JOINING
    version: str | None = None
    os: str | None = None
    """The ID in its /etc/os-release, when it was last reached."""
    certificates_expire: float | None = None
    """The first expiry among its certificates, when they were last looked at."""


class Verification(BaseModel):
    """What a check of a cluster's health found."""

    model_config = ConfigDict(frozen=True)

    task_id: str
    at: float
    faults: dict[str, str]
    """Why each member that is not well is not, by its node's name."""


class ClusterRecord(BaseModel):
    model_config = ConfigDict(frozen=True)

    name: str
    id: str
    """Tells this cluster from an earlier one of the same name."""
    spec: Cluster
    template: ClusterTemplate
    subnet: str
    """That of `spec.network`."""
    endpoint: str | None = None
    operation: Operation = "CREATE"
    outcome: Outcome = "IN_PROGRESS"
    reason: str | None = None
    health: Health = "UNKNOWN"
    verification: Verification | None = None
    """What `health` rests on. It says nothing while that is UNKNOWN."""
    task_id: str
    """The task that set the status."""
    updated: float
    is_founded: bool = False
    """Whether an earlier task got a member running, so that starting afresh would lose something."""
    departing: tuple[str, ...] = ()
    """Nodes that are to leave, or have left since the last task that succeeded. A retry may name them again."""
    is_rolling_back: bool = False
    is_restoring: bool = False
    """Whether its data comes from a snapshot, and has yet to be brought in line with its members."""
    rotation_phase: RotationPhase | None = None
    """Where a rotation of its authorities stands, while that is unfinished. All members are past the earlier phases."""
    members: dict[str, Member] = Field(default_factory=dict, exclude=True)
    """Stored apart, since each member's subtask changes its own."""

    @property
    def status(self) -> str:
        return f"{self.operation}_{self.outcome}"

    def members_in(self, *states: MemberState) -> list[Member]:
        return [member for member in self.members.values() if member.state in states]


@dataclass(frozen=True, slots=True)
class ClusterReport:
    """A cluster as callers see it: in progress from the moment that a task is accepted."""

    name: str
    status: str
    reason: str | None
    task_id: str
    record: ClusterRecord | None
    """None until the first task has placed its nodes."""


def operation_of(action: str, record: ClusterRecord | None) -> Operation | None:
    """Return None for an action that leaves the status alone."""
    is_gone = record is None or record.status == "DELETE_COMPLETE"
    if action == "deploy_cluster":
        return "CREATE" if is_gone or (record and record.status == "CREATE_FAILED") else "UPDATE"
    if is_gone or action in ("verify_cluster", "snapshot_cluster"):
        return None
    return "DELETE" if action == "destroy_cluster" else "UPDATE"


@dataclass(frozen=True, slots=True)
class SaveCluster:
    """Store the record, but not its members. A new status goes into the event feed."""

    record: ClusterRecord


@dataclass(frozen=True, slots=True)
class SaveClusterSecrets:
    cluster: str
    secrets: Mapping[str, str] = field(repr=False)


@dataclass(frozen=True, slots=True)
class SaveMembers:
    """The step fails instead if one of the nodes belongs to another cluster."""

    cluster: str
    members: tuple[Member, ...]


@dataclass(frozen=True, slots=True)
class ReleaseMember:
    cluster: str
    node: str


@dataclass(frozen=True, slots=True)
class LoseMember:
    """If the node is an active member, record that what its cluster put on it is gone."""

    node: str


ClusterEffect = SaveCluster | SaveClusterSecrets | SaveMembers | ReleaseMember | LoseMember


@dataclass(frozen=True, slots=True)
class Snapshot:
    """A snapshot that is stored whole. Its content is kept apart, in pieces."""

    cluster: str
    id: str
    taken: float
    node: str
    version: str
    """The cluster's, at that time."""
    size: int
    sha256: str
    pieces: int

    def age_minutes(self, now: float) -> int:
        return max(ceil((now - self.taken) / 60), 1)


@dataclass(frozen=True, slots=True)
class SaveSnapshotPiece:
    """The first piece also drops what is left of the cluster's snapshots that were never finished."""

    cluster: str
    snapshot_id: str
    number: int
    content: bytes = field(repr=False)


@dataclass(frozen=True, slots=True)
class KeepSnapshot:
    """List a snapshot whose pieces are all stored, and drop the cluster's oldest so that `most` are left."""

    snapshot: Snapshot
    most: int


@dataclass(frozen=True, slots=True)
class DropSnapshots:
    cluster: str


SnapshotEffect = SaveSnapshotPiece | KeepSnapshot | DropSnapshots
