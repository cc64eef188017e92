"""Designs against the BIOS settings and registries that six real BMCs gave."""

import json
from contextlib import closing
from dataclasses import dataclass
from functools import cache
from types import SimpleNamespace

import pytest

from drydock.actions.hardware.bios.pending import foreign_changes
from drydock.actions.hardware.bios.resolution import resolve
from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.objects.hardware.attributes import is_secret
from drydock.objects.hardware.bios_design import shown
from drydock.objects.hardware.settings import Registry, Settings
from drydock.objects.hosts import HardwareProfile
from drydock.objects.site import Bmc
from tests.support.data import DATA, needs_data
from tests.support.loopback import serving
from tests.support.plugins import build_driver

pytestmark = needs_data
DELL, HPE, LENOVO, SUPERMICRO = "dell-idrac", "hpe-ilo", "lenovo-xcc", "supermicro"
AMI, OPENBMC = "ami-nvidia-dgx", "openbmc-nvidia-gb200"
EVERY = (DELL, HPE, LENOVO, SUPERMICRO, AMI, OPENBMC)


@dataclass
class Recorded:
    bmc: Bmc
    settings: Settings
    registry: Registry
    patches: list
    """What the driver sent when it was asked to write an attribute."""


@cache
def recorded(vendor):
    root, patches = DATA / "redfish" / vendor, []
    documents = json.loads((root / "hardware.json").read_text())
    documents |= {f"/{one.parent.relative_to(root)}": json.loads(one.read_text()) for one in root.rglob("index.json")}
    documents = {path.lower().rstrip("/"): body for path, body in documents.items()}

    def answer(exchange):
        if exchange.command == "PATCH":
            patches.append((exchange.path, exchange.json()))
            return exchange.reply(204)
        body = documents.get(exchange.path.lower().rstrip("/")) if exchange.command == "GET" else None
        return exchange.reply(200, body) if body else exchange.reply(404)

    with serving(answer) as port, closing(build_driver(RedfishDriver)) as driver:
        login = {"account": "admin", "credential": "secret", "port": str(port), "use_ssl": "false"}
        system = {AMI: {"system_id": "DGX"}, OPENBMC: {"system_id": "System_0"}}.get(vendor, {})
        bmc = Bmc("redfish", "127.0.0.1", login | system)
        found = Recorded(bmc, driver.read_settings(bmc), driver.read_registry(bmc), patches)
        driver.write_settings(bmc, {"Name": 1}, None)
        return found


def resolved(vendor, **design):
    return resolve(design, recorded(vendor).settings.attributes, recorded(vendor).registry)


@pytest.mark.parametrize("vendor", EVERY)
def test_an_idle_machine_has_nothing_pending_and_its_own_values_are_a_design_that_changes_nothing(vendor):
    machine = recorded(vendor)
    node = SimpleNamespace(hardware=HardwareProfile(), bmc=machine.bmc)
    own = {"secure_boot": None, "installs": False, "own_job_types": ()}
    assert foreign_changes(node, machine.settings, lambda: machine.registry, **own) == []
    assert len(machine.registry) > 200
    design = {
        name: value if isinstance(value, str) else shown(value)
        for name, value in machine.settings.attributes.items()
        if value is not None and not is_secret(name, value)
        if name not in machine.registry or not machine.registry[name].is_write_only
    }
    result = resolved(vendor, **design)
    assert (result.now, result.later, result.faults) == ([], [], [])


def test_a_dells_dependencies_agree_with_what_it_says_is_writable():
    dell, locked = recorded(DELL), []
    for name, value in dell.settings.attributes.items():
        definition = dell.registry[name]
        if not definition.is_read_only and (others := [one for one, _ in definition.choices if one != value]):
            locked += [] if resolved(DELL, **{name: others[0]}).now else [name]
    assert locked == ["OneTimeUefiBootSeqDev"], "the one attribute whose own rule contradicts its flag"


@pytest.mark.parametrize(
    ("vendor", "path", "names_a_time"),
    [
        (DELL, "/redfish/v1/Systems/System.Embedded.1/Bios/Settings", True),
        (HPE, "/redfish/v1/systems/1/bios/settings/", False),
        (LENOVO, "/redfish/v1/Systems/1/Bios/Pending", True),
        (SUPERMICRO, "/redfish/v1/Systems/1/Bios/SD", False),
        (AMI, "/redfish/v1/Systems/DGX/Bios/SD", False),
        (OPENBMC, "/redfish/v1/Systems/System_0/Bios/Settings", False),
    ],
)
def test_a_write_follows_the_link_and_names_a_time_only_where_one_is_offered(vendor, path, names_a_time):
    time = {"@Redfish.SettingsApplyTime": {"ApplyTime": "OnReset"}} if names_a_time else {}
    assert recorded(vendor).patches == [(path, {"Attributes": {"Name": 1}} | time)]


@pytest.mark.parametrize(
    ("vendor", "design", "values"),
    [
        (DELL, {"smt": "off", "sriov": "off", "virtualisation": "on"}, ["Disabled", "Disabled", "Enabled"]),
        (HPE, {"smt": "off", "SR-IOV": "false"}, ["Disabled"] * 2),
        (LENOVO, dict.fromkeys(("smt", "sriov", "virtualization", "iommu"), "off"), ["Disabled"] * 4),
        (SUPERMICRO, {"smt": "off", "sriov": "off", "iommu": "on"}, ["Disable", "Disabled", "Enable"]),
        (AMI, {"smt": "off", "sriov": "off", "iommu": "off"}, ["Disabled", "Disable", "Disabled", "Disable"]),
        (DELL, {"NumLock": "off", "AssetTag": "on", "BootMode": "UEFI"}, ["Off", "on", "Uefi"]),
        (DELL, {"AssetTag": "0123"}, ["0123"]),
        (SUPERMICRO, {"Hyper_Threading_ALL__F27F": "1", "QuietBoot_002D": "off"}, ["Disable", False]),
        (AMI, {"AcpiSpcrBaudRate": "9600", "ConsoleRedirectionEnable0": "no"}, ["9600", False]),
        (OPENBMC, {"MemoryTestBitFadeDelay": "010", "MemoryTestBitFadePattern": "0xff"}, [10, 255]),
    ],
)
def test_a_value_gets_the_type_and_the_spelling_of_the_machine(vendor, design, values):
    result = resolved(vendor, **design)
    assert result.faults == []
    assert [(type(one), one) for one in result.wanted.values()] == [(type(one), one) for one in values]


@pytest.mark.parametrize(
    ("vendor", "design", "words"),
    [
        (DELL, {"LogicalProcs": "off"}, "did you mean 'LogicalProc'?"),
        (DELL, {"SysProfile": "PerfOptimised"}, "did you mean 'PerfOptimized'?"),
        (DELL, {"SystemModelName": "x"}, "is read-only"),
        (DELL, {"ProcCStates": "on"}, "read-only while SysProfile is not Custom"),
        (DELL, {"SysProfile": "PerfPerWattOptimizedOs", "ProcCStates": "off"}, "is always Enabled while SysProfile"),
        (DELL, {"iommu": "on"}, "Use the vendor's own name"),
        (DELL, {"smt": "on", "LogicalProc": "Disabled"}, "different values"),
        (DELL, {"SetupPassword": "on"}, "cannot be read back"),
        (HPE, {"SecureBootStatus": "on"}, "did you mean the profile's secure_boot?"),
        (HPE, {"ServerName": "x" * 29}, "from 0 to 28 characters"),
        (HPE, {"VirtualInstallDisk": "on"}, "does not offer it"),
        (SUPERMICRO, {"SR_IOVSupport": "on"}, "did you mean 'SR_IOVSupport_0047'?"),
        (SUPERMICRO, {"QuietBoot_002D": "2"}, "is on or off"),
        (OPENBMC, {"MemoryTestBitFadeDelay": "on"}, "is a whole number, at least 0"),
    ],
)
def test_a_mistake_is_named_with_its_remedy(vendor, design, words):
    (fault,) = resolved(vendor, **design).faults
    assert words in fault


def test_a_setting_that_another_unlocks_waits_for_a_second_pass():
    result = resolved(DELL, SysProfile="Custom", ProcCStates="on")
    assert (result.now, result.later, result.faults) == (["SysProfile"], ["ProcCStates"], [])
