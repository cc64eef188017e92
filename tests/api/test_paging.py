"""Lists that are read a page at a time come out as they do whole. Fan-outs are carried out in pieces of two."""

import pytest

from tests.support.site import Site, design_of

NAMES = [f"n{number}" for number in range(1, 6)]


@pytest.fixture(scope="module")
def site(tmp_path_factory, new_database):
    directory = tmp_path_factory.mktemp("site")
    with Site(directory, design_of(6), new_database()) as shared, pytest.MonkeyPatch.context() as patch:
        patch.setattr("drydock.store.queue.backlog.PIECE", 2)
        patch.setattr("drydock.api.nodes._LEAST_RECORDS", 1)
        shared.start()
        shared.prepare_id = shared.succeed("prepare_nodes", *NAMES, rollout={"canary": 1})["task_id"]
        shared.succeed("destroy_nodes", "n2", "n3")
        for name in ("a", "n41", "z"):
            shared.request("PUT", f"/nodes/{name}/lock", json={"reason": "it has no record"}).raise_for_status()
        yield shared


def paged(site, path, key, limit, within=lambda reply: reply):
    found = []
    while True:
        page = within(site.get(path, limit=limit, marker=found[-1][key] if found else None))
        assert len(page) <= limit
        found += page
        if len(page) < limit:
            return found


@pytest.mark.parametrize("limit", [1, 2, 100])
def test_the_pages_add_up_to_the_whole(site, limit):
    machines = paged(site, "/nodes", "hostname", limit)
    assert [one["hostname"] for one in machines] == ["a", "n1", "n4", "n41", "n5", "z"]
    assert machines == sorted(site.get("/nodes"), key=lambda one: one["hostname"])

    nodes = paged(site, "/overview/nodes", "name", limit)
    assert (len(nodes), nodes) == (9, site.get("/overview/nodes"))

    path = f"/overview/tasks/{site.prepare_id}"
    subtasks = paged(site, path, "task_id", limit, lambda reply: reply["subtasks"])
    assert ([one["node"] for one in subtasks], subtasks) == (NAMES, site.get(path)["subtasks"])
    assert site.get(path, limit=limit)["counts"]["succeeded"] == 5


def test_a_bad_limit_or_marker_is_refused(site):
    for path in ("/nodes", "/overview/nodes", f"/overview/tasks/{site.prepare_id}"):
        assert {site.request("GET", path, params={"limit": bad}).status_code for bad in (0, -1, "many")} == {400}
    assert site.request("GET", f"/overview/tasks/{site.prepare_id}?marker={site.prepare_id}").status_code == 404
    assert site.request("DELETE", "/tasks?days=0&build_data_days=-1").status_code == 400
    assert site.task(site.prepare_id)["status"] == "complete"


def test_build_data_is_purged_only_on_request(site):
    site.succeed("inspect_nodes", "n1")
    for options, left in (({}, 2), ({"build_data_days": 1}, 2), ({"build_data_days": 0}, 1)):
        site.request("DELETE", "/tasks", params=options).raise_for_status()
        assert [one["generator"] for one in site.get("/nodes/n1/builddata")].count("inventory") == left
