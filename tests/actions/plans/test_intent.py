"""A plan does what was meant, although the design, the images or the records have moved since."""

import json
import os

import pytest
import sqlalchemy as sa

from drydock.drivers.node.netboot.images import ImageStore
from tests.support.plans import apply, edit_node, kinds, plan, post_apply, protect
from tests.support.site import errors_of, eventually, messages_of, named


def change_kernel(site, name):
    edit_node(site, name, lambda node: node.update(platform={"kernel_params": {"mark": "new"}}))


def drop_node(site, name):
    site.edit_design(lambda documents: documents.remove(next(d for d in documents if d["metadata"]["name"] == name)))


def replace_image(site, content):
    (source := site.directory / "image").write_text(content)
    store = ImageStore(site.directory / "rack" / "images")
    return store.add(store.all()[0].name, source)


@pytest.mark.slow
def test_install_blank_approves_installs_and_lifts_no_guard(open_site):
    site = open_site(3)
    site.machines["n2"].load_foreign_system()
    site.machines["n3"].load_foreign_system(running=False)
    made = plan(site)
    assert "install_blank" in post_apply(site, made, approve=[]).json()["message"]

    task = apply(site, made, approve=[], install_blank=True)

    assert task["result"]["failures"] == ["n2", "n3"]
    assert [machine.hostname for machine in site.machines.values()] == ["n1", "foreign", "foreign"]
    assert site.machines["n2"].power_changes == 0
    assert task["options"]["install_blank"] is True

    change_kernel(site, "n1")
    refusal = post_apply(site, plan(site), approve=[], install_blank=True)
    assert refusal.status_code == 409
    assert refusal.json()["message"].endswith("approve_wipes does not name: n1")


def test_plans_are_listed_in_pages_and_say_what_is_in_their_way(open_site):
    site = open_site(2)
    protect(site, "n2")
    made = [plan(site) for _ in range(3)]
    first, second, third = (one["plan_id"] for one in made)
    pages = (site.get("/plans", limit=2, marker=marker) for marker in (None, second, first))
    assert [[one["plan_id"] for one in page] for page in pages] == [[third, second], [first], []]
    assert [site.request("GET", f"/plans?{query}").status_code for query in ("marker=absent", "limit=0")] == [404, 400]

    def outlook(plan_id):
        return site.get(f"/plans/{plan_id}", outlook=True)["outlook"]

    assert (outlook(first)["stale"], list(outlook(first)["refusals"])) == (None, ["n2"])
    apply(site, made[0])
    assert outlook(first) is None
    assert outlook(second)["stale"] == post_apply(site, made[1]).json()["message"]


@pytest.mark.slow
def test_a_node_that_became_protected_after_the_plan_is_refused(open_site):
    site = open_site(3)
    site.deploy()
    for name in ("n1", "n2"):
        change_kernel(site, name)
    whole = site.rack.design_path.read_text()
    drop_node(site, "n3")
    made = plan(site)
    site.rack.design_path.write_text(whole)
    protect(site, "n1")
    protect(site, "n3")

    task = apply(site, made)

    assert sorted(task["result"]["untouched"]) == ["n1", "n3"]
    assert all("has become protected" in error for error in errors_of(task))
    assert [machine.installs - machine.erases for machine in site.machines.values()] == [1, 2, 1]


@pytest.mark.parametrize("spoil", [os.unlink, lambda path: path.write_text("kind: [")], ids=["gone", "unreadable"])
def test_a_plan_whose_design_cannot_be_read_again_goes_by_the_pinned_one(open_site, spoil):
    site = open_site(1)
    made = plan(site)
    spoil(site.rack.design_path)
    task = apply(site, made)
    assert task["result"]["status"] == "success"
    assert any("could not be read again" in message for message in messages_of(task))


def test_deleting_a_protected_nodes_document_does_not_end_its_protection(open_site):
    site = open_site(2)
    site.machines["n1"].load_foreign_system()
    protect(site, "n1")
    site.succeed("prepare_nodes", "n1", adopt=True)
    site.deploy("n2")
    drop_node(site, "n1")

    (error,) = errors_of(apply(site, plan(site)))

    assert "put its document back without `protected`" in error
    assert "drydock node forget n1" in error
    assert site.machines["n1"].power_changes == 0


@pytest.mark.slow
def test_a_rollout_installs_what_its_canary_got(open_site):
    site = open_site(2)
    first = replace_image(site, "first")
    site.succeed("prepare_nodes")
    site.machines["n1"].faults.add("never-boots")
    task_id = site.post("deploy_nodes", rollout={"canary": 1})
    eventually(lambda: site.machines["n1"].running == "firmware")
    second = replace_image(site, "second")
    os.utime(first.path, (0, 0))
    assert site.request("DELETE", "/tasks").ok
    site.machines["n1"].faults.clear()
    site.machines["n1"].power_off()
    site.machines["n1"].power_on()

    task = site.wait(task_id)

    assert task["result"]["successes"] == ["n1", "n2"]
    assert task["images"] == {first.name: first.sha256}
    assert site.machines["n2"].orders[0]["image"]["sha256"] == first.sha256
    assert site.get("/nodes/n2")["image"] == {"name": first.name, "sha256": first.sha256}

    made = plan(site)
    assert made["changes"] == []
    assert [note["node"] for note in made["notes"] if "out of date" in note["note"]] == ["n1", "n2"]
    site.request("DELETE", "/tasks", params={"days": 0})
    assert first.path.exists(), "the nodes' records name it"

    made = plan(site, reinstall_outdated=True)
    assert kinds(made) == {"n1": "reinstall", "n2": "reinstall"}
    assert apply(site, made)["result"]["status"] == "success"
    assert site.get("/nodes/n1")["image"]["sha256"] == second.sha256
    site.request("DELETE", "/tasks")
    assert not first.path.exists()


@pytest.mark.slow
def test_a_state_from_a_later_release_is_never_wiped_or_overwritten(open_site):
    site = open_site(2)
    site.deploy()
    with site.service.store.database.write() as transaction:
        for name, text in transaction.execute(sa.text("SELECT name, record FROM drydock_nodes")).all():
            record = json.dumps(json.loads(text) | {"state": "Burning in"})
            change = sa.text("UPDATE drydock_nodes SET record = :record, state = 'Burning in' WHERE name = :name")
            transaction.execute(change, {"record": record, "name": name})
    before = site.counters()
    for action in ("prepare_nodes", "deploy_nodes", "destroy_nodes", "reboot_nodes"):
        assert "later release" in errors_of(site.run(action, "n1", approve_wipes=["n1"]))[0]
    site.succeed("verify_nodes")
    site.edit_design(lambda documents: named(documents, "HostProfile", "base")["platform"].update(kernel="other"))
    drop_node(site, "n2")

    made = plan(site)

    assert made["changes"] == []
    assert "later release" in made["notes"][0]["note"]
    assert site.counters() == before
    with site.service.store.database.read() as connection:
        assert set(connection.scalars(sa.text("SELECT state FROM drydock_nodes"))) == {"Burning in"}
