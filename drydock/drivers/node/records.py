"""Reading and changing a node's record from inside a step."""

from typing import Any

from drydock.drivers.steps import StepContext
from drydock.objects.effects import Effect, SaveNode
from drydock.objects.errors import DrydockError
from drydock.objects.machines import NodeRecord, NodeState
from drydock.objects.progress import Key, Namespace

BEFORE_ORDER: Key[dict[str, Any]] = Namespace("node", was_flat=False).key("before_order", {})


def record_of(context: StepContext) -> NodeRecord:
    if context.record is None:
        raise DrydockError("the node's record has gone")
    return context.record


def save(record: NodeRecord, **changes: Any) -> Effect:
    return SaveNode(record.model_copy(update=changes), strict=True)


def update(context: StepContext, **changes: Any) -> Effect:
    return save(record_of(context), **changes)


def before_order(context: StepContext) -> dict[str, Any]:
    """Return the progress to store with an order to write: what the order changes in the record, as it was."""
    changed = {"state", "owned_disks", "written_disks", "design_digest", "image", "outfit"}
    return BEFORE_ORDER.to(record_of(context).model_dump(mode="json", include=changed))


def without_order(context: StepContext) -> NodeRecord:
    """Return the record with the task's order taken back, for a machine that is known not to have begun on it."""
    record = record_of(context)
    before = NodeRecord.model_validate(record.model_dump() | BEFORE_ORDER.of(context))
    return before if before.state.meaning.is_installed else before.model_copy(update={"state": record.state})


def as_failed(record: NodeRecord, is_up: bool = False) -> Effect:
    """`is_up` says whether the system that was being installed has started."""
    if is_up and record.state is NodeState.DEPLOYING:
        return save(record, state=NodeState.FAILED_BOOT_ACTIONS)
    return save(record, state=record.state.meaning.on_failure or record.state)
