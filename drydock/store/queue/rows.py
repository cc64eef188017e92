"""Converts between rows of the tasks table and values."""

from collections.abc import Mapping
from typing import Any

import sqlalchemy as sa

from drydock.objects.clusters import ClusterOptions
from drydock.objects.machines import ImageRef
from drydock.objects.tasks import (
    Caller,
    Repeat,
    ResultStatus,
    Rollout,
    Run,
    StepRecord,
    SubtaskSummary,
    Task,
    TaskOptions,
    TaskStatus,
)
from drydock.store.tables import tasks

Row = sa.Row[*tuple[Any, ...]]
SUMMARIES = sa.select(*tasks.c["parent_id", "id", "node_name", "gate", "status", "result", "untouched"]).order_by(
    tasks.c.seq
)


def task_from(row: Row, design_ref: str | None = None) -> Task:
    return Task(
        id=row.id,
        sequence=row.seq,
        parent_id=row.parent_id,
        action=row.action,
        node_name=row.node_name,
        oob_type=row.oob_type,
        design_ref=design_ref or row.design_ref,
        design_digest=row.design_digest,
        node_filter=row.node_filter,
        options=_options_from(row.options),
        status=TaskStatus(row.status),
        result=ResultStatus(row.result),
        run=_run_from(row.run),
        caller=Caller(**row.caller),
        created=row.created,
        updated=row.updated,
        cancelled=row.cancelled,
        cancelled_by=row.cancelled_by,
        images=None if row.images is None else {image["name"]: ImageRef(**image) for image in row.images},
    )


def summary_from(row: Row) -> SubtaskSummary:
    """`row` comes from SUMMARIES."""
    _, task_id, node_name, gate, status, result, untouched = row
    return SubtaskSummary(task_id, node_name, gate, TaskStatus(status), ResultStatus(result), untouched)


def run_json(run: Run) -> dict[str, Any]:
    return {
        "step": run.step,
        "deadline": run.deadline,
        "failed_tries": run.failed_tries,
        "waiting_for": run.waiting_for,
        "failure": run.failure,
        "progress": dict(run.progress),
        "history": [[step.name, step.started, step.finished, step.status] for step in run.history],
        "stages": run.stages,
        "steps": run.steps,
    }


def _run_from(stored: Mapping[str, Any]) -> Run:
    history = tuple(
        StepRecord(name, start, end, ResultStatus(status)) for name, start, end, status in stored["history"]
    )
    return Run(
        **{**stored, "history": history, "stages": tuple(stored["stages"]), "steps": tuple(stored.get("steps", ()))}
    )


def _options_from(stored: Mapping[str, Any]) -> TaskOptions:
    rollout = stored["rollout"] and Rollout(**stored["rollout"])
    cluster = stored["cluster"] and ClusterOptions.from_json(stored["cluster"])
    repeats = stored.get("repeats") and Repeat(**stored["repeats"])
    nested = {"rollout": rollout, "cluster": cluster, "repeats": repeats}
    return TaskOptions(**{**stored, **nested, "approve_wipes": tuple(stored["approve_wipes"])})
