import subprocess
import sys

from tests.support.loopback import serving


def test_a_url_and_a_token_need_no_configuration(site, drydock):
    url = f"{site.url}/api/v1.0"
    assert drydock.json("-u", url, "--os_token", site.token, "task", "list", configured=False) == []
    assert drydock.json("task", "list", configured=False, env={"DD_URL": url, "OS_TOKEN": site.token}) == []
    assert "--os_token" in drydock("-u", url, "--os-token", "wrong", "task", "list", status=2).stderr
    assert "not a URL" in drydock("-u", "nonsense", "task", "list", status=2).stderr
    assert "sec" not in drydock("-u", url, "--os_token", "sec\nret", "task", "list", status=2).stderr


def test_the_admin_token_goes_to_the_local_service_alone(site, drydock):
    assert drydock.json("-u", site.url, "task", "list") == []
    sent = []

    def another_service(exchange):
        sent.append(exchange.headers.get("X-Auth-Token"))
        exchange.reply(401, {"message": "Unauthenticated"})

    with serving(another_service) as port:
        drydock("-u", f"http://127.0.0.1:{port}", "task", "list", status=2)
    assert sent == [None]


def test_a_service_without_authentication(open_site, command_for):
    site = open_site(1, config="[api]\nauth = none\n")
    drydock = command_for(site)
    assert drydock.json("task", "list") == drydock.json("--os_token", "any", "task", "list") == []
    assert "auth is not token" in drydock("token", "create", "ci", "--role", "admin", status=1).stderr


def test_a_token_works_until_it_is_revoked(site, drydock):
    token = drydock("token", "create", "ci", "--role", "admin").stdout.strip()
    posted = drydock.json("--os_token", token, "task", "create", site.design_ref, "-a", "verify_site")
    assert posted["created_by"] == "ci"
    assert [(one["name"], one["roles"]) for one in drydock.json("token", "list")] == [("ci", ["admin"])]
    drydock("token", "revoke", "ci")
    drydock("--os_token", token, "task", "list", status=2)


def test_help_imports_none_of_the_server():
    script = (
        "import sys; from drydock.cli.main import main\n"
        "for words in ([], ['task'], ['node'], ['token']): main([*words, '--help'], standalone_mode=False)\n"
        "print(sorted({'falcon', 'sqlalchemy', 'oslo_config', 'keystoneauth1'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("\n[]\n")


def test_the_top_level_help_imports_no_library_but_click():
    script = (
        "import sys; from drydock.cli.main import main; main(['--help'], standalone_mode=False)\n"
        "print(sorted({'pydantic', 'requests', 'rich', 'yaml'} & set(sys.modules)))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).endswith("\n[]\n")
