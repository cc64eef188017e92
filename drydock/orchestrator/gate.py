"""The one gate before every disruption. It enforces protection and locks, whichever driver's recipe follows."""

from dataclasses import replace

from drydock.drivers.adoption import is_adoption
from drydock.drivers.steps import PAST_RETURN, Step, StepContext
from drydock.objects.effects import Effect, SaveNode, SendOrder
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.machines import NodeLock, NodeState
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.site import Node
from drydock.objects.tasks import Disruption, Phase

PROTECTED = "refused: the node is protected (metadata.protected)"
_UNKNOWN_STATE = "refused: a later release of Drydock has put the node in a state that this one does not know"


def refusal_of(node: Node, lock: NodeLock | None) -> str | None:
    return lock_refusal(node.name, lock) or (PROTECTED if node.protected else None)


def lock_refusal(name: str | None, lock: NodeLock | None) -> str | None:
    return f"refused: the node is {lock} (`drydock node unlock {name}` lifts that)" if lock else None


def if_barred(context: StepContext) -> str | None:
    """Return why the node must not be disrupted, if it must not."""
    return _refusal_by_state(context) or refusal_of(context.node, context.lock)


def if_reserved(context: StepContext) -> str | None:
    """Return the refusal, if the node's state keeps it for other actions than the task's."""
    meaning = context.record.state.meaning if context.record else None
    if meaning and meaning.reserved_for and context.task.action not in meaning.reserved_for:
        return f"refused: the node is {meaning.summary}. {meaning.way_out}"
    return None


def _refusal_by_state(context: StepContext) -> str | None:
    is_unknown = context.record and context.record.state is NodeState.UNKNOWN
    return _UNKNOWN_STATE if is_unknown else if_reserved(context)


def is_stoppable(context: StepContext) -> bool:
    """A clean-up puts things right, and a write that has been ordered is better finished than broken off."""
    return context.task.run.failure is None and not PAST_RETURN.of(context)


def through_gate(step: Step, context: StepContext, disruption: Disruption) -> Outcome:
    """Run the step, unless the node is barred and the step is one that leads to its disruption."""
    if disruption is Disruption.NEVER or step.phase is Phase.AFTER or not is_stoppable(context):
        return step.run(context)
    why = if_barred(context)
    only_looks = step.phase in (Phase.CHECK, Phase.TRIAL, Phase.GUARD)
    if why is None:
        outcome = step.run(context)
        if only_looks or not any(_orders_a_write(context, effect) for effect in outcome.effects):
            return outcome
        return replace(outcome, progress={**outcome.progress, **PAST_RETURN.to(True)})
    if disruption is Disruption.ALWAYS or not only_looks or _refusal_by_state(context):
        return Failed(why)
    return _if_nothing_to_do(step, context, why)


def _if_nothing_to_do(step: Step, context: StepContext, why: str) -> Outcome:
    """Let a guard find that a barred node needs nothing done, or adopt it. Refuse whatever else it decides."""
    try:
        outcome = step.run(context)
    except TransientError:
        raise
    except DrydockError as error:
        outcome = Failed(str(error))
    # The guard's own remedy for a failure, such as an approval, would not help.
    is_refused = (
        not is_adoption(context) if isinstance(outcome, Failed) else isinstance(outcome, Done) and step.is_guard
    )
    return Failed(why) if is_refused else outcome


def _orders_a_write(context: StepContext, effect: Effect) -> bool:
    if isinstance(effect, SaveNode):
        is_news = context.record is None or context.record.state is not effect.record.state
        return is_news and effect.record.state in (NodeState.DEPLOYING, NodeState.ERASING)
    return isinstance(effect, SendOrder)
