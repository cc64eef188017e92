import pytest

from drydock.objects.machines import Inventory, PowerState
from drydock.sim.faults import Fault
from drydock.sim.hardware import make_up
from drydock.sim.machine import SimulatedMachine
from tests.support.plugins import eventually


@pytest.fixture
def machine(example, service):
    made = SimulatedMachine(make_up(example.site, example.site.nodes["r1n3"]), service.url)
    yield made
    made.halt()


def install_order(machine, service, **changes):
    signals = {"url": f"{service.url}/api/v1.0/bootactions/", "key": "ab12", "actions": [{"id": "A1", "name": "a"}]}
    disks = [machine.disks["sda"].model_dump()]
    return {"kind": "install", "hostname": "r1n3", "image": service.image, "disks": disks, "signals": signals} | changes


def restart(machine, from_network=False):
    machine.power_off()
    if from_network:
        machine.boot_override |= {"BootSourceOverrideTarget": "Pxe", "BootSourceOverrideEnabled": "Once"}
    machine.power_on()


def blank_disks(machine):
    return [name for name, disk in machine.disks.items() if disk.blank]


def test_a_machine_is_installed_boots_once_and_is_erased(machine, service):
    assert (machine.power, blank_disks(machine)) == (PowerState.OFF, ["sda", "sdb"])
    service.order = install_order(machine, service)
    machine.power_on()
    eventually(lambda: service.said("done"))
    assert Inventory.model_validate(service.inventories[0]) == machine.hardware
    assert (machine.running, machine.hostname, blank_disks(machine)) == ("ramdisk", "r1n3", ["sdb"])

    restart(machine)
    assert eventually(lambda: service.signals) == [("A1", "ab12", "Success")]
    assert service.said("booted")
    assert (machine.running, len(service.tokens), len(service.boot_queries)) == ("system", 1, 1)

    service.order = {"kind": "erase", "disks": service.order["disks"]}
    restart(machine, from_network=True)
    eventually(lambda: machine.erases)
    assert (machine.hostname, blank_disks(machine)) == (None, ["sda", "sdb"])
    assert (machine.boots, machine.power_changes, machine.installs) == (3, 5, 1)
    assert machine.boot_override["BootSourceOverrideEnabled"] == "Disabled"


def test_a_script_without_a_kernel_means_the_disk(machine, service):
    service.script = "#!ipxe\necho no kernel for you\nexit\n"
    machine.load_foreign_system(running=False)
    restart(machine, from_network=True)
    eventually(lambda: machine.running == "system")
    assert (len(service.boot_queries), service.inventories, blank_disks(machine)) == (1, [], [])


def test_a_power_cut_ends_the_install_and_leaves_no_system(machine, service):
    machine.install_seconds = 600
    service.order = install_order(machine, service)
    machine.power_on()
    eventually(lambda: machine.installs)
    service.order = {}
    restart(machine)
    eventually(lambda: len(service.inventories) == 2)
    assert [disk["blank"] for disk in service.inventories[1]["disks"]] == [False, True]
    assert (machine.hostname, service.said("done")) == (None, None)


def test_an_order_for_another_disk_writes_nothing(machine, service):
    service.order = install_order(machine, service, disks=[machine.disks["sda"].model_dump() | {"serial": "other"}])
    machine.power_on()
    assert "sda" in eventually(lambda: service.said("failed"))
    assert (machine.installs, blank_disks(machine)) == (0, ["sda", "sdb"])


def test_a_corrupt_image_fails_the_install(machine, service):
    service.order = install_order(machine, service, image=service.image | {"sha256": "0" * 64})
    machine.power_on()
    assert "SHA-256" in eventually(lambda: service.said("failed"))
    assert machine.hostname is None


def test_the_install_can_be_made_to_fail(machine, service):
    machine.faults.add(Fault.INSTALL_FAILS)
    service.order = install_order(machine, service)
    machine.power_on()
    assert "simulated fault" in eventually(lambda: service.said("failed"))


def test_a_boot_action_can_be_made_to_fail(machine, service):
    machine.faults.add(Fault.BOOT_ACTION_FAILS)
    service.order = install_order(machine, service)
    machine.power_on()
    eventually(lambda: service.said("done"))
    restart(machine)
    assert eventually(lambda: service.signals) == [("A1", "ab12", "Failure")]


def test_a_machine_that_never_boots_does_once_it_is_mended(machine, service):
    machine.faults.add(Fault.NEVER_BOOTS)
    machine.power_on()
    machine.faults.clear()
    restart(machine)
    eventually(lambda: service.inventories)
    assert (machine.boots, len(service.boot_queries)) == (2, 1)
