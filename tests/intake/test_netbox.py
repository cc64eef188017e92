"""`drydock import` against a stand-in that serves NetBox's recorded replies. tests/netbox uses a real one."""

import json
from urllib.parse import parse_qs, urlencode, urlsplit

import pytest

from drydock.objects.hosts import Cable
from drydock.objects.machines import Neighbour
from tests.support.data import DATA, needs_data
from tests.support.drift import check_drift, departures
from tests.support.loopback import reply_with, serving
from tests.support.site import design_of, named

V1, V2 = "0123456789abcdef0123456789abcdef01234567", "nbt_key0123.secret456789"


class Recorded:
    """Serves the recorded lists one entry a page, from behind a proxy that leaves `next` pointing at a closed port."""

    def __init__(self):
        files = (DATA / "netbox").glob("*.json")
        self.lists = {f"/api/{f.stem.replace('-', '/', 1)}/": json.loads(f.read_text())["results"] for f in files}
        self.version = "4.7"
        self.requests = []
        self.instead = None

    def first(self, path, name):
        return next(one for one in self.lists[f"/api/{path}/"] if one["name"] == name)

    def __call__(self, exchange):
        path, query = urlsplit(exchange.path).path, parse_qs(urlsplit(exchange.path).query)
        self.requests.append((exchange.command, path, query))
        version = {"API-Version": self.version}
        if self.instead:
            self.instead(exchange)
        elif exchange.headers["Authorization"] not in (f"Token {V1}", f"Bearer {V2}"):
            exchange.reply(403, {"detail": "Invalid v1 token"}, version)
        elif path in self.lists:
            exchange.reply(200, self._page(path, query), version)
        else:
            exchange.reply(200 if path == "/api/" else 404, {}, version)

    def _page(self, path, query):
        entries = [one for one in self.lists[path] if "name" not in query or one["name"] in query["name"]]
        if "start" in query:
            rest = sorted((one for one in entries if one["id"] >= int(query["start"][0])), key=lambda one: one["id"])
            count, following = None, {"start": rest[0]["id"] + 1} if rest else {}
        else:
            offset = int(query.get("offset", [0])[0])
            rest, count, following = entries[offset:], len(entries), {"offset": offset + 1}
        link = f"http://127.0.0.1:0/inner/?{urlencode(query | following, doseq=True)}"
        return {"count": count, "next": link if rest[1:] else None, "previous": None, "results": rest[:1]}


@pytest.fixture
def netbox(desk):
    recorded = Recorded()
    with serving(recorded) as port:

        def run(query="", *more, token=V2, **options):
            said = desk.run(f"netbox+http://127.0.0.1:{port}/{query}", *more, env={"NETBOX_TOKEN": token}, **options)
            assert token not in said
            return said

        recorded.run = run
        yield recorded
    assert {method for method, _, _ in recorded.requests} <= {"GET"}


@needs_data
@pytest.mark.parametrize(("token", "version"), [(V1, "4.4"), (V2, "4.7")])
def test_the_recorded_server_becomes_a_node(netbox, desk, token, version):
    netbox.version = version
    said = netbox.run("?site=dc1&status=planned&status=active", "--role", "Server=control", token=token)
    (node,) = desk.nodes().values()
    assert (node.name, node.host_profile, node.serial, node.rack, node.position) == ("n1", "control", "ABC1", "r1", 10)
    assert (node.bmc.address, node.bmc.mac, node.boot_mac) == ("192.0.2.1", "00:00:5e:00:53:0b", "00:00:5e:00:53:0a")
    assert node.cabling == {"eno1": Cable(switch="sw1", port="Ethernet1/1")}
    assert "device 'sw1': left out" in said and "device 3: left out, since it has no name" in said
    asked = [query for _, path, query in netbox.requests if path == "/api/dcim/devices/"]
    assert [(query["site"], query["status"]) for query in asked] == [(["dc1"], ["planned", "active"])] * 3


@needs_data
def test_an_address_that_netbox_holds_is_not_handed_out(netbox, desk):
    desk.edit(desk.base, "start: 198.51.100.0,", "start: 198.51.100.10,")
    netbox.run()
    assert desk.addresses("oam") == {"n1": "198.51.100.11"}


@needs_data
def test_a_rack_is_selected_although_netbox_has_no_such_filter(netbox):
    assert "no server that fits" in netbox.run("?rack=r2", status=1)
    assert "sw1" not in netbox.run("?rack=R1")


@needs_data
def test_check_exits_with_3_for_each_kind_of_difference(netbox, desk):
    assert "new: n1" in netbox.run("", "--check", status=3)
    netbox.run()
    netbox.run("", "--check")
    netbox.first("dcim/interfaces", "eno1")["connected_endpoints"] = None
    device = netbox.first("dcim/devices", "n1")
    device["oob_ip"]["address"], device["role"]["slug"] = "192.0.2.5/29", "control"
    said = netbox.run("", "--check", status=3)
    assert "the cable of 'eno1' is absent, and in the design 'sw1 port Ethernet1/1'" in said
    assert "the BMC address is 192.0.2.5" in said and "the profile is 'control'" in said
    before = desk.files()
    assert "1 changed" in netbox.run() and desk.files() == before
    netbox.lists["/api/dcim/devices/"].remove(device)
    assert "vanished: n1" in netbox.run("?site=dc1", "--check", output=False, status=3)


@needs_data
@pytest.mark.slow
def test_drift_holds_the_machine_against_netboxs_cable(netbox, desk, open_site):
    netbox.run()
    documents = design_of(1)
    named(documents, "BaremetalNode", "n1")["cabling"] = {k: dict(v) for k, v in desk.nodes()["n1"].cabling.items()}
    site = open_site(documents)
    machine, heard = site.machines["n1"], {"neighbour": Neighbour(name="sw1.example.com", port="Ethernet1/2")}
    nics = tuple(nic.model_copy(update=heard) for nic in machine.hardware.nics)
    machine.hardware = machine.hardware.model_copy(update={"nics": nics})
    site.run("prepare_nodes")
    expected = ("cabling", "NIC eno1", "sw1 port Ethernet1/1", "sw1.example.com port Ethernet1/2")
    assert expected in departures(check_drift(site)[1]["n1"])


@needs_data
@pytest.mark.parametrize(
    ("answer", "cause"),
    [
        (lambda exchange: exchange.reply(403, {"detail": f"Bad {V2}"}), 'HTTP 403: {"detail": "Bad ***.***"}'),
        (lambda exchange: exchange.reply(302, {}, {"Location": "/login/"}), "it redirects to '/login/'"),
        (lambda exchange: reply_with(exchange, b"<html>"), "is not a NetBox list"),
        (lambda exchange: exchange.reply(200, {"count": 1, "next": None, "results": [{"id": 1}]}), "name: Field req"),
        (lambda exchange: exchange.trickle(), "did not answer in time"),
    ],
)
def test_a_bad_answer_is_an_error_that_names_it(netbox, answer, cause):
    netbox.instead = answer
    assert cause in netbox.run("", "--timeout", 1 if "time" in cause else 60, status=1)


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("netbox+http://127.0.0.1:1/?stie=dc1", "did you mean 'site'?"),
        ("netbox+http://127.0.0.1:1/?site=", "would take to mean every device"),
        ("netbox+http://user:hunter2@127.0.0.1:1/", "leave the login out"),
        ("http://127.0.0.1:1/", "netbox+https://HOST"),
    ],
)
def test_a_faulty_source_is_refused_before_any_request(desk, source, cause):
    said = desk.run(source, status=2)
    assert cause in said and "hunter2" not in said
