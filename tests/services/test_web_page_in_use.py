"""The page on a site that has been in use: long names and logs, old failures, drift, a proxy, and a phone's screen."""

import re

import pytest
from playwright.sync_api import expect

from drydock.agent.session import OrderError
from tests.support.bios import design_hardware
from tests.support.browser import card, fact, go, row_of, show, sign_in, unreadable, visit
from tests.support.kubeadm_stand_in import StandIn
from tests.support.nginx import tls_proxy
from tests.support.plans import edit_node, plan
from tests.support.site import Site, by_name, design_of, eventually

NAMES = [f"fra1-prod-compute-r01-n{number:02}" for number in range(1, 61)]
SOUND, DRIFTED, FAILED, DEAD, SPARE = NAMES[:5]
LONG_LOG = "".join(f"Unpacking package-{number} {'x' * (number % 300)} <b>\n" for number in range(560))


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Its tests share it, so each leaves these four nodes as it found them."""
    documents = design_of(len(NAMES))
    for document, name in zip(documents[-len(NAMES) :], NAMES, strict=True):
        document["metadata"]["name"] = name
    options = {"faults": {FAILED: "install-fails", DEAD: "dead-bmc"}}
    with Site(tmp_path_factory.mktemp("site"), documents, **options) as opened, pytest.MonkeyPatch.context() as patch:
        patch.setattr("drydock.sim.boot.OrderError", lambda message, _="": OrderError(message, LONG_LOG))
        patch.setattr("drydock.orchestrator.cursor._FIRST_PAUSE_SECONDS", 0.01)
        disks = opened.machines[FAILED].disks
        bay = next(iter(disks))
        # As long as a RAID controller's volume has them.
        disks[bay] = disks[bay].model_copy(update={"model": "PERC H755 Front Virtual Disk", "serial": "6f4ee080" * 4})
        opened.start()
        dead = opened.post("verify_nodes", DEAD)
        opened.succeed("prepare_nodes", SOUND, DRIFTED, FAILED)
        opened.deploy_id = opened.run("deploy_nodes", SOUND, DRIFTED, FAILED)["task_id"]
        opened.machines[DRIFTED].power_off()
        opened.succeed("power_off_nodes", FAILED)
        opened.check_id = opened.succeed("check_drift", SOUND, DRIFTED, FAILED)["task_id"]
        opened.run("verify_site", design_ref=f"{opened.design_ref}.which-is-not-there-{'-' * 40}")
        opened.wait(dead)
        yield opened


def test_a_cause_outlasts_later_tasks_and_needs_no_record(site, page):
    visit(page, site, "racks")
    expect(card(page, "Failed nodes").locator("tbody tr")).to_have_text(
        [re.compile(f"{FAILED}.*deploy_node.*input/output error"), re.compile(f"{DEAD}.*verify_node.*the BMC at")]
    )
    show(page, f"nodes/{FAILED}", "Messages of deploy_node")
    expect(page.locator(".notice[data-tone=bad]")).to_contain_text("input/output error")
    page.get_by_text("deploy:install").click()
    expect(page.get_by_role("log")).to_have_text(LONG_LOG)
    page.wait_for_function(
        "log => log.scrollTop + log.clientHeight >= log.scrollHeight - 1", arg=page.get_by_role("log").element_handle()
    )
    show(page, f"nodes/{DEAD}", "No record yet")
    expect(card(page, "Tasks").locator("tbody tr")).to_have_text([re.compile("verify_nodeFailed.*the BMC at")])


def test_drift_is_never_green(site, page):
    found = re.compile("Drift in power.*expected on, found off")
    visit(page, site, "tasks")
    expect(page.get_by_role("row", name="check_drift")).to_contain_text("Drift on 2 nodes2 drifted, 1 succeeded")
    show(page, f"tasks/{site.check_id}", "Found drift")
    expect(row_of(page, DRIFTED).locator(".cause")).to_have_text(found)
    expect(page.locator(".row .name .mark").first).to_have_attribute("data-tone", "warn")
    go(page, "racks")
    expect(page.get_by_label(f"{DRIFTED}: Deployed, drifted")).to_have_attribute("data-tone", "warn")
    expect(card(page, "Drifted nodes")).to_contain_text(found)
    show(page, f"nodes/{DRIFTED}", found)


@pytest.mark.parametrize("width", [1280, 390])
def test_no_name_or_cause_is_cut_or_off_the_screen(site, page, width):
    page.set_viewport_size({"width": width, "height": 800})
    visit(page, site, "racks")
    views = {
        "racks": "input/output error",
        "tasks": "which-is-not-there",
        f"tasks/{site.deploy_id}": "Failed after",
        f"nodes/{FAILED}": re.compile("6f4ee080.*Messages of deploy_node", re.S),
        f"plans/{plan(site)['plan_id']}": "To apply it",
        "plans": "Not applied",
    }
    for view, text in views.items():
        show(page, view, text)
        page.locator("details").evaluate_all("all => all.forEach((one) => one.open = true)")
        assert unreadable(page) == [], view
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def test_back_finds_the_filter_the_place_and_the_focus(site, page):
    page.set_viewport_size({"width": 1280, "height": 400})
    visit(page, site, "racks")
    page.get_by_role("button", name="Not prepared").click()
    page.get_by_role("searchbox").fill("rack2")
    last = page.get_by_label(NAMES[-1])
    last.focus()
    place = page.evaluate("scrollY")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text(NAMES[-1])
    assert (place > 0, page.evaluate("scrollY")) == (True, 0)
    page.go_back()
    expect(last).to_be_focused()
    expect(page.locator(".node")).to_have_count(28)
    assert (page.evaluate("scrollY"), page.get_by_role("searchbox").input_value()) == (place, "rack2")


def test_an_open_plan_goes_stale_and_older_ones_can_be_reached(site, page):
    made = plan(site, node_filter=by_name(SPARE))["plan_id"]
    visit(page, site, f"plans/{made}")
    expect(card(page, "To apply it")).to_contain_text(f"drydock apply --plan {made}")
    site.succeed("prepare_nodes", SPARE)
    expect(page.locator(".notice")).to_contain_text(f"stale. These nodes have changed since the plan was made: {SPARE}")
    expect(page.locator("main")).not_to_contain_text("drydock apply")
    site.request("DELETE", f"/nodes/{SPARE}").raise_for_status()

    stored = site.service.store.plans.get(made)
    for _ in range(50):
        site.service.store.plans.add(site.design_ref, stored.design_digest, b"", None, (), (), False, None)
    go(page, "plans")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("tbody tr").first).to_contain_text(made[:8])


def test_behind_a_tls_proxy_no_wrong_answer_ends_the_updates(site, page, tmp_path):
    trouble = page.locator("#trouble")

    def hurry_until(locator):
        """Pass over the page's pauses."""
        eventually(lambda: locator.is_visible() or page.clock.fast_forward(2000))

    with tls_proxy(tmp_path, site.url) as proxy:
        page.clock.install()
        page.goto(f"{proxy.url}/ui")
        sign_in(page, site.token)
        expect(page.get_by_label(f"{SOUND}: Deployed")).to_be_visible()
        for status in (404, 429, 401, 200):
            with proxy.answering(status):
                hurry_until(trouble.get_by_text(re.compile(f"HTTP {status}.*What you see is from")))
                expect(page.get_by_label(f"{SOUND}: Deployed")).to_be_visible()
        site.request("PUT", f"/nodes/{NAMES[5]}/lock", json={"reason": "a fan"}).raise_for_status()
        hurry_until(card(page, "Locked nodes"))
        expect(trouble).to_be_empty()

        held = []
        page.route(re.compile(r"/overview/nodes\?"), lambda route: held.append(route))
        eventually(lambda: held or page.clock.fast_forward(2000))
        page.clock.fast_forward(5000)
        assert "The service is slow to answer. What you see is from" in trouble.text_content()
        held.pop().continue_()
        expect(trouble).to_be_empty()
        page.unroute_all(behavior="ignoreErrors")


def test_a_token_that_is_revoked_while_a_question_is_open_says_so(site, page):
    token = site.request("POST", "/tokens", json={"name": "leaver", "roles": ["admin"]}).json()["token"]
    visit(page, site, f"tasks/{site.deploy_id}", token)
    page.get_by_role("button", name="Retry").click()
    site.request("DELETE", "/tokens/leaver").raise_for_status()
    page.get_by_role("dialog").get_by_role("button", name="Retry").click()
    expect(page.locator(".sign-in")).to_contain_text("The token leaver was revoked on")
    expect(page.get_by_label("Token")).to_be_focused()


def test_a_kubeadm_cluster_that_is_ill_a_dry_run_and_a_plan_for_a_member(open_site, page, request):
    nodes = StandIn(2)
    groups = [{"name": role, "roles": [role], "count": 1} for role in ("control-plane", "worker")]
    cluster = nodes.open_cluster(open_site, *groups)
    request.addfinalizer(nodes.close)
    cluster.succeed()
    nodes.nodes.pop("n2")
    cluster.fail("verify_cluster")
    visit(page, cluster.site, "clusters")
    expect(page.locator(".notice")).to_contain_text(re.compile("n2: check_node failed"))
    expect(page.locator("tbody .badge")).to_have_text(["active", "active, unhealthy"])
    expect(page.locator("tbody .badge").last).to_have_attribute("data-tone", "bad")
    page.set_viewport_size({"width": 390, "height": 800})
    assert unreadable(page) == []

    cluster.succeed("destroy_cluster", dry_run=True)
    go(page, "tasks")
    page.get_by_role("link", name="Dry run of destroy_cluster").click()
    expect(page.get_by_role("status")).to_have_text("Nothing changed")

    design_hardware(cluster.site, bios={"smt": "off"})
    show(page, f"plans/{plan(cluster.site)['plan_id']}", "Reboots 2 nodes")
    expect(page.locator("td[data-heading='Member of cluster']")).to_have_text(["c", "c"])
    edit_node(cluster.site, "n2", lambda node: node.update(platform={"kernel_params": {"quiet": True}}))
    show(page, f"plans/{plan(cluster.site, node_filter=by_name('n2'))['plan_id']}", "It is a member of cluster c")
    expect(card(page, "To apply it")).to_contain_text(re.compile("every node would be refused.*n2.*cluster c"))
    expect(page.locator("main")).not_to_contain_text("drydock apply")
    show(page, "nodes/n2", "kubeadm:")
    expect(fact(page, "Cluster")).to_have_text("c")


def test_a_large_site_and_a_large_task_are_shown_a_page_at_a_time(site, page):
    def with_pages_of_two(route):
        reply = route.fetch()
        route.fulfill(response=reply, body=reply.text().replace("LARGE_PAGE = 2000", "LARGE_PAGE = 2"))

    page.route("**/parts.js", with_pages_of_two)
    visit(page, site, "racks")
    expect(page.locator(".node .name")).to_have_text([SOUND, DRIFTED])
    page.get_by_role("button", name="Next").click()
    expect(page.locator(".node .name")).to_have_text([FAILED, DEAD])
    expect(page.locator("main")).to_contain_text("Only nodes 3 to 4 are shown")
    page.get_by_role("button", name="Previous").click()
    expect(page.locator(".node .name")).to_have_text([SOUND, DRIFTED])

    show(page, f"tasks/{site.deploy_id}", "Only subtasks 1 to 2 are shown")
    page.get_by_role("button", name="Retry").click()
    expect(page.get_by_role("dialog")).to_contain_text("for every node that failed or stayed untouched, on any page")
    page.get_by_role("button", name="Go back").click()
    page.get_by_role("button", name="Next").click()
    expect(row_of(page, FAILED)).to_be_visible()
    expect(page.get_by_role("button", name="Next")).to_have_count(0)
