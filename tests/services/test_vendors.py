"""The whole life cycle on each maker's simulated machines, and Ironic's Redfish client against their BMCs."""

import json
import subprocess
import sys
from importlib.resources import files

import pytest
import sushy
import yaml

from drydock.objects.machines import PowerState
from drydock.sim.log import Happening
from drydock.sim.vendors.catalogue import VENDORS
from tests.support.programs import program
from tests.support.site import design_of, errors_of, eventually, named

each_vendor = pytest.mark.parametrize("vendor", VENDORS)


def assert_serving(site):
    for name, machine in site.machines.items():
        eventually(lambda machine=machine: machine.running == "system", f"{name} to run its system")
        assert machine.hostname == name


def assert_erased_and_never_stalled(site):
    for machine in site.machines.values():
        assert all(disk.blank for disk in machine.disks.values())
        assert [entry.detail for entry in machine.log if entry.what is Happening.STALLED] == []


def disks_written(machine):
    return {disk["serial"] for disk in machine.orders[-1]["disks"]}


@each_vendor
def test_the_whole_life_cycle(open_site, vendor):
    """Two machines, so that what they share shows."""
    site = open_site(2, vendor=vendor, post_seconds=0.3)
    site.succeed("verify_nodes")
    site.deploy()
    assert_serving(site)
    for action in ("reboot_nodes", "redeploy_nodes"):
        site.succeed(action, *site.machines)
        assert_serving(site)
    site.succeed("power_off_nodes")
    assert {machine.power for machine in site.machines.values()} == {PowerState.OFF}
    site.succeed("power_on_nodes")
    assert_serving(site)
    site.succeed("destroy_nodes", *site.machines)
    assert_erased_and_never_stalled(site)
    site.deploy()
    assert_serving(site)
    site.stop()
    assert [bmc.sessions for bmc in site.rack.bmcs.values()] == [{}, {}]


@pytest.mark.parametrize("mode", ["bios", None])
def test_the_mix_in_legacy_mode_and_with_no_mode_in_the_design(open_site, mode):
    documents = design_of(len(VENDORS))
    named(documents, "HardwareProfile", "1u-server")["boot_mode"] = mode
    site = open_site(documents, vendor="mixed")
    site.deploy()
    assert_serving(site)
    site.succeed("destroy_nodes", *site.machines)
    assert_erased_and_never_stalled(site)


def test_the_mix_is_installed_from_virtual_media(open_site):
    program("grub-mkrescue")
    site = open_site(len(VENDORS), vendor="mixed")

    def use_media(documents):
        for name in site.machines:
            named(documents, "BaremetalNode", name)["oob"]["virtual_media"] = "true"

    site.edit_design(use_media)
    for machine in site.machines.values():
        machine.load_foreign_system(running=False)  # A blank machine would reach the ramdisk without its CD.
    site.succeed("prepare_nodes")
    site.succeed("deploy_nodes", approve_wipes=list(site.machines))
    assert_serving(site)
    assert [machine.board.images for machine in site.machines.values()] == [{}] * len(VENDORS)
    site.succeed("destroy_nodes", *site.machines)
    assert_erased_and_never_stalled(site)


def test_an_idrac_that_cannot_boot_its_virtual_cd_is_refused_while_the_machine_runs(open_site, monkeypatch):
    program("grub-mkrescue")
    monkeypatch.setattr("drydock.drivers.oob.redfish.quirks.idrac_boots_virtual_cd_as_cd", lambda _: False)
    monkeypatch.setattr("drydock.drivers.oob.redfish.quirks.IDRAC_IMPORT_ACTION", "OemManager.NotOffered")
    site = open_site(1, vendor="dell")
    site.edit_design(lambda documents: named(documents, "BaremetalNode", "n1")["oob"].update(virtual_media="true"))
    site.machines["n1"].load_foreign_system(running=True)
    before = site.counters()
    assert "NotOffered" in errors_of(site.run("prepare_nodes", approve_wipes=["n1"]))[0]
    assert site.counters() == before
    assert site.machines["n1"].power is PowerState.ON


def test_a_bare_name_stays_one_disk_while_the_kernel_renames_it(open_site):
    documents = design_of(len(VENDORS))
    named(documents, "HostProfile", "base")["storage"]["physical_devices"] = {
        "sdb": named(documents, "HostProfile", "base")["storage"]["physical_devices"]["system-disk"],
        "sda": {"keep": True},
    }
    del named(documents, "HostProfile", "worker")["storage"]
    site = open_site(documents, vendor="mixed")
    site.succeed("prepare_nodes")
    for action in ("deploy_nodes", "redeploy_nodes", "destroy_nodes"):
        site.succeed(action, *site.machines)
        for machine in site.machines.values():
            assert disks_written(machine) == {machine.disks["sdb"].serial}


@each_vendor
def test_swapped_bmcs_are_caught_whatever_the_machines_share(open_site, vendor):
    site = open_site(2, vendor=vendor)
    site.deploy()
    before = site.counters()
    site.rack.swap_bmcs("n1", "n2")
    task = site.run("power_off_nodes")
    assert sorted(task["result"]["failures"]) == ["n1", "n2"], errors_of(task)
    assert site.counters() == before


def test_a_node_in_its_self_test_is_taken_over(open_site):
    site = open_site(len(VENDORS), vendor="mixed")
    site.deploy()
    for machine in site.machines.values():
        machine.power_off()
        machine.post_seconds = 600
        machine.power_on()
        machine.post_seconds = 0
    site.succeed("redeploy_nodes", *site.machines)
    assert_serving(site)


def test_the_example_rehearses_on_the_mix(tmp_path):
    example = str(files("drydock.examples") / "two-racks.yaml")
    command = [sys.executable, "-m", "drydock", "rehearse", example, "--vendor=mixed", "--post-seconds=0.2", "--json"]
    ran = subprocess.run(command, capture_output=True, text=True, cwd=tmp_path)
    assert ran.returncode == 0, ran.stderr
    assert "  lenovo: r1n3, r2n3\n" in ran.stderr
    assert len(json.loads(ran.stdout)["tasks"][-1]["result"]["successes"]) == 12


@each_vendor
@pytest.mark.filterwarnings("ignore:Unverified HTTPS request")
def test_sushy_loads_a_cd_and_switches_the_power(open_site, vendor):
    """It was written for the real BMCs, so a quirk that it cannot get past is likely to be invented."""
    site = open_site(1, start=False, vendor=vendor)
    machine, url = site.machines["n1"], f"{site.url}/images/boot.iso"
    machine.load_foreign_system()
    oob = named(yaml.safe_load_all(site.rack.design_path.read_text()), "BaremetalNode", "n1")["oob"]
    auth = sushy.auth.BasicAuth(oob["account"], oob["credential"])
    root = sushy.Sushy(f"https://{site.rack.addresses['n1']}:{oob['port']}", auth=auth, verify=False)
    system = root.get_system(machine.vendor.system_path)
    assert system.secure_boot.enabled is False
    (manager,) = system.managers
    assert manager.firmware_version

    drives = manager.virtual_media.get_members()
    cd = [drive for drive in drives if sushy.VirtualMediaType.CD in drive.media_types][-1]
    cd.insert_media(url)
    eventually(lambda: cd.refresh() or cd.inserted)
    cd.eject_media()
    assert machine.board.images == {}

    mode = sushy.BootSourceOverrideMode.UEFI if vendor in ("supermicro", "ami") else None
    system.set_system_boot_options(sushy.BootSource.PXE, sushy.BootSourceOverrideEnabled.ONCE, mode)
    assert machine.board.take_override() == "Pxe"
    system.reset_system(sushy.ResetType.FORCE_OFF)
    eventually(lambda: machine.power is PowerState.OFF)
