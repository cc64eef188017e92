"""The engine's part. The API has checked a request too, but a task fetches its design anew and may wait for hours."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from drydock.actions.declaration import Backend
from drydock.actions.limits.holdings import Register, placement_of
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import Effect, NewSubtask, SaveNode
from drydock.objects.limits.scope import SavePlacement
from drydock.objects.machines import NodeRecord
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.tasks import Task
from drydock.orchestrator.procedure import Procedure

CHECK_LIMITS = "check_limits"
OnSave = Callable[[Task, NodeRecord | None, SaveNode], Sequence[Effect]]


def check_limits(backend: Backend) -> Procedure:
    """The first stage of a limited token's subtask. A task ahead of it in the queue may have given the node away."""
    register = Register(backend.store.placements, backend.designs)

    def check(context: StepContext) -> Outcome:
        scope, node = context.task.caller.scope, context.node
        if scope and register.holdings(only=[node.name]).outside(scope, [node]):
            return Failed(f"left untouched: the node is no longer within the token's {scope}")
        return Done()

    return Procedure(Recipe((Step(CHECK_LIMITS, check, Pool.ENGINE),)))


def checked_first(subtask: NewSubtask) -> NewSubtask:
    return replace(subtask, stages=(CHECK_LIMITS, *(subtask.stages or (subtask.action,))), pool=Pool.ENGINE)


def with_placement(backend: Backend, on_save: OnSave) -> OnSave:
    """Store where the task's design has a node whenever the task changes what that node is."""

    def save(task: Task, before: NodeRecord | None, effect: SaveNode) -> Sequence[Effect]:
        effects, record = on_save(task, before, effect), effect.record
        if task.run.failure or (before and _standing(before) == _standing(record)):
            return effects
        placement = placement_of(backend.designs.site(task.design_digest or "").nodes[record.name])
        return [*effects, SavePlacement(placement)]

    return save


def _standing(record: NodeRecord) -> tuple[object, ...]:
    return record.state, record.design_digest, record.relabelled
