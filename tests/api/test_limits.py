"""Tokens that expire, or are limited to racks or tags. Here n1 and n3 are in rack1, and n2 and n4 in rack2."""

import hashlib
import re
from dataclasses import replace

import pytest
from falcon.inspect import inspect_routes

from drydock.actions.limits.holdings import Holdings, placement_of
from drydock.api.access import OPEN, limited_of, rule_of
from drydock.api.limits import Limited, page_of
from drydock.objects.limits.scope import Scope
from drydock.objects.site import Bmc
from drydock.store.records import placements
from drydock.store.records.nodes import standing_from
from tests.support.firmware import ALLOWED, design_firmware, received
from tests.support.hardware import site_with
from tests.support.site import by_name, design_of, errors_of, eventually, named

RACK1 = {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "rack_names": ["rack1"]}]}


class Tenant:
    def __init__(self, site, name="team", maker=None, **limits):
        self.site = site
        made = site.request(
            "POST", "/tokens", maker and maker.headers, json={"name": name, "roles": ["admin"], **limits}
        )
        assert made.status_code == 201, made.text
        self.headers = {"X-Auth-Token": made.json()["token"]}

    def __call__(self, method, path, status=200, **body):
        reply = self.site.request(method, path, self.headers, json=body or None)
        assert reply.status_code == status, (path, reply.text)
        return reply.json() if reply.content else None

    def post(self, action, *nodes, status=201, **body):
        body = {"action": action, "design_ref": self.site.design_ref} | body
        reply = self("POST", "/tasks", status, **body, **({"node_filter": by_name(*nodes)} if nodes else {}))
        return reply.get("task_id") or reply["message"]


def move(site, rack, *nodes):
    site.edit_design(
        lambda design: [named(design, "BaremetalNode", one)["metadata"].update(rack=rack) for one in nodes]
    )


@pytest.mark.slow
def test_every_route_says_what_a_limited_token_gets_and_shows_no_other_node(open_site):
    documents = design_of(2)
    documents[-1]["metadata"]["name"] = "theirs"
    site = open_site(documents)
    mixed = site.deploy()["task_id"]
    their_task = site.succeed("verify_nodes", "theirs")["task_id"]
    site.request("PUT", "/nodes/theirs/lock", json={"reason": "theirs"})
    site.edit_design(lambda design: named(design, "BaremetalNode", "theirs")["metadata"].update(rack="rack1"))
    plan = site.request("POST", "/plans", json={"design_ref": site.design_ref}).json()["plan_id"]
    team, app = Tenant(site, racks=["rack1"]), site.service.operator_app()
    of_machines = {route.path for route in inspect_routes(site.service.machine_app())}
    theirs = {"name": "theirs", "task_id": mixed, "plan_id": plan}

    for route in inspect_routes(app):
        path = re.sub(r"{(\w+).*?}", lambda found: theirs.get(found[1], "x"), route.path)
        resource = app._router.find(path)[0]
        for method in (one.method for one in route.methods if not one.internal):
            if route.path in of_machines or rule_of(resource, method) == OPEN:
                continue
            limited, operation = limited_of(resource, method), f"{method} {route.path}"
            assert limited, f"{operation}: give @needs a member of api.limits.Limited"
            reply = site.http.request(method, site.url + path, headers=team.headers, json={}, timeout=30)
            if "{" in route.path or limited not in (Limited.OWN_PART, Limited.EVERYTHING):
                assert reply.status_code == 403, operation
            else:
                assert reply.status_code == (200 if method == "GET" else 400), operation
                assert not any(secret in reply.text for secret in ("theirs", their_task, plan)), operation

    own = site.subtasks(mixed)["n1"]["task_id"]
    for path in ("/nodes/n1", "/nodes/n1/builddata", "/nodes/n1/design", f"/tasks/{own}", f"/tasks/{own}/builddata"):
        team("GET", path)
    team("POST", f"/tasks/{own}/cancel", 403)
    assert [one["hostname"] for one in team("GET", "/nodes")] == ["n1"]
    assert [one["name"] for one in team("GET", "/overview/nodes")] == ["n1"]
    assert [one["node"] for one in team("GET", "/tasks?limit=2")] == ["n1", "n1"]
    assert {one["context"] for one in team("GET", "/events?limit=5")} == {"n1"}
    team.post("apply_plan", plan_id=plan, status=403)
    for action in ("prepare_site", "verify_site", "deploy_cluster"):
        assert "about the whole site" in team.post(action, cluster="c", status=403)


@pytest.mark.slow
def test_a_known_node_is_judged_by_what_is_stored(open_site):
    site = open_site(4)
    site.deploy("n2")
    site.succeed("prepare_nodes", "n4")
    team = Tenant(site, racks=["rack1"])
    move(site, "rack1", "n2", "n4")
    # Not even an administrator's task on the new design moves a node that it does not change.
    site.succeed("verify_site")
    before = site.counters()
    for node in ("n2", "n4"):
        assert f"leaves out {node}" in team.post("destroy_nodes", node, status=403)
    assert "leaves out n2, n4" in team.post("power_off_nodes", node_filter=RACK1, status=403)
    team("POST", "/plans", 403, design_ref=site.design_ref, node_filter=by_name("n2"))
    assert site.counters() == before

    plan = team("POST", "/plans", 201, design_ref=site.design_ref, node_filter=by_name("n1"))["plan_id"]
    applied = site.wait(team.post("apply_plan", plan_id=plan, install_blank=True))
    assert (applied["result"]["successes"], list(site.subtasks(applied["task_id"]))) == (["n1"], ["n1"])
    assert [one["task_id"] for one in team("GET", "/overview/tasks")] == [applied["task_id"]]
    assert [one["plan_id"] for one in team("GET", "/plans")] == [plan]

    site.succeed("relabel_nodes", "n2")
    move(site, "rack2", "n2")
    assert site.wait(team.post("destroy_nodes", "n2", erase="clear"))["result"]["successes"] == ["n2"]

    def leave_only_n3(design):
        design[:] = [one for one in design if one["metadata"]["name"] not in ("n1", "n2", "n4")]

    site.edit_design(leave_only_n3)
    other = Tenant(site, "other", racks=["rack2"])
    refusal = other("POST", "/plans", 403, design_ref=site.design_ref, node_filter=by_name("n1"))
    assert "leaves out n1" in refusal["message"]


@pytest.mark.slow
def test_a_task_is_checked_again_when_it_fans_out_and_when_its_turn_comes(open_site):
    site = open_site(2, start=False)
    site.start(roles=["api"])
    with site.service.orchestrating():
        site.succeed("prepare_nodes")
    team = Tenant(site, racks=["rack1"])
    swapped = team.post("power_on_nodes", node_filter=RACK1)
    move(site, "rack1", "n2")
    with site.service.orchestrating():
        assert "leaves out n2" in errors_of(site.wait(swapped))[0]
        assert "leaves out n2" in team("POST", f"/tasks/{swapped}/retry", 403)["message"]
        assert not site.subtasks(swapped)

        site.machines["n1"].faults.add("never-boots")
        ahead = site.post("destroy_nodes", "n1")
        eventually(lambda: site.machines["n1"].power == "on")
        move(site, "rack2", "n1")
        giving_away, behind = site.post("destroy_nodes", "n1"), team.post("power_on_nodes", "n1")
        eventually(lambda: site.subtasks(behind))
        site.machines["n1"].faults.clear()
        team("POST", f"/tasks/{ahead}/cancel")
        assert site.wait(giving_away)["result"]["status"] == "success"
        assert "no longer within" in errors_of(site.wait(behind))[0]


def test_a_limited_token_has_only_the_records_read_that_it_asks_about(open_site, monkeypatch):
    site = open_site(6)
    site.succeed("prepare_nodes", "n2", "n3", "n4", "n5", "n6")
    task_id = site.succeed("prepare_nodes", "n1")["task_id"]
    team, read = Tenant(site, racks=["rack1"]), set()
    monkeypatch.setattr("drydock.store.database._BATCH", 2)
    monkeypatch.setattr("drydock.api.nodes._LEAST_RECORDS", 1)
    monkeypatch.setattr(placements, "standing_from", lambda row: read.add(row.name) or standing_from(row))

    for path in (f"/tasks/{task_id}", "/overview/tasks?limit=1", "/nodes?limit=1", "/overview/nodes?limit=1"):
        assert team("GET", path)
    assert site.wait(team.post("power_off_nodes", "n1"))["result"]["successes"] == ["n1"]
    assert read == {"n1", "n2"}

    for route, key in (("/nodes", "hostname"), ("/overview/nodes", "name")):
        for query, names in (("limit=2", ["n1", "n3"]), ("limit=1&marker=n3", ["n5"]), ("marker=n1", ["n3", "n5"])):
            assert [one[key] for one in team("GET", f"{route}?{query}")] == names
        assert team("GET", f"{route}?limit=1&marker=n5") == []


def test_a_new_name_cannot_take_another_nodes_bmc(open_site):
    site = open_site(2)
    site.succeed("verify_site")

    def rename(design):
        (node,) = (one for one in design if one["metadata"]["name"] == "n2")
        node["metadata"]["name"] = "mine"
        named(design, "BaremetalNode", "mine")["metadata"]["rack"] = "rack1"

    site.edit_design(rename)
    team = Tenant(site, racks=["rack1"])
    assert "gives mine the BMC of a node outside" in team.post("destroy_nodes", "mine", status=403)
    team("PUT", "/nodes/n2/lock", 403, reason="it has no record yet")
    team("PUT", "/nodes/n1/lock", reason="nor has this")


@pytest.mark.slow
def test_a_boot_action_cannot_have_the_service_read_a_file_of_the_callers_choice(open_site):
    site = open_site(1)
    site.succeed("prepare_nodes")
    asset = {"type": "file", "path": "/root/site.yaml", "location": site.design_ref}
    action = {
        "apiVersion": "drydock/v1",
        "kind": "BootAction",
        "metadata": {"name": "copy"},
        "spec": {"assets": [asset]},
    }
    site.edit_design(lambda design: design.append(action))
    team = Tenant(site, racks=["rack1"])
    plan = team("POST", "/plans", 201, design_ref=site.design_ref)["plan_id"]
    for task_id in (team.post("deploy_nodes"), team.post("apply_plan", plan_id=plan, install_blank=True)):
        assert "boot action copy would have the service read a file" in errors_of(site.wait(task_id))[0]
    assert site.machines["n1"].installs == 0

    site.succeed("verify_site")
    assert site.wait(team.post("deploy_nodes"))["result"]["successes"] == ["n1"]


@pytest.mark.slow
def test_a_limited_token_cannot_have_the_service_read_firmware_of_its_choice(open_site):
    site = open_site(1, vendor="supermicro", config=ALLOWED)
    site.succeed("prepare_nodes")
    (file := site.rack.design_path.with_name("bmc.bin")).write_bytes(b"bmc 9")
    image = {"version": "9", "url": file.as_uri(), "sha256": hashlib.sha256(b"bmc 9").hexdigest()}
    design_firmware(site, {"n1": {"bmc": image}})
    team = Tenant(site, racks=["rack1"])
    plan = team("POST", "/plans", 201, design_ref=site.design_ref)["plan_id"]
    for task_id in (team.post("configure_nodes"), team.post("apply_plan", plan_id=plan, install_blank=True)):
        assert "has other firmware for n1" in errors_of(site.wait(task_id))[0]
    assert received(site, "n1") == []

    site.succeed("verify_site")
    assert site.wait(team.post("configure_nodes"))["result"]["successes"] == ["n1"]
    assert received(site, "n1") == ["bmc 9"]


def node_at(name, address, rack="mine", tags=(), **oob):
    return replace(site_with()[1], name=name, rack=rack, tags=tags, bmc=Bmc("redfish", address, oob, name))


@pytest.mark.parametrize(
    ("node", "refusal"),
    [
        (node_at("own", "192.0.2.1", credential_file="shared"), None),
        (node_at("own", "192.0.2.1", "theirs", credential_file="shared"), None),
        (node_at("new", "192.0.2.9", credential="inline"), None),
        (node_at("new", "192.0.2.9", "theirs", ("gpu",)), None),
        (node_at("new", "192.0.2.9", "theirs"), "leaves out new"),
        (node_at("unplaced", "192.0.2.9"), "leaves out unplaced"),
        (node_at("own", "192.0.2.2"), "the BMC of"),
        (node_at("new", "192.0.2.2", port="443", system_id="1"), "the BMC of"),
        (node_at("own", "192.0.2.9", credential_file="shared"), "a BMC password"),
        (node_at("own", "192.0.2.1", credential_file="shared", console_port="6231"), "a BMC password"),
        (node_at("new", "192.0.2.9", old_credential_file="./shared"), "a BMC password"),
    ],
)
def test_what_a_design_may_say_of_a_node(node, refusal):
    stored = [
        node_at("own", "192.0.2.1", credential_file="shared"),
        node_at("other", "192.0.2.2", "theirs", credential_file="shared"),
    ]
    holdings = Holdings({one.name: placement_of(one) for one in stored} | {"unplaced": None}, {})
    found = holdings.refusal(Scope(("mine",), ("gpu",)), [node])
    assert refusal in found if refusal else found is None


def test_a_limited_token_makes_no_wider_one_and_takes_its_own_with_it(site):
    limits = {"racks": ["rack1"], "tags": ["gpu"], "expires_days": 30}
    team, other = Tenant(site, **limits), Tenant(site, "other", expires_days=1)
    narrow = {"name": "child", "roles": ["admin"], "racks": ["rack1"], "expires_days": 29}
    for wider in (
        {"racks": None},
        {"racks": ["rack1", "rack2"]},
        {"tags": ["cpu"]},
        {"expires_days": None},
        {"expires_days": 31},
        {"roles": ["admin", "root"]},
    ):
        assert "wider" in team("POST", "/tokens", 403, **narrow | wider)["message"]
    other("POST", "/tokens", 403, name="forever", roles=["admin"])
    for faulty in ({"racks": []}, {"racks": "rack1"}, {"tags": [""]}, {"expires_days": 0}, {"expires_days": True}):
        assert site.request("POST", "/tokens", json=narrow | faulty).status_code == 400, faulty

    child = Tenant(site, "child", team, racks=["rack1"], expires_days=29)
    assert [(one["name"], one["tags"]) for one in team("GET", "/tokens")] == [("team", ["gpu"]), ("child", [])]
    team("DELETE", "/tokens/other", 403)
    child("DELETE", "/tokens/team", 403)
    other("DELETE", "/tokens/team", 204)
    assert child("GET", "/nodes", 401)["message"].startswith("The token child was revoked on 20")

    brief = Tenant(site, "team", expires_days=1e-12)
    assert brief("GET", "/nodes", 401)["message"].startswith("The token team expired on 20")
    assert {one["name"]: one["expired"] for one in site.get("/tokens")} == {"other": False, "team": True}


def test_a_page_is_full_however_much_is_left_out():
    def fetch(last):
        return list(range(25))[0 if last is None else last + 1 :][:3]

    assert page_of(3, fetch, lambda items: [one for one in items if one % 7 == 6]) == [6, 13, 20]
    assert page_of(3, fetch, lambda items: [one for one in items if one == 24]) == [24]
