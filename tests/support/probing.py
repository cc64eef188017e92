"""Two Redfish BMCs that fit the small site, and `drydock probe` run against them."""

import json

from click.testing import CliRunner

from drydock.cli.main import main
from tests.support.loopback import serving
from tests.support.site_documents import PASSWORD, as_text, envelopes

ROOT = "/redfish/v1"
SESSIONS = f"{ROOT}/SessionService/Sessions"
SYSTEM = f"{ROOT}/Systems/1"
MANAGER = f"{ROOT}/Managers/1"
ACCOUNTS = f"{ROOT}/AccountService/Accounts"


def link(path):
    return {"@odata.id": path}


def healthy(number):
    """The documents of a machine that fits node `n<number>` of the small site."""
    return {
        ROOT: {
            "Systems": link(f"{ROOT}/Systems"),
            "AccountService": link(f"{ROOT}/AccountService"),
            "Links": {"Sessions": link(SESSIONS)},
        },
        f"{ROOT}/Systems": {"Members": [link(SYSTEM)]},
        SYSTEM: {
            "Id": "1",
            "Manufacturer": "Acme",
            "Model": "R1 ",
            "BiosVersion": "2.4",
            "SerialNumber": f"CZ2D1X{number}",
            "UUID": f"4c4c4544-0042-3510-8052-b4c04f4b4d3{number}",
            "PowerState": "Off",
            "Boot": {"BootSourceOverrideMode": "UEFI"},
            "Actions": {"#ComputerSystem.Reset": {"target": f"{SYSTEM}/Actions/ComputerSystem.Reset"}},
            "EthernetInterfaces": link(f"{SYSTEM}/Nics"),
            "SecureBoot": link(f"{SYSTEM}/SecureBoot"),
            "Links": {"ManagedBy": [link(MANAGER)]},
        },
        f"{SYSTEM}/Nics": {"Members": [link(f"{SYSTEM}/Nics/1")]},
        f"{SYSTEM}/Nics/1": {"MACAddress": f"52:54:00:AA:00:0{number}"},
        f"{SYSTEM}/SecureBoot": {"SecureBootEnable": False},
        MANAGER: {"FirmwareVersion": "7.10.30.5", "VirtualMedia": link(f"{MANAGER}/Media")},
        f"{MANAGER}/Media": {"Members": [link(f"{MANAGER}/Media/1")]},
        f"{MANAGER}/Media/1": {"MediaTypes": ["CD"]},
        f"{ROOT}/AccountService": {"Accounts": link(ACCOUNTS)},
        ACCOUNTS: {"Members": [link(f"{ACCOUNTS}/1"), link(f"{ACCOUNTS}/2")]},
        f"{ACCOUNTS}/1": {"UserName": "monitor", "RoleId": "ReadOnly"},
        f"{ACCOUNTS}/2": {"UserName": "admin", "RoleId": "Administrator"},
    }


class FakeBmc:
    """Serves documents to whoever has logged in. `instead` maps a method and a path to another handler."""

    token = "9f3Kq-session-token"

    def __init__(self, documents):
        self.documents = documents
        self.instead = {}
        self.requests = []
        self.sessions = 0
        self.port = None

    @property
    def system(self):
        return self.documents[SYSTEM]

    @property
    def writes(self):
        return [request for request in self.requests if request[0] != "GET"]

    def __call__(self, exchange):
        request = method, path = exchange.command, exchange.path.rstrip("/")
        self.requests.append(request)
        if request in self.instead:
            self.instead[request](exchange)
        elif method == "POST" and exchange.json() == {"UserName": "admin", "Password": PASSWORD}:
            self.sessions += 1
            exchange.reply(201, {}, {"X-Auth-Token": self.token, "Location": f"{path}/1"})
        elif path != ROOT and exchange.headers["X-Auth-Token"] != self.token:
            exchange.reply(401)
        elif method == "DELETE":
            self.sessions -= 1
            exchange.reply(204)
        else:
            exchange.reply(*((200, self.documents[path]) if path in self.documents else (404,)))


class Probe:
    """Runs `drydock probe` on the small site, whose two nodes lead to `bmcs`."""

    def __init__(self, directory, stack):
        self.directory = directory
        self.changes = {"HostProfile/worker oob type": "redfish", "HardwareProfile/r720 boot_mode": "uefi"}
        self.config = ""
        self.bmcs = {}
        self._stack = stack
        for number in (1, 2):
            self.serve(f"n{number}", healthy(number))

    def serve(self, name, documents, certificate=None):
        bmc = self.bmcs[name] = FakeBmc(documents)
        bmc.port = self._stack.enter_context(serving(bmc, certificate))
        self.changes[f"BaremetalNode/{name} addressing 0 address"] = "127.0.0.1"
        self.set(name, port=str(bmc.port), use_ssl=str(certificate is not None))
        return bmc

    def set(self, name, **oob):
        self.changes |= {f"BaremetalNode/{name} oob {key}": value for key, value in oob.items()}

    def arguments(self, *more):
        design, config = self.directory / "site.yaml", self.directory / "drydock.conf"
        design.write_text(as_text(envelopes(self.changes)))
        config.write_text(f"[DEFAULT]\nstate_dir = {self.directory / 'state'}\n{self.config}")
        return ["probe", str(design), "--config-file", str(config), *map(str, more)]

    def run(self, *more):
        return CliRunner().invoke(main, self.arguments(*more), catch_exceptions=False)

    def nodes(self, *more):
        result = self.run("--json", *more)
        nodes = json.loads(result.stdout)["nodes"]
        assert result.exit_code == (0 if all(node["ready"] for node in nodes.values()) else 1)
        return nodes

    def errors(self, name="n1", *more):
        """Return the errors of one node, by their codes."""
        node = self.nodes(*more)[name]
        errors = {finding["code"]: finding for finding in node["findings"] if finding["level"] == "error"}
        assert node["ready"] == (not errors)
        assert all(finding["remedy"] for finding in node["findings"])
        return errors
