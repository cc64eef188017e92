"""The steps of a cluster's root task: plan and queue everything, open the gates in turn, and keep the status."""

from collections.abc import Callable, Sequence
from typing import Any

from drydock.actions.clusters.member_steps import ROLL_BACK
from drydock.actions.clusters.planning import ClusterPlan, ClusterPlanner, described
from drydock.actions.declaration import Backend
from drydock.actions.supervisor import SUBTASKS, Supervisor, overall_result
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.clusters import (
    ClusterRecord,
    DropSnapshots,
    SaveCluster,
    SaveClusterSecrets,
    SaveMembers,
    Verification,
    operation_of,
)
from drydock.objects.effects import DropSubtasks, Effect, OpenGate, QueueSubtasks, Say
from drydock.objects.outcomes import Done, Finished, Outcome, Wait
from drydock.objects.progress import Key, Namespace
from drydock.objects.tasks import Action, ResultStatus, SubtaskSummary, TaskStatus
from drydock.objects.wording import listed

Planning = Callable[[ClusterPlanner, StepContext, ClusterRecord | None], ClusterPlan | None]

_KEYS = Namespace("clusters")
_ROLLBACK_GATES: Key[Sequence[int]] = _KEYS.key("rollback_gates", ())
_REASON: Key[str | None] = _KEYS.key("reason", None)
_FAILURES_QUOTED = 3


class ClusterSupervisor(Supervisor):
    """Supervises a cluster's task: a failure stops all later phases, and the cluster's status follows the task."""

    queue_step = "plan_cluster"

    def __init__(self, backend: Backend, planning: Planning, installs: bool) -> None:
        super().__init__(backend, installs)
        self._store = backend.store
        self._planner = ClusterPlanner(backend)
        self._planning = planning

    def selected(self, context: StepContext) -> list[str]:
        plan = self._planning(self._planner, context, self._store.clusters.find(context.cluster.name))
        return sorted({job.node for phase in plan.jobs.phases for job in phase if job.node}) if plan else []

    def cleanup(self) -> list[Step]:
        return [Step("record_failure", self._record_failure, Pool.ENGINE, tries=None)]

    def queue(self, context: StepContext) -> Outcome:
        task, name = context.task, context.cluster.name
        stored = self._store.clusters.find(name)
        plan = self._planning(self._planner, context, stored)
        if plan is None:
            return Finished(effects=[Say(f"Cluster {name} is already gone.")])
        self._planner.refuse_locked(plan)
        effects: list[Effect] = list(map(Say, [*plan.notes, *plan.jobs.notes]))
        if context.cluster.dry_run:
            effects += map(Say, described(plan.jobs.phases))
            return Finished(effects=[*effects, Say("This was a dry run: nothing was changed.")])
        if operation := operation_of(task.action, stored):
            record, members = plan.jobs.cluster, plan.jobs.cluster.members.values()
            begun = {"operation": operation, "outcome": "IN_PROGRESS", "reason": None, "health": "UNKNOWN"}
            effects.append(_saved(context, record, task_id=task.id, **begun))
            # Only those that differ, since another task may be marking one of the others as lost just now.
            changed = tuple(one for one in members if stored is None or stored.members.get(one.node) != one)
            effects.append(SaveMembers(name, changed))
            if stored and stored.id != record.id:
                # A destroy that stopped at its very end has left them, and they are another cluster's data.
                effects.append(DropSnapshots(name))
        if plan.jobs.secrets is not None:
            effects.append(SaveClusterSecrets(name, plan.jobs.secrets))
        subtasks = self._planner.subtasks(context.site, plan)
        return Done(
            progress=_ROLLBACK_GATES.to(sorted({one.gate for one in subtasks if one.action == ROLL_BACK})),
            effects=[*effects, QueueSubtasks(tuple(subtasks)), OpenGate(0)],
        )

    def intervene(self, context: StepContext) -> Outcome | None:
        failed = [subtask for subtask in context.family.subtasks if subtask.result is ResultStatus.FAILURE]
        return self._stop(context, self._reason(context, failed)) if failed and not _REASON.is_set(context) else None

    def conclude(self, context: StepContext) -> Outcome:
        return Finished(overall_result(context.family), effects=self._conclusion(context, _REASON.of(context)))

    def _stop(self, context: StepContext, reason: str) -> Outcome:
        """Drop all that has not started, but for a rollback whose turn has not passed."""
        closed = {subtask.gate for subtask in context.family.subtasks if subtask.status is TaskStatus.REQUESTED}
        undoing = set(_ROLLBACK_GATES.of(context))
        spared = undoing if undoing <= closed else set()
        effects: list[Effect] = [DropSubtasks("not done: an earlier phase failed", tuple(sorted(closed - spared)))]
        if spared:
            record = self._store.clusters.get(context.cluster.name)
            effects += [_saved(context, record, is_rolling_back=True), Say("Releasing the nodes that this task added.")]
        return Wait(0, SUBTASKS, progress=_REASON.to(reason), effects=effects)

    def _reason(self, context: StepContext, failed: list[SubtaskSummary]) -> str:
        if context.task.cancelled:
            return f"cancelled by {context.task.cancelled_by}"
        quoted = [self._store.reports.one(subtask.id).task for subtask in failed[:_FAILURES_QUOTED]]
        causes = [f"{task.node_name or task.action}: {task.run.failure}" for task in quoted]
        return listed([*causes, *(one.id for one in failed[_FAILURES_QUOTED:])], _FAILURES_QUOTED, "; ")

    def _conclusion(self, context: StepContext, failure: str | None) -> list[Effect]:
        record = self._store.clusters.get(context.cluster.name)
        if context.task.action == Action.VERIFY_CLUSTER:
            health = "UNKNOWN" if context.task.cancelled else "UNHEALTHY" if failure else "HEALTHY"
            saved = _saved(context, record, health=health, verification=self._verification(context))
            return [saved, Say(f"The health of cluster {record.name} is {health}.")]
        if context.task.action == Action.SNAPSHOT_CLUSTER:
            return []
        if failure:
            return [_saved(context, record, outcome="FAILED", reason=failure, is_rolling_back=False)]
        if record.operation == "DELETE":
            return [
                _saved(context, record, outcome="COMPLETE", endpoint=None, departing=(), rotation_phase=None),
                SaveClusterSecrets(record.name, {}),
                DropSnapshots(record.name),
            ]
        return [_saved(context, record, outcome="COMPLETE", departing=())]

    def _verification(self, context: StepContext) -> Verification:
        subtasks = self._store.overview.timeline(context.task.id).subtasks
        faults = {one.node_name: one.failure for one in subtasks if one.node_name and one.failure}
        return Verification(task_id=context.task.id, at=context.now, faults=faults)

    def _record_failure(self, context: StepContext) -> Outcome:
        """A request that was refused has stored nothing, and leaves the status as it was."""
        record = self._store.clusters.find(context.cluster.name)
        if record is None or record.task_id != context.task.id:
            return Done()
        return Done(effects=self._conclusion(context, context.task.run.failure))


def _saved(context: StepContext, record: ClusterRecord, **changes: Any) -> Effect:
    return SaveCluster(record.model_copy(update={**changes, "updated": context.now}))
