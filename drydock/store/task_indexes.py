"""The indexes of the tasks table, which is the queue, the nodes' locks and the history at once."""

import sqlalchemy as sa


def _index_where_set(name: str, column: str, *columns: str) -> sa.Index:
    """An index of the rows in which `column` is set. Most of these leave out finished tasks, and so stay small."""
    condition = sa.text(f"{column} IS NOT NULL")
    return sa.Index(name, *columns, sqlite_where=condition, postgresql_where=condition)


# Written out, since a database uses a partial index only if it can see the value in the query.
HAS_FAILED = sa.text("result = 'failure'")
IS_DRIFT_CHECK = sa.text("action = 'check_drift'")
_IS_ROOT = sa.text("parent_id IS NULL")

TASK_INDEXES = (
    _index_where_set("drydock_tasks_children", "parent_id", "parent_id", "status", "gate"),
    sa.Index("drydock_tasks_roots", "seq", sqlite_where=_IS_ROOT, postgresql_where=_IS_ROOT),
    sa.Index("drydock_tasks_by_status", "status", "seq"),
    sa.Index("drydock_tasks_by_action", "action", "seq"),
    sa.Index("drydock_tasks_of_node", "node_name", "seq"),
    _index_where_set("drydock_tasks_due", "due_at", "pool", "bulk", "due_at"),
    _index_where_set("drydock_tasks_queues", "node_queue", "node_queue", "seq"),
    _index_where_set("drydock_tasks_slots", "slot", "slot", "bulk", "seq"),
    _index_where_set("drydock_tasks_unqueued", "unqueued_ref", "unqueued_ref", "seq"),
    _index_where_set("drydock_tasks_set_aside", "set_aside", "seq"),
    sa.Index("drydock_tasks_failed", "node_name", "seq", sqlite_where=HAS_FAILED, postgresql_where=HAS_FAILED),
    # The action is here so that SQLite prefers this index to that of all tasks by action.
    sa.Index(
        "drydock_tasks_checks",
        "node_name",
        "action",
        "seq",
        sqlite_where=IS_DRIFT_CHECK,
        postgresql_where=IS_DRIFT_CHECK,
    ),
)
