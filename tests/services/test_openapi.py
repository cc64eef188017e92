"""Calls each operation with what schemathesis makes of /openapi.json: valid requests, and invalid ones."""

import re

import hypothesis
import schemathesis
from hypothesis import strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from drydock.design.read.references import Resolver
from drydock.objects.errors import DrydockError
from drydock.sim.faults import Fault
from tests.support.clusters import design_with_cluster
from tests.support.site import eventually

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]
# These take a deploying node's key, or a kubeadm cluster.
NEED_MORE_THAN_THIS_SITE = {
    "GET /bootactions/nodes/{name}/files",
    "GET /bootactions/nodes/{name}/units",
    "POST /bootactions/{action_id}",
    "POST /clusters/{name}/kubeconfig",
}


def schema_of(site):
    return schemathesis.openapi.from_dict(site.http.get(f"{site.url}/openapi.json", timeout=30).json())


def call_and_check(site, case):
    reply = case.call(base_url=site.url, session=site.http, headers={"X-Auth-Token": site.token})
    case.validate_response(reply, checks=CHECKS)
    return reply


def test_no_request_gives_a_500_and_each_reply_is_as_described(open_site, monkeypatch):
    def refuse(resolver, reference):
        raise DrydockError("a made-up reference is not fetched")

    monkeypatch.setattr(Resolver, "_download", refuse)
    site = open_site(2)
    task = site.deploy()
    # Made-up names find nothing, so half of the calls get real ones.
    real = {"task_id": task["subtask_id_list"][0], "name": "n1", "design_ref": site.design_ref, "href": site.design_ref}
    operations = [result.ok() for result in schema_of(site).get_all_operations()]

    @hypothesis.settings(
        max_examples=25,
        derandomize=True,
        database=None,
        deadline=None,
        suppress_health_check=hypothesis.HealthCheck,
        phases=[hypothesis.Phase.generate],
    )
    @hypothesis.given(strategies.data())
    def call(operation, data):
        modes = [operation.as_strategy(generation_mode=mode) for mode in schemathesis.GenerationMode]
        takes_input = operation.body or operation.query
        case = data.draw(strategies.one_of(modes) if takes_input else modes[0])
        for part in (case.path_parameters, case.body):
            if isinstance(part, dict) and data.draw(strategies.booleans()):
                part.update({key: real[key] for key in real.keys() & part.keys()})
        call_and_check(site, case)

    for operation in sorted(operations, key=lambda one: one.method.upper() != "GET"):
        call(operation)


def test_each_operation_succeeds_with_the_reply_that_is_described(open_site):
    """Generated requests seldom name anything that exists, so they mostly check the error replies."""
    site = open_site(design_with_cluster(2, {"name": "all", "roles": ["any"], "count": 1}))
    site.succeed("deploy_cluster", cluster="c")
    inspected = site.succeed("prepare_nodes", "n2")["subtask_id_list"][0]
    site.succeed("destroy_nodes", "n2", erase="purge")
    site.succeed("check_drift", "n2")
    failed = site.run("verify_nodes", "absent")["task_id"]
    site.machines["n1"].faults.add(Fault.PROMENADE_HANGS)
    hanging = site.post("relabel_nodes", "n1")
    design = {"design_ref": site.design_ref}
    plan_id = site.request("POST", "/plans", json=design).json()["plan_id"]
    bodies = {
        "POST /tasks": {"action": "verify_site", **design},
        "POST /plans": design,
        "POST /nodefilter": design,
        "POST /validatedesign": {"href": site.design_ref},
        "POST /designs": site.rack.design_path.read_bytes(),
        "POST /tokens": {"name": "ci", "roles": ["admin"]},
        "PUT /nodes/{name}/lock": {"reason": "a repair"},
        "POST /nodes/{name}/console/input": {"text": "root"},
    }
    ids = {"tasks": inspected, "nodes": "n2", "clusters": "c", "tokens": "ci", "plans": plan_id}
    schema = schema_of(site)
    # What deletes comes last, and the longer path first: a node is unlocked before it is forgotten.
    operations = sorted(
        (result.ok() for result in schema.get_all_operations()),
        key=lambda one: (one.method.upper() == "DELETE", -len(one.path)),
    )
    refused = set()
    for operation in operations:
        label = operation.label.replace("/api/v1.0", "")
        parts = label.replace("/overview", "").split("/")
        known = {"retry": failed, "cancel": hanging}.get(parts[-1]) or ids.get(parts[1], "absent")
        if label.endswith("/console/input"):
            eventually(lambda: site.get("/nodes/n2/console")["state"] == "open", "the console to open")
        case = operation.Case(
            path_parameters=dict.fromkeys(re.findall(r"{(\w+)}", label), known),
            **({"body": bodies[label]} if label in bodies else {}),
        )
        if call_and_check(site, case).status_code >= 300:
            refused.add(label)
    assert refused == NEED_MORE_THAN_THIS_SITE
