"""Plans and their application, on the simulated rack."""

import json

import pytest
from click.testing import CliRunner

from drydock.cli.main import main
from drydock.sim.faults import Fault
from tests.support.plans import apply, edit_node, kinds, plan, post_apply
from tests.support.site import by_name, errors_of, eventually, named


def resize_root(documents):
    named(documents, "HostProfile", "base")["storage"]["physical_devices"]["system-disk"]["partitions"][0]["size"] = (
        "40g"
    )


@pytest.fixture
def live(open_site):
    site = open_site(2)
    made = plan(site)
    assert kinds(made) == {"n1": "install", "n2": "install"}
    assert site.counters() == {"n1": (0, 0, 0), "n2": (0, 0, 0)}
    assert apply(site, made)["result"]["successes"] == ["n1", "n2"]
    return site


@pytest.mark.slow
def test_after_a_new_site_is_applied_the_plan_is_empty_and_label_edits_only_relabel(live):
    assert (live.state_dir / "netboot" / "dnsmasq.conf").exists()
    assert plan(live)["changes"] == []
    before = live.counters()

    edit_node(live, "n1", lambda node: node["metadata"].update(owner_data={"tier": "gold"}))
    edit_node(live, "n2", lambda node: node["metadata"].update(rack="rack1"))
    made = plan(live)
    assert [(one["change"], one["wipes"], one["reasons"]) for one in made["changes"]] == [
        ("relabel", False, ["labels.tier is added: gold"]),
        ("relabel", False, ["rack: rack2 -> rack1"]),
    ]
    assert apply(live, made)["result"]["status"] == "success"
    assert live.rack.promenade.labels["n1"]["tier"] == "gold"
    assert plan(live)["changes"] == []

    edit_node(live, "n1", lambda node: node["metadata"].update(owner_data={"!example.com/role": ""}))
    assert apply(live, plan(live))["result"]["status"] == "success"
    assert (live.rack.promenade.labels["n1"], plan(live)["changes"], live.counters()) == ({}, [], before)


def test_a_partition_edit_names_the_wipes_and_needs_each_approved(live):
    live.edit_design(resize_root)
    made, before = plan(live), live.counters()
    assert kinds(made) == {"n1": "reinstall", "n2": "reinstall"}
    assert made["changes"][0]["reasons"] == ["storage.physical_devices.system-disk.partitions.root.size: 50g -> 40g"]
    serials = [disk.serial for disk in live.machines["n1"].hardware.disks]
    assert [serial in disk for serial, disk in zip(serials, made["changes"][0]["disks"], strict=True)] == [True, True]

    refused = post_apply(live, made, approve=["n1"])
    assert (refused.status_code, refused.json()["message"].endswith("name: n2")) == (409, True)
    live.succeed("deploy_nodes")
    assert live.counters() == before

    # The plan's design is pinned, so this edit is not applied.
    edit_node(live, "n1", lambda node: node.update(platform={"kernel_params": {"later": "edit"}}))
    first = post_apply(live, made, headers={"Idempotency-Key": "once"}).json()["task_id"]
    assert live.wait(first)["result"]["status"] == "success"
    assert "later" not in json.dumps(live.machines["n1"].orders)
    assert post_apply(live, made, headers={"Idempotency-Key": "once"}).json()["task_id"] == first
    assert post_apply(live, made).status_code == 409
    assert [machine.installs for machine in live.machines.values()] == [2, 2]
    assert kinds(plan(live)) == {"n1": "reinstall"}


@pytest.mark.slow
def test_a_node_that_left_the_design_is_removed_only_if_approved(live):
    live.edit_design(lambda documents: documents.remove(next(d for d in documents if d["metadata"]["name"] == "n2")))
    made = plan(live)
    assert kinds(made) == {"n2": "remove"}
    assert plan(live, node_filter=by_name("n1"))["changes"] == []
    assert (post_apply(live, made, approve=[]).status_code, live.machines["n2"].erases) == (409, 0)
    assert apply(live, made)["result"]["successes"] == ["n2"]
    assert ([machine.erases for machine in live.machines.values()], plan(live)["changes"]) == ([0, 1], [])


@pytest.mark.slow
def test_edits_that_no_installed_system_would_show_are_no_change(live):
    def edit(documents):
        named(documents, "Network", "boot")["ranges"][0]["end"] = "10.1.240.1"
        named(documents, "BaremetalNode", "n1")["oob"]["credential"] = "rotated"
        named(documents, "BaremetalNode", "n1")["metadata"]["serial"] = live.machines["n1"].hardware.serial
        named(documents, "BaremetalNode", "n1")["metadata"]["protected"] = True
        named(documents, "HardwareProfile", "1u-server")["bios_version"] = "2.0"

    live.edit_design(edit)
    assert plan(live)["changes"] == []

    live.edit_design(lambda documents: named(documents, "BootAction", "first-boot")["assets"][0].update(data="s3cret"))
    made = plan(live)
    assert (kinds(made), "s3cret" in json.dumps(made)) == ({"n1": "reinstall", "n2": "reinstall"}, False)
    task = apply(live, made)
    assert (task["result"]["untouched"], live.machines["n1"].installs) == (["n1"], 1)


def test_a_plan_that_a_node_has_outrun_is_refused(open_site):
    site = open_site(2)
    made = plan(site)
    site.deploy("n1")
    response = post_apply(site, made)
    assert (response.status_code, "changed since the plan was made: n1." in response.text) == (409, True)


def test_a_node_that_changes_while_the_apply_waits_for_it_is_left_alone(open_site):
    site = open_site(1, faults={"n1": "dead-bmc"})
    earlier = site.post("prepare_nodes")
    task_id = post_apply(site, plan(site)).json()["task_id"]
    eventually(lambda: site.task(task_id)["subtask_id_list"])
    site.machines["n1"].faults.discard(Fault.DEAD_BMC)
    assert site.wait(earlier)["result"]["status"] == "success"
    assert "changed since the plan was made" in errors_of(site.wait(task_id))[0]
    assert site.machines["n1"].installs == 0


def test_adopting_a_live_machine_plans_nothing(open_site):
    site = open_site(1)
    site.machines["n1"].load_foreign_system()
    assert "drydock node adopt" in plan(site)["changes"][0]["reasons"][0]
    site.succeed("prepare_nodes", adopt=True)
    assert (plan(site)["changes"], site.counters()) == ([], {"n1": (0, 0, 0)})


@pytest.mark.slow
def test_with_a_bad_image_the_canary_fails_and_no_other_node_is_touched(live):
    edit_node(live, "n1", lambda node: node["metadata"].update(owner_data={"tier": "gold"}))
    edit_node(live, "n2", lambda node: node.update(platform={"kernel_params": {"quiet": True}}))
    for image in (live.directory / "rack" / "images" / "root").glob("debian.????????*"):
        image.write_text("damaged")
    task = apply(live, plan(live), rollout={"canary": 1})
    assert (task["result"]["status"], task["result"]["untouched"]) == ("failure", ["n1"])
    assert "SHA-256" in errors_of(task)[0]
    assert (live.machines["n1"].installs, live.rack.promenade.calls) == (1, [])


@pytest.mark.slow
def test_the_commands_plan_and_apply(open_site):
    site = open_site(2)

    def run(*arguments):
        return CliRunner().invoke(main, ["--url", site.url, "--os_token", site.token, *arguments])

    planned = run("plan", str(site.rack.design_path), "--detailed-exit-code", "--json")
    assert planned.exit_code == 3
    plan_id = json.loads(planned.stdout)["plan_id"]
    unapproved = run("apply", "--plan", plan_id, "--approve-wipes", "n1")
    assert (unapproved.exit_code, "--install-blank" in unapproved.stderr) == (1, True)
    applied = run("apply", "--plan", plan_id, "--approve-wipes", "n1,n2", "--batch-size", "1", "--json")
    assert (applied.exit_code, json.loads(applied.stdout)["result"]["successes"]) == (0, ["n1", "n2"])
    again = run("plan", site.design_ref, "--detailed-exit-code")
    assert (again.exit_code, again.stdout) == (0, "No changes.\n")


@pytest.mark.slow
def test_a_relabel_in_an_earlier_group_is_no_canary_for_installs(open_site):
    site = open_site(3, faults=dict.fromkeys(("n2", "n3"), "install-fails"))
    site.deploy("n1")
    edit_node(site, "n1", lambda node: node["metadata"].update(owner_data={"tier": "gold"}))
    groups = [
        {"name": "first", "critical": False, "selectors": [{"node_names": ["n1"]}]},
        {"name": "all", "critical": False},
    ]
    strategy = {"schema": "shipyard/DeploymentStrategy/v1", "metadata": {"name": "s"}, "data": {"groups": groups}}
    site.edit_design(lambda documents: documents.append(strategy))
    assert apply(site, plan(site), rollout={"strategy": "s", "canary": 1})["result"]["untouched"] == ["n3"]


@pytest.mark.slow
def test_a_removal_that_failed_is_planned_again(live, monkeypatch):
    live.edit_design(lambda documents: documents.remove(next(d for d in documents if d["metadata"]["name"] == "n2")))
    with monkeypatch.context() as broken:
        broken.setattr("drydock.sim.boot.Boot.erase", lambda *_: 1 / 0)
        assert apply(live, plan(live))["result"]["failures"] == ["n2"]
    assert kinds(plan(live)) == {"n2": "remove"}


@pytest.mark.slow
def test_a_reinstall_also_sets_the_labels_that_its_plan_lists_and_shows_no_secret_old_or_new(live):
    secret = {"schema": "deckhand/Passphrase/v1", "metadata": {"name": "key"}, "data": "hunter2-of-old"}
    source = {"schema": secret["schema"], "name": "key", "path": "."}

    def add_secret(documents):
        node = next(document for document in documents if document["metadata"]["name"] == "n1")
        node["metadata"]["substitutions"] = [{"src": source, "dest": {"path": ".platform.kernel_params.key"}}]
        node["data"]["metadata"]["owner_data"] = {"tier": "gold"}
        documents.append(secret)

    original = live.rack.design_path.read_bytes()
    live.edit_design(add_secret)
    uploaded = live.request("POST", "/designs", data=live.rack.design_path.read_bytes()).json()
    adding = plan(live, **uploaded)
    assert apply(live, adding)["result"]["status"] == "success"
    assert live.rack.promenade.labels["n1"]["tier"] == "gold"
    assert "key=hunter2-of-old" in json.dumps(live.machines["n1"].orders[-1])

    live.stop()
    live.start()
    live.rack.design_path.write_bytes(original)
    removing = plan(live)
    assert {"field": "platform.kernel_params.key", "before": "***", "after": None} in removing["changes"][0]["fields"]
    assert "hunter2" not in json.dumps([adding, removing, live.get("/nodes/n1/design")])
