"""BMCs for the guests. Both emulators are other people's programs; they tell the lab what was asked of them."""

import json
import shlex
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from typing import Any
from uuid import UUID

from drydock.lab.guests import IN_BAND_PORT, FirstDevice, Guest
from drydock.lab.processes import Program
from drydock.lab.serial_line import SERIAL_PORT

ACCOUNT = "admin"
PASSWORD = "lab-password"
REDFISH_PORT = 8000

_SWITCHBOARD = ("127.0.0.1", 8001)
_REDFISH_DEVICES: Mapping[str, FirstDevice] = {"Pxe": "network", "Cd": "cdrom"}


@contextmanager
def switchboard(guests: Mapping[str, Guest]) -> Iterator[None]:
    """Turn the emulators' calls into power and boot order. It has one thread, which the guests need to outlive."""

    class Handler(BaseHTTPRequestHandler):
        def do_PUT(self) -> None:
            system = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            _follow_redfish(guests[system["name"]], system)
            self._reply("")

        def do_GET(self) -> None:
            name, *words = self.path.strip("/").split("/")
            self._reply(_follow_ipmi(guests[name], words))

        def _reply(self, text: str) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(text.encode())

        def log_message(self, format: str, *args: Any) -> None:
            """Each emulator keeps its own log."""

    with HTTPServer(_SWITCHBOARD, Handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()


def start_bmc(guest: Guest) -> Program:
    command = _sushy_tools(guest) if guest.hardware.bmc == "redfish" else _ipmi_sim(guest)
    program = Program(command, guest.directory / "bmc.log")
    program.start()
    if guest.hardware.bmc == "redfish":
        program.await_port(guest.hardware.bmc_address, REDFISH_PORT)
    return program


def _follow_redfish(guest: Guest, system: Mapping[str, Any]) -> None:
    guest.first_device = _REDFISH_DEVICES.get(system.get("boot_device", ""), "disk")
    image = (system.get("boot_image") or {}).get("Cd", [None])[0]
    guest.cdrom = Path(image) if image else None
    if system["power_state"] == "On":
        guest.power_on()
    else:
        guest.power_off()


def _follow_ipmi(guest: Guest, words: list[str]) -> str:
    match words:
        case ["set", "power", "1"]:
            guest.power_on()
        case ["set", "power", "0"]:
            guest.power_off()
        case ["set", "boot", device]:
            guest.first_device = "network" if device == "pxe" else "disk"
        case ["get", *names]:
            state = {"power": int(guest.is_on), "boot": "pxe" if guest.first_device == "network" else "default"}
            return "".join(f"{name}:{state[name]}\n" for name in names if name in state)
    return ""


def _sushy_tools(guest: Guest) -> list[str | Path]:
    import bcrypt  # Comes with sushy-tools, which only the lab needs.

    hardware, directory = guest.hardware, guest.directory
    (directory / "htpasswd").write_text(f"{ACCOUNT}:{bcrypt.hashpw(PASSWORD.encode(), bcrypt.gensalt(4)).decode()}\n")
    system = {
        "uuid": hardware.uuid,
        "name": hardware.name,
        "power_state": "Off",
        "boot_mode": "UEFI" if hardware.boot_mode == "uefi" else "Legacy",
        "secure_boot": hardware.secure_boot,
        "nics": [{"mac": mac} for mac in hardware.macs],
        "external_notifier": True,
    }
    settings = {
        "SUSHY_EMULATOR_LISTEN_IP": hardware.bmc_address,
        "SUSHY_EMULATOR_LISTEN_PORT": REDFISH_PORT,
        "SUSHY_EMULATOR_AUTH_FILE": str(directory / "htpasswd"),
        "SUSHY_EMULATOR_STATE_DIR": str(directory / "bmc"),
        "SUSHY_EMULATOR_FAKE_DRIVER": True,
        "SUSHY_EMULATOR_FAKE_SYSTEMS": [system],
        "EXTERNAL_NOTIFICATION_URL": "http://{}:{}/".format(*_SWITCHBOARD),
    }
    (directory / "bmc.conf").write_text("".join(f"{key} = {value!r}\n" for key, value in settings.items()))
    return [sys.executable, "-m", "sushy_tools.emulator.main", "--config", directory / "bmc.conf"]


def _ipmi_sim(guest: Guest) -> list[str | Path]:
    hardware, directory = guest.hardware, guest.directory
    url = "http://{}:{}/{}".format(*_SWITCHBOARD, hardware.name)
    control = directory / "chassis.sh"
    control.write_text(f'#!/bin/sh\nIFS=/\nexec curl --silent --fail --noproxy "*" "{url}/$*"\n')
    control.chmod(0o755)
    lan = directory / "lan.sh"
    lan.write_text(f"#!/bin/sh\necho ip_addr:{hardware.bmc_address}\n")
    lan.chmod(0o755)
    guid = UUID(hardware.guid).bytes_le.hex()
    (directory / "bmc.conf").write_text(
        f'name "{hardware.name}"\n'
        "set_working_mc 0x20\n"
        "startlan 1\n"
        f"  addr {hardware.bmc_address} 623\n"
        "  priv_limit admin\n"
        "  allowed_auths_admin md5\n"
        f"  guid {guid}\n"
        f'  lan_config_program "{shlex.quote(str(lan))}"\n'
        "endlan\n"
        f"serial 15 {hardware.bmc_address} {IN_BAND_PORT} codec VM\n"
        f'sol "tcp:{hardware.bmc_address}:{SERIAL_PORT}" 115200\n'
        f'chassis_control "{shlex.quote(str(control))}"\n'
        f'user 2 true "{ACCOUNT}" "{PASSWORD}" admin 10 md5\n'
    )
    (directory / "bmc.emu").write_text(
        f"mc_setbmc 0x20\nmc_add 0x20 0 no-device-sdrs 1 1 0 0x80 0 0\nmc_set_guid 0x20 {guid}\nmc_enable 0x20\n"
    )
    (directory / "bmc").mkdir()
    return ["ipmi_sim", "-n", "-c", directory / "bmc.conf", "-f", directory / "bmc.emu", "-s", directory / "bmc"]
