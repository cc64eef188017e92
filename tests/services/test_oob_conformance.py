"""What every OOB driver must do, against sushy-tools, ipmi_sim and libvirt."""

from contextlib import closing

import pytest

from drydock.drivers.oob.interface import VirtualMedia
from drydock.drivers.oob.survey import Survey
from drydock.net.limits import time_limit
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.findings import errors_in
from drydock.objects.machines import BootDevice, PowerState
from tests.support.bmc_emulators import changed, ipmi_sim, libvirtd, sushy_tools
from tests.support.loopback import serving
from tests.support.plugins import build_driver, eventually


@pytest.fixture(scope="module", params=[sushy_tools, ipmi_sim, libvirtd])
def emulator(request, tmp_path_factory):
    with request.param(tmp_path_factory.mktemp("bmc")) as started:
        yield started


@pytest.fixture
def driver(emulator):
    with closing(build_driver(emulator.driver_class)) as built:
        yield built


def test_it_identifies_the_machine(driver, emulator):
    assert driver.identify(emulator.bmc) == emulator.identity


def test_power_follows_and_asking_twice_is_harmless(driver, emulator):
    for state in (PowerState.OFF, PowerState.ON, PowerState.OFF):
        driver.set_power(emulator.bmc, state)
        eventually(lambda state=state: driver.power_state(emulator.bmc) is state, 60)
        driver.set_power(emulator.bmc, state)
        assert emulator.is_on() == (state is PowerState.ON)


def test_a_request_to_shut_down_is_taken_and_the_power_can_be_cut_after_it(driver, emulator):
    driver.request_shutdown(emulator.bmc)
    assert not emulator.is_on()
    driver.set_power(emulator.bmc, PowerState.ON)
    eventually(emulator.is_on, 60)
    driver.request_shutdown(emulator.bmc)
    driver.set_power(emulator.bmc, PowerState.OFF)
    eventually(lambda: not emulator.is_on(), 60)


@pytest.mark.parametrize("mode", [None, "bios"])
def test_the_boot_device_follows_and_the_power_does_not(driver, emulator, mode):
    for device in (BootDevice.NETWORK, BootDevice.NETWORK, BootDevice.DISK):
        driver.set_boot_device(emulator.bmc, device, mode)
        assert emulator.boots_from() == device
    assert not emulator.is_on()


def test_wrong_settings_fail_for_good_and_change_nothing(driver, emulator):
    with pytest.raises(DrydockError, match=r"authentication failed|absent"):
        driver.set_power(changed(emulator.bmc, **emulator.wrong), PowerState.ON)
    assert not emulator.is_on()


def test_silence_is_a_passing_fault_within_the_time_limit(driver, emulator):
    with time_limit(0.5), pytest.raises(TransientError, match=r"in time|timed out"):
        driver.identify(emulator.silent)


def test_virtual_media(tmp_path):
    fetched = []
    with (
        sushy_tools(tmp_path) as emulator,
        serving(lambda exchange: fetched.append(exchange.path) or exchange.reply(200, "an ISO")) as port,
        closing(build_driver(emulator.driver_class)) as driver,
    ):
        assert isinstance(driver, VirtualMedia)
        for _ in range(2):
            driver.eject_image(emulator.bmc)
            driver.boot_from_image(emulator.bmc, f"http://127.0.0.1:{port}/boot.iso", "uefi")
            driver.boot_from_image(emulator.bmc, f"http://127.0.0.1:{port}/boot.iso", "uefi")
        assert (fetched, emulator.boots_from()) == (["/boot.iso"] * 2, "cd")


def test_a_survey_describes_the_machine_and_leaves_it_as_it_is(driver, emulator):
    driver.set_boot_device(emulator.bmc, BootDevice.DISK, None)
    was_on = emulator.is_on()
    driver.survey(emulator.bmc, survey := Survey())
    assert survey.identity == emulator.identity
    assert survey.is_logged_in
    assert survey.vendor
    assert errors_in(survey.findings) == []
    assert (survey.power is PowerState.ON) == was_on
    assert emulator.is_on() == was_on
    assert emulator.boots_from() == "disk"
