"""What the probe says of a machine, and whether its remedy works."""

import re

import pytest
import yaml

from tests.support.loopback import self_signed
from tests.support.probing import ACCOUNTS, MANAGER, ROOT, SESSIONS, SYSTEM, healthy, link
from tests.support.programs import free_port
from tests.support.site_documents import DROP, PASSWORD


def levels(node):
    return {finding["code"]: finding["level"] for finding in node["findings"]}


def test_a_healthy_machine_is_described_and_ready(probe):
    node = probe.nodes()["n1"]
    assert levels(node) == {"certificate": "warning"}
    del node["findings"], node["firmware"]
    assert {key: value for key, value in node.items() if value not in (None, [], {})} == {
        "ready": True,
        "bmc": f"127.0.0.1 port {probe.bmcs['n1'].port}",
        "reachable": True,
        "logged_in": True,
        "vendor": "Acme",
        "model": "R1",
        "serial": "CZ2D1X1",
        "uuid": "4c4c4544-0042-3510-8052-b4c04f4b4d31",
        "macs": ["52:54:00:aa:00:01"],
        "bios_version": "2.4",
        "bmc_version": "7.10.30.5",
        "power": "off",
        "boot_mode": "uefi",
        "secure_boot": False,
        "virtual_media": True,
    }


def test_the_text_shows_a_common_finding_once_and_progress_apart(probe):
    result = probe.run()
    assert "n1  ready      Acme R1, serial CZ2D1X1\n" in result.stdout
    assert result.stdout.count("plain HTTP") == 1
    assert result.stdout.endswith("2 of 2 node(s) are ready to install.\n")
    assert re.findall(r"\[(\d)/2\] n\d answered", result.stderr) == ["1", "2"]


def test_only_the_named_nodes_are_contacted(probe):
    assert list(probe.nodes("-n", "n2")) == ["n2"]
    assert probe.bmcs["n1"].requests == []


@pytest.mark.parametrize(("flags", "status", "said"), [(["-n", "n1,n9"], 1, "no node n9"), (["-n", ""], 2, "empty")])
def test_a_wrong_selection_contacts_nobody(probe, flags, status, said):
    result = probe.run(*flags)
    assert result.exit_code == status
    assert said in result.stderr
    assert probe.bmcs["n1"].requests == []


@pytest.mark.parametrize("settings", [{}, {"fingerprint": "ab" * 32}], ids=["unknown", "another is pinned"])
def test_an_untrusted_bmc_gets_no_request_until_its_fingerprint_is_pasted(probe, tmp_path, settings):
    bmc = probe.serve("n1", healthy(1), certificate := self_signed(tmp_path))
    probe.set("n1", **settings)
    remedy = probe.errors()["certificate"]["remedy"]
    assert bmc.requests == []
    probe.set("n1", **yaml.safe_load(remedy[remedy.index("fingerprint: ") :]))
    node = probe.nodes()["n1"]
    assert node["findings"] == []
    assert node["certificate"]["fingerprint"] == certificate.fingerprint.upper()
    assert node["certificate"]["trusted"]


def test_the_service_s_options_decide_what_is_trusted(probe, tmp_path):
    probe.serve("n1", healthy(1), certificate := self_signed(tmp_path))
    probe.config = f"[redfish_driver]\nca_file = {certificate.path}\n"
    assert probe.nodes()["n1"]["findings"] == []
    probe.config = "[redfish_driver]\nverify = false\n"
    node = probe.nodes()["n1"]
    assert levels(node) == {"certificate": "warning"}
    assert not node["certificate"]["trusted"]


def test_a_port_that_does_not_speak_tls_is_explained(probe):
    probe.set("n1", use_ssl="true")
    assert "oob.use_ssl" in probe.errors()["bmc"]["message"]


def test_a_closed_port_is_unreachable(probe):
    probe.set("n1", port=str(free_port()))
    assert "refused" in probe.errors()["unreachable"]["message"]


def test_a_wrong_password_is_tried_once_for_all_the_nodes_of_a_bmc(probe):
    probe.set("n1", credential="wrong", system_id="1")
    probe.set("n2", credential="wrong", system_id="2", port=str(probe.bmcs["n1"].port))
    assert [levels(node)["login"] for node in probe.nodes().values()] == ["error", "error"]
    assert probe.bmcs["n1"].writes == [("POST", SESSIONS)]


def test_a_credential_is_read_from_the_environment(probe, monkeypatch):
    probe.changes["HostProfile/worker oob credential"] = DROP
    probe.changes["HostProfile/worker oob credential_env"] = "DRYDOCK_SECRET_PROBE"
    assert "DRYDOCK_SECRET_PROBE" in probe.errors()["settings"]["message"]
    monkeypatch.setenv("DRYDOCK_SECRET_PROBE", PASSWORD)
    assert probe.errors() == {}


@pytest.mark.parametrize(
    ("path", "members", "code"),
    [
        (SYSTEM, {"Boot": {"BootSourceOverrideMode@Redfish.AllowableValues": ["Legacy"]}}, "boot_mode"),
        (SYSTEM, {"Boot": {"BootSourceOverrideTarget@Redfish.AllowableValues": ["Hdd"]}}, "boot_device"),
        (SYSTEM, {"Boot": None}, "boot_device"),
        (SYSTEM, {"Actions": {}}, "bmc"),
        (f"{ROOT}/Systems", {"Members": [link(SYSTEM), link(f"{ROOT}/Systems/2")]}, "bmc"),
        (f"{ACCOUNTS}/2", {"RoleId": "ReadOnly"}, "login"),
        (f"{SYSTEM}/Nics/1", {"MACAddress": "52:54:00:aa:00:09"}, "boot_mac"),
    ],
)
def test_what_would_fail_an_install_is_an_error(probe, path, members, code):
    probe.bmcs["n1"].documents[path] |= members
    assert list(probe.errors()) == [code]


@pytest.mark.parametrize(("enabled", "current"), [(True, "Disabled"), (None, "Enabled")])
def test_secure_boot_stands_in_the_way_only_of_netboot_and_without_the_third_party_ca(probe, enabled, current):
    documents, top = probe.bmcs["n1"].documents, f"{SYSTEM}/SecureBoot"
    documents[top] = {"SecureBootEnable": enabled, "SecureBootCurrentBoot": current}
    assert probe.errors() == {}
    documents[top]["SecureBootDatabases"] = link(f"{top}/All")
    documents[f"{top}/All"] = {"Members": [link(f"{top}/All/db")]}
    documents[f"{top}/All/db"] = {"Certificates": link(f"{top}/Trusted")}
    documents[f"{top}/Trusted"] = {"Members": [link(f"{top}/Trusted/1")]}
    documents[f"{top}/Trusted/1"] = {"Subject": {"CommonName": "Microsoft UEFI CA 2023"}}
    assert probe.errors() == {}
    documents[f"{top}/Trusted/1"] = {"Subject": {"CommonName": "Windows UEFI CA 2023"}}
    assert "trusts neither" in probe.errors()["secure_boot"]["message"]
    probe.config = "[plugins]\nnode_driver = maas\n"
    assert probe.errors() == {}


def test_a_virtual_cd_is_needed_only_by_a_node_that_boots_from_it(probe):
    for bmc in probe.bmcs.values():
        bmc.documents[f"{MANAGER}/Media/1"]["MediaTypes"] = ["Floppy"]
    probe.set("n1", virtual_media="true")
    assert [levels(node).get("virtual_media") for node in probe.nodes().values()] == ["error", None]


def test_a_bad_setting_fails_only_its_own_node(probe):
    probe.set("n1", type="manual", virtual_media="perhaps")
    assert [levels(node).get("virtual_media") for node in probe.nodes().values()] == ["error", None]


def test_a_node_that_boots_from_a_virtual_cd_is_not_ready_while_none_can_be_read(probe):
    probe.bmcs["n1"].instead["GET", f"{MANAGER}/Media"] = lambda exchange: exchange.reply(500)
    probe.set("n1", virtual_media="true")
    assert list(probe.errors()) == ["virtual_media"]


def test_a_dell_that_would_boot_its_physical_drive_has_no_virtual_cd(probe):
    for bmc in probe.bmcs.values():
        bmc.system["Manufacturer"] = "Dell Inc."
    probe.bmcs["n1"].documents[MANAGER]["FirmwareVersion"] = "2.83.83.83"
    assert [node["virtual_media"] for node in probe.nodes().values()] == [False, True]


def test_what_an_install_can_do_without_is_no_error(probe):
    bmc = probe.bmcs["n1"]
    bmc.system.update(PowerState="On", SerialNumber="0123456789", Boot={"BootSourceOverrideMode": "Legacy"})
    for path in (f"{SYSTEM}/Nics", f"{SYSTEM}/SecureBoot", MANAGER, ACCOUNTS):
        bmc.instead["GET", path] = lambda exchange: exchange.reply(500)
    node = probe.nodes()["n1"]
    assert node["ready"]
    assert node["secure_boot"] is None
    warnings = dict.fromkeys(("certificate", "secure_boot", "firmware", "virtual_media", "boot_mode"), "warning")
    assert levels(node) == warnings | {"nics": "warning", "power": "info", "placeholder": "info", "hardware": "info"}


def test_a_boot_mac_may_be_on_the_nic_that_cannot_be_read(probe):
    bmc = probe.bmcs["n1"]
    bmc.documents[f"{SYSTEM}/Nics"]["Members"].append(link(f"{SYSTEM}/Nics/2"))
    bmc.documents[f"{SYSTEM}/Nics/2"] = {"MACAddress": "52:54:00:aa:00:09"}
    bmc.instead["GET", f"{SYSTEM}/Nics/1"] = lambda exchange: exchange.reply(500)
    assert probe.errors() == {}


def test_two_nodes_that_reach_one_machine_are_both_refused(probe):
    probe.serve("n2", healthy(1))
    for name in probe.bmcs:
        probe.changes[f"BaremetalNode/{name} metadata"] = DROP
    assert [levels(node)["clash"] for node in probe.nodes().values()] == ["error", "error"]


@pytest.mark.parametrize(("power", "level"), [("Off", "warning"), ("On", "error")])
def test_twins_that_only_their_boot_macs_tell_apart_are_judged_as_a_task_does(probe, power, level):
    probe.serve("n2", healthy(1))
    for bmc in probe.bmcs.values():
        bmc.system.update(EthernetInterfaces=None, PowerState=power)
    assert [levels(node)["clash"] for node in probe.nodes().values()] == [level, level]


def test_machines_that_share_a_uuid_are_ready(probe):
    probe.bmcs["n2"].system["UUID"] = probe.bmcs["n1"].system["UUID"]
    nodes = probe.nodes().values()
    assert [levels(node)["shared"] for node in nodes] == ["info", "info"]
    assert all(node["ready"] for node in nodes)


def test_swapped_bmcs_are_named(probe):
    probe.serve("n1", healthy(2))
    probe.serve("n2", healthy(1))
    probe.changes["BaremetalNode/n1 metadata serial"] = "cz2d1x1"
    errors = probe.errors()
    assert list(errors) == ["boot_mac", "serial"]
    assert all("BMC address of n2" in finding["remedy"] for finding in errors.values())


def test_a_bmc_that_leads_to_the_machine_of_a_node_that_is_not_probed(probe):
    probe.serve("n1", healthy(2))
    probe.changes["BaremetalNode/n1 metadata"] = DROP
    assert "boot_mac of n2" in probe.errors("n1", "-n", "n1")["boot_mac"]["message"]


def test_a_serial_that_nothing_confirms_is_an_error(probe):
    probe.bmcs["n1"].system["SerialNumber"] = "To be filled by O.E.M."
    probe.changes["BaremetalNode/n1 metadata serial"] = "CZ2D1X1"
    assert probe.errors() == {}
    probe.changes["BaremetalNode/n1 metadata boot_mac"] = None
    assert list(probe.errors()) == ["serial"]


def test_a_manual_node_needs_only_a_boot_mac(probe):
    probe.set("n1", type="manual")
    assert probe.errors() == {}
    probe.changes["BaremetalNode/n1 metadata"] = DROP
    assert list(probe.errors()) == ["identity"]
    assert not (probe.directory / "state").exists()


def test_a_type_with_no_driver_fails_that_node_alone(probe):
    probe.set("n1", type="strip")
    assert [node["ready"] for node in probe.nodes().values()] == [False, True]
