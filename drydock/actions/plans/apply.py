"""`apply_plan`: carries out exactly what a stored plan says, from the design that it pinned."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace

from drydock.actions.nodes import MAY_STRIP_LABELS
from drydock.actions.plans.planner import PROTECTED_BASELINE, digest_of
from drydock.actions.rollouts.fan_out import Work
from drydock.actions.roots import PROTECTED_SINCE
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import NewSubtask
from drydock.objects.machines import NodeLock
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.plans import Change, ChangeKind, Plan
from drydock.objects.site import Node, Site
from drydock.objects.tasks import LASTING
from drydock.orchestrator.gate import Locks, refusal_of
from drydock.orchestrator.registry import ActionRegistry

CHECK_PLAN = "check_plan"
_PLANNED_FOR = f"{LASTING}planned_for"
_STAGES: dict[ChangeKind, tuple[str, ...]] = {
    ChangeKind.INSTALL: ("prepare_node", "deploy_node"),
    ChangeKind.REINSTALL: ("redeploy_node",),
    ChangeKind.REMOVE: ("destroy_node",),
    ChangeKind.RELABEL: ("relabel_node",),
}


def _check_plan(context: StepContext) -> Outcome:
    """The API has checked this too, but an earlier task may have held the node since."""
    if digest_of(context.record) != context.progress[_PLANNED_FOR]:
        return Failed("the node has changed since the plan was made, and was left untouched: make a new plan")
    return Done()


CHECK_RECIPE = Recipe((Step(CHECK_PLAN, _check_plan, Pool.ENGINE),))


class PlannedWork:
    def __init__(
        self,
        registry: ActionRegistry,
        plan_of: Callable[[str], Plan],
        site_of: Callable[[str], Site],
        site_preparation: Sequence[NewSubtask],
        locks: Locks,
    ) -> None:
        self._locks = locks
        self._registry = registry
        self._plan_of = plan_of
        self._site_of = site_of
        self._site_preparation = site_preparation

    def __call__(self, context: StepContext) -> Work:
        plan = self._plan_of(context.task.options.plan_id or "")
        changes = sorted(plan.changes, key=lambda change: list(ChangeKind).index(change.kind))
        nodes = [self._node_of(change, context.site) for change in changes]
        installs = {change.node for change in changes if change.kind in (ChangeKind.INSTALL, ChangeKind.REINSTALL)}
        locks, protected = self._locks(), set(context.progress.get(PROTECTED_SINCE, ()))
        return Work(
            [
                (node, self._subtask(change, node, _refusal(change, node, locks.get(node.name), protected)))
                for change, node in zip(changes, nodes, strict=True)
            ],
            preparation=self._site_preparation if installs else (),
            poor_canaries={change.node for change in changes} - installs if installs else (),
        )

    def _node_of(self, change: Change, site: Site) -> Node:
        """Only the design that a removed node was deployed from still says where its BMC is."""
        holder = self._site_of(change.baseline_digest or "") if change.kind is ChangeKind.REMOVE else site
        return holder.nodes[change.node]

    def _subtask(self, change: Change, node: Node, refusal: str | None) -> NewSubtask:
        stages = _STAGES[change.kind]
        if change.kind is ChangeKind.REINSTALL and any(one.field.startswith("labels.") for one in change.fields):
            # Beforehand, since a Kubernetes Node may outlive the install, and afterwards it may not have joined yet.
            stages = (*_STAGES[ChangeKind.RELABEL], *stages)
        return replace(
            self._registry.subtask(stages[-1], CHECK_PLAN, *stages, node_name=node.name, oob_type=node.bmc.type),
            progress={_PLANNED_FOR: change.planned_for, MAY_STRIP_LABELS: change.had_labels},
            design_digest=change.baseline_digest if change.kind is ChangeKind.REMOVE else None,
            refusal=refusal,
        )


def _refusal(change: Change, node: Node, lock: NodeLock | None, protected_now: Collection[str]) -> str | None:
    if not change.wipes:
        return None
    if change.kind is ChangeKind.REMOVE and node.protected and not lock:
        return f"refused: {PROTECTED_BASELINE.format(name=node.name)}"
    since = "refused: the node has become protected (metadata.protected) since the plan was made"
    return refusal_of(node, lock) or (since if node.name in protected_now else None)
