"""Firmware baselines against the simulated vendors."""

import hashlib

import pytest

from drydock.objects.hardware.updates import Flash
from drydock.objects.machines import PowerState
from drydock.sim.components.jobs import Jobs
from drydock.sim.faults import Fault
from drydock.sim.log import Happening
from tests.support.bios import EVERY_VENDOR, adopt_running, applied, design_hardware, failure_of
from tests.support.drift import check_drift, departures
from tests.support.firmware import (
    ALLOWED,
    await_receipt,
    design_firmware,
    firmware_shelf,
    flashed,
    received,
    updates_of,
    whole_baseline,
)
from tests.support.kills import AFTER_WRITE, MOMENTS, killed_at_every_step
from tests.support.maas import maas_site
from tests.support.plans import plan, post_apply
from tests.support.site import errors_of, eventually, messages_of

QUICK = f"{ALLOWED}firmware_settle_seconds = 0.1\n"
VENDORS_BY_COST = [
    pytest.param(name, marks=pytest.mark.slow if name == "dell" else pytest.mark.exhaustive)
    for name in EVERY_VENDOR.values()
]


@pytest.fixture
def shelf():
    with firmware_shelf() as opened:
        yield opened


def await_words(site, task_id, name, words):
    eventually(lambda: words in str(site.subtasks(task_id).get(name)), words, longest_pause=0.3)


def cancel(site, task_id):
    assert site.request("POST", f"/tasks/{task_id}/cancel").ok


@pytest.mark.parametrize("vendor", VENDORS_BY_COST)
def test_updates_go_in_a_safe_order_and_a_second_run_does_nothing(open_site, shelf, vendor):
    site = open_site(1, vendor=vendor, post_seconds=0.2, config=QUICK)
    adopt_running(site)
    wanted = whole_baseline(site, shelf)
    check_drift(site)
    made = plan(site)
    (change,) = made["changes"]
    assert (change["change"], change["reboots"], change["wipes"]) == ("configure", 2, False)
    fields = [tuple(one.values()) for one in change["fields"]]
    assert [after for _, _, after in fields] == ["7.10", "B 2.0 (01/02/2026)", "22.1"]
    assert vendor != "dell" or [one[:2] for one in fields] == [
        ("firmware.BMC", "5.10.50.00"),
        ("firmware.bios", "2.15.1"),
        ("firmware.NIC.Integrated.*", "21.80.16"),
    ]
    assert post_apply(site, made).status_code == 409

    task = site.wait(post_apply(site, made, approve_reboots=True).json()["task_id"], seconds=180)

    assert task["result"]["status"] == "success", errors_of(task)
    for name, machine in site.machines.items():
        assert received(site, name) == flashed(site, name) == wanted, name
        assert (machine.boots, machine.power) == (2, PowerState.ON), name
        assert (updates_of(site, name).restarts, updates_of(site, name).has_lost_settings) == (1, False), name
    assert plan(site)["changes"] == []
    site.succeed("configure_nodes")
    assert [(len(received(site, name)), one.boots) for name, one in site.machines.items()] == [(3, 2)]


@pytest.mark.slow
def test_nothing_is_sent_until_the_option_is_on_and_bios_version_is_a_note(open_site, shelf):
    site = open_site(2, vendor="dell")
    adopt_running(site)
    design_hardware(site, bios_version="9.9")
    design_firmware(site, {"n1": {"bios": shelf.image("bios", "9.9")}})

    _, reports = check_drift(site)
    (change,) = plan(site)["changes"]
    task = site.run("configure_nodes")

    assert [departures(reports[name]) for name in ("n1", "n2")] == [[("firmware", "bios", "9.9", "2.15.1")], []]
    assert change["node"] == "n1" and any("[hardware] allow_firmware" in note for note in change["reasons"])
    assert "[hardware] allow_firmware" in failure_of(task, "n1") and task["result"]["successes"] == ["n2"]
    assert [(received(site, name), one.boots) for name, one in site.machines.items()] == [([], 0)] * 2


@pytest.mark.slow
def test_what_does_not_fit_is_refused_before_any_upload(open_site, shelf, tmp_path):
    vendors = dict.fromkeys([f"n{number}" for number in range(1, 11)], "dell") | {"n4": "hpe", "n5": "openbmc"}
    site = open_site(10, vendor=vendors | {"n9": "lenovo"}, config=QUICK)
    adopt_running(site)
    bios, bmc = shelf.image("bios", "9"), shelf.image("bmc", "9")
    (outside := tmp_path / "outside.bin").write_bytes(b"bios 9")
    local = {"version": "9", "url": outside.as_uri(), "sha256": hashlib.sha256(b"bios 9").hexdigest()}
    cases = {
        "n1": ({"bios": bios}, "model is 'PowerEdge R640', and the firmware of HardwareProfile of-n1 is for 'Pow"),
        "n2": ({"bmc": bmc, "bios": bios | {"sha256": "a" * 64}}, f"has the SHA-256 {bios['sha256']}"),
        "n3": ({"bmc": bmc, "NIC.Integrated.1-1": bios}, "Did you mean 'NIC.Integrated.1-1-1'?"),
        "n4": ({"bios": local}, "the BMC takes only http:// URLs"),
        "n5": ({"bios": bios | {"transfer": "pull"}}, "the BMC takes only uploads"),
        "n6": ({"bios": local}, "is outside [design] file_roots"),
        "n7": ({"bios": bios | {"url": f"{bios['url']}x?sig=s3cret", "sha256": "b" * 64}}, "HTTP 404"),
        "n8": ({"bios": bios, "BIOS.Setup.*": bios}, "both stand for BIOS.Setup.1-1"),
        "n9": ({"*": bios}, "several kinds"),
        "n10": ({"bios": bios}, "somebody else's firmware update is pending"),
    }
    design_firmware(site, {name: firmware for name, (firmware, _) in cases.items()}, n1="PowerEdge R6400")
    site.machines["n10"].components[Jobs].add("FirmwareUpdate", lambda: None).scheduled_at = 0

    task = site.run("configure_nodes")

    for name, (_, words) in cases.items():
        assert words in failure_of(task, name), name
        assert (received(site, name), site.machines[name].power_changes) == ([], 0), name
    assert "s3cret" not in str(task)


@pytest.mark.slow
def test_a_url_that_serves_other_bytes_by_now_is_not_given_to_a_bmc(open_site, shelf):
    site = open_site(2, vendor="supermicro", config=QUICK)
    image = shelf.image("bmc", "9", transfer="pull")
    design_firmware(site, {"n1": {"bmc": image}, "n2": {"bmc": image}})
    site.succeed("configure_nodes", "n1")
    shelf.files = dict.fromkeys(shelf.files, b"bmc 666")

    assert "It was not sent to the BMC" in failure_of(site.run("configure_nodes", "n2"), "n2")

    assert (flashed(site, "n1"), received(site, "n2"), site.machines["n1"].boots) == (["bmc 9"], [], 0)


@pytest.mark.slow
def test_only_the_version_read_back_is_a_success_and_no_timeout_cuts_the_power(open_site, shelf):
    vendors = {"n1": "ami", "n2": "dell", "n3": "hpe", "n4": "supermicro"}
    site = open_site(4, vendor=vendors, config=QUICK)
    adopt_running(site)
    bios = {"bios": shelf.image("bios", "9")}
    design_firmware(site, dict.fromkeys(vendors, bios) | {"n3": {"bios": shelf.image("bios", "8") | {"version": "9"}}})
    faults = {"n1": Fault.FLASH_FAILS, "n2": Fault.FLASH_CHANGES_NOTHING, "n4": Fault.FLASH_STALLS}
    for name, fault in faults.items():
        site.machines[name].faults.add(fault)
    updates_of(site, "n4").flash_seconds = 3600
    silent, stalled = site.post("configure_nodes", "n2"), site.post("configure_nodes", "n4")

    task = site.run("configure_nodes", "n1", "n3")

    assert "The image could not be verified" in failure_of(task, "n1") and site.machines["n1"].boots == 0
    assert "reads 8, and not 9" in failure_of(task, "n3")
    await_words(site, silent, "n2", "firmware.bios to read 9, and not 2.15.1")
    await_words(site, stalled, "n4", "(0%)")
    # The short limits begin with the next sign of progress, so a slow host cannot run into them earlier.
    site.stop()
    limits = "flash_hold_minutes = 0\n[timeouts]\nconfigure_node = 0.02\nwithdraw_changes = 0.02\n"
    site.config_files[-1].write_text(QUICK + limits)
    updates_of(site, "n4").flash_seconds = 0.1
    site.start()
    cancel(site, silent)
    assert "timed out" in failure_of(site.wait(stalled), "n4")
    assert site.wait(silent)["result"]["successes"] == []
    for action, body in (("reboot_nodes", {}), ("destroy_nodes", {"approve_wipes": ["n4"]})):
        assert "a change of power now could ruin it" in failure_of(site.run(action, "n4", **body), "n4"), action
    assert site.run("power_off_nodes", *vendors)["result"]["successes"] == ["n1", "n2", "n3"]
    assert (site.machines["n4"].power_changes, flashed(site, "n4")) == (0, [])


@pytest.mark.slow
def test_a_cancel_waits_for_the_flash_and_the_cap_holds_over_a_restart(open_site, shelf):
    vendors = {"n1": "dell", "n2": "supermicro", "n3": "lenovo", "n4": "dell"}
    site = open_site(4, vendor=vendors, config=f"{QUICK}max_concurrent_flashes = 3\n")
    adopt_running(site)
    bios = {"bios": shelf.image("bios", "9")}
    design_firmware(site, dict.fromkeys(vendors, bios) | {"n3": {"bmc": shelf.image("bmc", "9")}})
    for machine in site.machines.values():
        machine.faults.add(Fault.FLASH_STALLS)
    first = site.post("configure_nodes", "n1", "n2", "n3")
    await_receipt(site, "n1", "n2", "n3")
    cancel(site, first)
    site.stop()
    site.start()
    second = site.post("configure_nodes", "n4")
    await_words(site, second, "n4", "max_concurrent_flashes")
    assert (site.task(first)["status"], received(site, "n4")) == ("terminating", [])

    for machine in site.machines.values():
        machine.faults.clear()
    site.wait(first)

    assert site.wait(second)["result"]["successes"] == ["n4"]
    assert [site.machines[name].power_changes for name in ("n1", "n2", "n3")] == [0, 0, 0]
    assert site.machines["n1"].components[Jobs].jobs == {}
    assert "Warning: firmware.bios 9 stays staged for the next boot." in messages_of(site.subtasks(first)["n2"])
    assert [flashed(site, name) for name in ("n1", "n2", "n3")] == [[], [], ["bmc 9"]]
    # The boot that another task starts flashes what was left staged, and is guarded like any other flash.
    site.machines["n2"].post_seconds = 600
    site.succeed("reboot_nodes", "n2")
    assert "flash_hold_minutes" in failure_of(site.run("power_off_nodes", "n2"), "n2")
    assert flashed(site, "n2") == []


@pytest.mark.slow
def test_maas_is_not_asked_to_release_a_machine_whose_flash_has_outlived_its_task(open_site):
    with maas_site(open_site, 1, vendor="supermicro") as (site, maas):
        maas.already_deployed("n1")
        site.deploy()
        site.machines["n1"].faults.add(Fault.FLASH_STALLS)
        left = Flash(
            task_id="ended", key="bios", version="9", is_sent=True, task=updates_of(site, "n1").start(b"bios 9")
        )
        site.service.store.flashes.begin("n1", left, cap=1, hold_seconds=0)

        assert "a change of power now could ruin it" in failure_of(site.run("destroy_nodes", "n1"), "n1")

        assert (maas.writes(), site.machines["n1"].power, flashed(site, "n1")) == ([], PowerState.ON, [])


@pytest.mark.exhaustive
def test_a_machine_that_was_off_stays_on_after_a_cancel_until_its_self_test_has_flashed(open_site, shelf):
    site = open_site(2, vendor={"n1": "dell", "n2": "ami"}, post_seconds=1.5, config=QUICK)
    design_firmware(site, {name: {"bios": shelf.image("bios", "9")} for name in site.machines})
    tasks = {name: site.post("configure_nodes", name) for name in site.machines}
    for name, task_id in tasks.items():
        eventually(lambda name=name: site.machines[name].boots, "the reboot")
        cancel(site, task_id)

    for name, task_id in tasks.items():
        site.wait(task_id)
        assert (flashed(site, name), site.machines[name].power) == (["bios 9"], PowerState.OFF)


@pytest.mark.exhaustive
def test_an_install_gets_its_firmware_before_its_settings_and_its_system(open_site, shelf):
    site = open_site(6, vendor=EVERY_VENDOR, post_seconds=0.2, config=QUICK)
    design_hardware(site, bios={"smt": "off"})
    wanted = whole_baseline(site, shelf)

    task = site.wait(post_apply(site, plan(site)).json()["task_id"], seconds=600)

    assert task["result"]["status"] == "success", errors_of(task)
    steps = (Happening.FIRMWARE_APPLIED, Happening.SETTING_APPLIED, Happening.INSTALL_BEGUN)
    for name, machine in site.machines.items():
        assert (flashed(site, name), len(applied(site, name))) == (wanted, 1)
        assert [entry.what for entry in machine.log if entry.what in steps] == [*[steps[0]] * 3, *steps[1:]], name


@pytest.mark.exhaustive
@pytest.mark.parametrize("moments", [[AFTER_WRITE], MOMENTS], ids=["each-write", "every-step"])
@pytest.mark.parametrize("vendor", EVERY_VENDOR.values())
def test_updates_outlast_kills(open_site, shelf, moments, vendor):
    site = open_site(1, vendor=vendor, post_seconds=0.3, config=QUICK)
    adopt_running(site)
    wanted = whole_baseline(site, shelf)

    with killed_at_every_step(site, moments) as kills:
        task = site.wait(site.post("configure_nodes"), seconds=1500)

    assert task["result"]["status"] == "success", errors_of(task)
    for name, machine in site.machines.items():
        sent = received(site, name)
        assert (flashed(site, name), machine.power) == (sent, PowerState.ON), name
        # A BMC that forgets the task whose reply was lost leaves no way to know that it has the image.
        assert (list(dict.fromkeys(sent)) if vendor == "openbmc" else sent) == wanted, name
        assert machine.boots == 2, name
        assert kills.of(name).count(f"configure_node.{AFTER_WRITE}") >= 7, "three images and two reboots"
