"""Calls each operation with what schemathesis makes of /openapi.json: valid requests, and invalid ones."""

import hypothesis
import schemathesis
from hypothesis import strategies
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import content_type_conformance, response_schema_conformance

from drydock.design.read.references import Resolver
from drydock.objects.errors import DrydockError

CHECKS = [not_a_server_error, content_type_conformance, response_schema_conformance]


def test_no_request_gives_a_500_and_each_reply_is_as_described(open_site, monkeypatch):
    def refuse(resolver, reference):
        raise DrydockError("a made-up reference is not fetched")

    monkeypatch.setattr(Resolver, "_download", refuse)
    site = open_site(2)
    task = site.deploy()
    # Made-up names find nothing, so half of the calls get real ones.
    real = {"task_id": task["subtask_id_list"][0], "name": "n1", "design_ref": site.design_ref, "href": site.design_ref}
    schema = schemathesis.openapi.from_dict(site.http.get(f"{site.url}/openapi.json", timeout=30).json())
    operations = [result.ok() for result in schema.get_all_operations()]
    succeeded = set()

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
        reply = case.call(base_url=site.url, session=site.http, headers={"X-Auth-Token": site.token})
        case.validate_response(reply, checks=CHECKS)
        if reply.status_code < 300:
            succeeded.add(operation.label)

    for operation in sorted(operations, key=lambda one: one.method.upper() != "GET"):
        call(operation)
    assert {"GET /api/v1.0/tasks/{task_id}", "GET /api/v1.0/nodes/{name}", "POST /api/v1.0/tasks"} <= succeeded
