"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "drydock_build_data",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("node_name", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("collected", sa.Double(), nullable=False),
        sa.Column("generator", sa.Text(), nullable=False),
        sa.Column("data_format", sa.Text(), nullable=False),
        sa.Column("content", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name="drydock_build_data_pk"),
    )
    op.create_index("drydock_build_data_of_node", "drydock_build_data", ["node_name"])
    op.create_index("drydock_build_data_of_task", "drydock_build_data", ["task_id"])
    op.create_table(
        "drydock_cluster_members",
        sa.Column("node_name", sa.Text(), nullable=False),
        sa.Column("cluster", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("node_name", name="drydock_cluster_members_pk"),
    )
    op.create_index("drydock_members_of_cluster", "drydock_cluster_members", ["cluster"])
    op.create_table(
        "drydock_clusters",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("sealed_record", sa.LargeBinary(), nullable=False),
        sa.Column("sealed_secrets", sa.LargeBinary()),
        sa.PrimaryKeyConstraint("name", name="drydock_clusters_pk"),
    )
    op.create_table(
        "drydock_designs",
        sa.Column("digest", sa.Text(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.Column("uploaded", sa.Double()),
        sa.PrimaryKeyConstraint("digest", name="drydock_designs_pk"),
    )
    op.create_table(
        "drydock_key_check",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="drydock_key_check_pk"),
    )
    op.create_table(
        "drydock_login_key",
        sa.Column("id", sa.Integer(), autoincrement=False, nullable=False),
        sa.Column("sealed", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="drydock_login_key_pk"),
    )
    op.create_table(
        "drydock_mailboxes",
        sa.Column("node_name", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text()),
        sa.Column("sealed_order", sa.LargeBinary()),
        sa.Column("inbox", sa.JSON(none_as_null=True), nullable=False),
        sa.PrimaryKeyConstraint("node_name", name="drydock_mailboxes_pk"),
        sa.UniqueConstraint("token_hash", name="drydock_mailboxes_token_hash_unique"),
    )
    op.create_table(
        "drydock_messages",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("error", sa.Boolean(), nullable=False),
        sa.Column("context_type", sa.Text(), nullable=False),
        sa.Column("context", sa.Text(), nullable=False),
        sa.Column("time", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("seq", name="drydock_messages_pk"),
        sqlite_autoincrement=True,
    )
    op.create_index("drydock_messages_of_task", "drydock_messages", ["task_id", "seq"])
    op.create_table(
        "drydock_node_identifiers",
        sa.Column("identifier", sa.Text(), nullable=False),
        sa.Column("node_name", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("identifier", name="drydock_node_identifiers_pk"),
    )
    op.create_index("drydock_identifiers_of_node", "drydock_node_identifiers", ["node_name"])
    op.create_table(
        "drydock_nodes",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("record", sa.Text(), nullable=False),
        sa.Column("design_digest", sa.Text()),
        sa.PrimaryKeyConstraint("name", name="drydock_nodes_pk"),
    )
    op.create_table(
        "drydock_orchestrators",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("alive_until", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("id", name="drydock_orchestrators_pk"),
    )
    op.create_table(
        "drydock_plans",
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("secret_ref", sa.LargeBinary(), nullable=False),
        sa.Column("design_digest", sa.Text(), nullable=False),
        sa.Column("node_filter", sa.JSON(none_as_null=True)),
        sa.Column("changes", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("created_by", sa.Text()),
        sa.Column("task_id", sa.Text()),
        sa.PrimaryKeyConstraint("id", name="drydock_plans_pk"),
    )
    op.create_table(
        "drydock_sightings",
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("details", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("key", name="drydock_sightings_pk"),
    )
    op.create_table(
        "drydock_signals",
        sa.Column("action_id", sa.Text(), nullable=False),
        sa.Column("node_name", sa.Text(), nullable=False),
        sa.Column("task_id", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("key_hash", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("action_id", name="drydock_signals_pk"),
    )
    op.create_index("drydock_signals_of_node", "drydock_signals", ["node_name"])
    op.create_table(
        "drydock_tasks",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("parent_id", sa.Text()),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("node_name", sa.Text()),
        sa.Column("oob_type", sa.Text()),
        sa.Column("design_ref", sa.Text(), nullable=False),
        sa.Column("secret_ref", sa.LargeBinary()),
        sa.Column("design_digest", sa.Text()),
        sa.Column("node_filter", sa.JSON(none_as_null=True)),
        sa.Column("options", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("caller", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("idempotency_key", sa.Text()),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("result", sa.Text(), nullable=False),
        sa.Column("run", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("updated", sa.Double()),
        sa.Column("cancelled", sa.Double()),
        sa.Column("cancelled_by", sa.Text()),
        sa.Column("pool", sa.Text(), nullable=False),
        sa.Column("bulk", sa.Boolean(), nullable=False),
        sa.Column("due_at", sa.Double()),
        sa.Column("lease", sa.Text()),
        sa.Column("woken", sa.Boolean(), nullable=False),
        sa.Column("gate", sa.Integer()),
        sa.Column("node_queue", sa.Text()),
        sa.Column("node_lock", sa.Text()),
        sa.Column("slot", sa.Text()),
        sa.Column("untouched", sa.Boolean(), nullable=False),
        sa.Column("failures_left", sa.Integer()),
        sa.Column("unqueued_ref", sa.Text()),
        sa.Column("cluster_lock", sa.Text()),
        sa.PrimaryKeyConstraint("seq", name="drydock_tasks_pk"),
        sa.UniqueConstraint("cluster_lock", name="drydock_tasks_cluster_lock_unique"),
        sa.UniqueConstraint("id", name="drydock_tasks_id_unique"),
        sa.UniqueConstraint("idempotency_key", name="drydock_tasks_idempotency_key_unique"),
        sa.UniqueConstraint("node_lock", name="drydock_tasks_node_lock_unique"),
        sqlite_autoincrement=True,
    )
    op.create_index("drydock_tasks_children", "drydock_tasks", ["parent_id", "status"])
    op.create_index(
        "drydock_tasks_due",
        "drydock_tasks",
        ["pool", "bulk", "due_at"],
        sqlite_where=sa.text("due_at IS NOT NULL"),
        postgresql_where=sa.text("due_at IS NOT NULL"),
    )
    op.create_index("drydock_tasks_of_node", "drydock_tasks", ["node_name", "seq"])
    op.create_index(
        "drydock_tasks_queues",
        "drydock_tasks",
        ["node_queue", "seq"],
        sqlite_where=sa.text("node_queue IS NOT NULL"),
        postgresql_where=sa.text("node_queue IS NOT NULL"),
    )
    op.create_index(
        "drydock_tasks_slots",
        "drydock_tasks",
        ["slot", "bulk", "seq"],
        sqlite_where=sa.text("slot IS NOT NULL"),
        postgresql_where=sa.text("slot IS NOT NULL"),
    )
    op.create_index(
        "drydock_tasks_unqueued",
        "drydock_tasks",
        ["unqueued_ref", "seq"],
        sqlite_where=sa.text("unqueued_ref IS NOT NULL"),
        postgresql_where=sa.text("unqueued_ref IS NOT NULL"),
    )
    op.create_table(
        "drydock_tokens",
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("token_hash", sa.Text(), nullable=False),
        sa.Column("roles", sa.JSON(none_as_null=True), nullable=False),
        sa.Column("created", sa.Double(), nullable=False),
        sa.Column("created_by", sa.Text()),
        sa.PrimaryKeyConstraint("name", name="drydock_tokens_pk"),
        sa.UniqueConstraint("token_hash", name="drydock_tokens_token_hash_unique"),
    )
