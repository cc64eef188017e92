"""Lists, pages and gates do no more work for a long history, or a large task. SQLite counts its own steps."""

from contextlib import closing

import pytest
import sqlalchemy as sa

from drydock.objects.tasks import TaskStatus
from drydock.store.database import DatabaseSettings
from drydock.store.queue.reports import TaskQuery
from drydock.store.store import Store
from drydock.store.tables import mailboxes, nodes, plans, tasks

READS = {
    "by status": lambda store: list(store.reports.pages(TaskQuery(status=TaskStatus.QUEUED))),
    "by action": lambda store: list(store.reports.pages(TaskQuery(action="rare"))),
    "by node": lambda store: list(store.reports.pages(TaskQuery(node="lone"))),
    "the first root": lambda store: list(store.reports.pages(TaskQuery(roots_only=True, limit=1))),
    "the newest root": lambda store: store.overview.newest_roots(1, None),
    "a page of nodes": lambda store: store.overview.of_nodes(["lone", "unchecked", "n1"]),
    "records by name": lambda store: store.nodes.named(["n1"]),
    "a hello": lambda store: store.mailboxes.expected_at("192.0.2.1"),
    "the newest plan": lambda store: store.plans.latest(1),
    "failed canaries": lambda store: store.reports.failed_behind("large", [0]),
    "a root's turn": lambda store: store.claims.claim({"engine": 1}, -1)[0][0],
}


def row(name, parent=None, **values):
    alike = {"design_ref": "", "options": {}, "caller": {}, "run": {"history": []}, "created": 0, "pool": "engine"}
    alike |= {"bulk": False, "woken": False, "untouched": False, "status": "complete", "result": "success"}
    alike |= {"action": "check_drift", "node_name": None, "gate": 1, "due_at": None, "design_digest": "d"}
    return alike | {"id": name, "parent_id": parent} | values


def fill(store, count):
    rows = [row("first"), row("first's", "first", node_name="lone", action="rare")]
    rows += [row("large", status="running", due_at=0)]
    for number in range(count):
        name = f"n{number}"
        rows += [row(f"old {name}"), row(f"ended {name}", "large", node_name=name, result="failure")]
        rows += [row(f"before {name}", "large", node_name="unchecked", action="verify_node")]
        rows += [row(f"next {name}", "large", node_name=name, status="requested", gate=2)]
    with store.database.write() as transaction:
        transaction.execute(tasks.insert(), [*rows, row("last")])
        names = [f"n{number}" for number in range(count)]
        transaction.execute(nodes.insert(), [{"name": name, "record": "{}", "bmc_address": name} for name in names])
        transaction.execute(mailboxes.insert(), [{"node_name": name, "task_id": "", "inbox": {}} for name in names])
        plan = {"secret_ref": b"", "design_digest": "d", "changes": []}
        transaction.execute(plans.insert(), [plan | {"id": str(one), "created": one} for one in range(count)])


def steps_of(directory, count):
    steps, found = [], {}
    with closing(Store(DatabaseSettings(directory / f"{count}.db"), directory / "key", cap=1)) as store:
        fill(store, count)

        @sa.event.listens_for(store.database.engine, "checkout")
        def count_steps(connection, *_):
            connection.set_progress_handler(lambda: steps.append(None), 1)

        for name, read in READS.items():
            steps.clear()
            read(store)
            found[name] = len(steps)
    return found


@pytest.fixture(scope="module")
def steps(tmp_path_factory):
    directory = tmp_path_factory.mktemp("steps")
    return steps_of(directory, 5), steps_of(directory, 300)


@pytest.mark.parametrize("read", READS)
def test_the_work_does_not_grow(steps, read):
    few, many = steps
    assert 0 < many[read] < few[read] + 100
