"""Fills the registry: the engine's own recipes, and those that the drivers bring."""

from collections.abc import Callable
from functools import partial

from drydock.actions.drain import Draining
from drydock.actions.nodes import common_recipes, leave_or_adopt
from drydock.actions.plans.apply import CHECK_PLAN, CHECK_RECIPE, PlannedWork
from drydock.actions.roots import RootSteps, selected_work
from drydock.drivers.binding import Owners
from drydock.drivers.kubernetes.interface import Drainer, KubernetesDriver
from drydock.drivers.node.interface import NodeDriver
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Recipe
from drydock.objects.plans import Plan
from drydock.objects.site import Site
from drydock.objects.tasks import Action
from drydock.orchestrator.gate import Locks, gated, gated_after_guard
from drydock.orchestrator.registry import ActionRegistry


def add_actions(
    registry: ActionRegistry,
    roots: RootSteps,
    nodes: NodeDriver,
    oob: Oob,
    kubernetes: KubernetesDriver,
    owners: Owners,
    locks: Locks,
) -> None:
    registry.of_roots[Action.VALIDATE_DESIGN] = roots.validation()
    for action, steps in nodes.site_steps().items():
        registry.of_subtasks |= {step.name: Recipe((step,)) for step in steps}
        registry.of_roots[action] = roots.for_site([registry.subtask(step.name) for step in steps])
    for action, recipe in {**common_recipes(oob, owners, kubernetes), **nodes.node_recipes()}.items():
        if action.disrupts:
            recipe = gated(recipe)
        elif action.may_disrupt:
            recipe = gated_after_guard(recipe, partial(leave_or_adopt, oob=oob, owners=owners))
        registry.of_subtasks[action.singular] = (
            Draining(kubernetes, oob).around(action, recipe) if isinstance(kubernetes, Drainer) else recipe
        )
        registry.of_roots[action] = roots.for_nodes(
            partial(selected_work, action=action, registry=registry, locks=locks)
        )


def add_plans(
    registry: ActionRegistry,
    roots: RootSteps,
    nodes: NodeDriver,
    plan_of: Callable[[str], Plan],
    site_of: Callable[[str], Site],
    locks: Locks,
) -> None:
    preparation = [registry.subtask(step.name) for step in nodes.site_steps().get(Action.PREPARE_SITE, ())]
    registry.of_subtasks[CHECK_PLAN] = CHECK_RECIPE
    registry.of_roots[Action.APPLY_PLAN] = roots.for_nodes(PlannedWork(registry, plan_of, site_of, preparation, locks))
