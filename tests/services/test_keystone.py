import base64
import json
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qs, urlsplit

import pytest
from click.testing import CliRunner
from playwright.sync_api import expect

from drydock.cli.main import main
from drydock.client import DrydockClient, DrydockSession, KeystoneClient
from drydock.client.keystone import KeystoneLogin
from tests.support.browser import sign_in, visit
from tests.support.loopback import reply_with, self_signed, serving
from tests.support.site import errors_of, eventually, named

CLAIMS = {"X-Identity-Status": "Confirmed", "X-Roles": "admin", "X-User-Name": "admin", "X-Is-Admin-Project": "True"}
CLAIMS |= {"X-Service-Identity-Status": "Confirmed", "X-Service-Roles": "admin", "OpenStack-System-Scope": "all"}
NO_CACHE = "token_cache_time = -1\nhttp_request_max_retries = 0\n"


@pytest.fixture
def site(open_site, keystone):
    return open_site(1, config=keystone.account() + NO_CACHE)


def status_for(site, token, method="GET", path="/tasks", **headers):
    url = f"{site.url}/api/v1.0{path}"
    return site.http.request(method, url, headers={"X-Auth-Token": token, **headers}, timeout=60).status_code


def test_only_an_admins_token_passes_whatever_the_headers_claim(site, keystone):
    admin, revoked = keystone.token("shipyard"), keystone.token("shipyard")
    keystone.call("DELETE", "/auth/tokens", admin, subject=revoked)
    for token, status in [
        (admin, 200),
        (keystone.token("viewer"), 403),
        (keystone.token("shipyard", project=None), 403),
        (revoked, 401),
        ("wrong", 401),
        ("wr\xf6ng one", 401),
        (None, 401),
    ]:
        assert status_for(site, token) == status_for(site, token, **CLAIMS) == status
    assert status_for(site, keystone.token("viewer"), **{"X-Service-Token": keystone.token("drydock")}) == 403
    refusal = site.http.get(f"{site.url}/api/v1.0/tasks", headers={"X-Auth-Token": None}, timeout=60)
    assert refusal.headers["WWW-Authenticate"].startswith(f'Keystone uri="{keystone.url.removesuffix("/v3")}')
    assert refusal.json() == {"type": "error", "message": "Unauthenticated", "retry": False}
    assert not (site.state_dir / "admin.token").exists()


def test_a_token_expires_even_in_the_cache_and_the_page_asks_for_another(open_site, keystone, page):
    site = open_site(1, config=keystone.account())
    visit(page, site, "plans", "wrong")
    expect(page.get_by_text("That token is wrong")).to_be_visible()
    ends = datetime.now(UTC) + timedelta(seconds=15)
    wanted = {"application_credential": {"name": "brief", "expires_at": ends.strftime("%Y-%m-%dT%H:%M:%S")}}
    path = f"/users/{keystone.user_ids['shipyard']}/application_credentials"
    made = keystone.call("POST", path, keystone.token("shipyard"), wanted).json()["application_credential"]
    token = keystone.log_in({"application_credential": {"id": made["id"], "secret": made["secret"]}})
    assert status_for(site, token) == 200
    sign_in(page, token)
    expect(page.get_by_text("There are no plans")).to_be_visible()
    eventually(lambda: datetime.now(UTC) > ends)
    assert status_for(site, token) == 401
    expect(page.get_by_role("alert").filter(has_text="expired")).to_be_visible()
    sign_in(page, keystone.token("shipyard"))
    expect(page.get_by_text("There are no plans")).to_be_visible()


def test_a_credential_is_held_to_its_access_rules(open_site, keystone):
    site = open_site(1, config=keystone.account() + "service_type = physicalprovisioner\n")
    keystone.register("physicalprovisioner", f"{site.url}/api/v1.0")
    rules = [{"service": "physicalprovisioner", "method": "GET", "path": "/api/v1.0/tasks"}]
    wanted = {"application_credential": {"name": "narrow", "access_rules": rules}}
    path = f"/users/{keystone.user_ids['shipyard']}/application_credentials"
    made = keystone.call("POST", path, keystone.token("shipyard"), wanted).json()["application_credential"]
    token = keystone.log_in({"application_credential": {"id": made["id"], "secret": made["secret"]}})
    assert status_for(site, token) == 200
    assert status_for(site, token, "POST") == 401
    assert status_for(site, token, path="/nodes") == 401
    assert status_for(site, token, "POST", **{"X-Service-Token": token}) == 401
    assert status_for(site, keystone.token("shipyard"), path="/nodes") == 200
    assert status_for(open_site(1, config=keystone.account()), token) == 401


def test_a_policy_file_lets_a_reader_read(open_site, keystone):
    site = open_site(1, start=False, config=keystone.account())
    (site.directory / "policy.yaml").write_text('"physical_provisioner:read_task": role:reader\n')
    site.start()
    assert [status_for(site, keystone.token("viewer"), method) for method in ("GET", "POST")] == [200, 403]


def test_an_outage_is_no_401_and_passes(site, keystone):
    token = keystone.token("shipyard")
    assert status_for(site, token) == 200
    keystone.stop()
    try:
        assert (status_for(site, token), status_for(site, token, path="/health")) == (503, 204)
    finally:
        keystone.start()
    assert status_for(site, token) == 200


def test_a_wrong_service_password_is_no_401(open_site, keystone):
    assert status_for(open_site(1, config=keystone.account("wrong")), keystone.token("shipyard")) == 503


def test_a_section_with_no_auth_type_and_an_absent_memcached(open_site, keystone):
    lines = [line for line in keystone.account().splitlines() if not line.startswith(("auth_type", "auth_section"))]
    site = open_site(1, config="\n".join([*lines, "memcached_servers = 127.0.0.1:1"]))
    assert status_for(site, keystone.token("shipyard")) == 200


def test_the_command_logs_in_and_finds_the_service_in_the_catalog(site, keystone):
    keystone.register("physicalprovisioner", f"{site.url}/api/v1.0")
    scope = {"OS_AUTH_URL": keystone.url, "OS_PROJECT_NAME": "service", "DD_URL": None, "OS_TOKEN": None}

    def create(*flags):
        return CliRunner().invoke(main, [*flags, "task", "create", site.design_ref, "-a", "verify_site"], env=scope)

    for flags in (("--os_username", "shipyard", "--os_password", "pw"), ("--os_token", keystone.token("shipyard"))):
        assert json.loads(create(*flags).stdout)["created_by"] == "shipyard"
    assert create("--os_username", "shipyard", "--os_password", "wrong").exit_code == 2
    assert create("--os_username", "viewer", "--os_password", "pw").exit_code == 1


def test_the_client_logs_in_again_when_its_token_is_revoked(site, keystone):
    keystone.register("physicalprovisioner", f"{site.url}/api/v1.0")
    account = {"auth_url": keystone.url, "username": "shipyard", "password": "pw", "project_name": "service"}
    login, used = KeystoneLogin(**account), []

    def noted():
        used.extend(login())
        return used[-1:]

    url = KeystoneClient.get_endpoint("physicalprovisioner", auth_info=account)
    with DrydockClient(DrydockSession.from_url(url, auth_gen=noted)) as client:
        keystone.call("DELETE", "/auth/tokens", keystone.token("shipyard"), subject=used[0][1])
        assert client.get_tasks() == []
    assert len(set(used)) == 2


@pytest.mark.parametrize("scheme", ["http", "https"])
def test_a_join_script_is_fetched_from_promenade_with_the_services_token(
    open_site, keystone, scheme, tmp_path, monkeypatch
):
    certificate, asked = self_signed(tmp_path) if scheme == "https" else None, []
    if certificate:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", str(certificate.path))

    def promenade(exchange):
        token = exchange.headers["X-Auth-Token"]
        user = keystone.call("GET", "/auth/tokens", token, subject=token).json()["token"]["user"]["name"]
        asked.append((user, parse_qs(urlsplit(exchange.path).query)))
        reply_with(exchange, b"#!/bin/sh\njoin-the-cluster\n")

    def use_promenade_at(host):
        query = "design_ref={{ action.design_ref | urlencode }}&hostname={{ node.hostname }}"
        asset = {"type": "file", "path": "/opt/promjoin.sh", "permissions": "555", "location_pipeline": ["template"]}
        asset["location"] = f"promenade+{scheme}://{host}:{port}/api/v1.0/join-scripts?{query}"
        site.edit_design(lambda documents: named(documents, "BootAction", "first-boot").update(assets=[asset]))

    site = open_site(1, config=keystone.account())
    monkeypatch.setattr(type(site), "token", keystone.token("shipyard"))
    site.succeed("prepare_nodes")
    with serving(promenade, certificate) as port:
        # The same server, by a name that the catalog does not have.
        use_promenade_at("localhost")
        assert "may not receive the service's token" in errors_of(site.run("deploy_nodes"))[0]
        assert (asked, site.machines["n1"].installs) == ([], 0)
        use_promenade_at("127.0.0.1")
        site.succeed("deploy_nodes")
    assert asked == [("drydock", {"design_ref": [site.design_ref], "hostname": ["n1"]})]
    (file,) = site.machines["n1"].orders[-1]["files"]
    assert (file["path"], base64.b64decode(file["base64"])) == ("/opt/promjoin.sh", b"#!/bin/sh\njoin-the-cluster\n")
