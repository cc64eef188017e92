"""The ways to the ramdisk's kernel, on firmware that enforces Secure Boot. Each boot ends when the kernel starts."""

import sys
from contextlib import ExitStack

import pytest

from drydock.drivers.node.netboot.boot_config import write_boot_config
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.media import make_cd
from drydock.drivers.node.netboot.secure_boot.cd import add_signed_loaders
from drydock.drivers.node.netboot.secure_boot.tftp import SignedPxe
from drydock.lab.guests import Guest
from drydock.lab.hardware import Hardware
from drydock.lab.network import PXE_PREFIX, lab_network
from drydock.lab.processes import Program
from tests.support.hardware import site_with
from tests.support.lab_operator import wait_until

KERNEL_STARTS = "EFI stub: UEFI Secure Boot is enabled"


@pytest.fixture
def guest(tmp_path):
    leases = {"type": "dhcp", "start": f"{PXE_PREFIX}.100", "end": f"{PXE_PREFIX}.200"}
    site, _ = site_with(networks={"oam": {"cidr": f"{PXE_PREFIX}.0/24", "ranges": [leases]}})
    write_boot_config(site, tmp_path / "boot", f"http://{PXE_PREFIX}.1:9001")
    (conf := tmp_path / "drydock.conf").write_text(f"[netboot]\nboot_dir = {tmp_path / 'boot'}\n")
    with lab_network(), ExitStack() as stack:
        guest = Guest(Hardware(1, boot_mode="uefi", secure_boot=True), tmp_path / "guest", "tcg")
        guest.first_device = "network"
        dnsmasq = Program([sys.executable, "-m", "drydock", "dnsmasq", "--config-file", conf], tmp_path / "dnsmasq.log")
        stack.callback(dnsmasq.stop)
        stack.callback(guest.power_off)
        dnsmasq.start()
        wait_until(lambda: "TFTP root" in (tmp_path / "dnsmasq.log").read_text(), "dnsmasq to start")
        yield guest


def boot(guest):
    """Return what the console showed."""
    guest.console.write_text("")
    guest.power_on()
    ends = (KERNEL_STARTS, "BdsDxe: failed to load", "Minimal BASH-like")

    def has_ended():
        whole_lines = guest.console.read_text(errors="replace").rpartition("\n")[0]
        return any(end in whole_lines for end in ends)

    wait_until(has_ended, "the boot to end")
    guest.power_off()
    print(shown := guest.console.read_text(errors="replace"))
    return shown


def test_only_the_signed_loaders_reach_the_kernel(images, guest, tmp_path):
    pxe, log = SignedPxe(tmp_path / "boot", images.directory), tmp_path / "dnsmasq.log"
    (own := ImageStore(tmp_path / "images")).directory.mkdir()
    (own.directory / "ramdisk").symlink_to(images.directory / "ramdisk")
    make_cd(own, "cd.iso", ["console=ttyS0"])

    pxe.offer("node1", guest.hardware.macs, ["console=ttyS0"])
    pxe.withdraw("node1")
    shown = boot(guest)
    assert "snponly.efi to" in log.read_text()
    assert "Access Denied" in shown, "iPXE is not signed"

    guest.cdrom, guest.first_device = own.directory / "cd.iso", "cdrom"
    assert KERNEL_STARTS in boot(guest)

    guest.first_device = "network"
    pxe.offer("node1", guest.hardware.macs, ["console=ttyS0"])
    assert KERNEL_STARTS in boot(guest)
    assert "ramdisk/initrd to" in log.read_text()

    # A site's own DHCP server gives shim to machines that nobody expects, too. This disk's loaders lead to the CD.
    (tmp_path / "boot/tftp/grub/macs" / guest.hardware.macs[0]).unlink()
    add_signed_loaders(tmp_path, images.directory)
    (tmp_path / "efi.img").replace(guest.disk("system"))
    shown = boot(guest)
    assert KERNEL_STARTS in shown
    assert shown.count("BdsDxe: starting") == 1, "GRUB starts the disk's loader, and does not return to the firmware"
