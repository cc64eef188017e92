"""The schema. A change here needs a migration: a test compares the two. Times are seconds since the epoch."""

import sqlalchemy as sa

from drydock.store.columns import Json, Serial, Text, required
from drydock.store.task_indexes import TASK_INDEXES

metadata = sa.MetaData(naming_convention={"pk": "%(table_name)s_pk", "uq": "%(table_name)s_%(column_0_name)s_unique"})

tasks = sa.Table(
    "drydock_tasks",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    required("id", Text, unique=True),
    sa.Column("parent_id", Text),
    required("action", Text),
    sa.Column("node_name", Text),
    sa.Column("oob_type", Text),
    required("design_ref", Text),  # With any secret masked.
    sa.Column("secret_ref", sa.LargeBinary),  # The whole reference, encrypted, if it holds a secret.
    sa.Column("design_digest", Text),
    sa.Column("node_filter", Json),
    required("options", Json),
    required("caller", Json),
    sa.Column("idempotency_key", Text, unique=True),
    required("status", Text),
    required("result", Text),
    required("run", Json),
    required("created", sa.Double),
    sa.Column("updated", sa.Double),
    sa.Column("cancelled", sa.Double),
    sa.Column("cancelled_by", Text),
    # When and where the next step runs. Under a lease, `due_at` is its expiry: a dead orchestrator's work falls due.
    required("pool", Text),
    required("bulk", sa.Boolean),  # One of many siblings, which must not crowd out small tasks.
    sa.Column("due_at", sa.Double),
    sa.Column("lease", Text),
    required("woken", sa.Boolean),  # Something happened while the step ran, so it must not wait.
    # What a subtask passes before it runs, in this order: its gate, its node's lock, a slot under the cap.
    sa.Column("gate", sa.Integer),
    sa.Column("node_queue", Text),  # The node's name until the subtask ends.
    sa.Column("node_lock", Text, unique=True),  # One task at a time per node.
    sa.Column("slot", Text),
    required("untouched", sa.Boolean),  # It ended before its first step.
    sa.Column("failures_left", sa.Integer),  # How many more of a root's subtasks may fail before the rest are dropped.
    sa.Column("unqueued_ref", Text),  # A hash of `design_ref` until a root has queued for its nodes.
    sa.Column("cluster_lock", Text, unique=True),  # One root task at a time per cluster.
    sa.Column("images", Json),
    sa.Column("changed_node", sa.Boolean),  # It began to install or erase its node, or adopted it.
    sa.Column("set_aside", Text),  # Why an orchestrator could not read it. While this is set, it is not claimed.
    *TASK_INDEXES,
    sqlite_autoincrement=True,
)

backlog = sa.Table(
    "drydock_backlog",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    required("root_id", Text),
    sa.Column("subtasks", sa.Text),  # A row has subtasks to create, or a gate to open.
    sa.Column("bulk", sa.Boolean),
    sa.Column("gate", sa.Integer),
)

messages = sa.Table(
    "drydock_messages",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    required("task_id", Text),  # Empty for an event that belongs to no task.
    required("text", Text),
    required("error", sa.Boolean),
    required("context_type", Text),
    required("context", Text),
    required("time", sa.Double),
    sa.Column("user_name", Text),
    sa.Index("drydock_messages_of_task", "task_id", "seq"),
    sqlite_autoincrement=True,
)

designs = sa.Table(
    "drydock_designs",
    metadata,
    sa.Column("digest", Text, primary_key=True),
    required("content", sa.LargeBinary),
    sa.Column("uploaded", sa.Double),  # Set if a caller holds a reference to it.
)

plans = sa.Table(
    "drydock_plans",
    metadata,
    sa.Column("id", Text, primary_key=True),
    required("secret_ref", sa.LargeBinary),
    required("design_digest", Text),
    sa.Column("node_filter", Json),
    required("changes", Json),
    required("created", sa.Double),
    sa.Column("created_by", Text),
    sa.Column("task_id", Text),
    sa.Column("notes", Json),
    sa.Column("reinstall_outdated", sa.Boolean),
    sa.Index("drydock_plans_by_age", "created", "id"),
)

nodes = sa.Table(
    "drydock_nodes",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("record", sa.Text),
    # Another node's task adds to this, so it cannot be in the record, which the node's own task writes whole.
    sa.Column("shared_identifiers", Json),
    # These repeat parts of the record, for queries.
    sa.Column("design_digest", Text),
    sa.Column("state", Text),
    sa.Column("image_sha256", Text),
    sa.Column("bmc_address", Text),  # Empty if it has none of its own. Null if an earlier release wrote the record.
    sa.Index("drydock_nodes_by_state", "state"),
    sa.Index("drydock_nodes_by_bmc", "bmc_address"),
)

bmc_logins = sa.Table(
    "drydock_bmc_logins",
    metadata,
    sa.Column("account", Text, primary_key=True),
    required("history", sa.LargeBinary),
)

bmc_settings = sa.Table(
    "drydock_bmc_settings",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    required("settings", sa.LargeBinary),
)

locks = sa.Table(
    "drydock_locks",
    metadata,
    sa.Column("node_name", Text, primary_key=True),  # The name need not have a record.
    required("reason", Text),
    sa.Column("user_name", Text),
    required("since", sa.Double),
)

power_requests = sa.Table(
    "drydock_power_requests",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    required("request", Json),
)

# Apart from the node's record, which every step reads: a BIOS alone has hundreds of attributes.
hardware_readings = sa.Table(
    "drydock_hardware_readings",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    required("reading", Text),
)

flashes = sa.Table(
    "drydock_flashes",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    required("task_id", Text),
    required("active_at", sa.Double),
    required("flash", Text),
)

ramdisks = sa.Table(
    "drydock_ramdisks",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    required("token_hash", Text),
    required("last_seen", sa.Double),
    required("may_have_written", sa.Boolean),
    sa.Column("known_host", Text),
    sa.Index("drydock_ramdisks_by_token", "token_hash"),
)

identifiers = sa.Table(
    "drydock_node_identifiers",
    metadata,
    sa.Column("identifier", Text, primary_key=True),
    sa.Column("node_name", Text, primary_key=True),  # Several machines may share an identifier.
    sa.Index("drydock_identifiers_of_node", "node_name"),
)

mailboxes = sa.Table(
    "drydock_mailboxes",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    required("task_id", Text),
    sa.Column("token_hash", Text, unique=True),
    sa.Column("sealed_order", sa.LargeBinary),
    required("inbox", Json),
)

signals = sa.Table(
    "drydock_signals",
    metadata,
    sa.Column("action_id", Text, primary_key=True),
    required("node_name", Text),
    required("task_id", Text),
    required("name", Text),
    required("position", sa.Integer),
    required("status", Text),
    required("key_hash", Text),
    sa.Index("drydock_signals_of_node", "node_name"),
)

build_data = sa.Table(
    "drydock_build_data",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    required("node_name", Text),
    required("task_id", Text),
    required("collected", sa.Double),
    required("generator", Text),
    required("data_format", Text),
    required("content", Text),
    sa.Index("drydock_build_data_of_node", "node_name", "generator", "seq"),
    sa.Index("drydock_build_data_of_task", "task_id"),
)

turned_away = sa.Table(
    "drydock_turned_away",
    metadata,
    sa.Column("mac", Text, primary_key=True),
    required("machine", Json),
    required("last_seen", sa.Double),
)

sightings = sa.Table(
    "drydock_sightings",
    metadata,
    sa.Column("key", Text, primary_key=True),
    required("details", Json),
    required("last_seen", sa.Double),
)

orchestrators = sa.Table(
    "drydock_orchestrators",
    metadata,
    sa.Column("id", Text, primary_key=True),
    required("alive_until", sa.Double),
)

transcripts = sa.Table(
    "drydock_transcripts",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    sa.Column("source", Text, primary_key=True),
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),
    required("total", sa.BigInteger),  # The characters in this piece and all earlier ones.
    sa.Column("task_id", Text),
    required("time", sa.Double),
    sa.Column("mark", Text),  # Tells a piece that is sent twice.
    required("sealed", sa.LargeBinary),
)

consoles = sa.Table(
    "drydock_consoles",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    required("state", Text),
    sa.Column("reason", Text),
    sa.Column("holder", Text),
    required("lease_until", sa.Double),
    sa.Column("sealed_input", sa.LargeBinary),
)

attachments = sa.Table(
    "drydock_console_attachments",
    metadata,
    sa.Column("node_name", Text, primary_key=True),
    sa.Column("user_name", Text, primary_key=True),
    sa.Column("id", Text, primary_key=True),
    required("until", sa.Double),
)

outbox = sa.Table(
    "drydock_outbox",
    metadata,
    sa.Column("number", sa.BigInteger, primary_key=True, autoincrement=False),  # With no gaps.
    required("id", Text),
    required("time", sa.Double),
    required("body", Text),  # As it is sent, so a repeat is the same to the byte.
)

receivers = sa.Table(
    "drydock_receivers",
    metadata,
    sa.Column("name", Text, primary_key=True),  # Its URL may hold a secret, and is not stored.
    required("delivered", sa.BigInteger),  # The number of the last event that it took.
    sa.Column("holder", Text),
    required("lease_until", sa.Double),
)

tokens = sa.Table(
    "drydock_tokens",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("token_hash", Text, unique=True),
    required("roles", Json),
    required("created", sa.Double),
    sa.Column("created_by", Text),
    sa.Column("scope", Json),
    sa.Column("expires", sa.Double),
    sa.Column("parent", Text),  # The limited token that made it, and with which it is revoked.
)

revoked_tokens = sa.Table(
    "drydock_revoked_tokens",
    metadata,
    sa.Column("token_hash", Text, primary_key=True),
    required("name", Text),
    required("revoked", sa.Double),
)

placements = sa.Table(
    "drydock_placements",
    metadata,
    sa.Column("node_name", Text, primary_key=True),  # The name need not have a record any longer.
    required("placement", Json),
)

clusters = sa.Table(
    "drydock_clusters",
    metadata,
    sa.Column("name", Text, primary_key=True),
    required("status", Text),
    required("sealed_record", sa.LargeBinary),
    sa.Column("sealed_secrets", sa.LargeBinary),
)

cluster_members = sa.Table(
    "drydock_cluster_members",
    metadata,
    sa.Column("node_name", Text, primary_key=True),  # A node belongs to one cluster.
    required("cluster", Text),
    required("state", Text),
    required("details", Json),
    sa.Index("drydock_members_of_cluster", "cluster"),
)

cluster_snapshots = sa.Table(
    "drydock_cluster_snapshots",
    metadata,
    sa.Column("cluster", Text, primary_key=True),
    sa.Column("id", Text, primary_key=True),
    required("taken", sa.Double),
    required("node", Text),
    required("version", Text),
    required("size", sa.BigInteger),
    required("sha256", Text),
    required("pieces", sa.Integer),
)

snapshot_pieces = sa.Table(
    "drydock_snapshot_pieces",
    metadata,
    sa.Column("cluster", Text, primary_key=True),
    sa.Column("snapshot_id", Text, primary_key=True),  # The snapshot's own row comes only after its last piece.
    sa.Column("number", sa.Integer, primary_key=True, autoincrement=False),
    required("sealed", sa.LargeBinary),
)

certificates = sa.Table(
    "drydock_certificates",
    metadata,
    sa.Column("seq", Serial, primary_key=True),
    required("node_name", Text),  # The name need not have a record any longer.
    required("document", Text),
    sa.Index("drydock_certificates_of_node", "node_name", "seq"),
)

signing_key = sa.Table(
    "drydock_signing_key",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    required("sealed", sa.LargeBinary),
)

login_key = sa.Table(
    "drydock_login_key",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    required("sealed", sa.LargeBinary),
)

key_check = sa.Table(
    "drydock_key_check",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    required("sealed", sa.LargeBinary),
)
