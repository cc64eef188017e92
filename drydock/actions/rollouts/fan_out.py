"""Queues a root's node subtasks behind gates, and opens those in turn for as long as the rollout goes well."""

from abc import abstractmethod
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from drydock.actions.hardware.stages import CONFIGURE
from drydock.actions.limits.holdings import Register
from drydock.actions.limits.steps import checked_first
from drydock.actions.rollouts.schedule import groups_of, schedule
from drydock.actions.rollouts.verdicts import failed_groups
from drydock.actions.supervisor import SUBTASKS, Supervisor, overall_result
from drydock.drivers.steps import StepContext
from drydock.objects.effects import DropSubtasks, NewSubtask, OpenGate, QueueSubtasks, Say
from drydock.objects.errors import DrydockError
from drydock.objects.limits.scope import Scope
from drydock.objects.outcomes import Done, Finished, Outcome, Wait
from drydock.objects.progress import Key, Namespace
from drydock.objects.site import Node, Site
from drydock.objects.tasks import ResultStatus, Rollout, Task, TaskStatus, results_by_node

_KEYS = Namespace("rollouts")
_GATES: Key[Sequence[tuple[str | None, str | None]]] = _KEYS.key("gates", ())
_CLEARED: Key[str | None] = _KEYS.key("cleared", None)
"""The latest group that was found to depend on none that has failed."""
_A_CANARY = "a canary"


class _Gate(NamedTuple):
    group: str | None
    vital_as: str | None
    """If a failure behind this gate stops the whole rollout: what to call the work that failed."""


def canary_gates(root: Task) -> set[int]:
    return {number for number, stored in enumerate(_GATES.of(root.run)) if _Gate(*stored).vital_as == _A_CANARY}


@dataclass(frozen=True, slots=True)
class Work:
    """The subtasks of a task, before they are dealt into batches."""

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


class FanOut(Supervisor):
    """Supervises a task whose nodes each get one subtask, in the batches that its rollout asks for."""

    @abstractmethod
    def work(self, context: StepContext) -> Work: ...

    def selected(self, context: StepContext) -> list[str]:
        work = self.work(context)
        return [*(node.name for node, _ in work.of_nodes), *(one.node_name or "" for one in work.refused)]

    def queue(self, context: StepContext) -> Outcome:
        work = self.work(context)
        if scope := context.task.caller.scope:
            work = self._within(scope, context.site, work)
        said = [Say(note) for note in work.notes]
        rollout = context.task.options.rollout or Rollout()
        groups = groups_of(context.site, rollout)
        if not work.of_nodes and not work.refused:
            return Finished(effects=[*said, Say("No nodes in scope, no work to do.")])
        idle = self._backend.store.nodes.deployed() if rollout.canary and work.spares_deployed else work.poor_canaries
        batches = schedule([node for node, subtask in work.of_nodes if not subtask.refusal], groups, rollout, idle)
        gate_of = {name: gate for gate, batch in enumerate(batches, len(work.preparation)) for name in batch.nodes}
        subtasks = [replace(subtask, gate=gate) for gate, subtask in enumerate(work.preparation)]
        for node, subtask in work.of_nodes:
            if node.name in gate_of:
                subtasks.append(replace(subtask, gate=gate_of[node.name]))
            else:
                subtasks.append(replace(subtask, refusal=subtask.refusal or "left untouched: no group selects it"))
        gates = [_Gate(None, "preparing the site") for _ in work.preparation]
        gates += [_Gate(batch.group, _A_CANARY if batch.is_canary else None) for batch in batches]
        in_batches = f", in {len(batches)} batches" if len(batches) > 1 else ""
        said.append(
            Say(f"{context.task.action} selected {len(work.of_nodes) + len(work.refused)} node(s){in_batches}.")
        )
        queue = QueueSubtasks((*subtasks, *work.refused), rollout.max_failures)
        # A strategy's first group may depend on one that has failed already.
        opening = [] if rollout.strategy else [OpenGate(0)]
        return Done(progress=_GATES.to(gates), effects=[*said, queue, *opening])

    def _within(self, scope: Scope, site: Site, work: Work) -> Work:
        """Refuse the whole task if any node is beyond a limited token. The site's own settings always are."""
        register = Register(self._backend.store.placements, self._backend.designs)
        nodes, names = [node for node, _ in work.of_nodes], [one.node_name or "" for one in work.refused]
        refusal = register.refusal(scope, nodes, names)
        if not refusal and (self._installs or work.preparation):
            refusal = register.refusal_of_assets(scope, site, nodes)
        configured = [node for node, one in work.of_nodes if CONFIGURE in (one.stages or (one.action,))]
        if refusal := refusal or register.refusal_of_firmware(scope, configured):
            raise DrydockError(f"refused: {refusal}")
        notes = ["The site is not prepared anew, since the token is limited."] if work.preparation else []
        of_nodes = [(node, checked_first(subtask)) for node, subtask in work.of_nodes]
        return replace(work, of_nodes=of_nodes, preparation=(), notes=[*work.notes, *notes])

    def intervene(self, context: StepContext) -> Outcome | None:
        gate, gates = context.family.next_gate, [_Gate(*stored) for stored in _GATES.of(context)]
        if gate is None:
            return None
        vital = [number for number, one in enumerate(gates) if one.vital_as]
        for subtask in self._backend.store.reports.failed_behind(context.task.id, vital):
            was_refused = subtask.untouched and subtask.status is TaskStatus.COMPLETE
            if not was_refused:
                why = f"left untouched: {gates[subtask.gate].vital_as} failed"
                return Wait(0, SUBTASKS, effects=[DropSubtasks(why)])
        # A verdict takes every node to be read. The groups that one depends on have all ended before its first batch.
        group, rollout = gates[gate].group, context.task.options.rollout
        if group is None or rollout is None or rollout.strategy is None or group == _CLEARED.of(context):
            return None
        if group not in (failed := self._failed_groups(context)[0]):
            return Wait(0, SUBTASKS, progress=_CLEARED.to(group))
        its_gates = tuple(number for number, one in enumerate(gates) if one.group == group)
        why = f"left untouched: in group {group}, and {failed[group]}"
        return Wait(0, SUBTASKS, effects=[DropSubtasks(why, its_gates)])

    def conclude(self, context: StepContext) -> Outcome:
        failed, critical = self._failed_groups(context)
        said = [Say(f"Group {name} failed: {why}.", error=True) for name, why in failed.items()]
        return Finished(ResultStatus.FAILURE if critical else overall_result(context.family), effects=said)

    def _failed_groups(self, context: StepContext) -> tuple[dict[str, str], bool]:
        """Also return whether any of them is critical."""
        rollout = context.task.options.rollout
        if rollout is None or rollout.strategy is None:
            return {}, False
        groups, results = groups_of(context.site, rollout), results_by_node(context.family.subtasks)
        failed = failed_groups(groups, context.site, results, self._backend.store.nodes.deployed())
        return failed, any(group.critical and group.name in failed for group in groups)
