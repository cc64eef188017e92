import re
import subprocess

import pytest

from drydock.drivers.oob.manual import ManualDriver
from drydock.objects.errors import TransientError
from drydock.objects.machines import BootDevice, PowerState
from drydock.objects.site import Bmc
from tests.support.plugins import build_driver


def instruction(call, *arguments):
    with pytest.raises(TransientError) as caught:
        call(*arguments)
    return str(caught.value)


def obey(words):
    subprocess.run(["sh", "-c", re.search("`(.*?)`", words)[1]], check=True)


@pytest.mark.parametrize("name", ["n1", "../it's n1"])
def test_it_waits_until_the_operator_has_done_as_told(tmp_path, name):
    state_dir = tmp_path / "the state"
    state_dir.mkdir()
    driver, bmc = build_driver(ManualDriver, state_dir=state_dir), Bmc("manual", None, {"system_id": name})
    obey(instruction(driver.power_state, bmc))
    driver.set_boot_device(bmc, BootDevice.NETWORK, "uefi")
    words = instruction(driver.set_power, bmc, PowerState.ON)
    assert f"power {name} on by hand and boot it from the network in uefi mode" in words
    assert driver.power_state(bmc) is PowerState.OFF
    obey(words)
    driver.set_power(bmc, PowerState.ON)
    assert build_driver(ManualDriver, state_dir=state_dir).power_state(bmc) is PowerState.ON
    assert [path.name for path in state_dir.iterdir()] == ["manual"]
