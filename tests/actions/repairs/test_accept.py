"""Changes that cost no wipe: accepted ones, those that count only at install, and new parts."""

import pytest
import yaml

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from tests.support.plans import edit_node, kinds, plan
from tests.support.repairs import KEY, said
from tests.support.site import design_of, errors_of, eventually, named


def change_keys_and_dns(documents):
    named(documents, "Region", "example")["authorized_keys"] = [KEY]
    named(documents, "Network", "management")["dns"] = {"domain": "new.example", "servers": "10.2.0.53"}


def set_platform(site, name, **fields):
    edit_node(site, name, lambda node: node.setdefault("platform", {}).update(fields))


@pytest.mark.slow
def test_both_ways_out_of_a_reinstall_leave_the_machines_alone(open_site):
    site = open_site(3)
    site.deploy("n1", "n2")
    site.edit_design(change_keys_and_dns)
    set_platform(site, "n2", install_only=["dns"])
    first, second, _ = ("\n".join(change["reasons"]) for change in plan(site)["changes"])
    assert "`drydock node accept n1`, or list authorized_keys, dns in the profile's platform.install_only" in first
    assert "list authorized_keys in" in second

    set_platform(site, "n2", install_only=["dns", "authorized_keys"])
    counters, before = site.counters(), site.get("/nodes/n1")
    task = site.run("accept_nodes", "n1", "n3")
    assert (task["result"]["successes"], "n3" in errors_of(task)[0]) == (["n1"], True)
    assert "Accepted: region.authorized_keys" in said(site, task, "n1")
    assert [event["user"] for event in site.get("/events") if "n1 accepted" in event["message"]] == [task["created_by"]]
    after = site.get("/nodes/n1")
    assert {key for key in after if after[key] != before[key]} == {"design_digest", "history"}
    made = plan(site)
    assert (kinds(made), site.counters()) == ({"n3": "install"}, counters)
    assert [(note["node"], "region.authorized_keys" in note["note"]) for note in made["notes"]] == [("n2", True)]

    edit_node(site, "n2", lambda node: node["metadata"].update(owner_data={"tier": "gold"}))
    set_platform(site, "n1", install_only=["dns"], kernel_params={"quiet": True})
    assert kinds(plan(site)) == {"n1": "reinstall", "n2": "relabel", "n3": "install"}


@pytest.mark.slow
@pytest.mark.parametrize("action", ["inspect_nodes", "redeploy_nodes"])
def test_a_node_keeps_its_past_through_a_new_board_and_a_new_disk(open_site, action):
    site = open_site(1)
    site.deploy()
    machine, before = site.machines["n1"], site.get("/nodes/n1")
    machine.replace_board()
    assert "drydock node accept n1 --new-board" in errors_of(site.run("accept_nodes"))[0]
    site.succeed("accept_nodes", new_boards=["n1"])
    if action == "redeploy_nodes":
        machine.replace_disk("sda")
    site.succeed(action, "n1")

    eventually(lambda: machine.running == "system", "its system")
    after = site.get("/nodes/n1")
    assert (
        after["identity"]["uuid"] == after["inventory"]["uuid"] == machine.hardware.uuid != before["identity"]["uuid"]
    )
    assert (after["state"], after["history"][-2:], plan(site)["changes"]) == ("Deployed", before["history"], [])
    # The disks are still known for Drydock's own, so this needs no approval.
    site.succeed("destroy_nodes", "n1")


@pytest.mark.slow
def test_another_nodes_machine_is_not_taken_for_a_new_board(open_site):
    site = open_site(2)
    site.deploy()

    def swap_bmcs(documents):
        one, other = (named(documents, "BaremetalNode", name) for name in ("n1", "n2"))
        for key in ("oob", "addressing"):
            one[key], other[key] = other[key], one[key]

    before = site.get("/nodes/n1")
    site.edit_design(swap_bmcs)
    assert "controls the machine of node n2" in errors_of(site.run("accept_nodes", "n1", new_boards=["n1"]))[0]
    assert site.get("/nodes/n1") | {"history": None} == before | {"history": None}


@pytest.mark.slow
def test_a_machine_at_another_address_is_a_new_board_only_if_the_design_names_it(open_site):
    site = open_site(2)
    site.deploy("n1")
    before = site.get("/nodes/n1")["identity"]

    def mistype_the_address(documents):
        one, other = (named(documents, "BaremetalNode", name) for name in ("n1", "n2"))
        one.update(oob=other["oob"], addressing=other["addressing"])
        documents[:] = [document for document in documents if document["metadata"]["name"] != "n2"]

    site.edit_design(mistype_the_address)
    assert "may be somebody else's" in errors_of(site.run("accept_nodes", new_boards=["n1"]))[0]
    assert site.get("/nodes/n1")["identity"] == before
    edit_node(site, "n1", lambda node: node["metadata"].update(serial=site.machines["n2"].hardware.serial))
    site.succeed("accept_nodes", new_boards=["n1"])


def compiled(in_profile, in_node):
    documents = design_of(1)
    named(documents, "HostProfile", "worker").setdefault("platform", {})["install_only"] = in_profile
    named(documents, "BaremetalNode", "n1")["platform"] = {"install_only": in_node}
    return compile_design([DesignFile("design.yaml", yaml.safe_dump_all(documents).encode())])


def test_the_list_is_inherited_and_takes_no_other_field():
    assert compiled(["dns", "user_data"], ["!dns", "repositories"]).site.nodes["n1"].install_only == (
        "repositories",
        "user_data",
    )
    assert any("must be one of authorized_keys" in one.message for one in compiled(["storage"], []).findings)
