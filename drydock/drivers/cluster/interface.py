"""The interface of a cluster driver, and what the service lends to one.

The orchestrator chooses the nodes, installs them and keeps the status. A driver says what else must happen, in which
order, and brings the steps for that.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Protocol

from drydock.drivers.oob.interface import Oob
from drydock.drivers.plugin import Environment, Plugin
from drydock.drivers.steps import Recipe
from drydock.objects.cluster_documents import ClusterTemplate
from drydock.objects.clusters import Certificates, ClusterRecord, Member, Snapshot
from drydock.objects.machines import NodeRecord

NAMESPACE = "drydock.cluster_drivers"
JOIN = "join_node"
"""Once this job's steps have succeeded, the member is active."""
LEAVE = "leave_node"
"""Once this job's steps have succeeded, the node is free."""
VERIFY = "verify_member"
"""Run on all active members at once. A failure makes the cluster unhealthy."""


class Registry(Protocol):
    """The stored state of clusters, to be read only. Steps change it through effects."""

    def get(self, name: str) -> ClusterRecord: ...

    def member(self, node_name: str) -> Member: ...

    def secrets(self, name: str) -> Mapping[str, str]: ...

    def login_seed(self) -> bytes:
        """Return 32 secret bytes that are the same for every process of the service."""


class SnapshotShelf(Protocol):
    """The stored snapshots, to be read only."""

    def of(self, cluster: str) -> Sequence[Snapshot]: ...

    def piece(self, cluster: str, snapshot_id: str, number: int) -> bytes: ...


@dataclass(frozen=True, slots=True)
class ClusterServices:
    """What the service provides to a cluster driver."""

    registry: Registry
    record_of: Callable[[str], NodeRecord]
    """Raises NotFoundError for a node that has none."""
    oob: Oob
    fetch: Callable[[str], bytes]
    """Reads a `location`, within the service's limits on files and tokens."""
    snapshots: SnapshotShelf


@dataclass(frozen=True, slots=True)
class Job:
    """One subtask, which follows the driver's recipe named `action`."""

    action: str
    node: str | None = None
    progress: Mapping[str, Any] = field(default_factory=dict)
    """What its steps start with. With `provisions`, only keys that start with `task.` reach them."""
    provisions: bool = False
    """Whether the node is first inspected and installed, if it needs that."""


Phases = Sequence[Sequence[Job]]
"""The jobs of one phase run at once. The next phase starts only when all of them have succeeded."""


@dataclass(frozen=True, slots=True)
class ClusterJobs:
    """A driver's plan for one task: the jobs to run, and the state to store first."""

    phases: Phases
    cluster: ClusterRecord
    """As it is to be stored before the first phase."""
    secrets: Mapping[str, str] | None = field(default=None, repr=False)
    """If set, they replace the cluster's, at the same moment."""
    notes: Sequence[str] = ()
    """For the task's messages."""


class ClusterDriver(Plugin, Protocol):
    """A plugin that turns deployed nodes into a cluster. A template's `engine` selects it.

    The methods that plan change nothing, since a dry run calls them too. They refuse by raising DrydockError.
    """

    joins_kubernetes: ClassVar[bool]
    """Whether a member becomes a Kubernetes Node only in JOIN, so that its install must not wait for that."""

    def __init__(self, environment: Environment, services: ClusterServices) -> None: ...

    def recipes(self) -> Mapping[str, Recipe]:
        """Return a recipe for each action, including JOIN, LEAVE and VERIFY. JOIN and LEAVE never give `Finished`."""

    def login_keys(self) -> Sequence[str]:
        """SSH public keys to add to the nodes that a cluster installs."""

    def deployment(self, before: ClusterRecord | None, wanted: ClusterRecord) -> ClusterJobs:
        """Bring in the members of `wanted` that are joining and not departing. `before` is None for a new cluster."""

    def removal(self, cluster: ClusterRecord, leaving: Sequence[Member]) -> Phases:
        """One LEAVE job for each of `leaving`, which may be all members."""

    def upgrade(self, cluster: ClusterRecord, template: ClusterTemplate, batch_size: int) -> ClusterJobs: ...

    def rotation(self, cluster: ClusterRecord, certificates: Certificates) -> ClusterJobs: ...

    def backup(self, cluster: ClusterRecord) -> ClusterJobs:
        """Store a snapshot, and change nothing else."""

    def restoration(
        self, before: ClusterRecord, wanted: ClusterRecord, snapshot: Snapshot, despite_quorum: bool
    ) -> ClusterJobs:
        """A `deployment` that begins by putting the snapshot in place of the cluster's data."""

    def kubeconfig(self, cluster: ClusterRecord, user: str, expires: float) -> str:
        """Return an administrator's kubeconfig that stops working at `expires`."""
