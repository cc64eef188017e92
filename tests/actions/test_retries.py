"""A retry never undoes what has been done to a node since."""

import pytest

from drydock.sim.faults import Fault
from tests.support.site import errors_of, messages_of


def retry(site, task_id, key=None):
    return site.request("POST", f"/tasks/{task_id}/retry", {"Idempotency-Key": key} if key else None)


def retried(site, task_id):
    response = retry(site, task_id)
    assert response.status_code == 201, response.text
    return site.wait(response.json()["task_id"])


@pytest.fixture
def failed(open_site):
    """A redeploy of three nodes has failed on all of them, and its cause is gone."""
    site = open_site(3, faults=dict.fromkeys(("n1", "n2", "n3"), "install-fails"))
    site.succeed("prepare_nodes")
    site.first = site.run("redeploy_nodes", all_nodes=True, skip_drain=True)["task_id"]
    for machine in site.machines.values():
        machine.faults.clear()
    return site


@pytest.mark.slow
def test_nodes_that_were_repaired_or_changed_are_left_out(failed):
    failed.succeed("deploy_nodes", "n1")
    failed.succeed("destroy_nodes", "n2")
    for action in ("verify_nodes", "prepare_nodes", "power_off_nodes"):
        failed.succeed(action, "n3")

    task = retried(failed, failed.first)

    assert task["result"]["successes"] == ["n3"]
    assert task["retry_of"] == failed.first
    assert task["options"]["skip_drain"] is True
    said = "\n".join(messages_of(task))
    assert f"with the design at {failed.design_ref} as it is now" in said
    assert "changed them: n1 (task " in said
    assert ", n2 (task " in said
    assert [machine.installs for machine in failed.machines.values()] == [2, 1, 2]
    assert "nothing left to retry" in retry(failed, failed.first).json()["message"]


@pytest.mark.slow
def test_an_attempt_that_failed_again_does_not_bar_another(failed):
    failed.machines["n1"].faults.add(Fault.INSTALL_FAILS)
    assert retried(failed, failed.first)["result"]["failures"] == ["n1"]
    failed.machines["n1"].faults.clear()
    assert retried(failed, failed.first)["result"]["successes"] == ["n1"]


@pytest.mark.slow
def test_two_retries_at_once_install_once(failed):
    failed.stop()
    failed.start(["api"])
    one, other = (retry(failed, failed.first).json()["task_id"] for _ in range(2))
    with failed.service.orchestrating():
        assert failed.wait(one)["result"]["status"] == "success"
        assert all(f"task {one} has since repaired" in error for error in errors_of(failed.wait(other)))
        assert retry(failed, other).status_code == 409
    assert [machine.installs for machine in failed.machines.values()] == [2, 2, 2]


@pytest.mark.slow
def test_a_repeated_key_gives_the_same_retry_after_that_has_succeeded(failed):
    task_id = retry(failed, failed.first, key="once").json()["task_id"]
    failed.wait(task_id)
    assert retry(failed, failed.first, key="once").json()["task_id"] == task_id


def test_a_power_action_is_not_retried_over_a_later_one(open_site):
    site = open_site(1)
    site.machines["n1"].load_foreign_system()
    assert site.request("PUT", "/nodes/n1/lock", json={"reason": "busy"}).ok
    first = site.run("power_off_nodes")["task_id"]
    assert site.request("DELETE", "/nodes/n1/lock").ok
    site.succeed("power_on_nodes")
    assert retry(site, first).status_code == 409


def test_a_retry_of_an_upload_says_that_it_uses_the_old_one(open_site):
    site = open_site(1)
    uploaded = site.request("POST", "/designs", data=site.rack.design_path.read_bytes()).json()["design_ref"]
    first = site.run("deploy_nodes", design_ref=uploaded)["task_id"]
    assert "the design that was uploaded for it" in messages_of(retry(site, first).json())[0]
