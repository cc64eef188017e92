"""What a root task is told of its subtasks. It costs the same for ten of them as for ten thousand."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import sqlalchemy as sa

from drydock.objects.tasks import Family, SubtaskSummary, TaskStatus
from drydock.store.database import Database, Transaction
from drydock.store.queue.admission import RELEASED
from drydock.store.queue.rows import SUMMARIES, Row, summary_from
from drydock.store.tables import backlog, tasks

_IS_CHILD = tasks.c.parent_id == sa.bindparam("root")
_STANDING = sa.select(
    sa.exists().where(backlog.c.root_id == sa.bindparam("root")),
    sa.exists().where(_IS_CHILD, tasks.c.status.in_(RELEASED)),
    sa.select(sa.func.min(tasks.c.gate)).where(_IS_CHILD, tasks.c.status == TaskStatus.REQUESTED).scalar_subquery(),
)


class _Subtasks(Sequence[SubtaskSummary]):
    """A root's subtasks, which are read when its step first looks at them. At most gates it has no need to."""

    def __init__(self, database: Database, root_id: str) -> None:
        self._database = database
        self._root_id = root_id

    @cached_property
    def _all(self) -> list[SubtaskSummary]:
        with self._database.glance() as connection:
            return list(map(summary_from, connection.execute(SUMMARIES.where(_IS_CHILD), {"root": self._root_id})))

    def __getitem__(self, index: Any) -> Any:
        return self._all[index]

    def __iter__(self) -> Iterator[SubtaskSummary]:
        return iter(self._all)

    def __len__(self) -> int:
        return len(self._all)


def family_of(database: Database, transaction: Transaction, root: Row) -> Family:
    if root.unqueued_ref is not None:
        earlier = sa.select(tasks.c.id).where(tasks.c.unqueued_ref == root.unqueued_ref, tasks.c.seq < root.seq)
        return Family(ahead=transaction.execute(earlier.limit(1)).scalar() if root.design_digest else None)
    is_filling, has_released, next_gate = transaction.execute(_STANDING, {"root": root.id}).one()
    return Family(None, _Subtasks(database, root.id), is_filling or has_released, next_gate, is_filling)
