import json

import pytest

from drydock.api.params import MAX_BODY_BYTES
from tests.support.loopback import serving
from tests.support.site import errors_of

JSON_ROUTES = ("/tasks", "/nodefilter", "/validatedesign", "/plans", "/tokens")
BAD_BODIES = [
    b"",
    b"{",
    b"[]",
    b"null",
    b"\xff\xfe\x00",
    b'{"a": NaN}',
    b'{"a": 1e999}',
    b'{"a": "\\ud800"}',
    b"[" * 10**5,
]
BAD_FILTERS = [
    {},
    "n1",
    [],
    {"filter_set_type": "union", "filter_set": []},
    {"filter_set_type": "xor", "filter_set": [{"filter_type": "union"}]},
    {"filter_set_type": "union", "filter_set": [{"node_names": ["n1"]}]},
    {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_name": ["n1"]}]},
    {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_names": "n1"}]},
    {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_labels": ["a"]}]},
    {"filter_set_type": "union", "filter_set": [{"filter_type": "union"}] * 1001},
    {
        "filter_set_type": "union",
        "filter_set": [{"filter_type": "union", "node_names": [*map(str, range(10_001))]}] * 2,
    },
]


def refusal(response, status=400):
    assert response.status_code == status, response.text
    assert response.json().keys() == {"type", "message", "retry"}
    return response.json()["message"]


@pytest.mark.parametrize("route", JSON_ROUTES)
def test_a_body_that_is_no_json_object(site, route):
    for body in BAD_BODIES:
        assert "body" in refusal(site.request("POST", route, data=body))


def test_a_body_has_a_size_limit_with_or_without_a_length(site):
    body = b" " * (MAX_BODY_BYTES + 1)
    assert site.request("POST", "/tasks", data=body).status_code == 413
    assert site.request("POST", "/tasks", data=iter([body])).status_code == 413
    small = json.dumps({"design_ref": site.design_ref}).encode()
    assert site.request("POST", "/nodefilter", data=iter([small[:5], small[5:]])).json() == ["n1", "n2"]


def test_a_wrong_field_is_named_and_no_task_is_made(site):
    for change, complaint in [
        *(({"action": action}, "Unsupported action") for action in ("deploy_node", None, 1, [], {"a": 1})),
        *(({"design_ref": reference}, "design_ref") for reference in (None, "", 1, ["a"], "a\0", "x" * 5000)),
        *(({"node_filter": node_filter}, "node_filter") for node_filter in BAD_FILTERS),
        ({"approve_wipes": "n1"}, "approve_wipes"),
        ({"action": "destroy_nodes"}, "all_nodes"),
        ({"action": "destroy_nodes", "all_nodes": "false"}, "all_nodes"),
    ]:
        body = {"action": "verify_nodes", "design_ref": site.design_ref} | change
        assert complaint in refusal(site.request("POST", "/tasks", json=body))
    assert site.get("/tasks") == []


def test_nodefilter_refuses_the_same_filters(site):
    for node_filter in BAD_FILTERS:
        body = {"design_ref": site.design_ref, "node_filter": node_filter}
        assert "node_filter" in refusal(site.request("POST", "/nodefilter", json=body))


def test_a_wrong_path_or_option(site):
    for path in ("/tasks?status=done", "/tasks?limit=0", "/tasks?limit=x", "/tasks?roots=maybe", "/events?after=-1"):
        assert "option" in refusal(site.request("GET", path))
    for path in ("/tasks?marker=nope", "/tasks/%00", "/tasks/%ff", "/nodes/%00"):
        assert refusal(site.request("GET", path), 404)


def test_huge_numbers_and_odd_text_are_just_values(site):
    assert site.get("/events", after=10**30) == site.get("/tasks", node="\0'", limit=10**30) == []
    assert site.request("DELETE", f"/tasks?days={10**400}").status_code == 200


def test_a_design_that_cannot_be_had_fails_with_its_cause(open_site):
    site = open_site(1, config="[network]\nhttp_client_retries = 1\n")
    folder = site.rack.design_path.parent
    for name, content in (("empty", b""), ("broken", b"a: ["), ("binary", b"\xff\0"), ("scalar", b"3")):
        (folder / f"{name}.yaml").write_bytes(content)
    with serving(lambda exchange: exchange.reply(int(exchange.path[1:]), {})) as port:
        with serving(print) as closed_port:
            pass
        for reference, cause in {
            "site.yaml": "a reference starts with",
            "http://[": "not a valid URL",
            f"file://{folder}/missing.yaml": "No such file",
            f"file://{folder}/empty.yaml": "no ",
            f"file://{folder}/broken.yaml": "broken.yaml",
            f"file://{folder}/binary.yaml": "binary.yaml",
            f"file://{folder}/scalar.yaml": "document",
            f"file://{site.state_dir}/admin.token": "own state",
            f"http://user:hunter2@127.0.0.1:{closed_port}/": "Connection refused",
            f"http://127.0.0.1:{port}/404": "HTTP 404",
            f"deckhand+http://127.0.0.1:{port}/500": "HTTP 500",
        }.items():
            validation = site.request("POST", "/validatedesign", json={"href": reference})
            assert (validation.status_code, validation.json()["status"]) == (400, "Failure")
            assert cause in validation.text
            assert cause in refusal(site.request("POST", "/nodefilter", json={"design_ref": reference}))
            task = site.run("deploy_nodes", design_ref=reference)
            assert task["result"]["status"] == "failure"
            assert cause in errors_of(task)[0]
            assert "hunter2" not in validation.text + json.dumps(task)
    assert "no design" in refusal(site.request("POST", "/nodefilter", json={"design_ref": "drydock://designs/0"}), 404)
    assert "invalid" in refusal(site.request("POST", "/designs", data=b"a: ["))
