"""The firmware updates that may be under way: at most one for each node."""

import sqlalchemy as sa

from drydock.objects.hardware.updates import Flash
from drydock.store import formats
from drydock.store.database import Database, Transaction
from drydock.store.tables import flashes, tasks

_OF_NODE = sa.select(flashes.c.flash).where(flashes.c.node_name == sa.bindparam("name"))
_TASK_RUNS = sa.exists().where(tasks.c.node_lock == flashes.c.node_name, tasks.c.id == flashes.c.task_id)


class Flashes:
    """Each write is committed at once, so that it is known even if the step that made it never returns."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def find(self, name: str) -> Flash | None:
        with self._database.glance() as connection:
            stored = connection.scalar(_OF_NODE, {"name": name})
        return None if stored is None else formats.FLASH.read(stored)

    def begin(self, name: str, flash: Flash, cap: int, hold_seconds: float) -> Flash | None:
        """Return None if `cap` other nodes have one. One whose task has ended counts if it was active lately."""
        with self._database.write() as transaction:
            counts = sa.or_(_TASK_RUNS, flashes.c.active_at > transaction.now - hold_seconds)
            others = sa.select(sa.func.count()).select_from(flashes).where(flashes.c.node_name != name, counts)
            if transaction.execute(others).scalar_one() >= cap:
                return None
            transaction.execute(flashes.delete().where(flashes.c.node_name == name))
            flash, row = _stamped(transaction, flash)
            transaction.execute(flashes.insert().values(node_name=name, task_id=flash.task_id, **row))
            return flash

    def note(self, name: str, flash: Flash, **changes: object) -> Flash:
        """Store a sign of work, with some changes."""
        with self._database.write() as transaction:
            flash, row = _stamped(transaction, flash.model_copy(update=changes))
            transaction.execute(flashes.update().filter_by(node_name=name, task_id=flash.task_id).values(row))
            return flash

    def end(self, name: str, flash: Flash) -> None:
        with self._database.write() as transaction:
            transaction.execute(flashes.delete().filter_by(node_name=name, task_id=flash.task_id))


def _stamped(transaction: Transaction, flash: Flash) -> tuple[Flash, dict[str, object]]:
    flash = flash.model_copy(update={"active_at": transaction.now})
    # One that is parked takes no place under the cap.
    return flash, {"active_at": 0 if flash.is_parked else flash.active_at, "flash": formats.FLASH.write_text(flash)}
