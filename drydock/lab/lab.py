"""Guests, their BMCs, dnsmasq and a service, started together."""

import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from jinja2 import Template

from drydock.lab import bmcs
from drydock.lab.guests import Guest
from drydock.lab.hardware import Hardware
from drydock.lab.network import PXE_PREFIX, lab_network
from drydock.lab.processes import Program
from drydock.lab.serial_line import serial_line
from drydock.objects.errors import DrydockError

API = ("127.0.0.1", 9000)
MACHINE_LISTENER = (f"{PXE_PREFIX}.1", 9001)


@dataclass(frozen=True, slots=True)
class Lab:
    directory: Path
    guests: dict[str, Guest]
    service: Program

    @property
    def url(self) -> str:
        return "http://{}:{}".format(*API)

    @property
    def token(self) -> str:
        return (self.directory / "state/admin.token").read_text().strip()

    @property
    def design(self) -> Path:
        return self.directory / "design.yaml"

    @property
    def ssh_config(self) -> Path:
        return self.directory / "ssh_config"

    def start_service(self) -> None:
        self.service.start()
        self.service.await_port(*API)


@contextmanager
def open_lab(
    directory: Path, hardware: Sequence[Hardware], image_dir: Path, accelerator: str = "tcg", netboot: str = ""
) -> Iterator[Lab]:
    """The calling thread is inside the lab's network until the block ends. `netboot` adds to that section."""
    directory = directory.absolute()
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()):
        raise DrydockError(f"{directory} is not empty")
    conf = directory / "drydock.conf"
    conf.write_text(
        f"[DEFAULT]\nstate_dir = {directory / 'state'}\n"
        f"[design]\nfile_roots = {directory}\n"
        "[ipmi_driver]\ncipher_suite = 3\n"
        "[netboot]\nbind = {}:{}\n".format(*MACHINE_LISTENER)
        + f"image_dir = {image_dir.absolute()}\n{netboot}\n"
    )
    drydock: list[str | Path] = [sys.executable, "-m", "drydock"]
    with lab_network(), ExitStack() as stack:
        guests = {one.name: Guest(one, directory / one.name, accelerator) for one in hardware}
        lab = Lab(directory, guests, Program([*drydock, "serve", "--config-file", conf], directory / "service.log"))
        _write_design_and_key(lab, hardware)
        stack.enter_context(bmcs.switchboard(guests))
        for guest in guests.values():
            stack.callback(guest.power_off)
            if guest.hardware.bmc == "ipmi":
                stack.enter_context(serial_line(guest))
            stack.callback(bmcs.start_bmc(guest).stop)
        dnsmasq = Program([*drydock, "dnsmasq", "--config-file", conf], directory / "dnsmasq.log")
        for program in (dnsmasq, lab.service):
            stack.callback(program.stop)
        dnsmasq.start()
        lab.start_service()
        yield lab


def _write_design_and_key(lab: Lab, hardware: Sequence[Hardware]) -> None:
    key = lab.directory / "id_ed25519"
    subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "lab", "-f", key], check=True)
    hosts = "".join(f"Host {one.name}\n  HostName {PXE_PREFIX}.{10 + one.number}\n" for one in hardware)
    # Each install makes new host keys.
    lab.ssh_config.write_text(
        f'{hosts}Host *\n  User drydock\n  IdentityFile "{key}"\n  IdentitiesOnly yes\n'
        "  StrictHostKeyChecking no\n  UserKnownHostsFile /dev/null\n  LogLevel ERROR\n"
    )
    design = Template(Path(__file__).with_name("design.yaml.j2").read_text()).render(
        guests=hardware,
        public_key=key.with_suffix(".pub").read_text().strip(),
        prefix=PXE_PREFIX,
        account=bmcs.ACCOUNT,
        password=bmcs.PASSWORD,
        redfish_port=bmcs.REDFISH_PORT,
    )
    lab.design.write_text(design + "\n")
