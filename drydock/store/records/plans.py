"""Stored plans."""

from collections.abc import Mapping, Sequence
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from drydock.objects.errors import ConflictError, NotFoundError
from drydock.objects.plans import Change, Note, Plan
from drydock.store.cipher import Cipher
from drydock.store.database import Database, Transaction
from drydock.store.queue.rows import Row
from drydock.store.records.designs import save_design
from drydock.store.tables import plans


class Plans:
    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def add(
        self,
        design_ref: str,
        digest: str,
        snapshot: bytes,
        node_filter: Mapping[str, Any] | None,
        changes: Sequence[Change],
        notes: Sequence[Note],
        reinstall_outdated: bool,
        user: str | None,
    ) -> Plan:
        values = {
            "id": str(uuid4()),
            "secret_ref": self._cipher.seal(design_ref.encode()),
            "design_digest": digest,
            "node_filter": node_filter,
            "changes": [change.model_dump(mode="json") for change in changes],
            "notes": [note.model_dump() for note in notes],
            "reinstall_outdated": reinstall_outdated,
            "created_by": user,
        }
        with self._database.write() as transaction:
            save_design(transaction, self._cipher, digest, snapshot)
            stored = transaction.execute(plans.insert().returning(plans), values | {"created": transaction.now})
            return self._plan_from(stored.one())

    def get(self, plan_id: str) -> Plan:
        with self._database.read() as connection:
            row = connection.execute(sa.select(plans).where(plans.c.id == plan_id)).first()
        if row is None:
            raise NotFoundError(f"Plan {plan_id} does not exist")
        return self._plan_from(row)

    def latest(self, limit: int) -> list[Plan]:
        with self._database.read() as connection:
            newest_first = sa.select(plans).order_by(plans.c.created.desc()).limit(limit)
            return [self._plan_from(row) for row in connection.execute(newest_first)]

    def _plan_from(self, row: Row) -> Plan:
        changes = tuple(map(Change.model_validate, row.changes))
        reference = self._cipher.open(row.secret_ref).decode()
        return Plan(
            row.id,
            reference,
            row.design_digest,
            row.node_filter,
            changes,
            row.created,
            row.created_by,
            row.task_id,
            tuple(map(Note.model_validate, row.notes or ())),
            bool(row.reinstall_outdated),
        )


def spend_plan(transaction: Transaction, plan_id: str, task_id: str) -> str:
    """Give the plan to the one task that may apply it, and return its design's digest."""
    unspent = plans.update().where(plans.c.id == plan_id, plans.c.task_id.is_(None)).values(task_id=task_id)
    digest: str | None = transaction.execute(unspent.returning(plans.c.design_digest)).scalar()
    if digest is None:
        raise ConflictError(f"Plan {plan_id} has already been applied: make a new one")
    return digest
