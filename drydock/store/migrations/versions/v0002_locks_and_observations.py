"""Locks, power requests, ramdisks, pinned images, shared identifiers and a column for a node's state.

Queries in references are sealed.
"""

import json
from typing import Any
from uuid import UUID

import sqlalchemy as sa
from alembic import op

from drydock.net.http import without_password

revision = "0002"
down_revision = "0001"

_COLUMNS: dict[str, dict[str, Any]] = {
    "drydock_tasks": {"images": sa.JSON, "changed_node": sa.Boolean, "set_aside": sa.Text},
    "drydock_messages": {"user_name": sa.Text},
    "drydock_plans": {"notes": sa.JSON, "reinstall_outdated": sa.Boolean},
    "drydock_nodes": {"state": sa.Text, "image_sha256": sa.Text, "shared_identifiers": sa.JSON},
}


def upgrade() -> None:
    for table, columns in _COLUMNS.items():
        for name, kind in columns.items():
            op.add_column(table, sa.Column(name, kind))
    op.create_index("drydock_nodes_by_state", "drydock_nodes", ["state"])
    is_set = sa.text("set_aside IS NOT NULL")
    op.create_index("drydock_tasks_set_aside", "drydock_tasks", ["seq"], sqlite_where=is_set, postgresql_where=is_set)
    _create_for_each_node(
        "drydock_locks",
        sa.Column("reason", sa.Text, nullable=False),
        sa.Column("user_name", sa.Text),
        sa.Column("since", sa.Double, nullable=False),
    )
    _create_for_each_node("drydock_power_requests", sa.Column("request", sa.JSON, nullable=False))
    _create_for_each_node(
        "drydock_ramdisks",
        sa.Column("token_hash", sa.Text, nullable=False),
        sa.Column("last_seen", sa.Double, nullable=False),
        sa.Column("may_have_written", sa.Boolean, nullable=False),
    )
    op.create_index("drydock_ramdisks_by_token", "drydock_ramdisks", ["token_hash"])
    op.create_table(
        "drydock_turned_away",
        sa.Column("mac", sa.Text, nullable=False),
        sa.Column("machine", sa.JSON, nullable=False),
        sa.Column("last_seen", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("mac", name="drydock_turned_away_pk"),
    )
    _fill_in_states()
    _seal_queries()
    _let_identifiers_be_shared()
    # Which of these found nothing to do was not stored. To take them all for changes errs towards leaving a node alone.
    op.execute(
        "UPDATE drydock_tasks SET changed_node = TRUE "
        "WHERE action IN ('deploy_node', 'redeploy_node', 'destroy_node', 'provision_node', 'join_node') "
        "AND NOT untouched AND status NOT IN ('requested', 'queued')"
    )


def _create_for_each_node(name: str, *columns: sa.schema.SchemaItem) -> None:
    key = sa.Column("node_name", sa.Text, nullable=False)
    op.create_table(name, key, *columns, sa.PrimaryKeyConstraint("node_name", name=f"{name}_pk"))


def _fill_in_states() -> None:
    connection = op.get_bind()
    found = connection.execute(sa.text("SELECT name, record FROM drydock_nodes"))
    if states := [{"name": name, "state": _state_in(record)} for name, record in found]:
        connection.execute(sa.text("UPDATE drydock_nodes SET state = :state WHERE name = :name"), states)


def _state_in(record: str) -> str | None:
    """A damaged record must not stop the migration."""
    try:
        return str(json.loads(record)["state"])
    except (ValueError, LookupError, TypeError):
        return None


def _seal_queries() -> None:
    """Format 1 masked only a reference's password, and kept a token in its query in clear."""
    connection, config = op.get_bind(), op.get_context().config
    assert config is not None
    seal = config.attributes["cipher"].seal
    sealing = sa.text(
        "UPDATE drydock_tasks SET design_ref = :shown, secret_ref = COALESCE(secret_ref, :sealed) "
        "WHERE design_ref = :reference"
    ).bindparams(sa.bindparam("sealed", type_=sa.LargeBinary))
    with_queries = sa.text("SELECT DISTINCT design_ref FROM drydock_tasks WHERE design_ref LIKE '%?%'")
    for reference in connection.execute(with_queries).scalars().all():
        if (shown := without_password(reference)) != reference:
            connection.execute(sealing, {"shown": shown, "sealed": seal(reference.encode()), "reference": reference})


def _let_identifiers_be_shared() -> None:
    """The primary key gains the node's name, and the key of a UUID now covers IPMI's byte order too."""
    name = "drydock_node_identifiers"
    found = op.get_bind().execute(sa.text("SELECT identifier, node_name FROM drydock_node_identifiers")).all()
    op.drop_table(name)
    table = op.create_table(
        name,
        sa.Column("identifier", sa.Text, nullable=False),
        sa.Column("node_name", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("identifier", "node_name", name=f"{name}_pk"),
    )
    op.create_index("drydock_identifiers_of_node", name, ["node_name"])
    op.bulk_insert(table, [{"identifier": _in_any_byte_order(key), "node_name": node} for key, node in found])
    renaming = sa.text("UPDATE drydock_sightings SET key = :new WHERE key = :old")
    sighted = set(op.get_bind().execute(sa.text("SELECT key FROM drydock_sightings")).scalars())
    for new, old in {_in_any_byte_order(key): key for key in sighted}.items():
        if new not in sighted:
            op.get_bind().execute(renaming, {"new": new, "old": old})


def _in_any_byte_order(key: str) -> str:
    if not key.startswith("UUID "):
        return key
    forms, form = [], UUID(key.removeprefix("UUID "))
    for _ in range(4):
        swapped = UUID(bytes_le=form.bytes)
        form = UUID(bytes=swapped.bytes[::-1])
        forms += [swapped, form]
    return f"UUID {min(forms)}"
