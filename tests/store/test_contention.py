"""What goes on while another connection to PostgreSQL holds the advisory lock, or a row."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import pytest
import sqlalchemy as sa

from drydock.objects.boot_actions import Signal, SignalStatus
from drydock.objects.effects import ExpectSignals, OpenMailbox, SaveNode, SendOrder
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord
from drydock.objects.mail import Admission, BootedMachine
from drydock.orchestrator.leases import Leases
from drydock.store.database import DatabaseSettings
from drydock.store.store import Store
from drydock.store.tables import tasks
from tests.support.queue import EXPIRED, LONG, claim, fan_out, waiting
from tests.support.site import PATIENCE_SECONDS, eventually

pytestmark = pytest.mark.slow


@pytest.fixture
def store(postgres, tmp_path):
    settings = DatabaseSettings(postgres.new_database(), stall_seconds=LONG)
    with closing(Store(settings, tmp_path / "key", cap=1)) as opened:
        yield opened


@pytest.fixture
def meanwhile():
    with ThreadPoolExecutor(2) as pool:
        yield pool.submit


def expect(store, *names, effects=()):
    def bound(held):
        return SaveNode(NodeRecord(name=held.task.node_name, state="New", identity=Identity(), bmc=None))

    fan_out(store, *names)
    store.settlements.commit([waiting(held, bound(held), OpenMailbox(), *effects) for held in claim(store, "node")])


@contextmanager
def holding_the_task_of(store, name):
    with store.database.write() as transaction:
        transaction.execute(sa.select(tasks.c.id).filter_by(node_name=name).with_for_update())
        yield transaction


def await_waiters(store, count=1):
    def waiters():
        with store.database.glance() as connection:
            waiting_here = "datname = current_database() AND wait_event_type = 'Lock'"
            return connection.scalar(sa.text(f"SELECT count(*) FROM pg_stat_activity WHERE {waiting_here}"))

    eventually(lambda: waiters() == count)


def test_machines_report_while_the_lock_is_held(store, meanwhile):
    expect(store, "n1", effects=[ExpectSignals("key", (Signal("action", "name", SignalStatus.INCOMPLETE),))])
    boxes, stranger = store.mailboxes, Identity.of(macs=["3c:ec:ef:00:00:01"])

    def report():
        boxes.sighted("stranger", {})
        boxes.turn_away(BootedMachine(identity=stranger, macs=stranger.macs))
        boxes.note("n1", "refused", {})
        assert boxes.admit("n1", "token", "hello", {}) is Admission.ADMITTED
        assert boxes.begin_writing("token") and boxes.keep_alive("token") and boxes.post("token", "done", {})
        assert boxes.add_to_log("token", 0, "a line") is not None
        store.signals.report("action", SignalStatus.SUCCESS, [])
        return claim(store, "node")

    with store.database.write():
        (woken,) = meanwhile(report).result(PATIENCE_SECONDS)
    assert (sorted(woken.inbox), woken.signals[0].status) == (["done", "hello", "refused"], SignalStatus.SUCCESS)


def test_leases_are_renewed_while_the_lock_is_held(store):
    fan_out(store, "n1")
    held = claim(store, "node")
    leases = Leases(store.claims, 0.3, lambda: ([], held))

    def expiry():
        with store.database.glance() as connection:
            return connection.scalar(sa.select(tasks.c.due_at).filter_by(node_name="n1"))

    with store.database.write():
        leases.start()
        first = expiry()
        eventually(lambda: expiry() > first + 0.3)
        leases.stop()


def test_a_row_that_is_held_delays_only_its_own_renewal_which_is_not_taken_for_lost(store, meanwhile):
    fan_out(store, "n1", "n2")
    held = claim(store, "node", EXPIRED)
    with holding_the_task_of(store, "n2") as transaction:
        renewal = meanwhile(store.claims.renew, "ours", held, LONG)
        await_waiters(store)
        assert claim(store, "node") == []
        # As a cancel does. It would deadlock with a renewal that still held n1.
        transaction.execute(tasks.update().values(cancelled=transaction.now))
    assert renewal.result() == {(one.task.id, one.lease): one.task.node_name == "n2" for one in held}


def test_a_machine_that_asks_to_write_during_a_cancel_is_refused(store, meanwhile):
    expect(store, "n1")
    store.mailboxes.admit("n1", "token", "hello", {})
    with holding_the_task_of(store, "n1") as transaction:
        asking = meanwhile(store.mailboxes.begin_writing, "token")
        await_waiters(store)
        transaction.execute(tasks.update().values(cancelled=transaction.now))
    assert (asking.result(), store.mailboxes.ramdisk_of("n1").may_have_written) == (False, False)


@pytest.mark.parametrize("hellos", [[("n1", "a"), ("n1", "b")], [("n1", "a"), ("n2", "a")]])
def test_of_two_hellos_for_one_node_or_with_one_token_one_is_admitted(store, meanwhile, hellos):
    expect(store, "n1", "n2")
    with store.database.write() as transaction:
        transaction.execute(sa.select(tasks.c.id).with_for_update())
        answers = [meanwhile(store.mailboxes.admit, name, token, "hello", {}) for name, token in hellos]
        await_waiters(store, 2)
    assert {answer.result() for answer in answers} == {Admission.ADMITTED, Admission.ALREADY_TAKEN}


def test_two_reports_at_once_are_both_kept(store, meanwhile):
    expect(store, "n1")
    store.mailboxes.admit("n1", "token", "hello", {})
    with holding_the_task_of(store, "n1"):
        posts = [meanwhile(store.mailboxes.post, "token", kind, {}) for kind in ("ssh", "done")]
        await_waiters(store, 2)
    assert all(post.result() for post in posts)
    assert sorted(claim(store, "node")[0].inbox) == ["done", "hello", "ssh"]


def test_another_process_hears_of_an_order(store, tmp_path):
    expect(store, "n1")
    store.mailboxes.admit("n1", "token", "hello", {})
    heard = []
    url = store.database.url.render_as_string(hide_password=False)
    with closing(Store(DatabaseSettings(url), tmp_path / "key", cap=1)) as other:
        other.mailboxes.watch_order("token", lambda: heard.append(other.mailboxes.order_for("token")))
        with other.listening():
            # Whatever was committed before it began to listen may have been missed.
            eventually(lambda: heard)
            store.settlements.commit([waiting(*claim(store, "node"), SendOrder({"kind": "erase"}))])
            eventually(lambda: heard == [{}, {"kind": "erase"}])
