"""Starts an installed root filesystem straight from the ramdisk, with the kernel and the arguments that GRUB would."""

import re
import shlex
from pathlib import PurePosixPath

from drydock.agent.link import Link
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.target import Target

_FIRST_ENTRY = re.compile(r"^[ \t]*linux[ \t]+(.+)\n(?:[ \t]*echo.*\n)*[ \t]*initrd[ \t]+(.+)", re.MULTILINE)


def load(target: Target, link: Link) -> None:
    """Hand the kernel to the running one. If that fails the install is still good, and the firmware starts it."""
    try:
        kernel, initrd, arguments = first_entry(target.path("/boot/grub/grub.cfg").read_text(errors="replace"))
        files = target.path(f"/boot/{kernel}"), f"--initrd={target.path(f'/boot/{initrd}')}"
        # A kernel that is locked down, as under Secure Boot, takes only this call, and checks the signature in it.
        target.shell.run("kexec", "--kexec-file-syscall", "--load", *files, f"--command-line={arguments}")
    except (OrderError, OSError, ValueError) as error:
        link.warnings.append(f"kexec could not load the new kernel, so the firmware starts it: {error}")
    else:
        link.result = {"kexec": True}


def jump(shell: Shell) -> None:
    """If this returns, the service hears nothing from the new system and restarts the machine."""
    shell.run("kexec", "--exec", check=False)


def first_entry(grub_cfg: str) -> tuple[str, str, str]:
    """Return the names of the kernel and the initramfs in /boot, and the command line."""
    if not (found := _FIRST_ENTRY.search(grub_cfg)):
        raise ValueError("grub.cfg has no entry with a kernel and an initramfs")
    kernel, *words = shlex.split(found[1])
    # GRUB puts quotes around an argument that has a space. Ubuntu's variable concerns only the splash screen.
    arguments = [f'"{word}"' if " " in word else word for word in words if word != "$vt_handoff"]
    # Any before the last hold microcode, which the ramdisk has loaded already.
    initrd = shlex.split(found[2])[-1]
    return PurePosixPath(kernel).name, PurePosixPath(initrd).name, " ".join(arguments)
