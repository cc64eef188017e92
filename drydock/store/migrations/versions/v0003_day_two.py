"""What is stored for the care of machines after their install."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_hardware_readings()


def _add_hardware_readings() -> None:
    op.create_table(
        "drydock_hardware_readings",
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("reading", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("node_name", name="drydock_hardware_readings_pk"),
    )
