"""A real Keystone on loopback. Every user's password is `pw`."""

import os
import subprocess
from contextlib import ExitStack

import requests

from tests.support.programs import accepts, free_port, running
from tests.support.tool_environments import programs_of

# The user `drydock` is the service's own account, which checks tokens and calls Promenade.
USERS = {"drydock": ("service", "admin"), "shipyard": ("admin",), "viewer": ("reader",)}
_CONFIG = """\
[database]
connection = sqlite:///{directory}/keystone.db
[fernet_tokens]
key_repository = {directory}/fernet
[fernet_receipts]
key_repository = {directory}/fernet
[identity]
password_hash_rounds = 4
"""
# Keystone reads the command line when it is imported, and refuses gunicorn's arguments.
_APP = "import sys\ndel sys.argv[1:]\nfrom keystone.wsgi.api import application\n"


class Keystone:
    def __init__(self, directory):
        self._programs = programs_of("keystone")
        self._directory = directory
        self._port = free_port()
        self._serving = ExitStack()
        self._services = {}
        self.url = f"http://127.0.0.1:{self._port}/v3"

    def __enter__(self):
        (self._directory / "keystone.conf").write_text(_CONFIG.format(directory=self._directory))
        (self._directory / "app.py").write_text(_APP)
        self._manage("db_sync")
        self._manage("fernet_setup", f"--keystone-user={os.getuid()}", f"--keystone-group={os.getgid()}")
        urls = (f"--bootstrap-{interface}-url={self.url}" for interface in ("public", "internal"))
        self._manage("bootstrap", "--bootstrap-password=pw", "--bootstrap-region-id=One", *urls)
        self.start()
        try:
            self._seed()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        command = [self._programs / "gunicorn", f"--bind=127.0.0.1:{self._port}", "--timeout=120", "--preload"]
        env = os.environ | {"OS_KEYSTONE_CONFIG_FILES": "keystone.conf", "HOME": str(self._directory)}
        self._serving.enter_context(
            running([*command, "app:application"], self._directory, lambda: accepts(self._port), 30, env=env)
        )

    def stop(self):
        self._serving.close()

    def account(self, password="pw"):
        """The section as Airship's chart writes it."""
        return (
            f"[keystone_authtoken]\nauth_type = password\nauth_section = keystone_authtoken\nauth_url = {self.url}\n"
            f"auth_uri = {self.url}\nusername = drydock\npassword = {password}\nproject_name = service\n"
            "user_domain_name = Default\nproject_domain_name = Default\ndelay_auth_decision = true\n"
        )

    def token(self, user, project="service"):
        identity = {"password": {"user": {"name": user, "domain": {"id": "default"}, "password": "pw"}}}
        scope = {"project": {"name": project, "domain": {"id": "default"}}} if project else "unscoped"
        return self.log_in(identity, scope=scope)

    def log_in(self, identity, **rest):
        body = {"auth": {"identity": {"methods": list(identity), **identity}, **rest}}
        return self.call("POST", "/auth/tokens", None, body).headers["X-Subject-Token"]

    def register(self, service_type, url):
        """Put a service in the catalog, in place of any earlier one of its type."""
        if earlier := self._services.get(service_type):
            self.call("DELETE", f"/services/{earlier}", self._admin)
        self._services[service_type] = service = self._create("service", type=service_type, name=service_type)
        self._create("endpoint", service_id=service, interface="internal", region_id="One", url=url)

    def call(self, method, path, token, body=None, subject=None):
        headers = {"X-Auth-Token": token, "X-Subject-Token": subject}
        reply = requests.request(method, self.url + path, headers=headers, json=body, timeout=120)
        assert reply.ok, reply.text
        return reply

    def _manage(self, *arguments):
        command = [self._programs / "keystone-manage", "--config-file=keystone.conf", *arguments]
        done = subprocess.run(command, cwd=self._directory, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr

    def _seed(self):
        self._admin = self.token("admin", "admin")
        project = self._create("project", name="service", domain_id="default")
        roles = {role["name"]: role["id"] for role in self.call("GET", "/roles", self._admin).json()["roles"]}
        self.user_ids = {}
        for name, granted in USERS.items():
            self.user_ids[name] = user = self._create("user", name=name, password="pw", domain_id="default")
            for role in granted:
                self.call("PUT", f"/projects/{project}/users/{user}/roles/{roles[role]}", self._admin)

    def _create(self, kind, **fields):
        return self.call("POST", f"/{kind}s", self._admin, {kind: fields}).json()[kind]["id"]
