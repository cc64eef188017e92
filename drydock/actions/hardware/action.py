"""`configure_nodes`, and the recipes by which a plan configures the nodes that it installs."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

from drydock.actions.declaration import Backend
from drydock.actions.drain import Drain
from drydock.actions.hardware.catalogue import configurers
from drydock.actions.hardware.planning import HardwarePlanner
from drydock.actions.hardware.recipes import Recipes
from drydock.actions.hardware.stages import BEFORE_INSTALL, CONFIGURE, with_hardware
from drydock.actions.hardware.survey import Survey
from drydock.actions.node_action import NodeAction
from drydock.actions.nodes import DEPLOY_NODES, PREPARE_NODES, REDEPLOY_NODES
from drydock.actions.shutdown import ShutdownOptions
from drydock.drivers.steps import Pool, Recipe, Step
from drydock.objects.site import Node
from drydock.objects.tasks import Disruption, Phase


@dataclass(frozen=True, kw_only=True)
class _ConfigureNodes(NodeAction):
    """The action that brings nodes' hardware to their design."""

    def register(self, backend: Backend) -> None:
        super().register(backend)
        for configurer in configurers(backend):
            configurer.register()
        ahead, registry = _recipes(backend, installs=True), backend.registry
        registry.add_subtask(BEFORE_INSTALL, self.procedure(backend, ahead.alone()))
        for action in (PREPARE_NODES, DEPLOY_NODES, REDEPLOY_NODES):
            if (recipe := action.recipe_for(backend)) and (sharing := ahead.within(recipe)):
                registry.add_subtask(with_hardware(action.subtask), action.procedure(backend, sharing))

    def recipe_for(self, backend: Backend) -> Recipe:
        return _recipes(backend, installs=False).alone()

    def drain_steps(self, backend: Backend, drain: Drain) -> list[Step]:
        """Unlike an install, it takes a node down with no approval to wipe it."""
        check = Step("check_running", _recipes(backend, False).spare_unless_serving, Pool.OOB, phase=Phase.CHECK)
        return [check, *drain.steps(Disruption.ALWAYS, self.boots_system)]

    def poor_canaries(self, backend: Backend, nodes: Sequence[Node]) -> Collection[str]:
        """Those that will be left as they are, as far as their last readings tell."""
        locks = backend.store.locks.all()
        free = [node for node in nodes if not node.protected and node.name not in locks]
        return {node.name for node in nodes} - HardwarePlanner(backend).differing(free)

    def stages_for(self, backend: Backend, node: Node) -> tuple[str, ...]:
        designed = (one for one in configurers(backend) if one.is_designed(node))
        return (self.subtask, *(stage for one in designed for stage in one.stages_after(node)))


def _recipes(backend: Backend, installs: bool) -> Recipes:
    return Recipes(backend.services, Survey(backend, configurers(backend)), installs)


CONFIGURE_NODES = _ConfigureNodes(
    name="configure_nodes",
    summary="Bring nodes' hardware to their HardwareProfile, with the reboots that it takes.",
    subtask=CONFIGURE,
    options=ShutdownOptions,
    recipe=None,
    disruption=Disruption.UNLESS_IDLE,
    boots_system=True,
)
