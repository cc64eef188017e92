import pytest

from drydock.cli.design import load_design
from drydock.objects.errors import DrydockError
from drydock.objects.machines import BootDevice, PowerState
from drydock.sim.log import Happening
from tests.support.plugins import eventually


@pytest.fixture
def bmcs(rack):
    """As the design gives them."""
    return {name: node.bmc for name, node in load_design(str(rack.design_path)).site.nodes.items()}


def logged(machine, what):
    return [entry for entry in machine.log if entry.what is what]


@pytest.mark.parametrize(("reports_changing", "reading"), [(False, PowerState.ON), (True, PowerState.CHANGING)])
def test_a_slow_bmc_accepts_a_reset_and_leaves_the_power_for_now(rack, redfish, bmcs, reports_changing, reading):
    rack.machines["r1n1"].load_foreign_system()
    rack.bmcs["r1n1"].lag_seconds, rack.bmcs["r1n1"].reports_changing = 600, reports_changing
    redfish.set_power(bmcs["r1n1"], PowerState.OFF)
    assert redfish.power_state(bmcs["r1n1"]) is reading
    assert rack.bmcs["r1n1"].is_switching
    assert rack.machines["r1n1"].running == "system"


def test_a_slow_bmc_switches_without_being_asked_again(rack, redfish, bmcs):
    rack.machines["r1n1"].load_foreign_system()
    rack.bmcs["r1n1"].lag_seconds = 0.05
    redfish.set_power(bmcs["r1n1"], PowerState.OFF)
    (done,) = eventually(lambda: logged(rack.machines["r1n1"], Happening.RESET_DONE))
    assert done.power is PowerState.OFF


def test_a_quick_reset_does_not_overtake_a_slow_one(rack, redfish, bmcs):
    rack.machines["r1n1"].load_foreign_system()
    for rack.bmcs["r1n1"].lag_seconds in (600, 0):
        redfish.set_power(bmcs["r1n1"], PowerState.OFF)
    assert rack.bmcs["r1n1"].resets == ["ForceOff", "ForceOff"]
    assert rack.machines["r1n1"].power is PowerState.ON


def test_after_a_swap_an_address_leads_to_the_other_machine(rack, redfish, bmcs):
    own, other = rack.machines["r1n1"], rack.machines["r1n2"]
    assert redfish.identify(bmcs["r1n1"]) == own.hardware.identity
    rack.swap_bmcs("r1n1", "r1n2")
    redfish.set_boot_device(bmcs["r1n1"], BootDevice.NETWORK, None)
    assert logged(own, Happening.BOOT_DEVICE_SET) == []
    assert [entry.what for entry in other.log[1:]] == ["BMC moved", "BMC first read", "boot device set"]
    assert other.log[-1].address == rack.addresses["r1n1"]
    rack.swap_bmcs("r1n1", "r1n2")
    assert redfish.identify(bmcs["r1n1"]) == own.hardware.identity


@pytest.mark.parametrize(("blank", "content"), [(True, "blank"), (False, "foreign")])
def test_a_replaced_disk_is_another_disk_and_takes_the_system_with_it(rack, blank, content):
    machine = rack.machines["r1n3"]
    machine.load_foreign_system()
    old = machine.disks["sda"]
    machine.replace_disk("sda", blank)
    new = machine.disks["sda"]
    assert new.serial != old.serial
    assert new.wwn != old.wwn
    assert machine.hostname is None
    assert machine.running == "firmware"
    assert machine.log[-1].disks == {new.serial: content, machine.disks["sdb"].serial: "foreign"}


def test_only_a_disk_that_is_there_can_be_replaced(rack):
    with pytest.raises(DrydockError, match="no disk 'sdz': choose from sda, sdb"):
        rack.machines["r1n3"].replace_disk("sdz")


def test_the_log_says_whose_data_each_disk_holds(rack, service):
    machine = rack.machines["r1n3"]
    machine.load_foreign_system(running=False)
    disks = [machine.disks["sda"].model_dump()]
    service.order = {"kind": "install", "hostname": "r1n3", "image": service.image, "disks": disks}
    machine.boot_override |= {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}
    machine.power_on()
    eventually(lambda: service.said("done"))
    assert [(entry.what, *entry.disks.values()) for entry in machine.log] == [
        ("made", "blank", "blank"),
        ("installed by hand", "foreign", "foreign"),
        ("powered on", "foreign", "foreign"),
        ("booted", "foreign", "foreign"),
        ("write asked", "foreign", "foreign"),
        ("install begun", "drydock", "foreign"),
        ("install done", "drydock", "foreign"),
    ]
