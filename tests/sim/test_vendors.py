"""Each maker's quirks and their consequences, seen by a client that is not Drydock's driver."""

import base64
import itertools
import time
from dataclasses import dataclass
from email.message import Message
from types import SimpleNamespace

import pytest

from drydock.objects.errors import DrydockError
from drydock.sim.bmc import SimulatedBmc
from drydock.sim.faults import Fault
from drydock.sim.hardware import make_up
from drydock.sim.log import Happening
from drydock.sim.machine import SimulatedMachine
from drydock.sim.vendors.catalogue import VENDORS, vendors_for
from tests.support.plugins import eventually

LOGIN = {"UserName": "admin", "Password": "secret"}
SESSIONS = "/redfish/v1/SessionService/Sessions"
BASIC = {"Authorization": "Basic " + base64.b64encode(b"admin:secret").decode()}
DELL_CD = (
    '<SystemConfiguration><Attribute Name="ServerBoot.1#FirstBootDevice">VCD-DVD</Attribute></SystemConfiguration>'
)


@dataclass
class Call:
    """Takes the place of an Exchange, and holds the reply."""

    command: str
    path: str
    sent: object
    headers: Message
    local_address = "127.77.0.1"
    body = b""
    count = 1

    def json(self):
        return self.sent

    def reply(self, status, body, headers):
        self.status, self.body, self.replied = status, body, headers

    @property
    def cause(self):
        return self.body["error"]["@Message.ExtendedInfo"][0]["MessageId"].rpartition(".")[2]


class Server:
    def __init__(self, machine):
        self.machine, self.bmc = machine, SimulatedBmc(machine, Call.local_address, "secret")
        self.bmc.lag_seconds = 0
        self.system = machine.vendor.system_path

    def call(self, method, path, body=None, headers=BASIC):
        call = Call(method, path, body, Message())
        for name, value in headers.items():
            call.headers[name] = value
        self.bmc(call)
        return call

    def get(self, path):
        return self.call("GET", path if isinstance(path, str) else path["@odata.id"]).body

    def reset(self, kind):
        return self.call("POST", f"{self.system}/Actions/ComputerSystem.Reset", {"ResetType": kind})

    def override(self, target, enabled="Once", mode=None, at="", etag=None):
        named = {"Target": target, "Enabled": enabled, "Mode": mode}
        boot = {f"BootSourceOverride{key}": value for key, value in named.items() if value}
        return self.call("PATCH", self.system + at, {"Boot": boot}, BASIC | ({"If-Match": etag} if etag else {}))

    def drive(self, name):
        manager = self.get(self.get(self.system)["Links"]["ManagedBy"][0])
        return f"{manager['VirtualMedia']['@odata.id']}/{name}"

    def insert(self, name, **body):
        return self.call("POST", f"{self.drive(name)}/Actions/VirtualMedia.InsertMedia", body)

    def boot(self):
        """Return what it runs after a power cycle, or the message with which its firmware stopped."""
        self.machine.power_off()
        start = len(self.machine.log)
        self.machine.power_on()
        ends = (Happening.BOOTED, Happening.STALLED)
        end = eventually(lambda: next((entry for entry in self.machine.log[start:] if entry.what in ends), None))
        return end.detail or end.running


@pytest.fixture
def clock(monkeypatch):
    """Stands still until a test adds to `now`."""
    clock = SimpleNamespace(now=1000.0, time=time.time, monotonic=lambda: clock.now)
    for module in ("board", "machine", "sessions", "tasks"):
        monkeypatch.setattr(f"drydock.sim.{module}.time", clock)
    return clock


@pytest.fixture
def make(example, service, clock):
    machines = []

    def make_one(vendor, node="r1n3", **options):
        hardware = make_up(example.site, example.site.nodes[node])
        machines.append(SimulatedMachine(hardware, service.url, vendor=VENDORS[vendor](), **options))
        return Server(machines[-1])

    yield make_one
    for machine in machines:
        machine.halt()


def test_a_mix_deals_the_makers_out_in_turn():
    dealt = vendors_for(list("abcdefg"), "mixed")
    assert [vendor.name for vendor in dealt.values()] == [*VENDORS, "dell"]
    assert dealt["a"] is not dealt["g"]


@pytest.mark.parametrize(("choice", "cause"), [("ibm", "no vendor 'ibm'"), ({"a": "dell", "c": "hpe"}, "unlike b, c")])
def test_a_bad_choice_of_vendors_is_explained(choice, cause):
    with pytest.raises(DrydockError, match=cause):
        vendors_for(["a", "b"], choice)


def test_secure_boot_is_reported_and_refuses_shim_without_the_third_party_ca(make):
    server = make("dell")
    secure_boot = server.get(server.system)["SecureBoot"]
    assert server.get(secure_boot)["SecureBootEnable"] is False
    server.machine.faults |= {Fault.SECURE_BOOT, Fault.NO_THIRD_PARTY_CA}
    assert server.get(secure_boot)["SecureBootEnable"] is True
    assert server.boot() == "Secure Boot refuses a loader of the third-party CA"


def test_identifiers_are_shared_or_missing(make):
    def both(vendor):
        return [make(vendor, node).machine.hardware for node in ("r1n3", "r1n4")]

    assert len({hardware.uuid for hardware in both("ami")}) == 1
    assert {hardware.serial for hardware in both("supermicro")} == {"0123456789"}
    (usb_mac,) = set.intersection(*({nic.mac for nic in hardware.nics} for hardware in both("lenovo")))
    lenovo, openbmc = make("lenovo"), make("openbmc")
    assert lenovo.get(f"{lenovo.system}/EthernetInterfaces/ToManager")["MACAddress"] == usb_mac
    assert "SerialNumber" not in openbmc.get(openbmc.system)
    assert openbmc.call("GET", f"{openbmc.system}/EthernetInterfaces").status == 500


def test_a_dell_has_no_session_free_at_first_and_then_eight_until_they_idle(make, clock):
    server = make("dell")
    crowded = server.call("POST", SESSIONS, LOGIN)
    assert crowded.cause == "RAC0218"
    clock.now += int(crowded.replied["Retry-After"])
    logins = [server.call("POST", SESSIONS, LOGIN) for _ in range(9)]
    assert [login.status for login in logins] == [201] * 8 + [503]
    clock.now += int(logins[-1].replied["Retry-After"])
    assert server.call("GET", server.system, headers=logins[0].replied).status == 401
    assert server.call("POST", SESSIONS, LOGIN).status == 201


def test_three_wrong_passwords_lock_a_supermicro_for_a_while(make, clock):
    server = make("supermicro")
    for _ in range(3):
        server.call("POST", SESSIONS, LOGIN | {"Password": "wrong"})
    assert server.call("POST", SESSIONS, LOGIN).status == 401
    clock.now += 30
    assert server.call("POST", SESSIONS, LOGIN).status == 201


@pytest.mark.parametrize(("vendor", "status"), [("dell", 409), ("hpe", 400)])
def test_a_reset_is_refused_if_it_changes_nothing_or_comes_too_soon(make, clock, vendor, status):
    server = make(vendor)
    server.machine.load_foreign_system()
    assert [server.reset(kind).status for kind in ("On", "ForceOff", "ForceOff", "On")] == [status, 204, status, status]
    clock.now += 1
    assert server.reset("On").status == 204


def test_an_ilo_refuses_a_boot_change_during_its_self_test_and_any_mode(make, clock):
    server = make("hpe", post_seconds=600)
    server.reset("On")
    assert server.override("Pxe").cause == "UnableToModifyDuringSystemPOST"
    assert server.machine.running == "firmware"
    clock.now += 600
    assert server.override("Pxe", mode="UEFI").cause == "PropertyNotWritable"
    etag = server.call("GET", server.system).replied["ETag"]
    assert server.override("Pxe", etag=etag).status == 204
    assert server.override("Hdd", etag=etag).status == 412


def test_a_mode_costs_a_dell_a_bios_job(make):
    server = make("dell", post_seconds=600)
    assert server.override("Pxe", mode="UEFI").status == 204
    assert server.override("Pxe", mode="UEFI").cause == "SYS011"
    server.reset("On")
    assert server.machine.board.self_test_ends == 1000 + 2 * 600


def test_a_supermicro_that_is_sent_no_mode_does_not_boot(make):
    server = make("supermicro")
    server.override("Pxe")
    assert server.boot() == "No Legacy boot device was found"
    server.override("Pxe", mode="UEFI")
    assert server.boot() == "ramdisk"


def test_a_system_does_not_boot_in_the_other_mode(make):
    server = make("dell")
    server.machine.load_foreign_system(running=False)
    server.override("Hdd", mode="Legacy")
    assert server.boot() == "No Legacy boot device was found"


@pytest.mark.parametrize(("target", "outcome"), [("Hdd", "Boot Option Restoration"), ("None", "system")])
def test_a_lenovo_stalls_if_it_is_sent_to_its_disk_after_an_install(make, service, target, outcome):
    server = make("lenovo")
    disks = [server.machine.disks["sda"].model_dump(mode="json")]
    service.order = {"kind": "install", "hostname": "r1n3", "image": service.image, "disks": disks}
    server.boot()
    eventually(lambda: service.said("done"))
    assert server.override("Hdd", "Continuous").cause == "PropertyValueNotInList"
    server.override(target)
    assert server.boot() == outcome


def test_an_ami_takes_an_override_in_one_form(make):
    server = make("ami")
    assert server.override("Pxe", mode="UEFI", at="/SD").status == 428
    assert server.override("Pxe", mode="UEFI", etag="*").cause == "PropertyNotWritable"
    assert server.override("Pxe", at="/SD", etag="*").cause == "PropertyMissing"
    assert server.override("Pxe", mode="UEFI", at="/SD", etag="*").status == 204


def test_the_first_system_of_an_ami_is_a_baseboard_that_fails_while_the_host_is_off(make):
    server = make("ami")
    baseboard, _ = server.get("/redfish/v1/Systems")["Members"]
    assert server.call("GET", baseboard["@odata.id"]).status == 503
    server.machine.load_foreign_system()
    assert "Actions" not in server.get(baseboard)


def test_a_dell_boots_its_virtual_cd_only_after_an_import(make, service, clock):
    server = make("dell")
    server.machine.load_foreign_system(running=False)
    assert server.insert("CD", Image=f"{service.url}/boot.iso").status == 204
    assert server.override("Cd").status == 204
    assert server.boot() == "system"
    (action,) = server.get("/redfish/v1/Managers/iDRAC.Embedded.1")["Actions"]["Oem"].values()
    body = {"ShareParameters": {"Target": ["ALL"]}, "ImportBuffer": DELL_CD}
    assert server.call("POST", action["target"], body).status == 202
    assert server.call("POST", action["target"], body).cause == "RAC0679"
    clock.now += 1
    assert [server.boot(), server.boot()] == ["ramdisk", "system"]


def test_a_supermicro_inserts_by_a_task_and_boots_the_image_as_a_usb_cd(make, service, clock):
    server, url = make("supermicro"), f"{service.url}/boot.iso"
    server.machine.load_foreign_system(running=False)
    assert server.insert("VirtualMedia1", Image=url, Inserted=True).cause == "PropertyUnknown"
    task = server.insert("VirtualMedia1", Image=url).replied["Location"]
    assert server.get(task)["TaskState"] == "Running"
    assert server.insert("VirtualMedia1", Image=url).status == 409
    clock.now += 1
    assert server.get(task)["TaskState"] == "Completed"
    for target, outcome in (("Cd", "system"), ("UsbCd", "ramdisk")):
        server.override(target, mode="UEFI")
        assert server.boot() == outcome


def test_an_image_that_is_not_the_services_fails_its_task(make, clock):
    server = make("supermicro")
    task = server.insert("VirtualMedia1", Image="http://127.0.0.1:1/boot.iso").replied["Location"]
    clock.now += 1
    assert server.get(task)["TaskState"] == "Exception"
    assert server.get(task)["Messages"][0]["Message"] == "There is no route to the image."
    assert server.get(server.drive("VirtualMedia1"))["Inserted"] is False


def reports_of(server, service, boots):
    """Return the disks of each boot's inventory, by serial."""
    start = len(service.inventories)
    for count in range(1, boots + 1):
        server.boot()
        eventually(lambda count=count: len(service.inventories) == start + count)
    server.machine.power_off()
    return [{disk["serial"]: disk for disk in inventory["disks"]} for inventory in service.inventories[start:]]


def test_names_and_host_numbers_change_at_each_boot_and_paths_do_not(make, service):
    server = make("dell")
    reports = reports_of(server, service, 4)
    boots = [report[server.machine.disks["sda"].serial] for report in reports]
    assert boots[0]["name"] == "sda"
    assert boots[0]["bus_addresses"][0] == "scsi@0:0.0.0"
    for before, after in itertools.pairwise(boots):
        assert after["name"] != before["name"]
        assert after["bus_addresses"][0] != before["bus_addresses"][0]
        assert after["bus_addresses"][1] == before["bus_addresses"][1]
    assert all(len({disk["name"] for disk in report.values()}) == 2 for report in reports)
    assert reports_of(make("dell"), service, 4) == reports


def test_a_disk_with_two_paths_is_one_disk(make, service):
    server = make("hpe")
    server.machine.load_foreign_system(running=False)
    server.override("Pxe")
    server.boot()
    _, first, second = eventually(lambda: service.inventories)[0]["disks"]
    assert first["wwn"] == second["wwn"]
    assert first["bus_addresses"] != second["bus_addresses"]
    service.order = {"kind": "erase", "disks": [second]}
    eventually(lambda: server.machine.erases)
    assert [bay for bay, disk in server.machine.disks.items() if disk.blank] == ["sdb"]
