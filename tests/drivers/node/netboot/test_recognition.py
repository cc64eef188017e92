"""Which node a booted machine is taken for, when identifiers are missing, shared or at odds."""

import secrets
from dataclasses import replace

import pytest
import requests

from drydock.drivers.node.netboot.recognition import weigh
from drydock.objects.identity import Identity
from drydock.objects.machines import Inventory, Nic, NodeRecord, PowerState
from drydock.objects.mail import BootedMachine
from drydock.sim.faults import Fault
from tests.drivers.node.netboot.test_safety import swap_bmcs
from tests.support.site import errors_of, eventually, named

U1, U2 = "7d1b6c52-90aa-4e0f-8c31-5b0e2f4a9d10", "c3a1e9f0-1b7d-4c55-9e02-77aa01b2c3d4"
A, B = "3c:ec:ef:00:00:01", "3c:ec:ef:00:00:02"
LINK = Nic(name="eth2", mac="02:aa:00:00:00:01")
HERE, ELSEWHERE = "192.0.2.1", "192.0.2.2"
of = Identity.of
GUID = of(U2, "S1", is_ipmi_guid=True)


def machine(uuid, serial, mac, bmc_address=None):
    nics = Nic(name="eth0", mac=mac, bus_addresses=("pci@0000:01:00.0",)), LINK
    sizes = {"cpu_count": 1, "memory_mib": 1, "disks": ()}
    return Inventory(
        uuid=uuid, serial=serial, nics=nics, bmc_address=bmc_address, boot_mac=mac, boot_mode="uefi", **sizes
    )


@pytest.mark.parametrize(
    ("by_bmc", "known", "booted", "verdict"),
    [
        pytest.param(GUID, {"boot_mac": A}, machine(U1, "S1", A), "admitted", id="boot_mac outranks a GUID"),
        pytest.param(GUID, {}, machine(U1, None, A, HERE), "admitted", id="so does the BMC's address"),
        pytest.param(GUID, {}, machine(U1, "S1", A), "set metadata.boot_mac", id="a serial does not"),
        pytest.param(GUID, {"boot_mac": A}, machine(U1, "S2", A, ELSEWHERE), "is bound to", id="nor against all else"),
        pytest.param(of(U2), {"boot_mac": A}, machine(U1, "S1", A), "BMC of n1 reports", id="nothing outranks a UUID"),
        pytest.param(of(U1, "board"), {}, machine(U1, "chassis", A), "admitted", id="another part's serial"),
        pytest.param(of(U1, "S1"), {}, machine(U1, "S2", B, ELSEWHERE), "stranger", id="twin behind another BMC"),
        pytest.param(of(U1), {}, machine(U1, None, B, ELSEWHERE), "stranger", id="such a twin with no serial"),
        pytest.param(of(U1, "S1"), {}, machine(U1, "S1", A, ELSEWHERE), "admitted", id="a BMC behind NAT"),
        pytest.param(of(U1), {"boot_mac": A}, machine(U1, None, A, ELSEWHERE), "admitted", id="NAT, and no serial"),
        pytest.param(of(U1, None, [A]), {}, machine(U1, None, B), "stranger", id="twin with other cards"),
        pytest.param(of(U1), {"inventory": machine(U1, None, A)}, machine(U1, None, B), "stranger", id="twin later"),
        pytest.param(of(U1), {"shared_identifiers": of(U1).keys}, machine(U1, None, B), "stranger", id="known twin"),
        pytest.param(of(U1, "S1", [A]), {}, machine(U1, "S1", B), "admitted", id="new cards"),
        pytest.param(of(), {"inventory": machine(None, None, A)}, machine(None, None, B), "stranger", id="USB link"),
        pytest.param(of(), {"boot_mac": A, "serial": "S1"}, machine(U1, "S2", A), "metadata.serial", id="by design"),
    ],
)
def test_the_evidence_is_weighed(by_bmc, known, booted, verdict):
    record = NodeRecord(name="n1", state="Commissioning", identity=by_bmc, bmc=f"{HERE} port 623", **known)
    macs = tuple(nic.mac for nic in booted.nics)
    said = BootedMachine(identity=booted.identity, macs=macs, bmc_address=booted.bmc_address)
    lead = weigh(said, record, booted.bmc_address == HERE)
    assert verdict in ("stranger" if lead is None else lead.doubt or "admitted")


def test_a_usb_nic_identifies_only_a_machine_that_boots_from_it():
    assert machine(None, None, A).identity.macs == (A,)
    assert LINK.mac in machine(None, None, A).model_copy(update={"boot_mac": LINK.mac}).identity.macs


@pytest.mark.slow
def test_machines_with_one_uuid_and_one_serial_are_installed_and_not_confused(open_site):
    site = open_site(2)
    for one in site.machines.values():
        one.hardware = one.hardware.model_copy(update={"uuid": U1, "serial": "S1"})
    site.deploy()
    assert [one.hostname for one in site.machines.values()] == ["n1", "n2"]
    assert site.get("/nodes/n1")["shared_identifiers"] == f"UUID {U1}, serial S1"

    assert site.request("DELETE", "/nodes/n2").status_code == 204
    before = site.counters()
    site.edit_design(swap_bmcs)
    assert "n1 is bound to" in errors_of(site.run("reboot_nodes", "n1"))[0]
    assert site.counters() == before


def test_a_serial_in_the_design_stops_a_first_contact_with_the_wrong_machine(open_site):
    site = open_site(2)
    serial = site.machines["n1"].hardware.serial
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n1")["metadata"].update(serial=serial))
    site.edit_design(swap_bmcs)
    before = site.counters()
    for action in ("power_on_nodes", "prepare_nodes"):
        assert ["metadata.serial" in error for error in errors_of(site.run(action))] == [True, True]
    assert site.counters() == before


@pytest.mark.slow
def test_a_trial_finds_the_machine_of_an_unrelated_guid_and_costs_a_stranger_one_boot(open_site, monkeypatch):
    site = open_site(3)
    site.deploy("n3")
    by_ipmi = of(U2, is_ipmi_guid=True)
    monkeypatch.setattr("drydock.drivers.oob.router.OobRouter.identify", lambda *_: by_ipmi)
    monkeypatch.setattr("drydock.drivers.oob.router.OobRouter._confirmed", lambda _, bmc: replace(bmc, expected=None))
    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
    task_id = site.post("prepare_nodes", "n1")
    eventually(lambda: site.machines["n1"].power is PowerState.ON)

    def script(name):
        return requests.get(f"{site.url}/boot/ipxe", {"mac": site.machines[name].hardware.boot_mac}).text

    def hello(name):
        inventory = site.machines[name].hardware.model_dump(mode="json") | {"bmc_address": site.rack.bmcs[name].address}
        headers = {"X-Agent-Token": secrets.token_hex(32)}
        return requests.post(f"{site.url}/agent/hello", json={"inventory": inventory}, headers=headers).status_code

    assert "kernel" not in script("n3")
    assert "drydock.trial=1" in script("n2")
    assert hello("n2") == 403
    assert "kernel" not in script("n2")
    assert "drydock.trial=1" in script("n1")
    assert hello("n1") == 200
    assert site.wait(task_id)["result"]["status"] == "success"

    site.machines["n1"].faults.clear()
    site.succeed("deploy_nodes", "n1")
    assert site.machines["n1"].hostname == "n1"
