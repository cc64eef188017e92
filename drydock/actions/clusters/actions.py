"""The declarations of the cluster actions."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from drydock.actions.clusters.member_steps import CHECK_INSTALL, CHECK_INSTALL_RECIPE, MemberSteps
from drydock.actions.clusters.options import ClusterRequest
from drydock.actions.clusters.planning import ClusterPlanner, recipe_name
from drydock.actions.clusters.supervisor import ClusterSupervisor, Planning
from drydock.actions.declaration import Backend, Declaration
from drydock.actions.options import Options
from drydock.objects.errors import BadRequestError
from drydock.objects.tasks import TaskRequest
from drydock.orchestrator.procedure import Procedure

_OF_ALL = ("cluster", "dry_run", "approve_wipes", "skip_drain")


@dataclass(frozen=True, kw_only=True)
class ClusterAction(Declaration):
    """An action on one cluster, which it holds until it ends."""

    options: type[Options] = ClusterRequest
    planning: Planning
    own_keys: tuple[str, ...] = ()
    installs: bool = False

    def request(self, body: Mapping[str, Any], backend: Backend) -> TaskRequest:
        """A key that the action would ignore is refused: its sender counts on something that will not happen."""
        if body.get("cluster") in (None, ""):
            raise BadRequestError("Missing input required value: cluster")
        wanted = super().request(body, backend)
        defaults = {"node_filter": None} | {key: one.default for key, one in self.options.model_fields.items()}
        for key, default in defaults.items():
            if body.get(key) and body[key] != default and key not in (*_OF_ALL, *self.own_keys):
                raise BadRequestError(f"{self.name} takes no {key}")
        return wanted

    def register(self, backend: Backend) -> None:
        procedures = backend.registry.of_subtasks
        if CHECK_INSTALL not in procedures:
            procedures[CHECK_INSTALL] = Procedure(CHECK_INSTALL_RECIPE)
            for engine, driver in backend.cluster_drivers.items():
                for job, recipe in MemberSteps(backend.store.clusters).around(driver.recipes()).items():
                    procedures[recipe_name(engine, job)] = Procedure(recipe)
        backend.registry.of_roots[self.name] = ClusterSupervisor(backend, self.planning, self.installs).procedure()


DEPLOY_CLUSTER = ClusterAction(
    name="deploy_cluster",
    summary="Create a cluster, or bring it to its design.",
    planning=ClusterPlanner.deploy,
    own_keys=("allow_shrink", "nodes_to_remove", "rollback"),
    installs=True,
)
UPGRADE_CLUSTER = ClusterAction(
    name="upgrade_cluster",
    summary="Bring a cluster to its template's version.",
    planning=ClusterPlanner.upgrade,
    own_keys=("max_batch_size",),
)
ROTATE_CLUSTER_CERTS = ClusterAction(
    name="rotate_cluster_certs",
    summary="Renew a cluster's certificates, keys or authorities.",
    planning=ClusterPlanner.rotate,
    own_keys=("certificates",),
)
SNAPSHOT_CLUSTER = ClusterAction(
    name="snapshot_cluster", summary="Store a snapshot of a cluster's data.", planning=ClusterPlanner.snapshot
)
RESTORE_CLUSTER = ClusterAction(
    name="restore_cluster",
    summary="Bring a cluster back from a snapshot, losing all that is newer.",
    planning=ClusterPlanner.restore,
    own_keys=("snapshot", "approve_age_minutes", "despite_quorum", "allow_shrink", "nodes_to_remove"),
    installs=True,
)
VERIFY_CLUSTER = ClusterAction(
    name="verify_cluster", summary="Check a cluster's health.", planning=ClusterPlanner.verify
)
DESTROY_CLUSTER = ClusterAction(
    name="destroy_cluster", summary="Release all of a cluster's members.", planning=ClusterPlanner.destroy
)
