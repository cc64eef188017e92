"""What the ipmi and libvirt drivers hand to their programs. tests/services runs the real ones."""

from dataclasses import replace
from uuid import UUID

import pytest

from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.ipmi import IpmiDriver
from drydock.drivers.oob.libvirt import LibvirtDriver
from drydock.objects.errors import BusyError, DrydockError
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


@pytest.mark.parametrize(
    ("request_bytes", "mode", "flags"),
    [("0x06 0x01", "uefi", "0xe0"), ("0x00 0x09", None, "0xc0"), ("0x00 0x08 0x03", "bios", "0xc0")],
)
def test_a_command_that_the_boot_device_can_do_without_may_keep_failing(program, request_bytes, mode, flags):
    failure = "Unable to send RAW command (channel=0x0 rsp=0xff): Unspecified error"
    calls = program("ipmitool", f'case "$*" in *"raw {request_bytes}"*) echo "{failure}" >&2; exit 1;; esac')
    build_driver(IpmiDriver).set_boot_device(IPMI, BootDevice.DISK, mode)
    assert sum(f"raw {request_bytes}" in call for call in calls()) == 3
    assert calls()[-1].endswith(f"raw 0x00 0x08 0x05 {flags} 0x08 0x00 0x00 0x00")


@pytest.mark.parametrize("guid", [MACHINE.bytes_le, MACHINE.bytes, MACHINE.bytes[::-1]])
def test_a_guid_is_read_in_any_of_the_three_byte_orders(program, guid):
    program("ipmitool", f"echo ' {guid.hex(' ')}'")
    assert not build_driver(IpmiDriver).identify(IPMI).keys.isdisjoint(Identity.of(str(MACHINE)).keys)


def test_an_identity_is_empty_if_the_bmc_has_none_but_not_if_it_is_busy(program):
    failing = "echo 'Invalid completion code received: Invalid command\n{}' >&2; exit 1"
    program("ipmitool", failing.format("Unable to send RAW command (rsp=0xc1): Invalid command"))
    assert build_driver(IpmiDriver).identify(IPMI) == Identity()
    program("ipmitool", failing.format("Unable to send RAW command (rsp=0xc0): Node busy"))
    with pytest.raises(BusyError, match="Node busy"):
        build_driver(IpmiDriver).identify(IPMI)


def answering(program, **replies):
    """Stand in for ipmitool. Each of `replies` is the script for one kind of command."""
    patterns = {
        "guid": "0x06 0x37",
        "fru": "fru print",
        "device": "0x06 0x01",
        "own": "0x24 0x00",
    }
    cases = "".join(f'*"{patterns[name]}"*) {script};;\n' for name, script in replies.items())
    return program("ipmitool", f'case "$*" in\n{cases}esac')


def failing(text):
    return f"echo '{text}' >&2; exit 1"


def made_by(number):
    return f"echo ' 20 01 03 45 02 bf {number.to_bytes(3, 'little').hex(' ')} 37 09'"


@pytest.mark.parametrize(
    ("replies", "mode", "last"),
    [
        ({"device": made_by(10876)}, "uefi", "0x08 0x05 0xe0 0x24 0x00 0x00 0x00"),
        ({"device": made_by(47488)}, "uefi", "0x08 0x05 0xe0 0x24 0x00 0x00 0x00"),
        ({"device": made_by(10876)}, "bios", "0x08 0x05 0xc0 0x08 0x00 0x00 0x00"),
        ({"device": made_by(10876), "own": failing("Invalid data field")}, "uefi", "0xe0 0x08 0x00 0x00 0x00"),
        ({"device": failing("Invalid command")}, "uefi", "0x08 0x05 0xe0 0x08 0x00 0x00 0x00"),
    ],
)
def test_a_disk_boot_follows_the_maker_s_rule(program, replies, mode, last):
    calls = answering(program, **replies)
    build_driver(IpmiDriver).set_boot_device(IPMI, BootDevice.DISK, mode)
    assert calls()[-1].endswith(last)


@pytest.mark.parametrize("fault", ["Device not present (Parameter out of range)", "FRU Read failed", "Node busy"])
def test_either_identifier_is_enough(program, fault):
    answering(program, guid=f"echo ' {MACHINE.bytes_le.hex(' ')}'", fru=failing(fault))
    assert build_driver(IpmiDriver).identify(IPMI) == Identity.of(str(MACHINE), is_ipmi_guid=True)
    answering(program, guid=failing(fault), fru="echo ' Product Serial : S1'")
    assert build_driver(IpmiDriver).identify(IPMI) == Identity.of(serial="S1")


@pytest.mark.parametrize(
    ("said", "kind", "advice"),
    [
        ("Error in open session response message : insufficient resources for session", BusyError, "no free session"),
        ("Set Session Privilege Level to ADMINISTRATOR failed: Node busy", BusyError, "no free session"),
        ("Set Session Privilege Level to ADMINISTRATOR failed: Unknown (0x81)", LoginError, "oob.privilege_level"),
        ("RAKP 2 message indicates an error : unauthorized role requested", LoginError, "oob.privilege_level"),
    ],
)
def test_a_failed_login_is_quoted_and_tried_once(program, said, kind, advice):
    calls = program("ipmitool", failing(f"{said}\nError: Unable to establish IPMI v2 / RMCP+ session"))
    with pytest.raises(DrydockError, match=advice) as raised:
        build_driver(IpmiDriver).identify(IPMI)
    assert type(raised.value) is kind
    assert said in str(raised.value)
    assert len(calls()) == 1


def test_only_a_known_privilege_level_reaches_the_command_line(program):
    calls = program("ipmitool", "echo 'Chassis Power is on'")
    with pytest.raises(DrydockError, match=r"oob\.privilege_level must be"):
        build_driver(IpmiDriver).power_state(replace(IPMI, settings=IPMI.settings | {"privilege_level": "-o list"}))
    build_driver(IpmiDriver).power_state(replace(IPMI, settings=IPMI.settings | {"privilege_level": "operator"}))
    (call,) = calls()
    assert " -L OPERATOR " in call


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
