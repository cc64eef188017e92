"""The backlog of large fan-outs, and indexes for gates and lists."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.create_table(
        "drydock_backlog",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("root_id", sa.Text, nullable=False),
        sa.Column("subtasks", sa.Text),
        sa.Column("bulk", sa.Boolean),
        sa.Column("gate", sa.Integer),
        sa.PrimaryKeyConstraint("seq", name="drydock_backlog_pk"),
    )
    op.drop_index("drydock_build_data_of_node", "drydock_build_data")
    op.create_index("drydock_build_data_of_node", "drydock_build_data", ["node_name", "generator", "seq"])
    op.drop_index("drydock_tasks_children", "drydock_tasks")
    for name, columns, condition in (
        ("drydock_tasks_children", ["parent_id", "status", "gate"], sa.text("parent_id IS NOT NULL")),
        ("drydock_tasks_roots", ["seq"], sa.text("parent_id IS NULL")),
        ("drydock_tasks_checks", ["node_name", "action", "seq"], sa.text("action = 'check_drift'")),
    ):
        op.create_index(name, "drydock_tasks", columns, sqlite_where=condition, postgresql_where=condition)
    op.add_column("drydock_nodes", sa.Column("bmc_address", sa.Text))
    op.create_index("drydock_nodes_by_bmc", "drydock_nodes", ["bmc_address"])
    op.create_index("drydock_tasks_by_status", "drydock_tasks", ["status", "seq"])
    op.create_index("drydock_tasks_by_action", "drydock_tasks", ["action", "seq"])
    op.create_index("drydock_plans_by_age", "drydock_plans", ["created", "id"])
