"""What clusters add to the node actions, so that no node driver has to know of them."""

import threading
from collections.abc import Mapping
from dataclasses import replace

from cachetools import LRUCache, cached

from drydock.design.clusters.member_config import config_digest, group_of, with_member_config
from drydock.drivers.cluster.interface import ClusterDriver
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.clusters import ClusterRecord, LoseMember
from drydock.objects.effects import Effect, SaveNode, Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import NodeRecord, NodeState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Site
from drydock.objects.tasks import Phase, Task
from drydock.store.records.clusters import Clusters

_FORCED_MEMBER_OF: Key[str | None] = Namespace("clusters").key("member_of", None)
_CACHED_TASKS = 32


def driver_for(drivers: Mapping[str, ClusterDriver], cluster: ClusterRecord) -> ClusterDriver:
    if cluster.template.engine not in drivers:
        raise DrydockError(f"this service has no driver for the {cluster.template.engine} engine")
    return drivers[cluster.template.engine]


class MemberInstalls:
    """The steps that an install or a destroy gains when its node is a cluster's member."""

    def __init__(self, clusters: Clusters, drivers: Mapping[str, ClusterDriver]) -> None:
        self._clusters = clusters
        self._drivers = drivers
        # The placement stays the same throughout a task, and reading it for each step of each node would be quadratic.
        placements: LRUCache[object, ClusterRecord] = LRUCache(_CACHED_TASKS)
        self._as_placed_for = cached(placements, lock=threading.Lock())(lambda task_id, name: clusters.get(name))
        self.check = Step("check_membership", self._refuse_members, Pool.ENGINE, phase=Phase.CHECK)

    def site_for(self, task: Task, site: Site, record: NodeRecord | None = None) -> Site:
        """Return the design as a node's install is to see it: with its group's data disks, firewall and keys."""
        cluster = self._cluster_of(task)
        if cluster is None:
            return site
        keys = driver_for(self._drivers, cluster).login_keys()
        return with_member_config(site, cluster, task.node_name or "", record.inventory if record else None, keys)

    def joins_later(self, task: Task) -> bool:
        """Whether the node becomes a Kubernetes Node only when its cluster's driver has joined it."""
        cluster = self._cluster_of(task)
        return cluster is not None and driver_for(self._drivers, cluster).joins_kubernetes

    def on_save(self, task: Task, before: NodeRecord | None, effect: SaveNode) -> list[Effect]:
        """A member is lost when its disks are about to be written. Each install records what its cluster added."""
        record = effect.record
        is_news = before is None or before.state is not record.state
        lost = [LoseMember(record.name)] if is_news and record.state in (NodeState.DEPLOYING, NodeState.ERASING) else []
        if record.state is NodeState.DEPLOYING and task.run.failure is None:
            cluster = self._cluster_of(task)
            group = group_of(cluster, record.name) if cluster else None
            # An install outside a cluster stores None, and so removes what an earlier install stored.
            record = record.model_copy(update={"outfit": config_digest(cluster, group) if cluster and group else None})
        return [replace(effect, record=record), *lost]

    def _cluster_of(self, task: Task) -> ClusterRecord | None:
        name = task.options.cluster.name if task.options.cluster else _FORCED_MEMBER_OF.of(task.run)
        return self._as_placed_for(task.parent_id, name) if name else None

    def _refuse_members(self, context: StepContext) -> Outcome:
        task = context.task
        owner = next(iter(self._clusters.owners(task.node_name).values()), None)
        if owner is None or (task.options.cluster and task.options.cluster.name == owner):
            return Done()
        if not task.options.force:
            return Failed(
                f"refused: the node belongs to cluster {owner}. "
                'Take it out with deploy_cluster and nodes_to_remove, or send "force": true'
            )
        said = Say(f"Warning: forced, although it belongs to cluster {owner}. deploy_cluster brings it back in.")
        return Done(progress=_FORCED_MEMBER_OF.to(owner), effects=[said])
