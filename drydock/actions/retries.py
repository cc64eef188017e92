"""Retries. One repeats a task for the nodes that failed, but never undoes what has been done to them since."""

from collections.abc import Sequence
from dataclasses import replace

from drydock.actions.declaration import Backend
from drydock.design.cache import UPLOAD_PREFIX
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.errors import ConflictError
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.tasks import Repeat, ResultStatus, Task, TaskRequest
from drydock.objects.wording import listed
from drydock.orchestrator.procedure import Procedure

CHECK_RETRY = "check_retry"


def retry_of(task_id: str, first: TaskRequest, backend: Backend) -> tuple[TaskRequest, list[str]]:
    """Return the request that repeats `first`, and the messages that its task starts with."""
    report, action = backend.store.reports.one(task_id), backend.actions[first.action]
    if not report.task.status.is_final:
        raise ConflictError(f"Task {task_id} has not ended")
    if report.task.result is ResultStatus.SUCCESS:
        raise ConflictError(f"Task {task_id} succeeded, so there is nothing to retry")
    if first.options.plan_id:
        raise ConflictError("A plan is applied once. Make a new one: it will hold what is left to do")
    earlier = first.options.repeats
    repeats = Repeat(task_id, earlier.after if earlier else backend.store.reports.last_sequence_in(task_id))
    wanted = replace(first, options=replace(first.options, repeats=repeats), queues_for_nodes=action.queues_for_nodes)
    # A task that pinned no design could only guess at its nodes, so its own filter must choose them again.
    if action.subtask is None or not report.subtasks or report.task.design_digest is None:
        return wanted, [_design_note(report.task)]
    if not (failed := report.nodes_with(ResultStatus.FAILURE)):
        raise ConflictError(f"No node of task {task_id} failed, so there is nothing to retry")
    overtaken = _overtaken(backend, failed, action.subtask, repeats)
    by_whom = listed([f"{name} (task {root_id})" for name, root_id in overtaken.items()])
    left_out = f"These are left out, since a later task has repaired or changed them: {by_whom}."
    if not (names := [name for name in failed if name not in overtaken]):
        raise ConflictError(f"There is nothing left to retry. {left_out}")
    only_these = {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": names}]}
    return replace(wanted, node_filter=only_these), [_design_note(report.task), *([left_out] if overtaken else [])]


def check_retry(backend: Backend) -> Procedure:
    """The API has checked this too, but another retry may have been ahead in the node's queue."""

    def check(context: StepContext) -> Outcome:
        task, name = context.task, context.task.node_name or ""
        overtaken = _overtaken(backend, [name], task.action, task.options.repeats) if task.options.repeats else {}
        if overtaken:
            return Failed(f"left untouched: task {overtaken[name]} has since repaired or changed the node")
        return Done()

    return Procedure(Recipe((Step(CHECK_RETRY, check, Pool.ENGINE),)))


def _overtaken(backend: Backend, names: Sequence[str], subtask: str, repeats: Repeat) -> dict[str, str]:
    """Return, by node, the task that makes a retry wrong. Another attempt that failed does not, nor does a look."""
    of_power = {action.subtask for action in backend.actions.values() if action.sets_power}
    alike = of_power if subtask in of_power else {subtask}
    return {
        later.node_name: later.root_id
        for later in backend.store.reports.later_work(names, repeats.after)
        if (later.result is ResultStatus.SUCCESS if later.action in alike else later.changed_node)
    }


def _design_note(task: Task) -> str:
    if task.design_ref.startswith(UPLOAD_PREFIX):
        design = (
            "the design that was uploaded for it. Later edits to the files are not in that: post a new task for them"
        )
    else:
        design = f"the design at {task.design_ref} as it is now"
    return f"This repeats task {task.id}, with {design}."
