"""Converts between rows of the tasks table and values."""

from collections.abc import Callable
from typing import Any

import sqlalchemy as sa

from drydock.objects.codec import Format
from drydock.objects.machines import ImageRef
from drydock.objects.tasks import Caller, ResultStatus, Run, SubtaskSummary, Task, TaskOptions, TaskStatus
from drydock.store import formats
from drydock.store.cipher import Cipher
from drydock.store.tables import tasks

Row = sa.Row[*tuple[Any, ...]]
SUMMARIES = sa.select(*tasks.c["parent_id", "id", "node_name", "gate", "status", "result", "untouched"]).order_by(
    tasks.c.seq
)
_NO_OPTIONS, _NO_RUN, _NO_CALLER = TaskOptions(), Run(), Caller()
_NO_IMAGE = ImageRef(name="unknown", sha256="", format="")


def whole_task_from(row: Row, cipher: Cipher) -> Task:
    """Return a task to act on, with any secret in its design reference, or raise UnreadableError."""
    design_ref = cipher.open(row.secret_ref).decode() if row.secret_ref else row.design_ref
    return _task_from(row, design_ref, lambda form, stored, _: form.read(stored))


def task_from(row: Row) -> Task:
    """Return a task to show. What cannot be read of it is left blank."""
    return _task_from(row, row.design_ref, Format.salvage)


def _task_from(row: Row, design_ref: str, read: Callable[[Format[Any], object, Any], Any]) -> Task:
    pinned = (read(formats.IMAGE, image, _NO_IMAGE) for image in row.images or ())
    return Task(
        id=row.id,
        sequence=row.seq,
        parent_id=row.parent_id,
        action=row.action,
        node_name=row.node_name,
        oob_type=row.oob_type,
        design_ref=design_ref,
        design_digest=row.design_digest,
        node_filter=row.node_filter and read(formats.NODE_FILTER, row.node_filter, {}),
        options=read(formats.OPTIONS, row.options, _NO_OPTIONS),
        status=TaskStatus(row.status),
        result=ResultStatus(row.result),
        run=read(formats.RUN, row.run, _NO_RUN),
        caller=read(formats.CALLER, row.caller, _NO_CALLER),
        created=row.created,
        updated=row.updated,
        cancelled=row.cancelled,
        cancelled_by=row.cancelled_by,
        images=None if row.images is None else {image.name: image for image in pinned},
    )


def summary_from(row: Row) -> SubtaskSummary:
    """`row` comes from SUMMARIES."""
    _, task_id, node_name, gate, status, result, untouched = row
    return SubtaskSummary(task_id, node_name, gate, TaskStatus(status), ResultStatus(result), untouched)
