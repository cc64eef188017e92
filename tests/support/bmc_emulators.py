"""BMCs that we did not write. Each is observed by a way that does not pass through the driver."""

import os
import socket
import subprocess
import tempfile
import uuid
from collections.abc import Callable
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from xml.etree import ElementTree

import requests

from drydock.drivers.oob.ipmi import IpmiDriver
from drydock.drivers.oob.libvirt import LibvirtDriver
from drydock.drivers.oob.redfish.driver import RedfishDriver
from drydock.objects.identity import Identity
from drydock.objects.site import Bmc
from tests.support.loopback import self_signed
from tests.support.programs import accepts, free_port, program, running

UUID = "12345678-9abc-4def-8123-456789abcdef"
MAC = "52:54:00:12:34:56"
SERIAL = "SN-1234"
PASSWORD = "pa$s-word"


@dataclass
class Emulator:
    driver_class: type
    bmc: Bmc
    identity: Identity
    is_on: Callable[[], bool]
    boots_from: Callable[[], str]
    wrong: dict
    """Settings that the far end must refuse."""
    silent: Bmc
    """Leads to a socket that never answers."""


def changed(bmc, **settings):
    return replace(bmc, settings={**bmc.settings, **settings})


@contextmanager
def sushy_tools(directory, environment=None, **more):
    command = program("sushy-emulator")
    import bcrypt  # Comes with sushy-tools.

    certificate, port = self_signed(directory), free_port()
    (directory / "users").write_bytes(b"admin:" + bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)))
    settings = {
        "FAKE_DRIVER": True,
        "FAKE_SYSTEMS": [{"uuid": UUID, "name": "n1", "power_state": "Off", "nics": [{"mac": MAC}]}],
        "LISTEN_IP": "127.0.0.1",
        "LISTEN_PORT": port,
        "STATE_DIR": str(directory),
        "AUTH_FILE": str(directory / "users"),
        "SSL_CERT": str(certificate.path),
        "SSL_KEY": str(certificate.key_path),
        **more,
    }
    (directory / "conf").write_text("".join(f"SUSHY_EMULATOR_{key} = {value!r}\n" for key, value in settings.items()))

    def system():
        with requests.Session() as session:
            session.trust_env = False
            url = f"https://127.0.0.1:{port}/redfish/v1/Systems/{UUID}"
            return session.get(url, auth=("admin", PASSWORD), verify=str(certificate.path), timeout=30).json()

    login = {"account": "admin", "credential": PASSWORD, "port": str(port), "ca_file": str(certificate.path)}
    bmc = Bmc("redfish", "127.0.0.1", login)
    environment = {"PATH": os.environ["PATH"], "TMPDIR": str(directory), **(environment or {})}
    with (
        running([command, "--config", directory / "conf"], directory, lambda: accepts(port), env=environment),
        socket.create_server(("127.0.0.1", 0)) as mute,
    ):
        yield Emulator(
            RedfishDriver,
            bmc,
            Identity.of(UUID, None, [MAC]),
            lambda: system()["PowerState"] == "On",
            lambda: {"Pxe": "network", "Hdd": "disk", "Cd": "cd"}[system()["Boot"]["BootSourceOverrideTarget"]],
            {"credential": "wrong"},
            changed(bmc, port=str(mute.getsockname()[1])),
        )


_LAN = """\
name "n1"
set_working_mc 0x20
startlan 1
  addr 127.0.0.1 {port}
  priv_limit admin
  allowed_auths_admin md5
  guid {guid}
endlan
chassis_control "./chassis 0x20"
user 2 true "admin" "{password}" admin 10 md5
user 3 true "operator" "{password}" operator 10 md5
user 4 true "viewer" "{password}" user 10 md5
"""
_CONTROLLER = """\
mc_setbmc 0x20
mc_add 0x20 0 no-device-sdrs 0x23 9 8 0x9f {maker:#x} 0xf02
sel_enable 0x20 1000 0x0a
mc_add_fru_data 0x20 0 {size} data {fru}
mc_enable 0x20
"""
_CHASSIS = """\
#!/bin/sh
if [ "$2" = get ]; then echo "$3:$(cat "$3")"; else echo "$4" > "$3"; fi
"""


def _fru():
    """A common header and a product area, whose fifth field is the serial number."""

    def summed(area):
        return area + bytes([-sum(area) % 256])

    fields = b"".join(
        bytes([0xC0 | len(text)]) + text for text in (b"Maker", b"Model", b"", b"", SERIAL.encode(), b"", b"")
    )
    return summed(bytes([1, 0, 0, 0, 1, 0, 0])) + summed((bytes([1, 4, 0]) + fields + b"\xc1").ljust(31, b"\0"))


@contextmanager
def ipmi_sim(directory, maker=0x1291, commands="", serial_port=None):
    port, fru = free_port(socket.SOCK_DGRAM), _fru()
    guid = uuid.UUID(UUID).bytes_le.hex()
    serial = f'sol "tcp:127.0.0.1:{serial_port}" 115200\n' if serial_port else ""
    (directory / "lan.conf").write_text(_LAN.format(port=port, guid=guid, password=PASSWORD) + serial)
    (directory / "sim.emu").write_text(
        _CONTROLLER.format(size=len(fru), fru=" ".join(map(hex, fru)), maker=maker) + commands
    )
    for name, text in {"chassis": _CHASSIS, "power": "0", "boot": "default"}.items():
        (directory / name).write_text(text)
    (directory / "chassis").chmod(0o700)
    probe = [program("ipmitool"), *f"-I lanplus -C 3 -H 127.0.0.1 -p {port} -U admin -E mc info".split()]
    bmc = Bmc("ipmi", "127.0.0.1", {"account": "admin", "credential": PASSWORD, "port": str(port), "cipher_suite": "3"})

    def is_ready():
        return subprocess.run(probe, env={"IPMI_PASSWORD": PASSWORD}, capture_output=True).returncode == 0

    with (
        running([program("ipmi_sim"), "-c", "lan.conf", "-f", "sim.emu", "-s", ".", "-n"], directory, is_ready),
        socket.socket(socket.AF_INET, socket.SOCK_DGRAM) as mute,
    ):
        mute.bind(("127.0.0.1", 0))
        yield Emulator(
            IpmiDriver,
            bmc,
            Identity.of(UUID, SERIAL, is_ipmi_guid=True),
            lambda: (directory / "power").read_text().strip() == "1",
            lambda: {"pxe": "network", "default": "disk"}[(directory / "boot").read_text().strip()],
            {"credential": "wrong"},
            changed(bmc, port=str(mute.getsockname()[1])),
        )


_DOMAIN = """\
<domain type='qemu'>
  <name>n1</name> <uuid>{uuid}</uuid> <memory unit='MiB'>32</memory>
  <sysinfo type='smbios'><system><entry name='serial'>{serial}</entry></system></sysinfo>
  <os><type arch='x86_64'>hvm</type><boot dev='hd'/><smbios mode='sysinfo'/></os>
  <devices>
    <disk type='file' device='disk'><source file='{directory}/disk'/><target dev='vda'/></disk>
    <interface type='server'>
      <mac address='{mac}'/><source address='127.0.0.1' port='{port}'/><model type='virtio'/>
    </interface>
  </devices>
</domain>
"""


@contextmanager
def libvirtd(_):
    """An unprivileged daemon of its own, so that the host's libvirt is left alone. The guest is on no network."""
    program("qemu-system-x86_64")
    # Not under pytest's directory, which `nobody` cannot enter and whose paths are too long for a socket.
    with tempfile.TemporaryDirectory() as name, socket.socket(socket.AF_UNIX) as mute:
        directory = Path(name)
        (directory / "libvirt").mkdir()
        (directory / "libvirt" / "qemu.conf").write_text('stdio_handler = "file"\nmax_core = 0\n')
        (directory / "disk").write_bytes(bytes(2**20))
        domain = _DOMAIN.format(uuid=UUID, serial=SERIAL, mac=MAC, directory=directory, port=free_port())
        (directory / "domain.xml").write_text(domain)
        identity = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
        for path in (directory, *directory.rglob("*")) if identity else ():
            os.chown(path, 65534, 65534)
        homes = dict.fromkeys(("HOME", "XDG_RUNTIME_DIR", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), name)
        options = {"env": {"PATH": "/usr/bin:/usr/sbin:/bin", **homes}, **identity}
        uri = f"qemu+unix:///session?socket={directory}/libvirt/libvirt-sock"
        mute.bind(f"{directory}/mute")
        mute.listen()

        def virsh(*arguments, check=True):
            return subprocess.run([program("virsh"), "-c", uri, *arguments], capture_output=True, check=check).stdout

        def boots_from():
            devices = ElementTree.fromstring(virsh("dumpxml", "--inactive", "n1")).find("devices")
            return {"interface": "network", "disk": "disk"}[devices.find("*/boot[@order='1']/..").tag]

        bmc = Bmc("libvirt", None, {"libvirt_uri": uri}, "n1")
        with running([program("libvirtd")], directory, (directory / "libvirt" / "libvirt-sock").exists, **options):
            virsh("define", directory / "domain.xml")
            try:
                yield Emulator(
                    LibvirtDriver,
                    bmc,
                    Identity.of(UUID, SERIAL, [MAC]),
                    lambda: b"n1" in virsh("list", "--name").split(),
                    boots_from,
                    {"system_id": "absent"},
                    changed(bmc, libvirt_uri=f"qemu+unix:///session?socket={directory}/mute"),
                )
            finally:
                virsh("destroy", "n1", check=False)
