"""Reading and changing a node's record from inside a step."""

from typing import Any

from drydock.drivers.steps import StepContext
from drydock.objects.effects import Effect, SaveNode
from drydock.objects.errors import DrydockError
from drydock.objects.machines import NodeRecord


def record_of(context: StepContext) -> NodeRecord:
    if context.record is None:
        raise DrydockError("the node's record has gone")
    return context.record


def update(context: StepContext, **changes: Any) -> Effect:
    return SaveNode(record_of(context).model_copy(update=changes))
