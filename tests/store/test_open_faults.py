"""Which failures a node still shows, after each kind of later work."""

from uuid import uuid4

import sqlalchemy as sa

from drydock.store.queue.open_faults import drift_checks, open_failures
from drydock.store.tables import metadata, nodes, tasks

# A node's state, its subtasks from the oldest on, and the places of those whose failure still stands.
HISTORIES = [
    ("Failed deployment", ["deploy_node wrote failed", "check_drift", "verify_node", "power_off_node"], [0]),
    ("Failed deployment", ["deploy_node wrote failed", "deploy_node failed", "check_drift failed"], [0, 1, 2]),
    ("Failed deployment", ["deploy_node wrote failed", "deploy_node wrote failed"], [1]),
    ("Failed commissioning", ["prepare_node failed", "power_on_node", "prepare_node untouched failed"], [0]),
    ("Rescue mode", ["deploy_node wrote failed", "reboot_node failed", "rescue_node"], [0]),
    ("Deployed", ["deploy_node wrote failed", "redeploy_node wrote"], []),
    ("Ready", ["deploy_node wrote failed", "prepare_node"], []),
    ("Deployed", ["reboot_node failed", "check_drift", "kubeadm.verify_member"], [0]),
    ("Deployed", ["reboot_node failed", "power_on_node"], []),
    ("Deployed", ["verify_node failed", "check_drift"], []),
    (None, ["verify_node failed", "verify_node failed"], [1]),
    (None, ["prepare_node failed", "verify_node"], [0]),
    (None, ["prepare_node untouched failed"], []),
]


def store(connection, name, state, history):
    """Return the subtasks' sequence numbers."""
    if state:
        connection.execute(nodes.insert().values(name=name, state=state, record="{}"))
    alike = {"design_ref": "", "options": {}, "caller": {}, "run": {}, "created": 0, "pool": "", "status": "complete"}
    alike |= {"bulk": False, "woken": False, "node_name": name}
    rows = (
        alike
        | {"id": str(uuid4()), "action": action, "result": "failure" if "failed" in marks else "success"}
        | {"untouched": "untouched" in marks, "changed_node": "wrote" in marks or None}
        for action, *marks in map(str.split, history)
    )
    return [connection.scalar(tasks.insert().values(row).returning(tasks.c.seq)) for row in rows]


def test_a_fault_stands_until_something_puts_it_right(new_database):
    engine = sa.create_engine(new_database().replace("postgresql:", "postgresql+psycopg2:"), poolclass=sa.NullPool)
    with engine.begin() as connection:
        metadata.create_all(connection)
        standing = []
        for number, (state, history, places) in enumerate(HISTORIES):
            stored = store(connection, f"n{number}", state, history)
            found = sorted(map(stored.index, connection.scalars(open_failures([f"n{number}"]))))
            assert found == places, history
            standing += [stored[place] for place in places]
        assert sorted(connection.scalars(open_failures([f"n{one}" for one in range(len(HISTORIES))]))) == standing

        checked = store(connection, "checked", "Deployed", ["check_drift", "check_drift", "reboot_node"])
        store(connection, "reinstalled", "Deployed", ["check_drift", "redeploy_node wrote"])
        assert [list(connection.scalars(drift_checks([name]))) for name in ("checked", "reinstalled")] == [
            checked[1:2],
            [],
        ]
