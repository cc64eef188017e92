"""An action that runs one recipe on each selected node. Most built-in actions are of this kind, and all plugins'."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from drydock.actions.clusters.installs import MemberInstalls
from drydock.actions.declaration import ActionServices, Backend, Declaration
from drydock.actions.drain import Drain
from drydock.actions.hardware.firmware.guard import FlashGuard
from drydock.actions.hardware.log_check import log_check
from drydock.actions.limits.steps import CHECK_LIMITS, check_limits, with_placement
from drydock.actions.retries import CHECK_RETRY, check_retry
from drydock.actions.rollouts.fan_out import FanOut, Work
from drydock.drivers.adoption import leave_or_adopt
from drydock.drivers.kubernetes.interface import Drainer
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.errors import BadRequestError
from drydock.objects.filters import NodeFilter
from drydock.objects.outcomes import Done, Outcome
from drydock.objects.site import Node
from drydock.objects.tasks import Disruption, TaskRequest
from drydock.orchestrator.gate import if_barred, refusal_of
from drydock.orchestrator.procedure import Procedure, in_phases


@dataclass(frozen=True, kw_only=True)
class NodeAction(Declaration):
    """An action on nodes. It takes a filter and a rollout, and each node gets a subtask that holds the node."""

    subtask: str = field()
    recipe: Callable[[ActionServices], Recipe] | None
    """Called once, at start-up. None leaves it to the node driver."""
    disruption: Disruption = Disruption.NEVER
    writes_disks: bool = False
    boots_system: bool = False
    """Whether the node ends up in a new boot of its system. A node that was drained is then awaited and uncordoned."""
    takes_rollout = True
    keeps_to_limits = True

    @property
    def installs(self) -> bool:
        return self.writes_disks and self.boots_system

    @property
    def wipes_running_nodes(self) -> bool:
        return self.writes_disks and self.disruption is Disruption.ALWAYS

    def request(self, body: Mapping[str, Any], backend: Backend) -> TaskRequest:
        wanted = super().request(body, backend)
        if self.wipes_running_nodes and wanted.node_filter is None and not body.get("all_nodes"):
            raise BadRequestError(f'{self.name} needs a node_filter, or "all_nodes": true')
        return wanted

    def register(self, backend: Backend) -> None:
        if (recipe := self.recipe_for(backend)) is None:
            return
        registry = backend.registry
        registry.add_subtask(self.subtask, self.procedure(backend, recipe))
        registry.of_subtasks.setdefault(CHECK_RETRY, check_retry(backend))
        registry.of_subtasks.setdefault(CHECK_LIMITS, check_limits(backend))
        registry.of_roots[self.name] = _Selection(backend, self).procedure()

    def recipe_for(self, backend: Backend) -> Recipe | None:
        of_driver: Mapping[Any, Recipe] = backend.services.node_driver.node_recipes()
        return of_driver.get(self.name) or (self.recipe(backend.services) if self.recipe else None)

    def procedure(self, backend: Backend, recipe: Recipe) -> Procedure:
        """Here is the whole of what runs on a node: the action's own recipe, and what other features add to it."""
        services = backend.services
        if self.disruption is Disruption.UNLESS_IDLE and not any(step.is_guard for step in recipe.steps):
            guard = Step("check_protection", partial(_in_place_of_a_guard, services), Pool.OOB, is_guard=True)
            recipe = replace(recipe, steps=(guard, *recipe.steps))
        if self.disruption is not Disruption.NEVER:
            flashes = FlashGuard(backend.store.flashes, services.oob, backend.hardware.flash_hold_minutes)
            recipe = flashes.guarding(recipe)
        members = MemberInstalls(backend.store.clusters, backend.cluster_drivers)
        added = [members.check] if self.wipes_running_nodes else []
        if self.installs:
            added.append(log_check(services.oob, backend.store.hardware.get))
        if isinstance(services.kubernetes, Drainer):
            drain = Drain(services.kubernetes, services.oob, members.joins_later, backend.store.mailboxes.ramdisk_of)
            added += self.drain_steps(backend, drain)
        procedure = Procedure(
            in_phases(recipe, added),
            self.disruption,
            self.writes_disks,
            on_save=with_placement(backend, members.on_save),
        )
        return replace(procedure, site_for=members.site_for) if self.installs else procedure

    def drain_steps(self, backend: Backend, drain: Drain) -> list[Step]:
        return drain.steps(self.disruption, self.boots_system)

    def poor_canaries(self, backend: Backend, nodes: Sequence[Node]) -> Collection[str]:
        """Return the nodes whose success would say nothing of how the others will fare."""
        return ()

    def stages_for(self, backend: Backend, node: Node) -> tuple[str, ...]:
        """Return the names of the recipes that the node's subtask follows in a row."""
        return (self.subtask,)


def _in_place_of_a_guard(services: ActionServices, context: StepContext) -> Outcome:
    """A recipe with no guard cannot be asked whether a barred node needs anything done. The gate refuses a `Done`."""
    return (leave_or_adopt(context, services.oob, services.owners) if if_barred(context) else None) or Done()


class _Selection(FanOut):
    """Gives a subtask to each node that the task's filter selects or names."""

    def __init__(self, backend: Backend, action: NodeAction) -> None:
        super().__init__(backend, action.installs)
        self._action = action
        self.subtask = action.subtask

    def work(self, context: StepContext) -> Work:
        action, new_subtask = self._action, self._backend.registry.subtask
        given, site = context.task.node_filter, context.site
        node_filter = None if given is None else NodeFilter.model_validate(given)
        first = (CHECK_RETRY,) if context.task.options.repeats else ()
        of_nodes, locks = [], self._backend.store.locks.all()
        for node in site.select(node_filter):
            stages = (*first, *action.stages_for(self._backend, node))
            stages = () if stages == (action.subtask,) else stages
            subtask = new_subtask(action.subtask, *stages, node_name=node.name, oob_type=node.bmc.type)
            # The gate would refuse these too, but only after they had counted as a canary or against the budget.
            refusal = refusal_of(node, locks.get(node.name)) if action.disruption is Disruption.ALWAYS else None
            of_nodes.append((node, replace(subtask, refusal=refusal)))
        refused = [
            replace(new_subtask(action.subtask, node_name=name), refusal="the design has no such node")
            for name in (sorted(node_filter.named_nodes - site.nodes.keys()) if node_filter else ())
        ]
        notes = []
        if node_filter and node_filter.may_select_more_than_meant:
            notes.append("Warning: node_labels selects nodes that have any of its pairs, even in an intersection.")
        spares_deployed = action.installs and action.disruption is Disruption.UNLESS_IDLE
        has_canary = context.task.options.rollout and context.task.options.rollout.canary
        idle = action.poor_canaries(self._backend, [node for node, _ in of_nodes]) if has_canary else ()
        return Work(of_nodes, refused, spares_deployed=spares_deployed, poor_canaries=idle, notes=notes)
