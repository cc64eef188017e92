"""Retries. One repeats a task for the nodes that failed, but never undoes what has been done to them since."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

from drydock.design.cache import UPLOAD_PREFIX
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.errors import ConflictError
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.tasks import Action, Repeat, ResultStatus, Task, TaskRequest
from drydock.store.queue.reports import LaterWork, Reports

CHECK_RETRY = "check_retry"
_POWER_ACTIONS = {action.singular for action in Action if action.sets_power}
_NODES_NAMED = 20


class Retries:
    def __init__(self, reports: Reports) -> None:
        self._reports = reports
        self.check_recipe = Recipe((Step(CHECK_RETRY, self._check, Pool.ENGINE),))

    def request(self, task_id: str, first: TaskRequest) -> tuple[TaskRequest, list[str]]:
        """Return the request that repeats `first`, and the messages that its task starts with."""
        report = self._reports.one(task_id)
        if not report.task.status.is_final:
            raise ConflictError(f"Task {task_id} has not ended")
        if report.task.result is ResultStatus.SUCCESS:
            raise ConflictError(f"Task {task_id} succeeded, so there is nothing to retry")
        if first.action == Action.APPLY_PLAN:
            raise ConflictError("A plan is applied once. Make a new one: it will hold what is left to do")
        earlier = first.options.repeats
        repeats = Repeat(task_id, earlier.after if earlier else self._reports.last_sequence_in(task_id))
        wanted, notes = replace(first, options=replace(first.options, repeats=repeats)), [_design_note(report.task)]
        if first.options.cluster or not any(subtask.node_name for subtask in report.subtasks):
            return wanted, notes
        if not (failed := report.nodes_with(ResultStatus.FAILURE)):
            raise ConflictError(f"No node of task {task_id} failed, so there is nothing to retry")
        overtaken = self._overtaken(failed, Action(first.action).singular, repeats)
        notes += _left_out(overtaken)
        if not (names := [name for name in failed if name not in overtaken]):
            raise ConflictError(f"There is nothing left to retry. {' '.join(notes[1:])}")
        only_these = {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": names}]}
        return replace(wanted, node_filter=only_these), notes

    def _check(self, context: StepContext) -> Outcome:
        """The API has checked this too, but another retry may have been ahead in the node's queue."""
        task = context.task
        repeats, names = task.options.repeats, [task.node_name or ""]
        for later in self._overtaken(names, task.action, repeats).values() if repeats else ():
            return Failed(f"left untouched: task {later.root_id} has since repaired or changed the node")
        return Done()

    def _overtaken(self, names: Sequence[str], action: str, repeats: Repeat) -> dict[str, LaterWork]:
        later = self._reports.later_work(names, repeats.after)
        return {work.node_name: work for work in later if _supersedes(work, action)}


def _supersedes(later: LaterWork, action: str) -> bool:
    """Another attempt that failed does not, and neither does a task that only looked or prepared."""
    if later.action == action or {later.action, action} <= _POWER_ACTIONS:
        return later.result is ResultStatus.SUCCESS
    return later.changed_node


def _design_note(task: Task) -> str:
    if task.design_ref.startswith(UPLOAD_PREFIX):
        design = (
            "the design that was uploaded for it. Later edits to the files are not in that: post a new task for them"
        )
    else:
        design = f"the design at {task.design_ref} as it is now"
    return f"This repeats task {task.id}, with {design}."


def _left_out(overtaken: dict[str, LaterWork]) -> Iterator[str]:
    for name, later in list(overtaken.items())[:_NODES_NAMED]:
        yield f"{name} is left out: task {later.root_id} ({later.action}) has since repaired or changed it."
    if len(overtaken) > _NODES_NAMED:
        yield f"So are {len(overtaken) - _NODES_NAMED} more."
