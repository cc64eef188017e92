import re

import falcon.testing
import pytest
from falcon.inspect import inspect_routes

from drydock.api.access import Access, rule_of
from drydock.api.authentication import NoAuthentication
from drydock.api.errors import answer_error
from drydock.api.policy import list_rules, rule_name
from drydock.objects.tasks import Action

OPEN_TO_ALL = {"GET /versions", "GET /openapi.json", "GET /api/v1.0/health", "GET /ui", "GET /ui/{file}"}
CHECKED_BY_A_MACHINES_KEY = {
    "GET /api/v1.0/bootactions/nodes/{name}/files",
    "GET /api/v1.0/bootactions/nodes/{name}/units",
    "POST /api/v1.0/bootactions/{action_id}",
    "POST /agent/hello",
    "GET /agent/order",
    "POST /agent/report",
    "POST /agent/alive",
    "GET /agent/wake",
    "POST /agent/log",
}
OPEN_TO_FIRMWARE = {"GET /boot/ipxe", "GET /images/{relative:path}", "HEAD /images/{relative:path}"}
FOR_MACHINES = CHECKED_BY_A_MACHINES_KEY | OPEN_TO_FIRMWARE
CLAIMS = {"X-Identity-Status": "Confirmed", "X-Roles": "admin", "X-User-Name": "admin"}


def operations_of(app):
    routes = inspect_routes(app)
    return {f"{one.method} {route.path}" for route in routes for one in route.methods if not one.internal}


def new_token(site, name, *roles):
    return {"X-Auth-Token": site.request("POST", "/tokens", json={"name": name, "roles": roles}).json()["token"]}


@pytest.mark.slow
def test_every_route_is_protected_or_listed_as_open(site):
    app, without_rights = site.service.operator_app(), new_token(site, "nobody", "member")
    operations = operations_of(app)
    assert operations >= OPEN_TO_ALL | FOR_MACHINES
    for operation in operations - OPEN_TO_ALL - OPEN_TO_FIRMWARE:
        method, path = re.sub(r"{.*?}", "x", operation).split()
        statuses = [
            site.http.request(method, site.url + path, headers=headers, json={}, timeout=30).status_code
            for headers in ({}, CLAIMS, {"X-Auth-Token": "wrong"}, without_rights | CLAIMS)
        ]
        if operation in CHECKED_BY_A_MACHINES_KEY:
            assert set(statuses) <= {401, 404}, operation
        else:
            assert statuses == [401, 401, 401, 403], operation
            assert rule_name(rule_of(app._router.find(path)[0], method)) in {rule.name for rule in list_rules()}


def test_the_machines_listener_offers_nothing_else(site):
    assert operations_of(site.service.machine_app()) == FOR_MACHINES


def test_every_route_is_in_the_openapi_description(site):
    paths = site.http.get(f"{site.url}/openapi.json", timeout=30).json()["paths"]
    described = {f"{method.upper()} {path}" for path, operations in paths.items() for method in operations}
    # The node driver's routes and the web page's files are no part of the API.
    of_the_driver = site.service.parts.backend.services.node_driver.machine_routes()
    served = {one for one in operations_of(site.service.operator_app()) if one.split()[1] not in of_the_driver}
    assert described == {one for one in served if not one.startswith("GET /ui")}, "see drydock/api/openapi.yaml"
    assert paths["/api/v1.0/tasks"]["delete"]["x-policy-rule"] == "physical_provisioner:delete_tasks"


def test_a_route_that_declares_no_rule_is_refused():
    class Forgetful:
        def on_get(self, request, response):
            pytest.fail("the responder ran")

    app = falcon.App(middleware=[Access(NoAuthentication(), None, None, [])])
    app.add_error_handler(Exception, answer_error)
    app.add_route("/new", Forgetful())
    assert falcon.testing.simulate_get(app, "/new").status_code == 403


def test_a_policy_file_gives_roles_their_rights(open_site):
    site = open_site(1, start=False)
    policy = site.directory / "policy.yaml"
    granted = ("read_task", "create_task", "verify_site")
    policy.write_text("".join(f'"{rule_name(rule)}": role:operator or role:admin\n' for rule in granted))
    site.start()
    operator = new_token(site, "ops", "Operator")

    def post(action):
        return site.request("POST", "/tasks", operator, json={"action": action, "design_ref": site.design_ref})

    assert {action for action in Action if post(action).status_code != 403} == {"verify_site"}
    failed = site.run("verify_nodes", "absent")["task_id"]
    assert site.request("GET", f"/tasks/{failed}", operator).status_code == 200
    for method, rest in (("POST", "/retry"), ("POST", "/cancel"), ("GET", "?builddata=true")):
        assert site.request(method, f"/tasks/{failed}{rest}", operator).status_code == 403
    policy.write_text("broken: [")
    assert [site.request("GET", "/tasks", operator).status_code for _ in range(2)] == [200, 200]
    policy.write_text("{}")
    assert [site.request("GET", "/tasks", who).status_code for who in (None, operator)] == [200, 403]


def test_tokens_are_stored_hashed_and_outlive_a_restart(open_site):
    site = open_site(1)
    pipeline = new_token(site, "ci", "admin")
    with site.service.store.database.read() as connection:
        stored = str(connection.exec_driver_sql("SELECT * FROM drydock_tokens").all())
    assert "ci" in stored
    assert pipeline["X-Auth-Token"] not in stored + str(site.get("/tokens"))
    assert (site.state_dir / "admin.token").stat().st_mode & 0o777 == 0o600
    for name, status in (("ci", 409), ("Admin", 409), ("a/b", 400), ("a\n", 400), ("", 400)):
        assert site.request("POST", "/tokens", json={"name": name, "roles": ["admin"]}).status_code == status
    site.stop()
    site.start()
    site.http.close()
    assert site.request("DELETE", "/tokens/ci", pipeline).status_code == 204
    assert site.request("GET", "/tasks", pipeline).status_code == 401
    assert [site.request("DELETE", f"/tokens/{name}").status_code for name in ("ci", "admin")] == [404, 409]
