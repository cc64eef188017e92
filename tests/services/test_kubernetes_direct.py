from contextlib import closing
from uuid import uuid4

import pytest

from drydock.drivers.kubernetes.direct import DirectDriver
from drydock.objects.errors import DrydockError, TransientError
from tests.support.drift import check_drift, departures
from tests.support.kubernetes import LABELLING, real_kubernetes
from tests.support.plugins import build_driver
from tests.support.site import design_of, named


@pytest.fixture(scope="module")
def kubernetes(tmp_path_factory):
    with real_kubernetes(tmp_path_factory.mktemp("kubernetes")) as started:
        started.grant(LABELLING)
        yield started


def driver_as(token, kubernetes, directory):
    return closing(build_driver(DirectDriver, kubernetes.config(directory, token)))


@pytest.fixture
def driver(kubernetes, tmp_path):
    """With only the rights that the manual asks for."""
    with driver_as("drydock", kubernetes, tmp_path) as built:
        yield built


@pytest.fixture
def node(kubernetes):
    name = f"n-{uuid4()}"
    kubernetes.call("POST", "/api/v1/nodes", {"metadata": {"name": name, "labels": {"theirs": "1"}}}).raise_for_status()
    return name


def metadata(kubernetes, node):
    return kubernetes.call("GET", f"/api/v1/nodes/{node}").json()["metadata"]


def test_only_labels_that_drydock_set_are_removed(kubernetes, driver, node):
    driver.set_labels(node, {"a": "true", "node-role.kubernetes.io/worker": "", "theirs": "1"})
    assert metadata(kubernetes, node)["labels"] == {"a": "true", "node-role.kubernetes.io/worker": "", "theirs": "1"}
    driver.set_labels(node, {"b": "010"})
    assert metadata(kubernetes, node)["labels"] == {"b": "010", "theirs": "1"}
    driver.set_labels(node, {})
    assert metadata(kubernetes, node)["labels"] == {"theirs": "1"}


def test_a_name_with_capitals_finds_its_node(kubernetes, driver, node):
    assert driver.find_node(node.upper()).name == node
    driver.set_labels(node.upper(), {"a": "b"})
    assert metadata(kubernetes, node)["labels"]["a"] == "b"


def test_the_design_wins_over_another_value(kubernetes, driver, node):
    driver.set_labels(node, {"theirs": "2"})
    assert metadata(kubernetes, node)["labels"] == {"theirs": "2"}


def test_repeating_writes_nothing(kubernetes, driver, node):
    driver.set_labels(node, {"a": "b"})
    before = metadata(kubernetes, node)
    driver.set_labels(node, {"a": "b"})
    assert metadata(kubernetes, node) == before


def test_a_node_is_never_created_even_with_the_right_to(kubernetes, node, tmp_path, monkeypatch):
    with driver_as("admin", kubernetes, tmp_path) as driver:
        call = driver._server._call

        def deleted_meanwhile(method, *arguments):
            if method == "PATCH":
                kubernetes.call("DELETE", f"/api/v1/nodes/{node}").raise_for_status()
            return call(method, *arguments)

        monkeypatch.setattr(driver._server, "_call", deleted_meanwhile)
        with pytest.raises(TransientError, match="409"):
            driver.set_labels(node, {"a": "b"})
        with pytest.raises(DrydockError, match="not found"):
            driver.set_labels(node, {"a": "b"})
    assert kubernetes.call("GET", f"/api/v1/nodes/{node}").status_code == 404


def test_a_refusal_is_final_and_quoted(kubernetes, driver, node, tmp_path):
    with pytest.raises(DrydockError, match="not valid!"):
        driver.set_labels(node, {"a": "not valid!"})
    with driver_as("unknown", kubernetes, tmp_path) as stranger, pytest.raises(DrydockError, match="401"):
        stranger.set_labels(node, {"a": "b"})


def test_drift_in_labels_is_what_a_relabel_would_change(kubernetes, open_site, tmp_path):
    documents = design_of(2)
    named(documents, "BaremetalNode", "n1")["metadata"]["owner_data"] = {"changed": "1", "dropped": "1", "lost": ""}
    site = open_site(documents, config=kubernetes.config(tmp_path))
    site.deploy()
    kubernetes.call("POST", "/api/v1/nodes", {"metadata": {"name": "n1"}}).raise_for_status()
    site.succeed("relabel_nodes", "n1")
    meddled = {"metadata": {"labels": {"changed": "2", "lost": None, "theirs": "1"}}}
    kubernetes.call("PATCH", "/api/v1/nodes/n1", meddled).raise_for_status()
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n1")["metadata"]["owner_data"].pop("dropped"))

    before, reports = metadata(kubernetes, "n1"), check_drift(site)[1]
    assert departures(reports["n1"]) == [
        ("label", "changed", '"1"', '"2"'),
        ("label", "dropped", "absent", '"1"'),
        ("label", "lost", '""', "absent"),
    ]
    assert departures(reports["n2"]) == [("label", "node", "in the cluster", "absent")]
    assert metadata(kubernetes, "n1") == before
    site.succeed("relabel_nodes", "n1")
    assert check_drift(site)[1]["n1"] == {"findings": [], "unchecked": []}
