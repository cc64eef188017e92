"""A request means what its sender meant, and its task shows that."""

import pytest

from tests.support.site import by_name, errors_of, messages_of


@pytest.fixture
def api_only(open_site):
    site = open_site(2, start=False)
    site.start(["api"])
    return site


def test_a_key_that_is_nearly_right_is_refused(api_only):
    slips = {
        **dict.fromkeys(("node_fliter", "nodeFilter", "node-filter", "node_filters", "NODE_FILTER"), "node_filter"),
        **dict.fromkeys(("filter", "nodes", "node_names", "rack_names", "filter_set"), "selected with node_filter"),
        "dryrun": "dry_run",
        "aprove_wipes": "approve_wipes",
        "rollouts": "rollout",
        "canary": "inside rollout",
    }
    for key, advice in slips.items():
        body = {"action": "power_off_nodes", "design_ref": api_only.design_ref, key: by_name("n1")}
        response = api_only.request("POST", "/tasks", json=body)
        assert response.status_code == 400, key
        assert advice in response.json()["message"], key
    for path in ("/plans", "/nodefilter"):
        body = {"design_ref": api_only.design_ref, "node_fliter": by_name("n1")}
        assert api_only.request("POST", path, json=body).status_code == 400, path
    assert api_only.get("/tasks") == []


def test_any_other_unknown_key_is_a_warning(api_only):
    task = api_only.task(api_only.post("verify_nodes", ticket="CHG-1"))
    assert messages_of(task) == ["Warning: the request's key 'ticket' is unknown, and was ignored."]


def test_a_task_shows_its_options(api_only):
    asked = {"approve_wipes": ["n1"], "force": True, "full_erase": True, "skip_drain": True}
    assert api_only.task(api_only.post("destroy_nodes", "n1", **asked))["options"].items() >= asked.items()


def test_a_task_that_is_cancelled_before_its_fan_out_lists_its_nodes(api_only):
    everyone = api_only.post("prepare_nodes")
    unreadable = api_only.post("prepare_nodes", "n2", design_ref=f"{api_only.design_ref}.gone")
    for task_id in (everyone, unreadable):
        api_only.request("POST", f"/tasks/{task_id}/cancel")
    with api_only.service.orchestrating():
        assert api_only.wait(everyone)["result"]["untouched"] == ["n1", "n2"]
        assert api_only.wait(unreadable)["result"]["failures"] == ["n2"]
        assert "n2: cancelled before it started" in errors_of(api_only.task(unreadable))
        again = api_only.request("POST", f"/tasks/{everyone}/retry").json()["task_id"]
        assert api_only.wait(again)["result"]["successes"] == ["n1", "n2"]


def test_a_deployed_node_is_listed_with_its_own_address(open_site):
    site = open_site(2)
    for name, lease in (("n1", "10.1.200.7"), ("n2", "10.1.200.8")):
        site.machines[name].hardware = site.machines[name].hardware.model_copy(update={"boot_ip": lease})
    site.succeed("prepare_nodes")
    site.succeed("deploy_nodes", "n1")
    assert [machine["boot_ip"] for machine in site.get("/nodes")] == ["10.1.1.1", "10.1.200.8"]


def test_a_key_of_another_action_is_a_warning(api_only):
    task = api_only.task(api_only.post("verify_nodes", cluster="c", rollback=False))
    assert messages_of(task) == ["Warning: verify_nodes has no option cluster, so that was ignored."]


def test_a_retry_selects_no_node_that_the_cancelled_task_only_guessed_at(api_only):
    narrow = {"filter_type": "intersection", "node_names": ["n1", "n2"], "rack_names": ["rack1"]}
    task_id = api_only.post("destroy_nodes", node_filter={"filter_set_type": "union", "filter_set": [narrow]})
    api_only.request("POST", f"/tasks/{task_id}/cancel")
    hidden = api_only.rack.design_path.rename(api_only.directory / "hidden")
    with api_only.service.orchestrating():
        assert api_only.wait(task_id)["result"]["failures"] == ["n1", "n2"]
        hidden.rename(api_only.rack.design_path)
        api_only.wait(api_only.request("POST", f"/tasks/{task_id}/retry").json()["task_id"])
    assert [machine.erases for machine in api_only.machines.values()] == [1, 0]
