"""Adds the cluster actions to a registry that has the node actions."""

from collections.abc import Mapping

from drydock.actions.clusters.installs import MemberInstalls
from drydock.actions.clusters.member_steps import CHECK_INSTALL, CHECK_INSTALL_RECIPE, MemberSteps
from drydock.actions.clusters.planning import ClusterPlanner, recipe_name
from drydock.actions.clusters.root_steps import ClusterRoots, Planning
from drydock.actions.roots import RootSteps
from drydock.drivers.cluster.interface import ClusterDriver
from drydock.drivers.node.interface import NodeDriver
from drydock.objects.tasks import Action
from drydock.orchestrator.registry import ActionRegistry
from drydock.store.store import Store


def add_clusters(
    registry: ActionRegistry, roots: RootSteps, nodes: NodeDriver, drivers: Mapping[str, ClusterDriver], store: Store
) -> None:
    recipes, installs = registry.of_subtasks, MemberInstalls(store.clusters, drivers)
    for name in recipes.keys() & {Action.DEPLOY_NODES.singular, Action.REDEPLOY_NODES.singular}:
        recipes[name] = installs.outfitting(recipes[name])
    for name in recipes.keys() & {Action.DESTROY_NODES.singular, Action.REDEPLOY_NODES.singular}:
        recipes[name] = installs.guarded(recipes[name])
    recipes[CHECK_INSTALL] = CHECK_INSTALL_RECIPE
    for engine, driver in drivers.items():
        for action, recipe in MemberSteps(store.clusters).around(driver.recipes()).items():
            recipes[recipe_name(engine, action)] = recipe

    preparation = [registry.subtask(step.name) for step in nodes.site_steps().get(Action.PREPARE_SITE, ())]
    planner = ClusterPlanner(store, drivers, registry, preparation)
    plannings: dict[Action, Planning] = {
        Action.DEPLOY_CLUSTER: planner.deploy,
        Action.UPGRADE_CLUSTER: planner.upgrade,
        Action.ROTATE_CLUSTER_CERTS: planner.rotate,
        Action.VERIFY_CLUSTER: planner.verify,
        Action.DESTROY_CLUSTER: planner.destroy,
    }
    cluster_roots = ClusterRoots(store, planner, roots)
    registry.of_roots |= {action: cluster_roots.recipe(planning) for action, planning in plannings.items()}
