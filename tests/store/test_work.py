"""Leases, locks and the races between them, one transaction at a time."""

import pytest
import sqlalchemy as sa

from drydock.objects.effects import NewSubtask, OpenMailbox, QueueSubtasks, SaveNode, Say, SendOrder
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord, NodeState, PowerState
from drydock.objects.tasks import Action, Caller, ResultStatus, Run, StepRecord, TaskRequest
from drydock.objects.work import Continue, End, Settlement
from drydock.orchestrator.scheduling import scheduled
from drydock.store.records.nodes import MAX_HOLDERS
from drydock.store.tables import nodes, tasks
from tests.support.queue import EXPIRED, LONG, claim, fan_out, waiting


def test_a_write_under_a_lost_lease_is_refused(store):
    fan_out(store, "n1")
    (frozen,) = claim(store, "node", EXPIRED)
    (live,) = claim(store, "node")
    assert claim(store, "node") == []

    stale = waiting(frozen, Say("stale"))
    assert store.settlements.commit([stale, waiting(live, Say("live"))]) == [stale]
    assert store.claims.renew("frozen", [frozen], LONG) == {}
    store.claims.release([frozen])
    assert claim(store, "node") == []
    assert [message.text for message in store.reports.one(live.task.id).messages] == ["live"]


def test_a_message_that_arrives_while_the_step_runs_is_not_slept_through(store):
    fan_out(store, "n1")
    record = NodeRecord(name="n1", state=NodeState.NEW, identity=Identity(), bmc=None)
    store.settlements.commit([waiting(*claim(store, "node"), SaveNode(record), OpenMailbox())])
    assert claim(store, "node") == []
    store.mailboxes.admit("n1", "token", "hello", {})
    (running,) = claim(store, "node")

    store.mailboxes.post("token", "done", {})
    store.settlements.commit([waiting(running)])

    assert [sorted(again.inbox) for again in claim(store, "node")] == [["done", "hello"]]


def test_a_wake_up_from_the_same_batch_is_not_slept_through(store):
    for _ in range(2):
        store.tasks.create(TaskRequest(Action.VERIFY_NODES, "file:///design"), Caller())
    first, second = sorted(claim(store, "design"), key=lambda held: held.task.sequence)
    store.settlements.commit(
        [waiting(second), waiting(first, QueueSubtasks((NewSubtask("verify_node", "node", "n1"),)))]
    )
    assert [held.task.id for held in claim(store, "design")] == [second.task.id]


def test_an_order_decided_before_a_cancel_is_never_sent(store):
    root = fan_out(store, "n1")
    store.settlements.commit([waiting(*claim(store, "node"), OpenMailbox())])
    store.mailboxes.admit("n1", "token", "hello", {})
    (running,) = claim(store, "node")

    store.tasks.cancel(root.id, "ada")
    store.settlements.commit([waiting(running, SendOrder({"kind": "erase"}))])

    assert store.mailboxes.order_for("token") == {}
    assert [again.task.cancelled_by for again in claim(store, "node")] == ["ada"]


def test_of_two_nodes_that_bind_one_machine_at_once_one_fails(store):
    fan_out(store, "n1", "n2")
    identity = Identity.of(serial="CZ123")
    store.settlements.commit(
        [
            waiting(held, SaveNode(NodeRecord(name=held.task.node_name, state="New", identity=identity, bmc=None)))
            for held in claim(store, "node")
        ]
    )
    (winner,) = store.nodes.all()
    (loser,) = store.reports.latest_of_node({"n1": "n2", "n2": "n1"}[winner.name], 1)
    assert f"is bound to node {winner.name}" in loser.run.failure


def test_a_value_that_two_machines_share_is_learnt_and_outlasts_a_stale_save_and_a_forget(store):
    def bound(held):
        identity = Identity.of(serial="CZ123", macs=[f"3c:ec:ef:00:00:0{held.task.node_name[1]}"])
        return SaveNode(NodeRecord(name=held.task.node_name, state="New", identity=identity, bmc=None))

    def ended(held, *effects):
        return Settlement(held, End(held.task.run, effects, ResultStatus.SUCCESS), None)

    fan_out(store, "n1", "n2")
    first, second = sorted(claim(store, "node"), key=lambda held: held.task.node_name)
    store.settlements.commit([Settlement(first, Continue(first.task.run, [bound(first)], "node", first.now), None)])
    (first,) = claim(store, "node")
    store.settlements.commit([ended(second, bound(second))])
    stale = SaveNode(first.record.model_copy(update={"power": PowerState.ON}))
    store.settlements.commit([Settlement(first, Continue(first.task.run, [stale], "node", first.now), None)])
    assert store.nodes.get("n2").shared_identifiers == {"serial CZ123"}

    store.nodes.forget("n2", "ada")
    (again,) = claim(store, "node")
    assert again.record.shared_identifiers == {"serial CZ123"}


def test_a_whole_batch_learns_its_shared_value_and_each_machine_is_still_bound_once(store):
    count = MAX_HOLDERS + 3
    fan_out(store, *(f"n{number:02}" for number in range(count + 1)))
    settlements = []
    for number, held in enumerate(sorted(claim(store, "node"), key=lambda held: held.task.node_name)):
        identity = Identity.of(serial="CZ123", macs=[f"3c:ec:ef:00:00:{min(number, count - 1):02}"])
        record = NodeRecord(name=held.task.node_name, state="New", identity=identity, bmc=None)
        settlements.append(waiting(held, SaveNode(record)))
    store.settlements.commit(settlements)
    assert [record.shared_identifiers for record in store.nodes.all()] == [{"serial CZ123"}] * count
    assert len(store.nodes.bound_to(["serial CZ123"])) == MAX_HOLDERS


def test_a_node_is_found_by_its_bmc_s_address_also_for_a_hello_that_is_sent_again(store):
    fan_out(store, "n1")
    (held,) = claim(store, "node")
    record = NodeRecord(name="n1", state="New", identity=Identity(), bmc="192.0.2.11 port 623")
    store.settlements.commit([waiting(held, SaveNode(record), OpenMailbox())])
    assert store.mailboxes.expected_at("192.0.2.1") == []
    store.mailboxes.admit("n1", "token", "hello", {})
    assert store.mailboxes.expected_at("192.0.2.11") == [record]
    with store.database.write() as transaction:
        transaction.execute(nodes.update().values(bmc_address=None))  # As an earlier release left it.
    assert [store.mailboxes.expected_at(one) for one in ("192.0.2.1", "192.0.2.11")] == [[], [record]]


def test_the_database_itself_refuses_two_holders_of_a_node(store):
    fan_out(store, "n1")
    fan_out(store, "n1")
    assert len(claim(store, "node")) == 1
    with pytest.raises(sa.exc.IntegrityError), store.database.write() as transaction:
        transaction.execute(tasks.update().values(node_lock=tasks.c.node_queue))


def test_a_small_task_goes_ahead_of_a_large_one_without_starving_it(store):
    fan_out(store, *(f"many{number}" for number in range(200)))
    fan_out(store, "one")
    assert "one" in [held.task.node_name for held in claim(store, "node", room=4)]
    fan_out(store, *(f"few{number}" for number in range(10)))
    assert [held.task.node_name[:3] for held in claim(store, "node", room=4)] == ["few", "few", "man", "man"]


def test_a_node_that_is_under_way_goes_ahead_of_those_that_have_not_begun(store):
    fan_out(store, "n1", "n2", "n3")
    (first,) = claim(store, "node", room=1)
    onward = Continue(Run("second", history=(StepRecord("first", first.now, first.now),)), (), "node", first.now)
    store.settlements.commit([scheduled(Settlement(first, onward, None))])
    assert [held.task.id for held in claim(store, "node", room=1)] == [first.task.id]


@pytest.mark.parametrize(("failed_tries", "claimed"), [(0, 1), (1, 0)])
def test_a_wake_up_cuts_a_wait_short_but_not_the_pause_before_a_retry(store, failed_tries, claimed):
    fan_out(store, "n1")
    (running,) = claim(store, "node")
    store.locks.lock("n1", "wakes the holder", "ada")
    later = Continue(Run(failed_tries=failed_tries), (), "node", running.now + LONG)
    store.settlements.commit([scheduled(Settlement(running, later, None))])
    assert len(claim(store, "node")) == claimed


def test_an_unreadable_record_is_not_written_over_by_any_driver(store):
    with store.database.write() as transaction:
        transaction.execute(nodes.insert().values(name="n1", record="damaged"))
    fan_out(store, "n1")
    (held,) = claim(store, "node")
    store.settlements.commit([waiting(held, SaveNode(held.record.model_copy(update={"state": NodeState.READY})))])
    assert "no way from Unknown" in store.reports.one(held.task.id).task.run.failure
    assert list(store.nodes.unreadable()) == ["n1"]


def test_a_cancelled_root_that_cannot_be_read_ends_after_its_subtasks(store):
    root = fan_out(store, "n1")
    (running,) = claim(store, "node")
    with store.database.write() as transaction:
        transaction.execute(tasks.update().where(tasks.c.id == root.id).values(options={"format_version": 99}))
    store.tasks.cancel(root.id, "ada")
    assert claim(store, "design") == []
    assert store.reports.one(root.id).task.status == "terminating"

    store.claims.release([running])
    (stopping,) = claim(store, "node")
    store.settlements.commit([Settlement(stopping, End(Run(failure="cancelled"), (), ResultStatus.FAILURE), None)])
    store.claims.review_set_aside()

    assert claim(store, "design") == []
    assert store.reports.one(root.id).task.status == "terminated"


def test_any_text_can_be_stored(store):
    root = fan_out(store, "n1")
    store.settlements.commit([waiting(*claim(store, "node"), Say("a\0b\ud800" + "c" * 10_000))])
    (message,) = store.reports.tree(root.id)[1].messages
    assert (message.text[:5], len(message.text)) == ("a\ufffdb?c", 4000)
