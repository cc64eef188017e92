"""The ipmi driver's own rules, with the real ipmitool against ipmi_sim."""

import pytest

from drydock.drivers.oob import ipmi
from drydock.drivers.oob.ipmi import IpmiDriver
from drydock.drivers.programs import run_program
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootDevice, PowerState
from tests.support.bmc_emulators import changed, ipmi_sim
from tests.support.plugins import build_driver

SUPERMICRO = 10876


def test_an_operator_may_do_all_that_an_install_needs_and_a_user_may_only_look(tmp_path):
    driver = build_driver(IpmiDriver)
    with ipmi_sim(tmp_path) as emulator:
        viewer = changed(emulator.bmc, account="viewer", privilege_level="USER")
        assert driver.identify(viewer) == emulator.identity
        with pytest.raises(DrydockError, match=r"Insufficient privilege level.*USER.*oob\.privilege_level"):
            driver.set_power(viewer, PowerState.ON)
        assert not emulator.is_on()

        operator = changed(emulator.bmc, account="operator", privilege_level="OPERATOR")
        driver.set_boot_device(operator, BootDevice.NETWORK, "uefi")
        driver.set_power(operator, PowerState.ON)
        assert emulator.boots_from() == "network"
        assert emulator.is_on()


def test_a_supermicro_is_known_by_its_device_id_and_gets_the_standard_selector_if_it_refuses_its_own(
    tmp_path, monkeypatch
):
    sent = []
    monkeypatch.setattr(ipmi, "run_program", lambda command, *more: sent.append(command) or run_program(command, *more))
    with ipmi_sim(tmp_path, SUPERMICRO) as emulator:
        driver = build_driver(IpmiDriver)
        driver.set_boot_device(emulator.bmc, BootDevice.NETWORK, "uefi")
        driver.set_boot_device(emulator.bmc, BootDevice.DISK, "uefi")
        assert [command[-4] for command in sent[-2:]] == ["0x24", "0x08"]
        assert emulator.boots_from() == "disk"
