"""What a driver and the engine do together: waiting, trying again, and giving up on time."""

import re
import subprocess

import pytest

from drydock.objects.machines import PowerState
from tests.support.site import errors_of, eventually, messages_of, named

ENDLESS = 10**9


def by_hand(site):
    def change(documents):
        node = named(documents, "BaremetalNode", "n1")
        node["oob"] = {"type": "manual"}
        node["metadata"]["boot_mac"] = site.machines["n1"].hardware.boot_mac

    site.edit_design(change)


def follow_instructions(site, action):
    """Do all that the task asks of a person, and return what that was."""
    machine, task_id, followed = site.machines["n1"], site.post(action), []

    def has_ended():
        subtask = site.subtasks(task_id).get("n1")
        asked = [text for text in messages_of(subtask) if text.startswith("Waiting for a person")] if subtask else []
        for text in asked[len(followed) :]:
            if "from the network" in text:
                machine.boot_override |= {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}
            machine.power_on() if "power n1 on" in text else machine.power_off()
            subprocess.run(["sh", "-c", re.search("`(.*?)`", text)[1]], check=True)
            followed.append(re.search("person: (.*?)[:,]", text)[1])
        return site.task(task_id)["status"] == "complete"

    eventually(has_ended)
    assert errors_of(site.task(task_id)) == []
    return followed


@pytest.mark.slow
def test_a_person_can_take_a_machine_from_blank_to_deployed(open_site):
    site = open_site(1)
    by_hand(site)
    into_ramdisk, off = "power n1 on by hand and boot it from the network in uefi mode", "power n1 off by hand"
    assert follow_instructions(site, "verify_nodes") == ["say whether n1 is powered on"]
    assert follow_instructions(site, "prepare_nodes") == [into_ramdisk, off]
    assert follow_instructions(site, "deploy_nodes") == [into_ramdisk, off, into_ramdisk.replace("network", "disk")]
    assert (site.state_of("n1"), site.machines["n1"].running, site.rack.bmcs["n1"].requests) == (
        "Deployed",
        "system",
        0,
    )


def test_a_person_is_asked_once_and_awaited_until_the_deadline(open_site):
    site = open_site(1, config="[timeouts]\ndrydock_timeout = 0.04")
    by_hand(site)
    task = site.run("verify_nodes")
    assert "timed out after 2.4 s waiting for a person: say whether n1 is powered on" in errors_of(task)[0]
    said = messages_of(site.subtasks(task["task_id"])["n1"])
    assert [text.split(":")[0] for text in said if "person" in text] == [
        "Waiting for a person",
        "interrogate_oob failed",
    ]


def test_a_boot_change_refused_during_the_self_test_is_tried_again(open_site):
    site = open_site(1)
    site.rack.bmcs["n1"].boot_refusals = 3
    site.succeed("prepare_nodes")
    assert site.rack.bmcs["n1"].boot_refusals == 0


def test_an_endless_self_test_fails_at_the_deadline_in_the_words_of_the_bmc(open_site):
    site = open_site(1, config="[timeouts]\ndrydock_timeout = 0.03")
    site.rack.bmcs["n1"].boot_refusals = ENDLESS
    (error,) = errors_of(site.run("prepare_nodes"))
    assert "set_node_boot failed: timed out after 1.8 s" in error
    assert "UnableToModifyDuringSystemPOST" in error
    assert site.machines["n1"].boots == 0


def test_server_errors_that_pass_do_no_harm_and_endless_ones_fail_only_their_node(open_site):
    site = open_site(2, config="[timeouts]\ndrydock_timeout = 0.05")
    site.rack.bmcs["n1"].server_errors, site.rack.bmcs["n2"].server_errors = 2, ENDLESS
    task = site.run("power_on_nodes")
    assert (task["result"]["successes"], task["result"]["failures"]) == (["n1"], ["n2"])
    assert "500" in errors_of(task)[0]
    assert [machine.power for machine in site.machines.values()] == [PowerState.ON, PowerState.OFF]


def test_a_lagging_bmc_gets_one_reset_for_each_change(open_site):
    site = open_site(1)
    bmc, machine = site.rack.bmcs["n1"], site.machines["n1"]
    machine.load_foreign_system()
    bmc.lags = True
    site.succeed("reboot_nodes")
    assert (bmc.resets, machine.power, machine.power_changes) == (["ForceOff", "On"], PowerState.ON, 2)
