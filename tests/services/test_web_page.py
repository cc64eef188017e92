"""Playwright drives the page in Chromium, against the real service and the simulated rack."""

import re
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import pytest
import yaml
from playwright.sync_api import expect

from drydock.drivers.node.netboot.images import ImageStore
from drydock.objects.machines import NodeRecord
from drydock.store.records.nodes import RecordWriter
from tests.support.browser import MARKUP, confirm, fact, go, row_of, sign_in, tab_to, visit
from tests.support.clusters import Cluster, design_with_cluster
from tests.support.site import Site, design_of, named


@pytest.fixture(scope="module")
def shared_site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site"), design_of(4), faults={"n4": "install-fails"}) as site:
        site.start()
        site.succeed("prepare_nodes")
        site.succeed("deploy_nodes", "n1", "n2", "n3")
        yield site


@pytest.fixture
def site(shared_site):
    """Three nodes are deployed, and n4 cannot be. Each test starts from the same design."""
    design = shared_site.rack.design_path.read_bytes()
    yield shared_site
    shared_site.rack.design_path.write_bytes(design)


def test_a_deploy_with_a_failing_node_is_watched_and_retried(open_site, page):
    site = open_site(6, install_seconds=5, faults={"n3": "install-fails"})
    site.succeed("prepare_nodes")
    visit(page, site, "tasks")
    expect(page.get_by_role("row", name="prepare_nodes")).to_contain_text("6 succeeded")
    task_id = site.post("deploy_nodes")
    go(page, f"tasks/{task_id}")
    expect(page.locator(".bar[data-tone=busy]").first).to_be_visible()
    expect(page.get_by_role("status")).to_have_text("Partly failed")

    failed, steps = page.locator(".row").first, site.subtasks(task_id)["n3"]["steps"]
    expect(page.locator(".row")).to_have_count(6)
    expect(failed).to_contain_text(re.compile("n3.*deploy_node failed: .*input/output error"))
    expect(failed.locator(".bar")).to_have_text([step["name"] for step in steps])
    expect(failed.locator(".bar[data-tone=bad]")).to_have_text("deploy_node")
    boxes = {bar.text_content(): bar.bounding_box() for bar in row_of(page, "n1").locator(".bar").all()}
    assert [box["x"] for box in boxes.values()] == sorted(box["x"] for box in boxes.values())
    assert boxes["deploy_node"]["width"] > 5 * boxes["apply_node_storage"]["width"]

    tab_to(page, failed.locator("summary"))
    page.keyboard.press("Enter")
    tab_to(page, failed.get_by_role("link"))
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("n3")
    expect(page.get_by_role("row", name="sda ").first).to_contain_text(
        site.get("/nodes/n3")["inventory"]["disks"][0]["serial"]
    )
    expect(page.locator(".outline")).to_contain_text(re.compile(r"host_profile: worker.*credential: \*\*\*", re.S))
    page.get_by_text("deploy:install").click()
    expect(page.get_by_role("log")).to_have_text(site.get("/nodes/n3/builddata")[0]["data_element"])

    go(page, "racks")
    expect(page.locator(".rack").first.locator(".name")).to_have_text(["n1", "n3", "n5"])
    tab_to(page, page.get_by_label("n1: Deployed"))
    for key, reached in (("ArrowDown", "n3: Failed deployment"), ("ArrowRight", "n4: Deployed")):
        page.keyboard.press(key)
        expect(page.get_by_label(reached)).to_be_focused()
    shapes = page.locator(".node .mark").evaluate_all("marks => marks.map(one => getComputedStyle(one).clipPath)")
    assert shapes.count(shapes[1]) == 1, "the failed node must differ by more than its colour"

    site.machines["n3"].faults.clear()
    before = site.counters()
    go(page, f"tasks/{task_id}")
    confirm(page, "Retry")
    expect(page.get_by_role("status")).to_have_text("Succeeded")
    expect(page.locator(".row .name")).to_have_text(["n3"], use_inner_text=True)
    assert [name for name, counters in site.counters().items() if counters != before[name]] == ["n3"]
    expect(fact(page, "Retry of").get_by_role("link")).to_have_attribute("href", f"#/tasks/{task_id}")


def test_tokens_and_policy_decide_who_may_look_and_who_may_cancel(open_site, page):
    site = open_site(1, start=False, faults={"n1": "never-boots"})
    rules = (f'"physical_provisioner:{rule}": role:viewer or role:admin\n' for rule in ("read_task", "read_data"))
    (site.directory / "policy.yaml").write_text("".join(rules))
    site.start()
    viewer = site.request("POST", "/tokens", json={"name": "viewer", "roles": ["viewer"]}).json()["token"]
    task_id = site.post("prepare_nodes")
    visit(page, site, f"tasks/{task_id}", "wrong")
    expect(page.get_by_text("That token is wrong")).to_be_visible()
    sign_in(page, viewer)
    expect(row_of(page, "n1")).to_contain_text("identify_node waits for")
    confirm(page, "Cancel task")
    expect(page.get_by_role("dialog")).to_contain_text("The policy does not allow")
    expect(page.get_by_role("dialog").get_by_role("button", name="Cancel task")).to_be_focused()
    assert not site.task(task_id)["terminate"]
    go(page, "nodes/n1")
    expect(page.locator(".card", has_text="Effective design")).to_contain_text("The policy does not allow")

    site.request("DELETE", "/tokens/viewer")
    sign_in(page, site.token)
    go(page, f"tasks/{task_id}")
    confirm(page, "Cancel task")
    expect(page.get_by_role("status")).to_have_text("Cancelled")
    expect(page.locator("main :focus")).to_be_visible()
    assert site.task(task_id)["terminated_by"] == "admin"
    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Token")).to_be_visible()
    assert page.evaluate("sessionStorage.length + localStorage.length + document.cookie.length") == 0


def test_a_plan_is_a_diff_and_others_text_stays_text(site, page):
    def edit(documents):
        named(documents, "HostProfile", "worker")["metadata"]["owner_data"]["tier"] = "<b>gold</b>"
        named(documents, "BaremetalNode", "n1")["platform"] = {"kernel_params": {"console": "ttyS1"}}

    site.edit_design(edit)
    visit(page, site, "plans")
    page.get_by_label("Design reference").fill(site.design_ref)
    page.keyboard.press("Enter")
    reinstall, relabel = page.locator(".change").first, page.locator(".change").last
    expect(reinstall.locator("del")).to_have_text("- platform.kernel_params.console: ttyS0,115200")
    expect(reinstall.locator("ins")).to_have_text(
        ["+ platform.kernel_params.console: ttyS1", "+ labels.tier: <b>gold</b>"]
    )
    expect(reinstall).to_contain_text(site.get("/nodes/n1")["inventory"]["disks"][0]["serial"])
    expect(relabel.get_by_role("link")).to_have_text(["n2", "n3"])

    before = site.service.store.nodes.get("n2")
    record = before.model_dump()
    record["inventory"]["product"] = MARKUP
    with site.service.store.database.write() as transaction:
        writer = RecordWriter(transaction)
        writer.save(before, NodeRecord.model_validate(record))
        writer.flush()
    unknown = site.run("verify_nodes", MARKUP)["task_id"]
    for view in ("nodes/n2", f"tasks/{unknown}", f"nodes/{MARKUP.split('<b>')[0]}"):
        go(page, view)
        expect(page.locator("main")).to_contain_text("<img src=x")
        assert page.locator("main img").count() == 0


def test_locks_images_and_notes_are_shown(site, page, tmp_path):
    installed = site.get("/nodes/n1")["image"]
    visit(page, site, "racks")
    expect(page.get_by_label("n1: Deployed", exact=True)).to_be_visible()
    for name in ("n1", "spare"):
        site.request("PUT", f"/nodes/{name}/lock", json={"reason": MARKUP}).raise_for_status()
    expect(page.get_by_label("n1: Deployed, locked").locator(".mark[data-tone=locked]")).to_be_visible()
    locks = page.locator(".card", has_text="Locked nodes")
    expect(locks.get_by_role("link")).to_have_text(["n1", "spare"])
    expect(locks).to_contain_text(MARKUP)
    for name in ("spare", "n1"):
        go(page, f"nodes/{name}")
        expect(page.get_by_role("heading", level=1)).to_have_text(name)
        expect(page.locator(".lock")).to_have_text(re.compile(rf"Locked by admin at 20.*: {re.escape(MARKUP)}"))
    expect(fact(page, "Image")).to_have_text(f"{installed['name']} {installed['sha256'][:12]}")

    (tmp_path / "newer").write_text("newer")
    ImageStore(site.directory / "rack" / "images").add(installed["name"], tmp_path / "newer")
    for reinstalls in (False, True):
        go(page, "plans")
        page.get_by_label("Design reference").fill(site.design_ref)
        page.get_by_label("Reinstall nodes whose image").set_checked(reinstalls)
        page.get_by_role("button", name="Make a plan").click()
        expect(page.locator(".card", has_text="To apply it").locator("pre")).to_contain_text("--install-blank")
        expect(page.locator(".change h2", has_text="Reinstall 2 nodes")).to_have_count(int(reinstalls))
        about_n1 = page.get_by_role("heading", name="Reinstall n1" if reinstalls else "Notes")
        expect(page.locator(".card", has=about_n1)).to_contain_text(MARKUP)
    expect(page.locator(".card", has_text="To apply it")).to_contain_text(
        re.compile("1 node would be refused.*n1.*locked")
    )

    go(page, "nodes/n1")
    expect(page.locator(".lock")).to_be_visible()
    for name in ("n1", "spare"):
        site.request("DELETE", f"/nodes/{name}/lock").raise_for_status()
    expect(page.locator(".lock")).to_have_count(0)


def test_a_task_shows_what_it_was_asked_and_a_retry_says_which_design_it_uses(site, page):
    upload = site.request("POST", "/designs", data=site.rack.design_path.read_bytes()).json()["design_ref"]
    options = {"approve_wipes": ["n4"], "skip_drain": True, "rollout": {"max_failures": 0}}
    visit(page, site, "tasks")
    for design_ref, design in ((upload, "the design that was uploaded"), (site.design_ref, "the design as it is now")):
        task = site.run("deploy_nodes", "n4", design_ref=design_ref, **options)
        go(page, f"tasks/{task['task_id']}")
        expect(fact(page, "Design")).to_have_text(design_ref)
        expect(fact(page, "Options")).to_have_text("approve_wipes: n4; rollout.max_failures: 0; skip_drain")
        expect(fact(page, "Nodes")).to_have_text("node_names: n4")
        expect(fact(page, "Images")).to_have_text([f"{name} {sha256[:12]}" for name, sha256 in task["images"].items()])
        page.get_by_role("button", name="Retry").click()
        expect(page.get_by_role("dialog")).to_contain_text(f"same approvals and {design}")
        page.keyboard.press("Escape")


def test_a_failed_cluster_shows_its_cause_and_then_its_members(open_site, page):
    site = open_site(
        design_with_cluster(2, {"name": "osd", "roles": ["osd"], "count": 2}), faults={"n2": "install-fails"}
    )
    Cluster(site).fail()
    visit(page, site, "clusters")
    expect(page.locator(".card")).to_contain_text(re.compile("CREATE_FAILED.*n2"))
    site.machines["n2"].faults.clear()
    page.locator(".facts").get_by_role("link").click()
    expect(fact(page, "Options")).to_contain_text("cluster.max_batch_size: 1")
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("dialog")).to_contain_text("for the whole of cluster c")
    page.get_by_role("dialog").get_by_role("button", name="Retry").click()
    expect(page.get_by_role("status")).to_have_text("Succeeded")
    go(page, "clusters")
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"^n{one}activeosdosdrack{one}") for one in (1, 2)])


def test_the_page_says_when_it_is_stale_and_recovers(open_site, page):
    site = open_site(1, config="[api]\nauth = none\n")
    page.goto(f"{site.url}/ui")
    expect(page.get_by_text("No task has read a design yet")).to_be_visible()
    site.stop()
    expect(page.get_by_role("alert")).to_contain_text("The service does not answer. What you see is from")
    site.start()
    site.succeed("verify_site")
    expect(page.get_by_label("n1: Not prepared")).to_be_visible()
    expect(page.locator("#trouble")).to_be_empty()


def test_a_kept_rehearsal_says_how_to_reach_its_page(tmp_path, page):
    (tmp_path / "site.yaml").write_text(yaml.dump_all(design_of(1)))
    command = [sys.executable, "-m", "drydock", "rehearse", tmp_path / "site.yaml", "--keep", "--install-seconds", "0"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as rehearsal:
        try:
            said = next(line for line in rehearsal.stdout if "The web page" in line)
            url, token_file = re.search(r"at (\S+)/ui/ .* in (.+)", said).groups()
            visit(page, SimpleNamespace(url=url), "racks", Path(token_file).read_text().strip())
            expect(page.get_by_label("n1: Deployed")).to_be_visible()
        finally:
            rehearsal.terminate()


def test_a_thousand_nodes(open_site, page):
    site = open_site(design_of(1000, racks=25), faults={"n1": "dead-bmc"})
    task_id = site.post("verify_nodes", rollout={"canary": 1})
    visit(page, site, f"tasks/{task_id}")
    expect(page.get_by_role("button", name="Untouched 999")).to_be_visible()
    expect(page.locator(".row")).to_have_count(1000)
    expect(fact(page, "Canary")).to_have_text("n1")
    expect(page.locator(".row .name", has_text="canary")).to_have_text(["n1 canary"])
    expect(row_of(page, "n1").locator(".bar")).to_have_count(1)
    tab_to(page, page.locator(".row summary").first)
    page.keyboard.press("End")
    expect(page.locator(".row summary").last).to_be_in_viewport()
    expect(row_of(page, "n1").locator(".bar")).to_have_count(0)

    go(page, "racks")
    expect(page.locator(".dense .node")).to_have_count(1000)
    expect(page.locator(".rack")).to_have_count(25)
    page.get_by_role("button", name="Failed 1").click()
    expect(page.locator(".node")).to_have_text(["n1verify_node failed"])
    page.get_by_role("button", name="Failed 1").click()
    page.get_by_role("searchbox").fill("n1000")
    expect(page.locator(".node .name")).to_have_text(["n1000"])
