"""Which loaders a machine is offered, and what is found before its power or its disks are touched."""

import pytest

from drydock.agent import link
from drydock.drivers.node.netboot.images.store import SHIM
from drydock.objects.hardware.reading import SecureBoot
from drydock.sim.components.loaders import THIRD_PARTY_CA, WINDOWS_CA, made_up_loader
from drydock.sim.faults import Fault
from tests.support.bios import design_hardware, failure_of
from tests.support.site import eventually


def boot_dir(site):
    return site.state_dir / "netboot"


def script_for(site, name):
    return boot_dir(site) / "tftp/grub/macs" / site.machines[name].hardware.boot_mac


@pytest.mark.slow
def test_only_a_machine_with_secure_boot_gets_shim_and_only_while_it_is_expected(open_site):
    site = open_site(2)
    site.succeed("prepare_site")
    site.machines["n1"].faults.add(Fault.SECURE_BOOT)
    site.deploy()
    assert [machine.orders[-1].get("secure_boot") for machine in site.machines.values()] == [True, None]
    named = {path.name for path in (boot_dir(site) / "signed-hosts").glob("[!.]*")}
    assert named == {nic.mac for nic in site.machines["n1"].hardware.nics}
    assert not script_for(site, "n1").exists()

    site.machines["n1"].faults.add(Fault.NEVER_BOOTS)
    task_id = site.post("inspect_nodes", "n1")
    eventually(script_for(site, "n1").exists)
    assert "drydock.url=http://" in script_for(site, "n1").read_text()
    assert (boot_dir(site) / "tftp/shimx64.efi").read_bytes()[:2] == b"MZ"
    site.request("POST", f"/tasks/{task_id}/cancel")
    eventually(lambda: not script_for(site, "n1").exists())


@pytest.mark.slow
def test_a_machine_that_would_refuse_the_ramdisk_is_not_powered_on(open_site):
    site = open_site(2)
    site.succeed("prepare_site")
    machine, shim = site.machines["n1"], site.rack.design_path.parent / "images" / SHIM
    conf = boot_dir(site) / "dnsmasq.conf"

    def refusal():
        return failure_of(site.run("prepare_nodes", "n1"), "n1")

    machine.faults |= {Fault.SECURE_BOOT, Fault.NO_THIRD_PARTY_CA}
    assert f"its firmware does not trust {THIRD_PARTY_CA}" in refusal()
    machine.faults.remove(Fault.NO_THIRD_PARTY_CA)
    conf.write_text("dhcp-boot=snponly.efi\n")
    assert "run prepare_site" in refusal()
    shim.unlink()
    assert "the ramdisk has none: rebuild it" in refusal()
    assert machine.boots == 0

    # Neither a machine with Secure Boot off nor a site that signs its own iPXE needs shim.
    (conf.parent / "tftp/snponly.efi").write_bytes(made_up_loader(["The site's own CA"]))
    site.succeed("prepare_nodes")
    assert not list((conf.parent / "signed-hosts").glob("[!.]*"))


@pytest.mark.slow
def test_a_system_that_could_not_start_under_the_designs_secure_boot_is_not_written(open_site, monkeypatch):
    site = open_site(1)
    site.deploy()
    machine = site.machines["n1"]
    design_hardware(site, secure_boot=True)
    machine.faults.add(Fault.NO_THIRD_PARTY_CA)
    assert "which the firmware's db lacks" in failure_of(site.run("redeploy_nodes", "n1"), "n1")
    machine.faults.clear()
    monkeypatch.setattr(link.Link, "hello", lambda self, found, _: self._call("/agent/hello", {"inventory": found}))
    assert "the ramdisk is too old" in failure_of(site.run("redeploy_nodes", "n1"), "n1")
    assert (machine.installs, site.state_of("n1")) == (1, "Deployed")


@pytest.mark.parametrize(
    ("listed", "verdict"),
    [
        ((WINDOWS_CA, THIRD_PARTY_CA.upper()), True),
        ((WINDOWS_CA, "VMware, Inc."), False),
        ((WINDOWS_CA, "Microsoft Corporation"), None),
        (("StdSecbootpolicy.3",), None),
        ((), None),
        (None, None),
    ],
)
def test_only_a_list_of_real_names_shows_distrust(listed, verdict):
    assert SecureBoot(authorities=listed).trusts_one_of([THIRD_PARTY_CA]) is verdict
