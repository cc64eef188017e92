"""Stored plans."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any
from uuid import uuid4

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.errors import ConflictError, NotFoundError
from drydock.objects.plans import Change, Note, Plan
from drydock.store import formats
from drydock.store.cipher import Cipher
from drydock.store.database import Database, Transaction
from drydock.store.queue.rows import Row
from drydock.store.records.designs import save_design
from drydock.store.tables import plans


class Plans:
    """Stores and reads plans."""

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
            "node_filter": node_filter and formats.NODE_FILTER.write(dict(node_filter)),
            "changes": list(map(formats.CHANGE.write, changes)),
            "notes": list(map(formats.NOTE.write, notes)),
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

    def latest(self, limit: int, marker: str | None = None) -> list[Plan]:
        """Return the newest plans, or those that are older than the plan `marker`, to be listed.

        One that cannot be read has no changes here, and `get` refuses it.
        """
        return [plan for plan, _ in self._latest(limit, marker)]

    def unreadable(self, limit: int) -> dict[str, str]:
        """Return the reason for each of the newest plans that cannot be read, by id."""
        return {plan.id: fault for plan, fault in self._latest(limit) if fault}

    def _latest(self, limit: int, marker: str | None = None) -> Iterator[tuple[Plan, str | None]]:
        newest = sa.select(plans).order_by(plans.c.created.desc(), plans.c.id.desc()).limit(limit)
        with self._database.read() as connection:
            if marker:
                if (created := connection.scalar(sa.select(plans.c.created).where(plans.c.id == marker))) is None:
                    raise NotFoundError(f"Plan {marker} does not exist")
                newest = newest.where(sa.tuple_(plans.c.created, plans.c.id) < (created, marker))
            rows = connection.execute(newest).all()
        for row in rows:
            try:
                yield self._plan_from(row), None
            except UnreadableError as error:
                yield _outline_from(row), str(error)

    def _plan_from(self, row: Row) -> Plan:
        return replace(
            _outline_from(row),
            design_ref=self._cipher.open(row.secret_ref).decode(),
            node_filter=row.node_filter and formats.NODE_FILTER.read(row.node_filter),
            changes=tuple(map(formats.CHANGE.read, row.changes)),
            notes=tuple(map(formats.NOTE.read, row.notes or ())),
            reinstall_outdated=bool(row.reinstall_outdated),
        )


def _outline_from(row: Row) -> Plan:
    return Plan(row.id, "", row.design_digest, None, (), row.created, row.created_by, row.task_id)


def spend_plan(transaction: Transaction, plan_id: str, task_id: str) -> str:
    """Give the plan to the one task that may apply it, and return its design's digest."""
    unspent = plans.update().where(plans.c.id == plan_id, plans.c.task_id.is_(None)).values(task_id=task_id)
    digest: str | None = transaction.execute(unspent.returning(plans.c.design_digest)).scalar()
    if digest is None:
        raise ConflictError(f"Plan {plan_id} has already been applied: make a new one")
    return digest
