"""Today's service opens a database that the release wrote, and finishes the work in it."""

import json
import re
import shutil
from contextlib import contextmanager

import pytest

from tests.compat import rows
from tests.compat.machines import running
from tests.compat.stage import DESIGN_PASSWORD, RELEASE, staged
from tests.compat.subsets import losses
from tests.support.site import by_name, errors_of

FACTS = json.loads((RELEASE / "facts.json").read_text())
REPLIES = json.loads((RELEASE / "replies.json").read_text())
INSTALLED = ["deployed", "applied", "member", "adopted"]
NODES_IN_FLIGHT = {
    "deploy": ["booting", "installing", "signalling", "starting"],
    "rollout": ["canary", "gated1", "gated2"],
    "apply": ["applying", "unapplied"],
    "cluster": ["joining1", "joining2"],
}


@contextmanager
def upgraded(directory, database_url):
    rows.load(RELEASE / "database.jsonl", database_url, FACTS["stopped_at"])
    design, states = (RELEASE / "design.yaml").read_text(), json.loads((RELEASE / "machines.json").read_text())
    images = directory / "images"
    for name, content in FACTS["images"].items():
        (images / name).parent.mkdir(parents=True, exist_ok=True)
        (images / name).write_text(content)
    with staged(directory, design, states, database_url, f"[netboot]\nimage_dir = {images}") as (site, machines):
        site.state_dir.mkdir()
        shutil.copyfile(RELEASE / "throwaway.key", site.state_dir / "encryption.key")
        yield site, machines


@pytest.fixture
def at_rest(tmp_path, new_database):
    """With no orchestrator, so that everything stays as the release left it."""
    with upgraded(tmp_path, new_database()) as (site, _):
        site.start(["api"])
        yield site


@pytest.fixture
def at_work(tmp_path, new_database):
    with upgraded(tmp_path, new_database()) as (site, machines):
        site.start()
        with running(machines):
            yield site, machines


def comparable(reply):
    """Leave out what may differ: a secret in a reference's query may be masked, and `now` is the time of asking.

    The release also gave the ramdisk's lease as a deployed node's address, which was wrong.
    """
    if isinstance(reply, dict):
        free = ("now", "boot_ip") if reply.get("status_name") == "Deployed" else ("now",)
        return {key: comparable(value) for key, value in reply.items() if key not in free}
    if isinstance(reply, list):
        return [comparable(value) for value in reply]
    return re.sub(r"private_token=\S*", "private_token=", reply) if isinstance(reply, str) else reply


def changes_for(site, design_ref, nodes):
    response = site.request("POST", "/plans", json={"design_ref": design_ref, "node_filter": by_name(*nodes)})
    assert response.status_code == 201, response.text
    return {change["node"]: change["change"] for change in response.json()["changes"]}


def test_every_reply_holds_all_that_the_release_answered(at_rest):
    today = {path: at_rest.get(path) for path in REPLIES}
    assert losses(comparable(REPLIES), comparable(today)) == []
    assert DESIGN_PASSWORD not in json.dumps(today)


def test_a_local_token_still_opens_the_api(at_rest):
    assert at_rest.request("GET", "/nodes", {"X-Auth-Token": FACTS["token"]}).status_code == 200


def test_the_upgrade_alone_makes_a_plan_want_no_change_of_an_installed_node(at_rest):
    for design_ref in (FACTS["upload"], at_rest.design_ref):
        assert changes_for(at_rest, design_ref, [*INSTALLED, "ready"]) == {"ready": "install"}


def test_the_work_in_flight_finishes_and_each_node_is_installed_once(at_work):
    site, machines = at_work
    boots = {name: site.machines[name].boots for name in INSTALLED}
    tasks = {name: site.wait(task_id) for name, task_id in FACTS["in_flight"].items()}
    for name, task in tasks.items():
        assert task["result"]["status"] == "success", (name, errors_of(task))
    for name, nodes in NODES_IN_FLIGHT.items():
        assert sorted(tasks[name]["result"]["successes"]) == nodes
        for node in nodes:
            assert site.state_of(node) == "Deployed"
            assert len(machines[node].state["installed_by"]) == 1, node
            assert machines[node].state["running"] == "system", node
    assert site.state_of("erasing") == "Erased"
    assert len(machines["erasing"].state["erased_by"]) == 1
    assert {name: site.machines[name].boots for name in INSTALLED} == boots

    rollout = site.subtasks(tasks["rollout"]["task_id"])
    for earlier, later in [("canary", "gated1"), ("gated1", "gated2")]:
        assert rollout[earlier]["steps"][-1]["finished"] <= rollout[later]["steps"][0]["started"]

    assert site.get("/clusters/growing")["status"] == "CREATE_COMPLETE"
    for member in NODES_IN_FLIGHT["cluster"]:
        (order,) = machines[member].orders
        assert "/etc/drydock/firewall.nft" in [file["path"] for file in order["files"]]
        assert "/volumes/disk2" in [filesystem["mountpoint"] for filesystem in order["filesystems"]]

    just_installed = [node for nodes in NODES_IN_FLIGHT.values() for node in nodes]
    assert changes_for(site, site.design_ref, just_installed) == {}


@pytest.mark.slow
def test_what_the_release_stored_can_still_be_acted_on(at_work):
    site, machines = at_work
    applying = site.post("apply_plan", design_ref=None, plan_id=FACTS["unapplied_plan"], approve_wipes=["planned"])
    retry = site.request("POST", f"/tasks/{FACTS['finished']['failed']}/retry")
    assert retry.status_code == 201, retry.text
    tasks = {
        "planned": applying,
        "broken": retry.json()["task_id"],
        "ready": site.post("deploy_nodes", "ready", design_ref=FACTS["upload"]),
        "deployed": site.post("destroy_nodes", "deployed"),
    }
    for node, task_id in tasks.items():
        task = site.wait(task_id)
        assert task["result"]["successes"] == [node], errors_of(task)
    assert len(machines["planned"].state["installed_by"]) == 1
    assert len(machines["deployed"].state["erased_by"]) == 1

    site.succeed("deploy_cluster", cluster="built")
    assert machines["member"].orders == []
