"""What a change of volumes does to a node's record, and the inspection that follows it."""

import math
from dataclasses import replace
from functools import partial
from typing import Any

from drydock.actions.declaration import Backend
from drydock.actions.nodes import PREPARE_NODES
from drydock.actions.repairs.visits import INSPECT_NODES
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.clusters import LoseMember
from drydock.objects.effects import Effect, SaveNode, Say
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.storage import Drive
from drydock.objects.machines import Disk, NodeRecord, NodeState
from drydock.objects.outcomes import Done, Finished, Outcome
from drydock.objects.progress import Key, Namespace
from drydock.objects.tasks import Disruption, Phase

_KEYS = Namespace("raid", was_flat=False)
_HAS_CHANGED = _KEYS.key("has_changed", False, lasting=True)
_FORMER_STATE: Key[str | None] = _KEYS.key("former_state", None)
"""It is set for as long as nothing can have been destroyed, unless by the operation that is under way."""
PAST_UNDOING: dict[str, Any] = _FORMER_STATE.to(None)

# One for a node that has kept its system, and one for any other. Each is named, as it is stored with running tasks.
INSPECTIONS = {"inspect_after_raid": (INSPECT_NODES, True), "prepare_after_raid": (PREPARE_NODES, False)}


def before_wipe(context: StepContext, operation: Operation, installs: bool) -> Done:
    """Return what to store before an operation is sent. The node then counts as neither installed nor inspected."""
    record, progress = context.record, _HAS_CHANGED.to(True)
    if record is None or record.state is NodeState.NEW or (not installs and _spares_its_system(record, operation)):
        return Done(progress=progress)
    effects: list[Effect] = [SaveNode(record.model_copy(update={"state": NodeState.NEW}), strict=True)]
    if record.state.meaning.is_installed:
        effects += [
            LoseMember(record.name),
            Say("These drives may hold its system, so it no longer counts as deployed."),
        ]
    return Done(progress=progress | _FORMER_STATE.to(record.state), effects=effects)


def as_before(context: StepContext) -> list[Effect]:
    """Return what to store if the task's only operation has been refused or withdrawn."""
    record, state = context.record, _FORMER_STATE.of(context)
    if record is None or state not in (NodeState.DEPLOYED, NodeState.READY):
        return []
    restored = record.model_copy(update={"state": NodeState(state)})
    return [SaveNode(restored, strict=True), Say(f"No volume was changed, so its state is {state} again.")]


def register_inspections(backend: Backend) -> None:
    """MAAS brings no recipe for an inspection, and gets neither."""
    if INSPECT_NODES.recipe_for(backend) is None:
        return
    for stage, (action, is_installed) in INSPECTIONS.items():
        if recipe := action.recipe_for(backend):
            procedure = action.procedure(backend, recipe)
            check = Step("check_volumes_changed", partial(_if_changed, is_installed), Pool.ENGINE, phase=Phase.CHECK)
            steps = replace(procedure.recipe, steps=(check, *procedure.recipe.steps))
            # A locked or protected node whose volumes were as designed must get through.
            backend.registry.add_subtask(stage, replace(procedure, recipe=steps, disruption=Disruption.UNLESS_IDLE))


def _if_changed(for_installed: bool, context: StepContext) -> Outcome:
    is_installed = bool(context.record and context.record.state.meaning.is_installed)
    return Done() if _HAS_CHANGED.of(context) and is_installed is for_installed else Finished()


def _spares_its_system(record: NodeRecord, operation: Operation) -> bool:
    """Whether it makes a volume of drives that the installed system, by its inventory, could not even see."""
    if not (record.state.meaning.is_installed and record.inventory and operation.kind == "create"):
        return False
    return not any(_may_be(drive, disk) for drive in operation.drives for disk in record.inventory.disks)


def _may_be(drive: Drive, disk: Disk) -> bool:
    """A BMC and a kernel need not agree on a drive's serial, nor on its exact size."""
    if not (drive.serial and drive.size) or drive.serial == disk.serial:
        return True
    return disk.volume is None and math.isclose(drive.size, disk.size, rel_tol=0.02)
