"""Quotes a machine's console in the failure of a step that waited for it in vain."""

from dataclasses import replace

from drydock.drivers.node.interface import Mailroom
from drydock.drivers.steps import StepContext
from drydock.objects.outcomes import Outcome, Wait

# The deadline can pass while the step runs.
_NEAR_SECONDS = 10


def with_last_screen(outcome: Outcome, context: StepContext, mailroom: Mailroom) -> Outcome:
    """Add the screen to the advice of a wait that is about to time out."""
    deadline = context.task.run.deadline
    if not isinstance(outcome, Wait) or deadline is None or context.now < deadline - _NEAR_SECONDS:
        return outcome
    return replace(outcome, advice=and_last_screen(outcome.advice, context, mailroom))


def and_last_screen(text: str, context: StepContext, mailroom: Mailroom) -> str:
    """Return `text`, followed by the screen or by the reason why there is none."""
    lines, fault = mailroom.last_screen(context.node.name, context.task.id)
    sentences = [text, fault and f"The serial console cannot be had: {fault}"]
    if lines:
        sentences.append("\n| ".join(["The serial console last showed:", *lines]))
    return ". ".join(filter(None, sentences))
