"""A purge that removes two rows to a transaction."""

import pytest
import sqlalchemy as sa

from drydock.objects.effects import Say
from drydock.objects.tasks import ResultStatus, Run
from drydock.objects.work import End, Settlement
from drydock.store.queue.admission import wake_task
from drydock.store.tables import build_data, messages, nodes, tasks, transcripts
from tests.support.queue import claim, fan_out

DAY = 86_400


@pytest.fixture(autouse=True)
def few_rows(monkeypatch):
    monkeypatch.setattr("drydock.store.purge._ROWS", 2)
    monkeypatch.setattr("drydock.store.purge._ROOTS", 1)


def count(store, table):
    with store.database.glance() as connection:
        return connection.scalar(sa.select(sa.func.count()).select_from(table))


def test_tasks_that_have_ended_go_whole_also_behind_one_that_has_not(store):
    running = fan_out(store, "busy")
    claim(store, "node")
    for _ in range(3):
        fan_out(store, "n1", "n2")
        for pool in ("node", "design"):
            ending = End(Run(), [Say("over")], ResultStatus.SUCCESS)
            store.settlements.commit([Settlement(held, ending, None) for held in claim(store, pool)])
    with store.database.write() as transaction:
        piece = {"node_name": "n1", "source": "agent", "total": 0, "sealed": b"", "time": 0}
        transaction.execute(transcripts.insert(), [piece | {"number": number} for number in range(5)])

    store.purge.tasks(DAY)
    assert (count(store, tasks), count(store, transcripts)) == (11, 0)
    store.purge.tasks(0)
    assert (count(store, tasks), count(store, messages), len(store.reports.tree(running.id))) == (2, 0, 2)


def end(store, *claims, result=ResultStatus.SUCCESS):
    store.settlements.commit([Settlement(held, End(Run(), (), result), None) for held in claims])


def run(store, *names):
    root = fan_out(store, *names)
    end(store, *claim(store, "node"))
    end(store, *claim(store, "design"))
    return root


def work_on_record(store):
    return [one.root_id for one in store.reports.later_work(["n1", "other"], 0)]


def test_a_repair_stays_for_as_long_as_the_task_that_failed(store):
    run(store, "n1")
    fan_out(store, "n1", "busy")
    first, busy = sorted(claim(store, "node"), key=lambda held: held.task.sequence)
    end(store, first, result=ResultStatus.FAILURE)
    repair, _ = run(store, "n1"), run(store, "other")
    store.purge.tasks(0)
    assert work_on_record(store) == [repair.id]

    end(store, busy)
    end(store, *claim(store, "design"))
    store.purge.tasks(0)
    assert count(store, tasks) == 0


def test_a_repair_stays_until_a_task_that_waited_behind_it_has_ended(store):
    run(store, "n1")
    repair = fan_out(store, "n1")
    fan_out(store, "n1")
    end(store, *claim(store, "node"))
    end(store, *claim(store, "design"))
    store.purge.tasks(0)
    assert work_on_record(store) == [repair.id]


def test_a_subtask_that_has_outlived_its_root_stays_until_it_ends(store):
    root = fan_out(store, "n1")
    (running,) = claim(store, "node")
    with store.database.write() as transaction:
        wake_task(transaction, root.id)
    end(store, *claim(store, "design"))
    store.purge.tasks(0)
    assert count(store, tasks) == 2
    end(store, running)
    store.purge.tasks(0)
    assert count(store, tasks) == 0


def test_old_build_data_goes_but_for_the_latest_of_each_kind_of_a_known_node(store):
    ages = {("n1", "inventory"): [9, 8, 7], ("n1", "log"): [9, 8, 2, 1], ("gone", "log"): [9, 8], ("new", "log"): [1]}
    with store.database.write() as transaction:
        transaction.execute(nodes.insert().values(name="n1", record="{}"))
        for (name, generator), days in ages.items():
            alike = {"node_name": name, "task_id": "", "generator": generator, "data_format": ""}
            rows = [alike | {"collected": transaction.now - one * DAY, "content": str(one)} for one in days]
            transaction.execute(build_data.insert(), rows)

    store.purge.tasks(0)
    assert count(store, build_data) == 10
    store.purge.build_data(5 * DAY)

    def kept(name, **options):
        return [f"{one.generator} {one.content}" for one in store.nodes.build_data_of_node(name, **options)]

    assert (kept("n1"), kept("gone"), kept("new")) == (["log 1", "log 2", "inventory 7"], [], ["log 1"])
    assert kept("n1", only_latest=True) == ["inventory 7", "log 1"]
