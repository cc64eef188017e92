"""The page follows two nodes from their install, through repairs and changes of hardware, to their erasure."""

import re

import pytest
from playwright.sync_api import expect

from drydock.sim.components.health import Health
from tests.support.bios import design_hardware
from tests.support.browser import MARKUP, card, fact, go, show, unreadable, visit
from tests.support.loopback import serving
from tests.support.plans import plan
from tests.support.raid import design_with_raid, raid_of
from tests.support.repairs import KEY, with_keys
from tests.support.site import named


def check_each_width(page):
    page.locator("details").evaluate_all("all => all.forEach((one) => one.open = true)")
    for width in (390, 1000, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert unreadable(page) == []


def test_a_node_is_installed_accepted_rescued_and_erased(open_site, page):
    site = open_site(with_keys(2), config="[console]\nrecord_installs = true\n")
    site.deploy("n2")
    site.succeed("prepare_nodes", "n1")
    site.machines["n1"].install_seconds = 600
    held = site.post("deploy_nodes", "n1")
    visit(page, site, "nodes/n1")
    expect(page.get_by_role("log", name="deploy_node")).to_contain_text("Writing the image: 0%")
    expect(card(page, "Logs")).to_contain_text("as it is written")
    page.get_by_text("Serial console").click()
    expect(page.get_by_role("log", name="Serial console")).not_to_be_empty()
    site.request("POST", f"/tasks/{held}/cancel")
    expect(card(page, "Logs")).to_contain_text("deploy_node ended")
    assert page.get_by_role("log", name="deploy_node").text_content().count("Writing the image: 0%") == 1

    site.edit_design(lambda documents: named(documents, "Region", "example")["authorized_keys"].append(f"{KEY}2"))
    site.succeed("accept_nodes", "n2")
    site.succeed("rescue_nodes", "n2")
    go(page, "racks")
    page.get_by_label("n2: Rescue mode").click()
    rescue = site.get("/nodes/n2")["rescue"]
    expect(fact(page, "Log in")).to_have_text(f"ssh root@{rescue['address']}")
    expect(fact(page, "Host key")).to_have_text(rescue["host_key"])
    expect(card(page, "Accepted without an install")).to_contain_text(
        re.compile(r"by admin.*\+ region.authorized_keys")
    )
    check_each_width(page)

    erasure = site.succeed("destroy_nodes", "n1", erase="purge")["task_id"]
    show(page, f"tasks/{erasure}", "erase: purge")
    site.request("DELETE", "/nodes/n1").raise_for_status()
    site.request("DELETE", "/tasks?days=0").raise_for_status()
    go(page, "nodes/n1")
    drives = site.get("/nodes/n1/certificate")["certificate"]["drives"]
    expect(card(page, "Certificate of erasure").locator("tbody tr")).to_have_text(
        [re.compile(f"{drive['serial']}.*{drive['method']}, verification passed") for drive in drives]
    )
    check_each_width(page)


@pytest.fixture
def refusing_receiver(tmp_path):
    """The configuration of a webhook that takes no event."""
    (tmp_path / "secret").write_text("correct horse battery staple")
    with serving(lambda exchange: exchange.send_error(500)) as port:
        yield f"[webhooks]\nurls = http://127.0.0.1:{port}/\nsecret_file = {tmp_path / 'secret'}\n"


def test_hardware_a_plan_that_configures_it_and_a_limited_token(open_site, page, refusing_receiver):
    site = open_site(2, faults={"n1": "memory-failing", "n2": "disk-failing"}, config=refusing_receiver)
    site.deploy()
    site.machines["n1"].components[Health].log("Warning", MARKUP)
    site.succeed("check_drift")
    record = site.get("/nodes/n1")
    visit(page, site, "nodes/n1")
    expect(page.locator(".notice", has_text="The hardware's health")).to_contain_text(
        record["hardware"]["health_problems"][0]
    )
    hardware = record["hardware"]
    setting, value = next(iter(hardware["bios"].items()))
    drive = hardware["storage"][0]["drives"][0]
    for text in (
        hardware["firmware"][0]["version"],
        f"{setting}: {value}",
        drive["serial"],
        "Uncorrectable memory error",
        MARKUP,
    ):
        expect(card(page, "From its BMC")).to_contain_text(text)
    expect(card(page, "Logs")).to_contain_text(re.compile("Drift in health.*Not checked, label", re.S))
    expect(fact(page, "At the next boot")).to_have_text("off")
    for text in (record["inventory"]["dimms"][0]["serial"], record["inventory"]["pci_devices"][0]["address"], "Gb/s"):
        expect(card(page, "Hardware")).to_contain_text(text)
    check_each_width(page)
    show(page, "nodes/n2", "Failing")

    design_hardware(site, bios={"smt": "off"})
    show(page, f"plans/{plan(site)['plan_id']}", "2 to configure. Reboots 2 nodes.")
    expect(page.locator(".change")).to_contain_text(re.compile(r"1 reboot.*- bios\.\w+: Enabled\+ bios\.\w+: Disabled"))
    expect(page.locator(".change tbody tr")).to_have_text([re.compile("before the plan$")] * 2)
    expect(card(page, "To apply it").locator("pre")).to_contain_text("--approve-reboots")
    check_each_width(page)

    wanted = {"name": "tenant", "roles": ["admin"], "racks": ["rack1"], "expires_days": 1}
    token = site.request("POST", "/tokens", json=wanted).json()["token"]
    show(page, "sharing", "events waiting")
    expect(page.get_by_role("row", name="tenant")).to_contain_text("rack rack1")
    check_each_width(page)
    page.get_by_role("button", name="Sign out").click()
    visit(page, site, "racks", token)
    expect(page.locator("#limits")).to_contain_text("tenant, is limited to rack rack1 and expires at 20")
    expect(page.locator(".node .name")).to_have_text(["n1"])
    show(page, "nodes/n1", "From its BMC")
    show(page, "nodes/n2", "limited")


def test_a_plan_names_the_drives_of_a_raid_volume_and_offers_no_command_that_must_fail(open_site, page):
    site = open_site(design_with_raid(1))
    raid = raid_of(site, "n1")
    raid.make_volume(MARKUP, "RAID0", ("Disk.Bay.0",))
    site.succeed("check_drift")
    visit(page, site, f"plans/{plan(site)['plan_id']}")
    expect(page.locator(".change")).to_contain_text(f"Deleting the RAID0 volume {MARKUP}")
    expect(page.locator(".change ins")).to_contain_text(["+ raid.system: RAID1", "+ raid.tank: RAID5"])
    for bay in raid.bays.values():
        expect(page.locator(".change tbody")).to_contain_text(bay.disk.serial)
    expect(card(page, "To apply it")).to_contain_text("It asks for the name of each node")
    expect(card(page, "To apply it")).not_to_contain_text("--install-blank")
    check_each_width(page)

    design_hardware(site, raid={"system": {"level": 6, "drives": {"count": 8}}})
    show(page, f"plans/{plan(site)['plan_id']}", "every node would be refused, or fail")
    expect(page.locator(".change .notice[data-tone=bad]")).to_contain_text("no controller can make raid.system")
    expect(page.locator("main")).not_to_contain_text("drydock apply")
    show(page, "nodes/n1", "From its BMC")
    expect(card(page, "From its BMC")).to_contain_text(re.compile(f"{re.escape(MARKUP)}.*RAID0"))
    check_each_width(page)
