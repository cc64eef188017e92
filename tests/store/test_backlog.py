"""A fan-out that is carried out in pieces, here of two subtasks."""

from dataclasses import replace

import pytest
import sqlalchemy as sa

from drydock.objects.effects import NewSubtask, OpenGate, QueueSubtasks
from drydock.objects.tasks import Action, Caller, ResultStatus, TaskOptions, TaskRequest
from drydock.objects.work import Continue, Settlement
from drydock.store.queue.admission import Scheduler
from drydock.store.tables import backlog, tasks
from tests.support.queue import EXPIRED, claim, fan_out, waiting

NAMES = ["n1", "n2", "n3", "n4", "n5"]


@pytest.fixture(autouse=True)
def small_pieces(monkeypatch):
    monkeypatch.setattr("drydock.store.queue.backlog.PIECE", 2)


def go_on(store):
    """Give each due root one turn. Return their claims."""
    held = claim(store, "design")
    store.settlements.commit(list(map(waiting, held)))
    return held


def finish(store):
    while go_on(store):
        pass


def statuses(store, root):
    return {one.node_name: one.status for one in store.reports.one(root.id).subtasks}


def test_no_transaction_creates_or_releases_more_than_a_piece(store):
    root, seen = fan_out(store, *NAMES), []
    while True:
        now = statuses(store, root)
        seen.append((len(now), list(now.values()).count("queued")))
        if not (held := go_on(store)):
            break
        assert held[0].family.is_busy
    assert seen[:6] == [(2, 0), (4, 0), (5, 0), (5, 2), (5, 4), (5, 5)]
    assert sorted(one.task.node_name for one in claim(store, "node")) == NAMES


def test_an_orchestrator_that_dies_at_every_piece_loses_no_node_and_repeats_none(store):
    root = fan_out(store, *NAMES)
    while dead := claim(store, "design", EXPIRED):
        go_on(store)
        assert len(store.settlements.commit([waiting(*dead)])) == 1
    assert [(one.node_name, one.status) for one in store.reports.one(root.id).subtasks] == [
        (name, "queued") for name in NAMES
    ]


def test_a_later_task_is_behind_on_every_node_even_if_the_earlier_root_never_gets_a_turn(store):
    first = fan_out(store, *NAMES)
    (stuck,) = claim(store, "design")
    second = fan_out(store, "n5")
    finish(store)
    assert (list(statuses(store, first)), statuses(store, second)) == (NAMES, {"n5": "queued"})
    assert claim(store, "node") == []

    store.settlements.commit([waiting(stuck)])
    finish(store)
    assert [one.task.parent_id for one in claim(store, "node")] == [first.id] * 5


def test_a_root_whose_last_piece_another_has_created_is_woken(store):
    store.tasks.create(TaskRequest(Action.VERIFY_NODES, "file:///design"), Caller())
    queue = QueueSubtasks(tuple(NewSubtask("verify_node", "node", name) for name in NAMES))
    store.settlements.commit([waiting(*claim(store, "design"), queue)])
    (running,) = claim(store, "design")
    fan_out(store, "other")
    finish(store)
    store.settlements.commit([waiting(running)])
    (again,) = claim(store, "design")
    assert (running.family.is_busy, again.family.is_busy, again.family.next_gate) == (True, False, 0)


def test_a_cancel_between_two_pieces_lists_every_node_and_starts_none(store):
    root = fan_out(store, *NAMES)
    store.tasks.cancel(root.id, "ada")
    finish(store)
    assert statuses(store, root) == dict.fromkeys(NAMES, "terminated")
    assert {one.task.cancelled_by for one in store.reports.tree(root.id)} == {"ada"}
    assert claim(store, "node") == []


def test_a_stored_piece_keeps_all_that_a_subtask_was_given(store):
    options = TaskOptions(approve_wipes=("n1", "n5"), force=True)
    root = store.tasks.create(TaskRequest(Action.VERIFY_NODES, "file:///design", None, options), Caller("ada"))
    given = {"oob_type": "ipmi", "gate": 1, "stages": ("a", "b"), "progress": {"k": [1, None]}, "design_digest": "d"}
    subtasks = [NewSubtask("verify_node", "node", name, refusal="no") for name in NAMES[:4]]
    queue = QueueSubtasks((*subtasks, NewSubtask("verify_node", "node", "n5", **given)))
    store.settlements.commit([waiting(*claim(store, "design"), queue, OpenGate(1))])
    finish(store)
    ((task,), refused) = [one.task for one in claim(store, "node")], store.reports.tree(root.id)[4].task
    assert (task.oob_type, task.run.stages, task.run.progress) == ("ipmi", ("a", "b"), {"k": [1, None]})
    assert (task.design_digest, task.options) == ("d", replace(options, approve_wipes=("n5",)))
    assert (refused.run.failure, refused.options.approve_wipes) == ("no", ())


def damage_a_piece(store, monkeypatch):
    with store.database.write() as transaction:
        transaction.execute(backlog.update().where(backlog.c.subtasks.contains("n5")).values(subtasks="damaged"))


def damage_the_options(store, monkeypatch):
    with store.database.write() as transaction:
        transaction.execute(tasks.update().where(tasks.c.parent_id.is_(None)).values(options={"format_version": 99}))


def have_a_row_refused(store, monkeypatch):
    add_subtasks = Scheduler.add_subtasks

    def add(self, parent, subtasks, bulk):
        add_subtasks(self, parent, subtasks, bulk)
        if subtasks[0].node_name == "n5":
            self._execute(tasks.insert().values(id=None))

    monkeypatch.setattr(Scheduler, "add_subtasks", add)


def fail_the_root(store, monkeypatch):
    (held,) = claim(store, "design")
    failed = Continue(replace(held.task.run, failure="its result could not be stored"), (), "design", held.now)
    store.settlements.commit([Settlement(held, failed, None)])


@pytest.mark.parametrize("harm", [damage_a_piece, damage_the_options, have_a_row_refused, fail_the_root])
def test_a_fan_out_that_cannot_be_finished_fails_touches_no_node_and_stops_no_other(store, monkeypatch, harm):
    root = fan_out(store, *NAMES)
    harm(store, monkeypatch)
    other = store.tasks.create(TaskRequest(Action.VERIFY_NODES, "file:///other"), Caller())
    queue = QueueSubtasks((NewSubtask("verify_node", "node", "n1"),))
    store.settlements.commit(
        [waiting(held, *((queue, OpenGate(0)) if held.task.id == other.id else ())) for held in claim(store, "design")]
    )
    finish(store)

    report = store.reports.one(root.id)
    assert {one.result for one in report.subtasks} == {ResultStatus.FAILURE}
    assert "n5" not in statuses(store, root)
    assert any("no node was touched, and not all are listed" in one.text for one in report.messages)
    assert [one.task.parent_id for one in claim(store, "node")] == [other.id]
    with store.database.glance() as connection:
        assert connection.execute(sa.select(backlog)).all() == []
