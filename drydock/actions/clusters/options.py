"""The keys of a request that is about a cluster."""

from dataclasses import replace

from pydantic import Field, StrictBool

from drydock.actions.options import Count, Options
from drydock.objects.cluster_documents import Name
from drydock.objects.clusters import Certificates, ClusterOptions
from drydock.objects.tasks import TaskOptions


class ClusterRequest(Options):
    """The options of all cluster actions. Each action says which of them it takes."""

    cluster: Name = Field(description="The name of a Cluster. Every cluster action needs it.")
    dry_run: StrictBool = Field(False, description="With a cluster action: say what would be done.")
    allow_shrink: StrictBool = Field(False, description="In a cluster's deploy or restore: choose who leaves.")
    nodes_to_remove: tuple[str, ...] = Field((), description="In a cluster's deploy or restore: who is to leave.")
    rollback: StrictBool = Field(False, description="With deploy_cluster: on a failure, release the nodes it added.")
    max_batch_size: Count = Field(1, description="With upgrade_cluster: how many workers at once.")
    certificates: Certificates = Field("leaf", description="What rotate_cluster_certs renews.")
    snapshot: str | None = Field(None, max_length=64, description="With restore_cluster: the id of the snapshot.")
    approve_age_minutes: Count | None = Field(
        None, description="With restore_cluster: how old the snapshot may be. All that is newer is lost."
    )
    despite_quorum: StrictBool = Field(False, description="With restore_cluster: also if etcd still works.")

    def stored(self) -> TaskOptions:
        own = self.model_dump(exclude={"cluster", *Options.model_fields})
        return replace(super().stored(), cluster=ClusterOptions(self.cluster, **own), extra={})
