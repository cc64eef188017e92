"""Makes the node driver's own recipes mindful of clusters, with no change to any node driver."""

import threading
from collections.abc import Mapping
from dataclasses import replace
from functools import cache

from cachetools import LRUCache, cached

from drydock.actions.drain import JOINS_LATER
from drydock.design.clusters.member_config import config_digest, group_of, with_member_config
from drydock.drivers.cluster.interface import ClusterDriver
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.clusters import ClusterRecord
from drydock.objects.effects import Effect, SaveNode, Say
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Inventory, NodeState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.site import Site
from drydock.objects.tasks import Task
from drydock.store.records.clusters import Clusters

_FORCED_MEMBER_OF = "member_of"
_CACHED_TASKS = 32


def driver_for(drivers: Mapping[str, ClusterDriver], cluster: ClusterRecord) -> ClusterDriver:
    if cluster.template.engine not in drivers:
        raise DrydockError(f"this service has no driver for the {cluster.template.engine} engine")
    return drivers[cluster.template.engine]


class MemberInstalls:
    def __init__(self, clusters: Clusters, drivers: Mapping[str, ClusterDriver]) -> None:
        self._clusters = clusters
        self._drivers = drivers
        # The placement stays the same throughout a task, and reading it for each step of each node would be quadratic.
        placements: LRUCache[object, ClusterRecord] = LRUCache(_CACHED_TASKS)
        self._as_placed_for = cached(placements, lock=threading.Lock())(lambda task_id, name: clusters.get(name))

    def guarded(self, recipe: Recipe) -> Recipe:
        """The check is a step so that it is made under the node's lock."""
        return replace(recipe, steps=(Step("check_membership", self._refuse_members, Pool.ENGINE), *recipe.steps))

    def outfitting(self, recipe: Recipe) -> Recipe:
        """Clean-up steps see the plain design, since they must work even where the outfit does not fit."""
        return replace(recipe, steps=tuple(map(self._outfitting, recipe.steps)))

    def site_for(self, task: Task, site: Site, inventory: Inventory | None = None) -> Site:
        """Return the design as a node's install is to see it."""
        cluster = self._cluster_of(task)
        if cluster is None:
            return site
        keys = driver_for(self._drivers, cluster).login_keys()
        return with_member_config(site, cluster, task.node_name or "", inventory, keys)

    def _cluster_of(self, task: Task) -> ClusterRecord | None:
        name = task.options.cluster.name if task.options.cluster else task.run.progress.get(_FORCED_MEMBER_OF)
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
        return Done(progress={_FORCED_MEMBER_OF: owner}, effects=[said])

    def _outfitting(self, step: Step) -> Step:
        def run(context: StepContext) -> Outcome:
            inventory = context.record.inventory if context.record else None
            load_site = cache(lambda: self.site_for(context.task, context.site, inventory))
            outcome = step.run(replace(context, load_site=load_site))
            if (cluster := self._cluster_of(context.task)) and driver_for(self._drivers, cluster).joins_kubernetes:
                outcome = replace(outcome, progress={**outcome.progress, JOINS_LATER: True})
            return replace(outcome, effects=[self._stamped(context.task, effect) for effect in outcome.effects])

        return replace(step, run=run)

    def _stamped(self, task: Task, effect: Effect) -> Effect:
        """Every install records its outfit, so that a plain one also takes the mark of an earlier one away."""
        if not isinstance(effect, SaveNode) or effect.record.state is not NodeState.DEPLOYING:
            return effect
        cluster = self._cluster_of(task)
        group = group_of(cluster, effect.record.name) if cluster else None
        outfit = config_digest(cluster, group) if cluster and group else None
        return replace(effect, record=effect.record.model_copy(update={"outfit": outfit}))
