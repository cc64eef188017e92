"""The service is killed at every step of configuring a machine, and each change is still made exactly once."""

import pytest

from drydock.objects.machines import PowerState
from tests.support.bios import EVERY_VENDOR, adopt_running, applied, bios_of, design_hardware
from tests.support.kills import AFTER_WRITE, MOMENTS, killed_at_every_step
from tests.support.plans import plan, post_apply
from tests.support.site import errors_of


def assert_converged(site, task_id, boots):
    task = site.wait(task_id, seconds=1500)
    assert task["result"]["status"] == "success", errors_of(task)
    for name, machine in site.machines.items():
        assert (machine.boots, machine.power, bios_of(site, name).changes_pending) == (boots, PowerState.ON, {}), name
        assert len(applied(site, name)) == 2 and "secure_boot=True" in applied(site, name), name
    assert plan(site)["changes"] == []


@pytest.mark.parametrize(
    ("vendors", "moments"),
    [
        pytest.param({"n1": "supermicro"}, [AFTER_WRITE], marks=pytest.mark.slow, id="each-write"),
        pytest.param(EVERY_VENDOR, MOMENTS, marks=pytest.mark.exhaustive, id="every-step"),
    ],
)
def test_configuring_outlasts_kills(open_site, vendors, moments):
    site = open_site(len(vendors), vendor=vendors, post_seconds=0.3)
    adopt_running(site)
    design_hardware(site, bios={"smt": "off"}, secure_boot=True)

    with killed_at_every_step(site, moments) as kills:
        assert_converged(site, site.post("configure_nodes"), boots=1)

    for name in site.machines:
        assert kills.of(name).count(f"configure_node.{AFTER_WRITE}") >= 3, "the settings, power off and power on"
        assert all(f"configure_node.{moment}" in kills.of(name) for moment in moments)


@pytest.mark.exhaustive
def test_an_install_that_shares_its_boot_outlasts_kills(open_site):
    site = open_site(6, vendor=EVERY_VENDOR, post_seconds=0.3)
    design_hardware(site, bios={"smt": "off"}, secure_boot=True)

    with killed_at_every_step(site, steps=("write_hardware", "confirm_hardware")) as kills:
        assert_converged(site, post_apply(site, plan(site)).json()["task_id"], boots=3)

    assert all(f"write_hardware.{AFTER_WRITE}" in kills.of(name) for name in site.machines)
    assert [machine.installs for machine in site.machines.values()] == [1] * 6
