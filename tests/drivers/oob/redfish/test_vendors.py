"""Six real BMCs' recorded documents. The recordings show no writes, so these tests check what is sent."""

from dataclasses import dataclass

import pytest

from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootDevice, PowerState
from tests.support.data import needs_data

ISO = "http://192.0.2.1/boot.iso"


@dataclass
class Vendor:
    name: str
    system: str
    serial: str | None
    macs: int
    slot: str | None
    settings: str = ""
    has_baseboard: bool = False
    disk: tuple[str, str] = ("Hdd", "Continuous")
    names_mode: bool = False
    cd: str = "Cd"

    @property
    def path(self):
        return f"/redfish/v1/Systems/{self.system}"


VENDORS = [
    Vendor("dell-idrac", "System.Embedded.1", "SN00011", 5, "Systems/System.Embedded.1/VirtualMedia/1"),
    Vendor("hpe-ilo", "1", "SN00000022", 7, "Managers/1/VirtualMedia/2"),
    Vendor("lenovo-xcc", "1", "SN000031", 4, "Systems/1/VirtualMedia/EXT1", disk=("None", "Disabled"), names_mode=True),
    Vendor(
        "supermicro", "1", "SN0000000000041", 11, "Managers/1/VirtualMedia/VirtualMedia1", cd="UsbCd", names_mode=True
    ),
    Vendor("openbmc-nvidia-gb200", "System_0", None, 0, "Managers/BMC_0/VirtualMedia/USB2", "/Settings", True),
    Vendor("ami-nvidia-dgx", "DGX", "0000000000066", 5, None, "/SD", True, names_mode=True),
]
pytestmark = [needs_data, pytest.mark.parametrize("vendor", VENDORS, ids=lambda vendor: vendor.name)]


@pytest.fixture
def server(start_bmc, vendor):
    return start_bmc(vendor.name)


@pytest.fixture
def bmc(server, vendor):
    return server.bmc(system_id=vendor.system) if vendor.has_baseboard else server.bmc()


def override(vendor, target, duration):
    mode = {"BootSourceOverrideMode": "UEFI"} if vendor.names_mode else {}
    return {"Boot": {"BootSourceOverrideTarget": target, "BootSourceOverrideEnabled": duration, **mode}}


def test_identity(driver, server, bmc, vendor):
    identity = driver.identify(bmc)
    assert identity.uuid == server.documents[vendor.path]["UUID"].lower()
    assert identity.serial == vendor.serial
    assert len(identity.macs) == vendor.macs


def test_power(driver, server, bmc, vendor):
    for state in (PowerState.ON, PowerState.OFF, PowerState.ON):
        driver.set_power(bmc, state)
        assert driver.power_state(bmc) is state
    target = f"{vendor.path}/Actions/ComputerSystem.Reset"
    assert server.accepted == [(target, {"ResetType": "ForceOff"}), (target, {"ResetType": "On"})]


@pytest.mark.parametrize("mode", ["uefi", None])
def test_boot_device(driver, server, bmc, vendor, mode):
    driver.set_boot_device(bmc, BootDevice.NETWORK, mode)
    driver.set_boot_device(bmc, BootDevice.DISK, mode)
    path = vendor.path + vendor.settings
    assert server.accepted == [(path, override(vendor, "Pxe", "Once")), (path, override(vendor, *vendor.disk))]


def test_virtual_media(driver, server, bmc, vendor):
    driver.eject_image(bmc)
    assert server.accepted == []
    if vendor.slot is None:
        with pytest.raises(DrydockError, match="no virtual CD"):
            driver.boot_from_image(bmc, ISO, "uefi")
        return
    for _ in range(2):
        driver.boot_from_image(bmc, ISO, "uefi")
    slot = server.documents[f"/redfish/v1/{vendor.slot}"]
    assert (slot["Image"], slot["Inserted"]) == (ISO, True)
    assert [body for _, body in server.accepted[1:]] == [override(vendor, vendor.cd, "Once")] * 2
    driver.eject_image(bmc)
    assert not slot["Inserted"]
