"""What is stored for the care of machines after their install."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"


def upgrade() -> None:
    _add_bmc_accounts()
    _index_failures()
    _add_hardware_readings()
    _add_webhooks()
    _add_consoles()
    _add_certificates()
    _add_ramdisk_logins()
    _add_token_limits()
    _add_flashes()


def _add_bmc_accounts() -> None:
    for table, key, value in (("bmc_logins", "account", "history"), ("bmc_settings", "node_name", "settings")):
        op.create_table(
            f"drydock_{table}",
            sa.Column(key, sa.Text, nullable=False),
            sa.Column(value, sa.LargeBinary, nullable=False),
            sa.PrimaryKeyConstraint(key, name=f"drydock_{table}_pk"),
        )


def _index_failures() -> None:
    failed = sa.text("result = 'failure'")
    op.create_index(
        "drydock_tasks_failed", "drydock_tasks", ["node_name", "seq"], sqlite_where=failed, postgresql_where=failed
    )


def _add_hardware_readings() -> None:
    op.create_table(
        "drydock_hardware_readings",
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("reading", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("node_name", name="drydock_hardware_readings_pk"),
    )


def _add_flashes() -> None:
    op.create_table(
        "drydock_flashes",
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("task_id", sa.Text, nullable=False),
        sa.Column("active_at", sa.Double, nullable=False),
        sa.Column("flash", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("node_name", name="drydock_flashes_pk"),
    )


def _add_consoles() -> None:
    op.create_table(
        "drydock_transcripts",
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("number", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("total", sa.BigInteger, nullable=False),
        sa.Column("task_id", sa.Text),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("mark", sa.Text),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("node_name", "source", "number", name="drydock_transcripts_pk"),
    )
    op.create_table(
        "drydock_consoles",
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("reason", sa.Text),
        sa.Column("holder", sa.Text),
        sa.Column("lease_until", sa.Double, nullable=False),
        sa.Column("sealed_input", sa.LargeBinary),
        sa.PrimaryKeyConstraint("node_name", name="drydock_consoles_pk"),
    )
    op.create_table(
        "drydock_console_attachments",
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("user_name", sa.Text, nullable=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("node_name", "user_name", "id", name="drydock_console_attachments_pk"),
    )


def _add_webhooks() -> None:
    op.create_table(
        "drydock_outbox",
        sa.Column("number", sa.BigInteger, nullable=False, autoincrement=False),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("time", sa.Double, nullable=False),
        sa.Column("body", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("number", name="drydock_outbox_pk"),
    )
    op.create_table(
        "drydock_receivers",
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("delivered", sa.BigInteger, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("lease_until", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("name", name="drydock_receivers_pk"),
    )


def _add_token_limits() -> None:
    op.add_column("drydock_tokens", sa.Column("scope", sa.JSON))
    op.add_column("drydock_tokens", sa.Column("expires", sa.Double))
    op.add_column("drydock_tokens", sa.Column("parent", sa.Text))
    op.create_table(
        "drydock_revoked_tokens",
        sa.Column("token_hash", sa.Text, nullable=False),
        sa.Column("name", sa.Text, nullable=False),
        sa.Column("revoked", sa.Double, nullable=False),
        sa.PrimaryKeyConstraint("token_hash", name="drydock_revoked_tokens_pk"),
    )
    op.create_table(
        "drydock_placements",
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("placement", sa.JSON, nullable=False),
        sa.PrimaryKeyConstraint("node_name", name="drydock_placements_pk"),
    )


def _add_certificates() -> None:
    op.create_table(
        "drydock_certificates",
        sa.Column("seq", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), nullable=False),
        sa.Column("node_name", sa.Text, nullable=False),
        sa.Column("document", sa.Text, nullable=False),
        sa.PrimaryKeyConstraint("seq", name="drydock_certificates_pk"),
    )
    op.create_index("drydock_certificates_of_node", "drydock_certificates", ["node_name", "seq"])
    op.create_table(
        "drydock_signing_key",
        sa.Column("id", sa.Integer, nullable=False, autoincrement=False),
        sa.Column("sealed", sa.LargeBinary, nullable=False),
        sa.PrimaryKeyConstraint("id", name="drydock_signing_key_pk"),
    )


def _add_ramdisk_logins() -> None:
    op.add_column("drydock_ramdisks", sa.Column("known_host", sa.Text))
