"""A probe changes nothing, leaves no session, shows no secret and ends on time, whatever a BMC does."""

import json
import os
import signal
import threading
from contextlib import closing

import pytest

from drydock.drivers.oob.redfish.endpoint import Defaults, Endpoint
from drydock.drivers.oob.redfish.read_only import ReadOnlyAdapter
from drydock.drivers.oob.redfish.transport import Transport
from drydock.drivers.oob.survey import Survey
from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc
from drydock.sim.server import KeptExchange
from tests.support.loopback import serving
from tests.support.plugins import eventually
from tests.support.probing import ACCOUNTS, MANAGER, ROOT, SESSIONS, SYSTEM, link
from tests.support.site_documents import PASSWORD

LOGIN_AND_LOGOUT = [("POST", SESSIONS), ("DELETE", f"{SESSIONS}/1")]
RESET = f"{SYSTEM}/Actions/ComputerSystem.Reset"


def test_its_only_writes_are_a_login_and_a_logout(probe):
    probe.set("n1", virtual_media="true")
    assert probe.run("--record", probe.directory / "recording").exit_code == 0
    assert [bmc.writes for bmc in probe.bmcs.values()] == [LOGIN_AND_LOGOUT] * 2
    assert not (probe.directory / "state").exists()


def test_all_its_reads_and_the_logout_share_a_connection(probe):
    bmc, counts = probe.bmcs["n1"], []

    def serve(exchange):
        counts.append(exchange.count)
        bmc(exchange)

    with serving(serve, kind=KeptExchange) as port:
        probe.set("n1", port=str(port))
        assert probe.errors() == {}
    # The login is a write, and no read has yet shown that the BMC answers on a used connection.
    assert counts == [1, *range(1, len(counts))]
    assert bmc.writes == LOGIN_AND_LOGOUT


@pytest.mark.parametrize(
    ("method", "path"),
    [
        ("POST", RESET),
        ("PATCH", SYSTEM),
        ("PUT", f"{SYSTEM}/Bios"),
        ("PATCH", f"{SESSIONS}/1"),
        ("POST", f"{MANAGER}/Actions/Sessions"),
        ("POST", f"{RESET}?/Sessions"),
        ("DELETE", f"{ACCOUNTS}/2"),
        ("DELETE", SESSIONS),
        ("DELETE", f"{SESSIONS}/..%2F..%2FAccountService%2FAccounts%2F2"),
    ],
)
def test_its_transport_refuses_every_other_write(probe, method, path):
    bmc = probe.bmcs["n1"]
    settings = {"account": "admin", "credential": PASSWORD, "port": str(bmc.port)}
    endpoint = Endpoint.of(Bmc("redfish", "127.0.0.1", settings), Defaults(False, False, None))
    with (
        closing(Transport(endpoint, 30, 1, ReadOnlyAdapter(endpoint, 30, Survey()))) as transport,
        pytest.raises(DrydockError, match="was not sent"),
    ):
        transport.request(method, path, {})
    assert bmc.writes == LOGIN_AND_LOGOUT


def test_a_bmc_cannot_lead_the_login_to_an_action(probe):
    probe.bmcs["n1"].documents[ROOT]["Links"]["Sessions"] = link(RESET)
    probe.bmcs["n2"].instead["POST", SESSIONS] = lambda exchange: exchange.reply(307, None, {"Location": RESET})
    assert not any(node["ready"] for node in probe.nodes().values())
    assert [bmc.writes for bmc in probe.bmcs.values()] == [[], [("POST", SESSIONS)]]


def test_a_bmc_cannot_lead_the_logout_to_an_account(probe):
    bmc = probe.bmcs["n1"]
    headers = {"X-Auth-Token": bmc.token, "Location": f"{ACCOUNTS}/2"}
    bmc.instead["POST", SESSIONS] = lambda exchange: exchange.reply(201, {}, headers)
    assert "logout" in [finding["code"] for finding in probe.nodes()["n1"]["findings"]]
    assert bmc.writes == [("POST", SESSIONS)]


@pytest.mark.parametrize("path", [SYSTEM, f"{SYSTEM}/SecureBoot"], ids=["needed read", "optional read"])
def test_ctrl_c_logs_out_and_reports_the_node_as_unfinished(probe, path):
    def interrupt(exchange):
        os.kill(os.getpid(), signal.SIGINT)
        exchange.hang()

    bmc = probe.bmcs["n1"]
    bmc.instead["GET", path] = interrupt
    assert "interrupted" in probe.errors("n1", "-n", "n1")["unfinished"]["message"]
    assert bmc.writes == LOGIN_AND_LOGOUT


def test_the_deadline_ends_a_trickling_bmc_and_logs_out(probe):
    bmc = probe.bmcs["n1"]
    bmc.instead["GET", SYSTEM] = lambda exchange: exchange.trickle()
    assert "--timeout" in probe.errors("n1", "-n", "n1", "--timeout", 1)["unfinished"]["remedy"]
    assert bmc.sessions == 0


def test_a_hung_bmc_delays_no_other(probe):
    other_was_done = threading.Event()

    def hang_until_the_other_is_done(_):
        eventually(lambda: probe.bmcs["n2"].writes == LOGIN_AND_LOGOUT)
        other_was_done.set()

    probe.bmcs["n1"].instead["GET", ROOT] = hang_until_the_other_is_done
    assert [node["ready"] for node in probe.nodes().values()] == [False, True]
    assert other_was_done.is_set()


def test_links_without_end_are_given_up(probe, monkeypatch):
    monkeypatch.setattr("drydock.drivers.oob.redfish.read_only._MAX_READS", 10)
    pages = {
        f"{ROOT}/Systems/{page}": {"Members@odata.nextLink": f"{ROOT}/Systems/{page + 1}"} for page in range(2, 99)
    }
    probe.bmcs["n1"].documents |= pages | {f"{ROOT}/Systems": pages[f"{ROOT}/Systems/2"]}
    assert "had not ended" in probe.errors()["bmc"]["message"]
    assert probe.bmcs["n1"].sessions == 0


def test_a_bmc_s_text_neither_drives_the_terminal_nor_shows_a_secret(probe):
    first, second = probe.bmcs.values()
    text = f"\x1b]0;owned\x07\x9b2J\r\u202e\ud800 {PASSWORD} {first.token}"
    first.system.update(Manufacturer=text, Model=text, BiosVersion=text, SerialNumber=text)
    first.instead["GET", MANAGER] = lambda exchange: exchange.reply(400, {"error": {"message": text}})
    second.documents[f"{ROOT}/Systems"]["Members"] *= 2
    second.documents[f"{ROOT}/Systems"]["Members"].append(link("/\x1b[2J"))
    for result in (probe.run(), probe.run("--json")):
        assert "owned" in result.stdout
        assert result.output.replace("\n", "").isprintable()
        assert PASSWORD not in result.output
        assert first.token not in result.output


@pytest.mark.parametrize("odd", [None, 7, "text", [7], {"@odata.id": 7}], ids=json.dumps)
def test_members_of_the_wrong_type_are_taken_as_missing(probe, odd):
    bmc = probe.bmcs["n1"]
    bmc.system.update(dict.fromkeys(("Boot", "Links", "SecureBoot", "EthernetInterfaces", "Model"), odd))
    assert list(probe.errors()) == ([] if isinstance(odd, dict) else ["boot_device"])


def test_probing_again_and_again_sends_a_wrong_password_only_twice(probe):
    probe.set("n1", credential="wrong")
    messages = [probe.errors("n1", "-n", "n1")["login"]["message"] for _ in range(3)]
    assert len(probe.bmcs["n1"].writes) == 2
    assert "not sent again" in messages[-1]
