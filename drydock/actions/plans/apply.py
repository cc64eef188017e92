"""`apply_plan`: carries out exactly what a stored plan says, from the design that it pinned."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from pydantic import Field, StrictBool

from drydock.actions.declaration import Backend, Declaration
from drydock.actions.erasure import EraseOptions
from drydock.actions.hardware.planning import HardwarePlanner, limits_of
from drydock.actions.hardware.stages import CONFIGURE
from drydock.actions.labels import MAY_STRIP_LABELS
from drydock.actions.options import Options
from drydock.actions.plans.baselines import designs_for_removals
from drydock.actions.plans.planner import PROTECTED_BASELINE, Planner, digest_of
from drydock.actions.rollouts.fan_out import FanOut, Work
from drydock.actions.shutdown import ShutdownOptions
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.net.http import without_password
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import NewSubtask, Say
from drydock.objects.errors import BadRequestError, ConflictError, DrydockError
from drydock.objects.machines import NodeLock
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.plans import Change, ChangeKind, Plan
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Node, Site
from drydock.objects.tasks import TaskOptions, TaskRequest
from drydock.orchestrator.gate import refusal_of
from drydock.orchestrator.procedure import Procedure

CHECK_PLAN = "check_plan"
_SECOND_LOOK_SECONDS = 60
_KEYS = Namespace("plans")
_PROTECTED_SINCE: Key[Sequence[str]] = _KEYS.key("protected_since", ())
"""The nodes that the plan's reference protects now."""
_PLANNED_FOR = _KEYS.key("planned_for", "", lasting=True)
_STAGES: dict[ChangeKind, tuple[str, ...]] = {
    ChangeKind.INSTALL: ("prepare_node", "deploy_node"),
    ChangeKind.REINSTALL: ("redeploy_node",),
    ChangeKind.REMOVE: ("destroy_node",),
    ChangeKind.CONFIGURE: (CONFIGURE,),
    ChangeKind.RELABEL: ("relabel_node",),
}


def _check_plan(context: StepContext) -> Outcome:
    """The API has checked this too, but an earlier task may have held the node since."""
    if digest_of(context.record) != _PLANNED_FOR.of(context):
        return Failed("the node has changed since the plan was made, and was left untouched: make a new plan")
    return Done()


class PlanOptions(EraseOptions, ShutdownOptions):
    plan_id: str = Field(description="With apply_plan, in place of design_ref.")
    install_blank: StrictBool = Field(False, description="With apply_plan: approve its installs, and lift no guard.")
    approve_reboots: StrictBool = Field(False, description="With apply_plan: approve its `configure` changes' reboots.")

    def stored(self) -> TaskOptions:
        stored = super().stored()
        own = {"approve_reboots", *ShutdownOptions.model_fields} - Options.model_fields.keys()
        extra = {**stored.extra, **self.model_dump(include=own, exclude_defaults=True)}
        return replace(stored, plan_id=self.plan_id, install_blank=self.install_blank, extra=extra)


@dataclass(frozen=True, kw_only=True)
class ApplyPlan(Declaration):
    """The action that carries out a stored plan."""

    takes_rollout = True
    keeps_to_limits = True

    def request(self, body: Mapping[str, Any], backend: Backend) -> TaskRequest:
        plan_id = body.get("plan_id")
        if not isinstance(plan_id, str):
            raise BadRequestError("Missing input required value: plan_id")
        if body.get("node_filter") is not None or body.get("adopt"):
            raise BadRequestError("apply_plan takes no node_filter and no adopt: it does exactly what the plan says")
        plan = backend.store.plans.get(plan_id)
        if body.get("design_ref") not in (None, plan.design_ref, without_password(plan.design_ref)):
            raise ConflictError(f"Plan {plan_id} was made from another design_ref")
        wanted = super().request({**body, "design_ref": plan.design_ref}, backend)
        # Otherwise this is a repeat, which gets the first task if it has that one's Idempotency-Key, and else a 409.
        if plan.task_id is None:
            Planner(backend).check(plan, wanted.options)
        return replace(wanted, node_filter=plan.node_filter)

    def register(self, backend: Backend) -> None:
        backend.registry.add_subtask(CHECK_PLAN, Procedure(Recipe((Step(CHECK_PLAN, _check_plan, Pool.ENGINE),))))
        backend.registry.of_roots[self.name] = _PlannedWork(backend).procedure()


APPLY_PLAN = ApplyPlan(name="apply_plan", summary="Carry out a plan.", options=PlanOptions)


class _PlannedWork(FanOut):
    """Gives a subtask to each change of the plan."""

    def load(self, context: StepContext) -> Outcome:
        """The plan has pinned the design. Its reference is read again only for nodes that have become protected."""
        pins = self._backend.images.pins_for(context.site)
        try:
            with time_limit(min(seconds_left() / 2, _SECOND_LOOK_SECONDS)):
                design = self._backend.designs.load(context.task.design_ref).design
            if not design.is_whole:
                raise design.invalid()
        except DrydockError as error:
            seconds_left()  # A call that was stopped has learnt nothing, and must be made again.
            said = f"Warning: the plan's design could not be read again, so protection is as it was pinned: {error}"
            return Done(effects=[Say(said), *pins])
        protected = [node.name for node in design.site.nodes.values() if node.protected]
        return Done(progress=_PROTECTED_SINCE.to(protected), effects=pins)

    def work(self, context: StepContext) -> Work:
        plan = self._backend.store.plans.get(context.task.options.plan_id or "")
        changes = sorted(plan.changes, key=lambda change: list(ChangeKind).index(change.kind))
        nodes = [_node_of(change, context.site, self._backend) for change in changes]
        installs = {change.node for change in changes if change.kind in (ChangeKind.INSTALL, ChangeKind.REINSTALL)}
        telling = installs or {change.node for change in changes if change.kind is ChangeKind.CONFIGURE}
        locks, protected = self._backend.store.locks.all(), set(_PROTECTED_SINCE.of(context))
        designs = designs_for_removals(self._backend, changes)
        subtasks = [
            (node, self._subtask(change, node, _refusal(change, node, locks.get(node.name), protected)))
            for change, node in zip(changes, nodes, strict=True)
        ]
        return Work(
            [(node, replace(subtask, design_digest=designs.get(node.name))) for node, subtask in subtasks],
            preparation=self._backend.site_subtasks() if installs else (),
            poor_canaries={change.node for change in changes} - telling if telling else (),
        )

    def _subtask(self, change: Change, node: Node, refusal: str | None) -> NewSubtask:
        stages = _STAGES[change.kind]
        action = stages[-1]
        if change.kind in (ChangeKind.INSTALL, ChangeKind.REINSTALL):
            if change.drives and change.kind is ChangeKind.REINSTALL:
                # Its disks must be found anew. If its volumes turn out to be right already, it is still reinstalled.
                stages = ("prepare_node", *stages)
            stages = HardwarePlanner(self._backend).around(stages, change, node)
        if _also_relabels(change):
            # Beforehand, since a Kubernetes Node may outlive the install, and afterwards it may not have joined yet.
            stages = (*_STAGES[ChangeKind.RELABEL], *stages)
        return replace(
            self._backend.registry.subtask(action, CHECK_PLAN, *stages, node_name=node.name, oob_type=node.bmc.type),
            progress=_PLANNED_FOR.to(change.planned_for) | MAY_STRIP_LABELS.to(change.had_labels) | limits_of(change),
            refusal=refusal,
        )


def refusals_of(plan: Plan, backend: Backend) -> dict[str, str]:
    """Say, by node, why applying the plan now would leave it alone although its change is approved."""
    site, locks = backend.designs.site(plan.design_digest), backend.store.locks.all()
    return {
        change.node: why
        for change in plan.changes
        if (why := _refusal(change, _node_of(change, site, backend), locks.get(change.node), ()))
    }


def _node_of(change: Change, site: Site, backend: Backend) -> Node:
    """Only the design that a removed node was deployed from still says where its BMC is."""
    holder = backend.designs.site(change.baseline_digest or "") if change.kind is ChangeKind.REMOVE else site
    return holder.nodes[change.node]


def _also_relabels(change: Change) -> bool:
    """A reinstall records the node's new rack by itself."""
    fields = {one.field.partition(".")[0] for one in change.fields}
    if change.kind is ChangeKind.CONFIGURE:
        return bool(fields & {"labels", "rack"})
    return change.kind is ChangeKind.REINSTALL and "labels" in fields


def _refusal(change: Change, node: Node, lock: NodeLock | None, protected_now: Collection[str]) -> str | None:
    if not change.disrupts:
        return None
    if change.kind is ChangeKind.REMOVE and node.protected and not lock:
        return f"refused: {PROTECTED_BASELINE.format(name=node.name)}"
    since = "refused: the node has become protected (metadata.protected) since the plan was made"
    return refusal_of(node, lock) or (since if node.name in protected_now else None)
