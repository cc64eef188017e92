"""`drydock lab`."""

import os
import signal
import subprocess
import tempfile
from pathlib import Path

import click

from drydock.cli.image import store_of
from drydock.cli.options import config_option
from drydock.drivers.node.netboot.images.build import BuildSpec, build_ramdisk, build_root
from drydock.lab.hardware import Hardware
from drydock.lab.lab import open_lab
from drydock.lab.prerequisites import check_host
from drydock.objects.machines import BootMode

_WELCOME = """\
The lab is up, on a network of its own that only this shell can reach. Leave the shell to end it.
Consoles and logs are in {directory}. Try, waiting for each task to end:

  api() {{ curl -H "X-Auth-Token: $OS_TOKEN" $DD_URL/api/v1.0/"$@"; }}
  task() {{ api tasks -d '{{"action": "'$1'", "design_ref": "'$DESIGN'"}}'; }}
  task prepare_site
  task prepare_nodes
  api nodes
  task deploy_nodes
  ssh -F ssh_config node1
"""


@click.command()
@config_option
@click.option(
    "--guests", type=click.IntRange(1, 20), default=2, show_default=True, help="Each takes 1.5 GiB of memory."
)
@click.option("--uefi", is_flag=True, help="Give the guests UEFI firmware instead of a BIOS.")
@click.option("--secure-boot", is_flag=True, help="Give the guests UEFI firmware that enforces Secure Boot.")
@click.option("--kvm", is_flag=True, help="Use KVM instead of software emulation.")
@click.argument("command", nargs=-1)
def lab(
    config_files: tuple[str, ...], guests: int, uefi: bool, secure_boot: bool, kvm: bool, command: tuple[str, ...]
) -> None:
    """Start QEMU guests with Redfish BMCs and a service for them, and run a shell, or COMMAND, beside them.

    Of the configuration only the image directory is used. Missing images are built first.
    """
    check_host()
    images = store_of(config_files)
    if not images.has_ramdisk() or (secure_boot and not images.has_signed_loaders()):
        build_ramdisk(images, BuildSpec())
    if images.find("debian") is None:
        build_root(images, "debian", BuildSpec())
    mode: BootMode = "uefi" if uefi or secure_boot else "bios"
    hardware = [Hardware(number + 1, boot_mode=mode, secure_boot=secure_boot) for number in range(guests)]
    with (
        tempfile.TemporaryDirectory(prefix="drydock-lab-") as directory,
        open_lab(Path(directory), hardware, images.directory, "kvm" if kvm else "tcg") as running,
    ):
        variables = {"DD_URL": running.url, "OS_TOKEN": running.token, "DESIGN": running.design.as_uri()}
        if not command:
            click.echo(_WELCOME.format(directory=directory))
        # Ctrl-C is for what runs in the lab.
        signal.signal(signal.SIGINT, lambda *_: None)
        try:
            program = command or [os.environ.get("SHELL", "/bin/sh")]
            status = subprocess.run(program, cwd=directory, env=os.environ | variables, check=False).returncode
        except OSError as error:
            raise click.ClickException(f"cannot run {program[0]}: {error.strerror}") from error
    raise SystemExit(status)
