"""Rollouts. Relabelling is the quickest action, so it stands for all of them here."""

from collections import Counter
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drydock.actions.rollouts.schedule import schedule
from drydock.objects.strategies import Group, SuccessCriteria
from drydock.objects.tasks import Rollout
from tests.support.site import design_of, errors_of, eventually, messages_of


def with_strategy(count, *groups):
    strategy = {"schema": "shipyard/DeploymentStrategy/v1", "metadata": {"name": "staged"}}
    return [*design_of(count), strategy | {"data": {"groups": list(groups)}}]


def group(name, nodes, *depends_on, critical=False, **criteria):
    selector = {"node_names": nodes, "node_labels": [], "node_tags": [], "rack_names": []}
    written = {"name": name, "critical": critical, "depends_on": list(depends_on), "selectors": [selector]}
    return written | {"success_criteria": criteria}


def refuse_labels(site, *names):
    """A 404 from Promenade, which is not retried."""
    for name in names:
        del site.rack.promenade.labels[name]


@settings(derandomize=True, max_examples=150, deadline=None)
def node_with(name, rack=None, labels=()):
    return SimpleNamespace(name=name, rack=rack, labels=dict(labels), tags=(), rack_labels={})


@given(
    racks=st.lists(st.sampled_from(["a", "b", "c", None]), max_size=25),
    canary=st.integers(0, 4),
    batch_size=st.none() | st.integers(1, 6),
    max_per_rack=st.none() | st.integers(1, 3),
    idle=st.sets(st.integers(0, 24).map(str)),
)
def test_every_node_is_in_one_batch_and_every_limit_holds(racks, canary, batch_size, max_per_rack, idle):
    nodes = [node_with(str(number), rack=rack) for number, rack in enumerate(racks)]
    rollout = Rollout(canary=canary, batch_size=batch_size, max_per_rack=max_per_rack)
    batches = schedule(nodes, [Group(name="all", critical=False)], rollout, idle)
    assert sorted(name for batch in batches for name in batch.nodes) == sorted(node.name for node in nodes)
    for batch in batches:
        assert 0 < len(batch.nodes) <= (batch_size or 99)
        assert max(Counter(racks[int(name)] for name in batch.nodes).values()) <= (max_per_rack or 99)
    canaries = {name for batch in batches if batch.is_canary for name in batch.nodes}
    assert canaries == set([node.name for node in nodes if node.name not in idle][:canary])
    assert [batch.is_canary for batch in batches] == sorted((batch.is_canary for batch in batches), reverse=True)


@pytest.mark.parametrize(
    ("criteria", "succeeded", "failed", "is_met"),
    [
        ({}, 0, 9, True),
        ({"percent_successful_nodes": 75}, 3, 1, True),
        ({"percent_successful_nodes": 76}, 3, 1, False),
        ({"percent_successful_nodes": 100}, 0, 0, True),
        ({"minimum_successful_nodes": 1}, 0, 0, False),
        ({"maximum_failed_nodes": 0}, 5, 1, False),
        ({"maximum_failed_nodes": 1, "minimum_successful_nodes": 5}, 5, 1, True),
    ],
)
def test_success_criteria(criteria, succeeded, failed, is_met):
    assert (SuccessCriteria(**criteria).unmet(succeeded, failed) is None) is is_met


@pytest.mark.parametrize("label", [{"role": "db"}, "role:db", "role: db", "role=db"])
def test_a_selector_takes_labels_as_sites_write_them(label):
    nodes = [node_with(role, labels={"role": role}) for role in ("db", "web")]
    assert Group(name="g", critical=True, selectors=[{"node_labels": [label]}]).members(nodes) == ["db"]


def test_no_further_node_starts_once_the_budget_is_spent(open_site):
    site = open_site(6)
    refuse_labels(site, "n2", "n3")
    task = site.run("relabel_nodes", rollout={"batch_size": 1, "max_failures": 1})
    assert site.rack.promenade.calls == ["n1", "n2", "n3"]
    result = task["result"]
    assert (result["status"], result["successes"], result["untouched"]) == (
        "partial_success",
        ["n1"],
        ["n4", "n5", "n6"],
    )
    assert result["failures"] == ["n2", "n3", "n4", "n5", "n6"]


def test_the_budget_also_stops_nodes_that_wait_for_a_slot(open_site):
    site = open_site(3, faults={"n1": "install-fails"}, config="[DEFAULT]\nmax_concurrent_installs = 1")
    site.succeed("prepare_nodes")
    assert site.run("deploy_nodes", rollout={"max_failures": 0})["result"]["untouched"] == ["n2", "n3"]
    assert [machine.installs for machine in site.machines.values()] == [1, 0, 0]


@pytest.mark.slow
def test_a_node_that_is_already_deployed_is_no_canary(open_site):
    site = open_site(3, faults={"n2": "install-fails"})
    site.succeed("prepare_nodes")
    site.succeed("deploy_nodes", "n1")
    assert site.run("deploy_nodes", rollout={"canary": 1})["result"]["untouched"] == ["n1", "n3"]


@pytest.mark.parametrize(("critical", "status"), [(True, "failure"), (False, "partial_success")])
def test_a_failed_group_stops_those_that_depend_on_it_and_no_other(open_site, critical, status):
    site = open_site(
        with_strategy(
            6,
            group("workers", ["n1"], "control", critical=critical),
            group("control", ["n2", "n3"], "time", percent_successful_nodes=100),
            group("time", ["n4"], minimum_successful_nodes=1),
            group("monitoring", ["n4", "n5"]),
        )
    )
    refuse_labels(site, "n3")
    task = site.run("relabel_nodes", rollout={"strategy": "staged", "batch_size": 1})
    assert site.rack.promenade.calls == ["n4", "n2", "n3", "n5"]
    assert (task["result"]["status"], task["result"]["untouched"]) == (status, ["n1", "n6"])
    assert "Group control failed: 1 of 2 nodes succeeded, and it needs 100%." in errors_of(task)

    site.rack.promenade.calls.clear()
    assert site.run("relabel_nodes")["result"]["failures"] == ["n3"], "a plain task ignores the strategy"


def test_a_broken_strategy_is_a_warning_until_a_task_asks_for_it(open_site):
    site = open_site(1)
    circular = with_strategy(0, group("a", [], "b"), group("b", [], "a"))[-1]
    site.edit_design(lambda documents: documents.append(circular))
    assert any("in a circle" in said for said in messages_of(site.succeed("validate_design")))
    assert "no deployment strategy 'staged'" in errors_of(site.run("relabel_nodes", rollout={"strategy": "staged"}))[0]
    assert site.rack.promenade.calls == []


@pytest.mark.parametrize("rollout", [{"batchsize": 1}, {"batch_size": 0}, {"canary": "1"}, {"max_failures": -1}, []])
def test_a_malformed_rollout_is_refused(open_site, rollout):
    site = open_site(1)
    body = {"action": "reboot_nodes", "design_ref": site.design_ref, "rollout": rollout}
    response = site.request("POST", "/tasks", json=body)
    assert (response.status_code, "rollout" in response.json()["message"]) == (400, True)


def test_a_rollout_survives_a_restart(open_site):
    site = open_site(4)
    site.rack.promenade.delay_seconds = 0.2
    refuse_labels(site, "n3")
    task_id = site.post("relabel_nodes", rollout={"batch_size": 1, "max_failures": 0})
    eventually(lambda: "n2" in site.rack.promenade.calls)
    site.stop()
    site.start()
    result = site.wait(task_id)["result"]
    assert (result["successes"], result["untouched"]) == (["n1", "n2"], ["n4"])


def test_the_budget_also_stops_nodes_that_wait_for_a_thread(open_site):
    site = open_site(3, config="[DEFAULT]\ndriver_threads = 1")
    refuse_labels(site, "n1", "n2", "n3")
    assert len(site.run("relabel_nodes", rollout={"max_failures": 0})["result"]["untouched"]) == 2
    assert len(site.rack.promenade.calls) == 1


def test_a_task_that_failed_with_no_failed_node_is_not_retried(open_site):
    site = open_site(with_strategy(1, group("control", ["n1"], critical=True, minimum_successful_nodes=3)))
    task = site.run("relabel_nodes", rollout={"strategy": "staged"})
    assert (task["result"]["status"], task["result"]["failures"]) == ("failure", [])
    assert site.request("POST", f"/tasks/{task['task_id']}/retry").status_code == 409
