"""Drydock's entries in the firmware's boot menu. Firmware that has none, or refuses one, tries the removable path."""

import re

from drydock.agent.shell import CommandError, Shell

_LABEL = "drydock"


def remove_all(shell: Shell) -> None:
    entries = shell.run("efibootmgr", check=False)
    for number in re.findall(rf"^Boot([0-9A-F]{{4}})\*? +{_LABEL}\b", entries, re.MULTILINE):
        shell.run("efibootmgr", "--quiet", "--delete-bootnum", "--bootnum", number, check=False)


def add(shell: Shell, device: str, partition: int, loader: str) -> bool:
    """Put an entry at the front of the boot order, and return whether the firmware took it."""
    where = ("--disk", device, "--part", str(partition), "--loader", loader)
    try:
        shell.run("efibootmgr", "--quiet", "--create", "--label", _LABEL, *where)
    except CommandError:
        return False
    return True
