"""What the ipmi and libvirt drivers hand to their programs. tests/services runs the real ones."""

from uuid import UUID

import pytest

from drydock.drivers.oob.ipmi import IpmiDriver
from drydock.drivers.oob.libvirt import LibvirtDriver
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, PowerState
from drydock.objects.site import Bmc
from tests.support.plugins import build_driver

IPMI = Bmc("ipmi", "192.0.2.1", {"account": "root", "credential": "s3cret $x"})
MACHINE = UUID("12345678-9abc-4def-8123-456789abcdef")


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Leaves only a recording script on the PATH. Returns a function that gives the command lines so far."""
    monkeypatch.setenv("PATH", str(tmp_path))
    log = tmp_path / "log"
    log.touch()

    def install(name, script):
        (tmp_path / name).write_text(f'#!/bin/sh\necho "$*" >> "{log}"\n{script}\n')
        (tmp_path / name).chmod(0o700)
        return lambda: log.read_text().splitlines()

    return install


def test_the_password_is_on_no_command_line(program):
    calls = program("ipmitool", '[ "$IPMI_PASSWORD" = \'s3cret $x\' ] && echo "Chassis Power is on"')
    assert build_driver(IpmiDriver).power_state(IPMI) is PowerState.ON
    assert "s3cret" not in calls()[0]


@pytest.mark.parametrize(
    ("device", "mode", "flags"),
    [
        (BootDevice.NETWORK, "bios", "0x80 0x04"),
        (BootDevice.NETWORK, "uefi", "0xa0 0x04"),
        (BootDevice.DISK, "bios", "0xc0 0x08"),
        (BootDevice.DISK, None, "0xe0 0x08"),
    ],
)
def test_boot_flags(program, device, mode, flags):
    calls = program("ipmitool", "echo ' 01 05 20 00 00 00 00'")
    build_driver(IpmiDriver).set_boot_device(IPMI, device, mode)
    assert calls()[-1].endswith(f"raw 0x00 0x08 0x05 {flags} 0x00 0x00 0x00")


@pytest.mark.parametrize("guid", [MACHINE.bytes_le, MACHINE.bytes, MACHINE.bytes[::-1]])
def test_a_guid_is_read_in_any_of_the_three_byte_orders(program, guid):
    program("ipmitool", f"echo ' {guid.hex(' ')}'")
    assert not build_driver(IpmiDriver).identify(IPMI).keys.isdisjoint(Identity.of(str(MACHINE)).keys)


def test_an_identity_is_empty_if_the_bmc_has_none_but_not_if_it_is_busy(program):
    failing = "echo 'Invalid completion code received: Invalid command\n{}' >&2; exit 1"
    program("ipmitool", failing.format("Unable to send RAW command (rsp=0xc1): Invalid command"))
    assert build_driver(IpmiDriver).identify(IPMI) == Identity()
    program("ipmitool", failing.format("Unable to send RAW command (rsp=0xc0): Node busy"))
    with pytest.raises(TransientError, match="Node busy"):
        build_driver(IpmiDriver).identify(IPMI)


def test_a_missing_program_is_named(program):
    with pytest.raises(DrydockError, match="ipmitool is not installed"):
        build_driver(IpmiDriver).power_state(IPMI)


@pytest.mark.parametrize(
    ("uri", "domain"),
    [
        ("qemu+ext:///system?command=/bin/true", "n1"),
        ("qemu+ssh://kvm.example/system?no_tty=1&command=/bin/true", "n1"),
        ("qemu+ssh://kvm.example/system?netcat=true", "n1"),
        ("qemu+ssh://-oProxyCommand=true/system", "n1"),
        ("qemu+ssh://kvm.example/system", "12"),
    ],
)
def test_virsh_never_sees_a_uri_that_runs_a_program_or_a_domain_number(program, uri, domain):
    calls = program("virsh", "echo running")
    driver = build_driver(LibvirtDriver)
    with pytest.raises(DrydockError, match=r"oob\."):
        driver.power_state(Bmc("libvirt", None, {"libvirt_uri": uri, "system_id": domain}))
    assert calls() == []
    usual = {"libvirt_uri": "qemu+ssh://virtmgr@kvm.example:22/system?keyfile=/etc/key", "system_id": "n1"}
    assert driver.power_state(Bmc("libvirt", None, usual)) is PowerState.ON
