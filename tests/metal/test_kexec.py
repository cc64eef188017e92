"""From blank to running with one start of the firmware."""

from drydock.lab.hardware import Disk, Hardware
from drydock.objects.sizes import GIB
from tests.support.lab_operator import wait_until

DISKS = (Disk("system", 32 * GIB, "nvme"),)


def test_one_start_inspects_installs_and_runs_the_system_and_its_loader_then_boots_the_same(start_lab):
    netboot = "lldp_seconds = 20\nkeep_ramdisk_minutes = 60\nkexec = true\nkexec_seconds = 900"
    operator = start_lab(Hardware(1, boot_mode="uefi", disks=DISKS), netboot)
    guest = operator.guest

    operator.run("prepare_site", "prepare_nodes")
    assert guest.is_on
    boots = guest.boots
    operator.run("deploy_nodes")
    assert (guest.boots, operator.get("nodes/node1")["state"]) == (boots, "Deployed")
    assert operator.ssh("systemctl --failed --no-legend") == ""
    jumped = operator.ssh("cat /proc/cmdline").split()
    # Only GRUB adds this.
    assert not any(word.startswith("BOOT_IMAGE=") for word in jumped)

    operator.run("reboot_nodes")
    wait_until(lambda: "BOOT_IMAGE=" in operator.try_ssh("cat /proc/cmdline").stdout, "GRUB to start the system")
    assert operator.ssh("cat /proc/cmdline").split()[1:] == jumped


def test_a_machine_that_waits_in_vain_powers_itself_off(start_lab):
    operator = start_lab(Hardware(1, disks=DISKS), "lldp_seconds = 0\nkeep_ramdisk_minutes = 0.5")
    operator.run("prepare_site", "prepare_nodes")
    assert operator.guest.is_on
    wait_until(lambda: not operator.guest.is_on, "the ramdisk to power the guest off")
