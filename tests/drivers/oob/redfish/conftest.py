import copy
import json
from contextlib import ExitStack, closing
from dataclasses import dataclass

import pytest

from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.objects.site import Bmc
from tests.support.data import DATA
from tests.support.loopback import serving
from tests.support.plugins import build_driver

SESSIONS = "/redfish/v1/SessionService/Sessions"
SYSTEM = "/redfish/v1/Systems/1"
PLAIN_BMC = {
    "/redfish/v1": {"Systems": {"@odata.id": "/redfish/v1/Systems"}, "Links": {"Sessions": {"@odata.id": SESSIONS}}},
    "/redfish/v1/Systems": {"Members": [{"@odata.id": SYSTEM}]},
    SYSTEM: {
        "Id": "1",
        "PowerState": "Off",
        "Boot": {"BootSourceOverrideTarget": "None", "BootSourceOverrideEnabled": "Disabled"},
        "Actions": {"#ComputerSystem.Reset": {"target": f"{SYSTEM}/Actions/Reset"}},
    },
}


@dataclass
class Request:
    method: str
    path: str
    headers: object
    body: object


class ScriptedBmc:
    """Serves documents and applies writes to them. `quirk` sees each request first, and may answer it."""

    def __init__(self, documents):
        self.documents = copy.deepcopy(documents)
        self.requests = []
        self.accepted = []
        """The path and body of each write that was carried out."""
        self.sessions = set()
        self.logins = 0
        self.headers = {"Allow": "GET, PATCH"}
        self.quirk = lambda request: None
        self.port = None
        self.use_ssl = False

    @property
    def system(self):
        return self.documents[SYSTEM]

    def bmc(self, **settings):
        login = {"account": "root", "credential": "s3crét", "port": str(self.port), "use_ssl": str(self.use_ssl)}
        return Bmc("redfish", "127.0.0.1", login | settings)

    def seen(self, method):
        return [request for request in self.requests if request.method == method and SESSIONS not in request.path]

    @staticmethod
    def error(status, message_id="Base.1.8.GeneralError", message="No."):
        detail = {"MessageId": message_id, "Message": message}
        return status, {"error": {"code": message_id, "message": message, "@Message.ExtendedInfo": [detail]}}

    def __call__(self, exchange):
        request = Request(exchange.command, exchange.path.rstrip("/"), exchange.headers, exchange.json())
        self.requests.append(request)
        exchange.reply(*(self.quirk(request) or self._answer(request)))

    def _answer(self, request):
        token = request.headers["X-Auth-Token"]
        if request.path == SESSIONS:
            if request.body != {"UserName": "root", "Password": "s3crét"}:
                return self.error(401)
            self.logins += 1
            self.sessions.add(token := f"t{self.logins}")
            return 201, {}, {"X-Auth-Token": token, "Location": f"https://bmc.invalid{SESSIONS}/{token}"}
        is_basic = request.headers["Authorization"] == "Basic cm9vdDpzM2Nyw6l0"
        if request.path != "/redfish/v1" and token not in self.sessions and not is_basic:
            return self.error(401)
        if request.method == "DELETE":
            self.sessions.remove(request.path.rpartition("/")[2])
            return (204,)
        if request.method == "GET":
            return (
                (200, self.documents[request.path], self.headers) if request.path in self.documents else self.error(404)
            )
        return self.carry_out(request)

    def carry_out(self, request):
        self.accepted.append((request.path, request.body))
        self._apply(self.documents[request.path.partition("/Actions/")[0]], request.path, request.body)
        return (204,)

    @staticmethod
    def _apply(document, path, body):
        if path.endswith("Reset"):
            document["PowerState"] = "On" if body["ResetType"].endswith("On") else "Off"
        elif path.endswith("Media"):
            document |= {"Inserted": path.endswith("InsertMedia"), "Image": (body or {}).get("Image")}
        elif "Boot" in body:
            document["Boot"] |= body["Boot"]
        else:
            document |= body


def recording(vendor):
    root = DATA / "redfish" / vendor
    return {f"/{file.parent.relative_to(root)}": json.loads(file.read_text()) for file in root.rglob("index.json")}


@pytest.fixture
def start_bmc():
    with ExitStack() as stack:

        def start(vendor=None, certificate=None, context=None):
            scripted = ScriptedBmc(recording(vendor) if vendor else PLAIN_BMC)
            scripted.port = stack.enter_context(serving(scripted, certificate, context=context))
            scripted.use_ssl = certificate is not None
            return scripted

        yield start


@pytest.fixture
def server(start_bmc):
    return start_bmc()


@pytest.fixture
def slots(server):
    """Two empty virtual drives."""
    paths = ["/media/1", "/media/2"]
    for path in paths:
        actions = {
            f"#VirtualMedia.{name}": {"target": f"{path}/Actions/{name}"} for name in ("InsertMedia", "EjectMedia")
        }
        server.documents[path] = {"Id": path, "MediaTypes": ["DVD"], "Inserted": False, "Actions": actions}
    server.documents["/media"] = {"Members": [{"@odata.id": path} for path in paths]}
    server.system["VirtualMedia"] = {"@odata.id": "/media"}
    return [server.documents[path] for path in paths]


@pytest.fixture
def driver(start_bmc):
    """Closed before the BMCs are."""
    with closing(build_driver(RedfishDriver)) as built:
        yield built
