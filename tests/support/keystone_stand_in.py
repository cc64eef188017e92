"""The two calls of Keystone that a client makes, with a count of logins."""

from contextlib import contextmanager

from tests.support.loopback import serving


class KeystoneStandIn:
    def __init__(self, endpoints):
        self.endpoints = endpoints
        """URLs of Promenade, by interface."""
        self.logins = 0
        self.valid_token = None
        self.is_down = False
        self.url = None

    def account(self, password="pw", section="keystone_authtoken"):
        return (
            f"[{section}]\nauth_type = password\nauth_url = {self.url}\nusername = drydock\npassword = {password}\n"
            "project_name = service\nuser_domain_name = Default\nproject_domain_name = Default\n"
        )

    def __call__(self, exchange):
        if self.is_down:
            return exchange.reply(503)
        if exchange.command == "GET":
            links = [{"rel": "self", "href": self.url}]
            return exchange.reply(200, {"version": {"id": "v3.14", "status": "stable", "links": links}})
        if exchange.json()["auth"]["identity"]["password"]["user"]["password"] != "pw":
            return exchange.reply(401, {"error": {"code": 401, "message": "Unauthorized"}})
        self.logins += 1
        self.valid_token = f"token-{self.logins}"
        endpoints = [{"interface": name, "url": url, "region_id": "One"} for name, url in self.endpoints.items()]
        token = {
            "methods": ["password"],
            "expires_at": "2999-01-01T00:00:00.000000Z",
            "catalog": [{"type": "kubernetesprovisioner", "endpoints": endpoints}],
        }
        return exchange.reply(201, {"token": token}, {"X-Subject-Token": self.valid_token})


@contextmanager
def keystone_stand_in(**endpoints):
    keystone = KeystoneStandIn(endpoints)
    with serving(keystone) as port:
        keystone.url = f"http://127.0.0.1:{port}/v3"
        yield keystone
