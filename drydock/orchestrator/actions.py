"""Fills the cookbook: the engine's own recipes, and those that the drivers bring."""

from drydock.drivers.binding import Owners
from drydock.drivers.kubernetes.interface import KubernetesDriver
from drydock.drivers.node.interface import NodeDriver
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Recipe
from drydock.objects.tasks import Action
from drydock.orchestrator.cookbook import Cookbook
from drydock.orchestrator.node_steps import common_recipes
from drydock.orchestrator.root_steps import RootSteps


def add_actions(
    cookbook: Cookbook, roots: RootSteps, nodes: NodeDriver, oob: Oob, kubernetes: KubernetesDriver, owners: Owners
) -> None:
    cookbook.of_roots[Action.VALIDATE_DESIGN] = roots.validation()
    for action, steps in nodes.site_steps().items():
        cookbook.of_subtasks |= {step.name: Recipe((step,)) for step in steps}
        cookbook.of_roots[action] = roots.for_site([cookbook.subtask(step.name) for step in steps])
    for action, recipe in {**common_recipes(oob, owners, kubernetes), **nodes.node_recipes()}.items():
        cookbook.of_subtasks[action.singular] = recipe
        cookbook.of_roots[action] = roots.for_nodes(action, cookbook)
