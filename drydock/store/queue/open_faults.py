"""Finds the subtasks that still say what is wrong with a node, whatever has run on it since."""

from collections.abc import Sequence

import sqlalchemy as sa

from drydock.objects.life_cycle import NodeState
from drydock.objects.tasks import Action, ResultStatus
from drydock.store.columns import Text
from drydock.store.tables import nodes, tasks
from drydock.store.task_indexes import HAS_FAILED, IS_DRIFT_CHECK

_HALF_WRITTEN = (NodeState.FAILED_DEPLOYMENT, NodeState.FAILED_BOOT_ACTIONS, NodeState.FAILED_ERASING)
_later = tasks.alias("later")


def open_failures(names: Sequence[str]) -> sa.Select[int]:
    """Select the failed subtasks that no later one has put right.

    A new install or erasure ends any failure, and another attempt takes an earlier one's place unless that had begun to
    write. A check's failure ends with any success. Any other ends with a success that is more than a check, but not
    while the node is in the state that it left, or is being rescued: to power off a half-installed node repairs
    nothing.
    """
    has_written = tasks.c.changed_node.is_(True)
    is_as_left = (has_written & _is_in(*_HALF_WRITTEN, NodeState.RESCUE)) | _is_in(NodeState.FAILED_COMMISSIONING)
    is_another_attempt = (_later.c.action == tasks.c.action) & ~has_written
    success_counts = _is_check(tasks) | (~_is_check(_later) & ~is_as_left)
    is_put_right = _has_later(
        _later.c.changed_node
        | (is_another_attempt & _has_run(_later))
        | ((_later.c.result == ResultStatus.SUCCESS) & success_counts)
    )
    return sa.select(tasks.c.seq).where(HAS_FAILED, tasks.c.node_name.in_(names), _has_run(tasks), ~is_put_right)


def last_runs(names: Sequence[str], *which: sa.TextClause) -> sa.Select[int]:
    """Select, for each node, the last subtask that ran on it, or the last of one kind."""
    named = sa.values(sa.column("node_name", Text), name="named").data([(name,) for name in names]).cte("names")
    ran = sa.select(tasks.c.seq).where(tasks.c.node_name == named.c.node_name, _has_run(tasks), *which)
    return sa.select(ran.order_by(tasks.c.seq.desc()).limit(1).correlate(named).scalar_subquery()).select_from(named)


def drift_checks(names: Sequence[str]) -> sa.Select[int]:
    """Select each node's last drift check, unless the node has been installed or erased since."""
    is_last = tasks.c.seq.in_(last_runs(names, IS_DRIFT_CHECK))
    return sa.select(tasks.c.seq).where(is_last, ~_has_later(_later.c.changed_node))


def _has_later(condition: sa.ColumnElement[bool]) -> sa.Exists:
    return sa.exists().where(_later.c.node_name == tasks.c.node_name, _later.c.seq > tasks.c.seq, condition)


def _is_in(*states: NodeState) -> sa.ColumnElement[bool]:
    return sa.exists().where(nodes.c.name == tasks.c.node_name, nodes.c.state.in_(states)).correlate(tasks)


def _has_run(table: sa.FromClause) -> sa.ColumnElement[bool]:
    return table.c.node_queue.is_(None) & ~table.c.untouched


def _is_check(table: sa.FromClause) -> sa.ColumnElement[bool]:
    """A cluster's jobs are named after its engine."""
    action = table.c.action
    return action.in_((Action.VERIFY_NODES.singular, Action.CHECK_DRIFT)) | action.endswith(".verify_member")
