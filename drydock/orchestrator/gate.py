"""The one gate before every disruption. It enforces protection and locks, whichever driver's recipe follows."""

from collections.abc import Callable, Mapping
from dataclasses import replace

from drydock.drivers.adoption import is_adoption
from drydock.drivers.steps import PAST_RETURN, Pool, Recipe, Step, StepContext
from drydock.objects.effects import Effect, SaveNode, SendOrder
from drydock.objects.errors import DrydockError
from drydock.objects.machines import NodeLock, NodeState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.site import Node

PROTECTED = "refused: the node is protected (metadata.protected)"
_UNKNOWN_STATE = "refused: a later release of Drydock has put the node in a state that this one does not know"

Refusal = Callable[[StepContext], str | None]
Locks = Callable[[], Mapping[str, NodeLock]]


def refusal_of(node: Node, lock: NodeLock | None) -> str | None:
    return lock_refusal(node.name, lock) or (PROTECTED if node.protected else None)


def lock_refusal(name: str | None, lock: NodeLock | None) -> str | None:
    return f"refused: the node is {lock} (`drydock node unlock {name}` lifts that)" if lock else None


def if_locked(context: StepContext) -> str | None:
    return lock_refusal(context.task.node_name, context.lock)


def if_barred(context: StepContext) -> str | None:
    """Return why the node must not be disrupted, if it must not."""
    if context.record and context.record.state is NodeState.UNKNOWN:
        return _UNKNOWN_STATE
    return refusal_of(context.node, context.lock)


def is_stoppable(context: StepContext) -> bool:
    """A clean-up puts things right, and a write that has been ordered is better finished than broken off."""
    return context.task.run.failure is None and not context.progress.get(PAST_RETURN)


def gated(recipe: Recipe) -> Recipe:
    """Return the recipe with every step behind the gate."""
    return replace(recipe, steps=tuple(map(stoppable, recipe.steps)))


def gated_after_guard(recipe: Recipe, instead: Callable[[StepContext], Outcome | None]) -> Recipe:
    """Return the recipe with its steps up to the guard in front of the gate: they may find that nothing is to be done.

    A recipe with no guard cannot be asked. For a barred node `instead` then answers, or returns None to refuse it.
    """

    def stand_in(context: StepContext) -> Outcome:
        return (instead(context) if if_barred(context) else None) or Done()

    steps = recipe.steps
    if not any(step.is_guard for step in steps):
        steps = (Step("check_protection", stand_in, Pool.OOB, is_guard=True), *steps)
    position = [step.is_guard for step in steps].index(True)
    acts = (stoppable(step) for step in steps[position + 1 :])
    return replace(recipe, steps=(*steps[:position], _deciding(steps[position]), *acts))


def _deciding(guard: Step) -> Step:
    def run(context: StepContext) -> Outcome:
        why = if_barred(context)
        if why == _UNKNOWN_STATE:
            return Failed(why)
        try:
            outcome = guard.run(context)
        except DrydockError as error:
            if why is None:
                raise
            outcome = Failed(str(error))
        if why and isinstance(outcome, Failed) and not is_adoption(context):
            # The guard's own remedy, such as an approval, would not help.
            return Failed(why)
        return Failed(why) if why and isinstance(outcome, Done) else outcome

    return replace(guard, run=run)


def stoppable(step: Step, refusal: Refusal = if_barred) -> Step:
    """Return the step behind the gate."""

    def run(context: StepContext) -> Outcome:
        if is_stoppable(context) and (why := refusal(context)):
            return Failed(why)
        outcome = step.run(context)
        if not step.is_guard and any(_orders_a_write(context, effect) for effect in outcome.effects):
            return replace(outcome, progress={**outcome.progress, PAST_RETURN: True})
        return outcome

    return replace(step, run=run)


def _orders_a_write(context: StepContext, effect: Effect) -> bool:
    if isinstance(effect, SaveNode):
        is_news = context.record is None or context.record.state is not effect.record.state
        return is_news and effect.record.state in (NodeState.DEPLOYING, NodeState.ERASING)
    return isinstance(effect, SendOrder)
