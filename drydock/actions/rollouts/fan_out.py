"""Queues a root's node subtasks behind gates, and opens those in turn for as long as the rollout goes well."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from typing import Any

from drydock.actions.rollouts.schedule import groups_of, schedule
from drydock.actions.rollouts.verdicts import failed_groups
from drydock.drivers.steps import StepContext
from drydock.objects.effects import DropSubtasks, Effect, NewSubtask, OpenGate, QueueSubtasks, Say
from drydock.objects.outcomes import Done, Finished, Outcome, Wait
from drydock.objects.site import Node
from drydock.objects.tasks import Family, ResultStatus, Rollout, TaskStatus, results_by_node

# A root is woken when there is something to do. This only bounds the harm of a wake-up that went astray.
LOOK_AGAIN_SECONDS = 60
_GATES = "gates"


@dataclass(frozen=True, slots=True)
class Work:
    of_nodes: Sequence[tuple[Node, NewSubtask]]
    refused: Sequence[NewSubtask] = ()
    """Subtasks that are born failed, for names that are no node."""
    preparation: Sequence[NewSubtask] = ()
    """Run one after another, and must all succeed before any node starts."""
    spares_deployed: bool = False
    """Whether a deployed node has nothing to do."""
    poor_canaries: Collection[str] = ()
    """Nodes whose success would say nothing of how the others will fare."""
    notes: Sequence[str] = ()


class FanOut:
    def __init__(self, deployed_nodes: Callable[[], Collection[str]]) -> None:
        self._deployed_nodes = deployed_nodes

    def queue(self, context: StepContext, work: Work) -> Outcome:
        said = [Say(note) for note in work.notes]
        rollout = context.task.options.rollout or Rollout()
        groups = groups_of(context.site, rollout)
        if not work.of_nodes and not work.refused:
            return Finished(effects=[*said, Say("No nodes in scope, no work to do.")])
        idle = self._deployed_nodes() if rollout.canary and work.spares_deployed else work.poor_canaries
        batches = schedule([node for node, subtask in work.of_nodes if not subtask.refusal], groups, rollout, idle)
        gate_of = {name: gate for gate, batch in enumerate(batches, len(work.preparation)) for name in batch.nodes}
        subtasks = [replace(subtask, gate=gate) for gate, subtask in enumerate(work.preparation)]
        for node, subtask in work.of_nodes:
            if node.name in gate_of:
                subtasks.append(replace(subtask, gate=gate_of[node.name]))
            else:
                subtasks.append(replace(subtask, refusal=subtask.refusal or "left untouched: no group selects it"))
        # Each gate's group, and what it is if everything else depends on it.
        gates: list[Any] = [[None, "preparing the site"] for _ in work.preparation]
        gates += [[batch.group, "a canary" if batch.is_canary else None] for batch in batches]
        in_batches = f", in {len(batches)} batches" if len(batches) > 1 else ""
        said.append(
            Say(f"{context.task.action} selected {len(work.of_nodes) + len(work.refused)} node(s){in_batches}.")
        )
        queue = QueueSubtasks((*subtasks, *work.refused), rollout.max_failures)
        # A strategy's first group may depend on one that has failed already.
        opening = [] if rollout.strategy else [OpenGate(0)]
        return Done(progress={_GATES: gates}, effects=[*said, queue, *opening])

    def supervise(self, context: StepContext) -> Outcome:
        family, gates = context.family, context.progress.get(_GATES)
        if family.is_busy:
            return Wait(LOOK_AGAIN_SECONDS, "its subtasks")
        failed, critical = self._failed_groups(context)
        if (gate := family.next_gate) is None:
            said = [Say(f"Group {name} failed: {why}.", error=True) for name, why in failed.items()]
            return Finished(ResultStatus.FAILURE if critical else overall_result(family), effects=said)
        return Wait(0, "its subtasks", effects=[_next_move(family, gates, gate, failed) if gates else OpenGate(gate)])

    def _failed_groups(self, context: StepContext) -> tuple[dict[str, str], bool]:
        """Also return whether any of them is critical."""
        rollout = context.task.options.rollout
        if rollout is None or rollout.strategy is None:
            return {}, False
        groups, results = groups_of(context.site, rollout), results_by_node(context.family.subtasks)
        failed = failed_groups(groups, context.site, results, self._deployed_nodes())
        return failed, any(group.critical and group.name in failed for group in groups)


def _next_move(family: Family, gates: Sequence[Sequence[Any]], gate: int, failed: dict[str, str]) -> Effect:
    for subtask in family.subtasks:
        was_refused = subtask.untouched and subtask.status is TaskStatus.COMPLETE
        if subtask.result is ResultStatus.FAILURE and not was_refused and (vital := gates[subtask.gate][1]):
            return DropSubtasks(f"left untouched: {vital} failed")
    group = gates[gate][0]
    if group in failed:
        its_gates = tuple(number for number, (name, _) in enumerate(gates) if name == group)
        return DropSubtasks(f"left untouched: in group {group}, and {failed[group]}", its_gates)
    return OpenGate(gate)


def overall_result(family: Family) -> ResultStatus:
    if all(subtask.result is ResultStatus.SUCCESS for subtask in family.subtasks):
        return ResultStatus.SUCCESS
    parts = list(results_by_node(family.subtasks).values()) or [subtask.result for subtask in family.subtasks]
    return ResultStatus.PARTIAL_SUCCESS if ResultStatus.SUCCESS in parts else ResultStatus.FAILURE
