"""Snapshots of clusters, kept off their nodes."""

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    op.create_table(
        "drydock_cluster_snapshots",
        sa.Column("cluster", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("taken", sa.Double, nullable=False),
        sa.Column("node", sa.Text, nullable=False),
        sa.Column("version", sa.Text, nullable=False),
        sa.Column("size", sa.BigInteger, nullable=False),
        sa.Column("sha256", sa.Text, nullable=False),
        sa.Column("pieces", sa.Integer, nullable=False),
        sa.PrimaryKeyConstraint("cluster", "id", name="drydock_cluster_snapshots_pk"),
    )
    op.create_table(
        "drydock_snapshot_pieces",
        sa.Column("cluster", sa.Text, nullable=False),
        sa.Column("snapshot_id", sa.Text, nullable=False),
        sa.Column("number", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("cluster", "snapshot_id", "number", name="drydock_snapshot_pieces_pk"),
    )
