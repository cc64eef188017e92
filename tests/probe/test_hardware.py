"""The hardware that a probe reads: of the six recorded BMCs, and of ones that fail or tell secrets."""

import json
from types import SimpleNamespace

import pytest

from drydock.design.layout.raid import operations
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.storage import Controller
from drydock.objects.hosts import HardwareProfile
from tests.support.data import DATA, needs_data
from tests.support.probing import ROOT, SYSTEM, link
from tests.support.site_documents import DROP, PASSWORD

HASH = "9f86d081884c7d659a2feaa0c55ad015a3bf4f1b2b0b822cd15d6c15b0f00a08"
LOG = f"{SYSTEM}/LogServices/SEL/Entries"
UEFI_CA = "Microsoft Corporation UEFI CA 2011"


def fit(bmc, **attributes):
    bmc.system.update(
        Status={"Health": "OK", "HealthRollup": "OK"},
        Bios=link(f"{SYSTEM}/Bios"),
        Storage=link(f"{SYSTEM}/Storage"),
        LogServices=link(f"{SYSTEM}/LogServices"),
    )
    bmc.documents |= {
        f"{SYSTEM}/Bios": {
            "Attributes": {"ProcSMT": "Enabled", "SerialNumber": bmc.system["SerialNumber"]} | attributes
        },
        f"{SYSTEM}/LogServices": {"Members": [link(f"{SYSTEM}/LogServices/SEL")]},
        f"{SYSTEM}/LogServices/SEL": {"Entries": link(LOG)},
        LOG: {"Members": []},
    }
    return bmc


def entries(numbers):
    return [{"Id": str(number), "Severity": "OK", "Message": f"Event {number}"} for number in numbers]


class AnyCase(dict):
    """An iLO's links differ in case from the paths that it lists."""

    def __contains__(self, path):
        return super().__contains__(path.lower())

    def __getitem__(self, path):
        return super().__getitem__(path.lower())


def recorded(probe, vendor, system_id=None):
    root = DATA / "redfish" / vendor
    documents = json.loads((root / "hardware.json").read_text())
    documents |= {f"/{one.parent.relative_to(root)}": json.loads(one.read_text()) for one in root.rglob("index.json")}
    probe.serve("n1", AnyCase({path.lower().rstrip("/"): body for path, body in documents.items()}))
    probe.set("n1", system_id=system_id)
    probe.changes["BaremetalNode/n1 metadata"] = DROP
    node = probe.nodes("-n", "n1")["n1"]
    assert node["ready"]
    assert node["unread"] == node["bios_pending"] == {}
    node["versions"] = {image["id"]: image["version"] for image in node["firmware"]}
    node["drives"] = [drive for controller in node["storage"] for drive in controller["drives"]]
    node["volumes"] = [volume for controller in node["storage"] for volume in controller["volumes"]]
    return node


def raid_for(node, **volume):
    """Return the kinds of operation that would give the machine this volume."""
    design = SimpleNamespace(hardware=HardwareProfile.model_validate({"raid": {"os": volume}}), physical_devices={})
    return [one.kind for one in operations(design, list(map(Controller.model_validate, node["storage"])))]


@needs_data
def test_a_dell_shows_no_old_image_no_hash_and_no_array(probe):
    node = recorded(probe, "dell-idrac")
    assert (node["health"], node["bios"]["LogicalProc"], node["bios"]["PasswordStatus"]) == (
        "OK",
        "Enabled",
        "Unlocked",
    )
    assert [image["version"] for image in node["firmware"] if image["name"] == "BIOS"] == ["1.8.2"]
    assert [name for name in node["bios"] if "SHA256" in name and "Password" in name] == []
    assert [(one["is_raw"], one["level"]) for one in node["volumes"]] == [(True, None)] * 3
    with pytest.raises(DrydockError, match="no RAID controller"):
        raid_for(node, level=1)
    assert {(drive["protocol"], drive["media"]) for drive in node["drives"]} == {("nvme", "ssd")}
    assert (node["secure_boot_authorities"][0], node["secure_boot_authorities"][2]) == (UEFI_CA, "VMware, Inc.")
    assert [entry["id"] for entry in node["log"]] == ["1024", "1023", "1022", "1021", "1020"]


@needs_data
def test_the_sick_hpe_shows_as_sick_with_the_drive_at_fault(probe):
    node = recorded(probe, "hpe-ilo")
    assert node["health"] == "Critical"
    (finding,) = [one for one in node["findings"] if one["code"] == "health"]
    assert (finding["level"], "Storage: Critical; Drive DA00001C" in finding["message"]) == ("warning", True)
    assert (len(node["bios"]), len(node["drives"]), len(node["firmware"])) == (277, 18, 47)
    assert [(one["level"], one["drives"]) for one in node["volumes"]] == [("RAID1", ["0", "1"])]
    assert "RAID6" in node["storage"][-1]["levels"]
    assert raid_for(node, level=1, drives={"kind": "ssd"}) == []
    assert raid_for(node, level=0) == ["delete", "create"]
    assert (node["secure_boot_authorities"], node["log"][0]["id"]) == (None, "5")


@needs_data
@pytest.mark.parametrize(
    ("vendor", "system_id", "running", "idle", "setting", "drives", "mode", "newest"),
    [
        ("lenovo-xcc", None, ("UEFI", "22J-1.51"), "BMC-Backup", "DevicesandIOPorts_SRIOV", 4, "UserMode", "ENET"),
        ("supermicro", None, ("BMC", "11.01.01"), "Golden_BMC", "SR_IOVSupport_0047", 8, "SetupMode", "[PWR-0001] PS1"),
        ("openbmc-nvidia-gb200", "System_0", ("CX7_0", "28.42.1234"), "", "AssetTagProtection", 9, "SetupMode", "Temp"),
        ("ami-nvidia-dgx", "DGX", ("HostBIOS_0", "01.01.03"), "", "SriovSupport", 0, "UserMode", "Drive Slot/Bay"),
    ],
)
def test_the_other_recordings_read_rightly(probe, vendor, system_id, running, idle, setting, drives, mode, newest):
    node = recorded(probe, vendor, system_id)
    assert running in node["versions"].items()
    assert idle not in node["versions"]
    assert setting in node["bios"]
    assert (node["health"], len(node["drives"]), node["secure_boot_mode"]) == ("OK", drives, mode)
    assert node["log"][0]["message"].startswith(newest)
    if vendor == "lenovo-xcc":
        assert raid_for(node, level=1, drives={"kind": "nvme"}) == ["create"]


def test_secrets_among_the_attributes_are_neither_shown_nor_recorded(probe, tmp_path):
    secrets = {"SHA256SetupPassword": HASH, "Password_0250": "hunter", "AdminPwd": 4711081, "Odd": HASH[::-1]}
    secrets |= {"BootUri": "https://boot:sesame@192.0.2.1/a.efi", "Note": PASSWORD}
    bmc = fit(probe.bmcs["n1"], PasswordStatus="Unlocked", **secrets)
    bmc.documents[f"{SYSTEM}/Bios"]["@Redfish.Settings"] = {"SettingsObject": link(f"{SYSTEM}/Bios/SD")}
    bmc.documents[f"{SYSTEM}/Bios/SD"] = {"Attributes": {"Password_0250": "swordfish", "ProcSMT": "Disabled"}}
    bmc.documents[LOG]["Members"] = [{"Id": "1", "Message": f"Tried {PASSWORD} with {bmc.token}"}]
    result = probe.run("--json", "--summary", "--record", tmp_path / "out")
    node = json.loads(result.stdout)["nodes"]["n1"]
    assert (list(node["bios"]), node["bios_pending"]) == (
        ["ProcSMT", "SerialNumber", "PasswordStatus"],
        {"ProcSMT": "Disabled"},
    )
    everything = result.output + (tmp_path / "out" / "node-1.json").read_text()
    private = (HASH, HASH[::-1], "hunter", "4711081", "sesame", "swordfish", PASSWORD, bmc.token)
    assert [value for value in private if value in everything] == []


def test_parts_that_fail_hang_or_make_no_sense_cost_neither_the_others_nor_the_verdict(probe):
    bmc = fit(probe.bmcs["n1"])
    probe.config = "[redfish_driver]\ntimeout = 2"
    bmc.instead["GET", f"{SYSTEM}/Bios"] = lambda exchange: exchange.reply(500)
    bmc.instead["GET", f"{SYSTEM}/Storage"] = lambda exchange: exchange.hang()
    bmc.documents[LOG]["Members"] = [7, {"Id": 3, "Severity": [], "Message": "\x1b[2J\ud800"}]
    node = probe.nodes("-n", "n1")["n1"]
    assert (node["ready"], node["health"], sorted(node["unread"])) == (True, "OK", ["bios", "storage"])
    assert "HTTP 500" in node["unread"]["bios"]
    assert [entry["message"] for entry in node["log"]] == ["[2J"]
    assert node["firmware"] == [
        {"id": "BIOS", "name": "BIOS", "version": "2.4"},
        {"id": "BMC", "name": "BMC", "version": "7.10.30.5"},
    ]
    assert bmc.sessions == 0


def test_a_long_log_costs_two_pages(probe):
    bmc = fit(probe.bmcs["n1"])
    bmc.documents[LOG] = {"Members": entries(range(50)), "Members@odata.nextLink": f"{LOG}?$skip=50"}
    bmc.documents[LOG]["Members@odata.count"] = 4000
    bmc.documents[f"{LOG}?$skip=3950"] = {"Members": entries(range(3950, 4000))}
    assert [int(entry["id"]) for entry in probe.nodes()["n1"]["log"]] == list(range(3999, 3949, -1))


def test_the_summary_names_what_differs_within_a_model_and_not_what_names_a_machine(probe):
    for bmc, smt, version in zip(probe.bmcs.values(), ("Enabled", "Disabled"), ("1.8.2", "1.9.0"), strict=True):
        fit(bmc, ProcSMT=smt, Same=1)
        path = f"{ROOT}/Inventory/Installed-159-{version}__BIOS.Setup.1-1"
        bmc.documents[ROOT]["UpdateService"] = link(f"{ROOT}/Update")
        bmc.documents[f"{ROOT}/Update"] = {"FirmwareInventory": link(f"{ROOT}/Inventory")}
        bmc.documents |= {f"{ROOT}/Inventory": {"Members": [link(path)]}, path: {"Name": "BIOS", "Version": version}}
    (model,) = json.loads(probe.run("--json", "--summary").stdout)["models"]
    assert {one["name"]: [(two["value"], two["nodes"]) for two in one["values"]] for one in model["differences"]} == {
        "BIOS.Setup.1-1": [("1.8.2", ["n1"]), ("1.9.0", ["n2"])],
        "ProcSMT": [("Enabled", ["n1"]), ("Disabled", ["n2"])],
    }
    assert 'bios ProcSMT\n    "Enabled" on 1: n1' in probe.run("--summary").stdout
    probe.bmcs["n2"].system["Model"] = "R2"
    assert probe.run("--summary").stdout.count("no difference") == 2
