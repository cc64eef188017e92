"""Adds NIC firmware and CPU microcode to a Debian image that has none. Ubuntu's kernel brings its own."""

import re
from collections.abc import Callable
from pathlib import Path

from drydock.agent import apt
from drydock.agent.hardware import SYS
from drydock.agent.session import OrderError
from drydock.agent.target import Target

COMPONENT = "non-free-firmware"

_OF_RAMDISK = Path("/lib/firmware")
_NIC_VENDORS = ("bnx2", "bnx2x", "misc-nonfree", "netxen", "qlogic", "realtek")
_OWN_SOURCES = ("/etc/apt/sources.list", "/etc/apt/sources.list.d/debian.sources")
_LACKS_COMPONENT = re.compile(rf"^(?!.*{COMPONENT})((?:deb |Components:)[^#\n]*?(?<=[ :])main)(?=\s|$)", re.MULTILINE)


def packages_for(suite: str) -> list[str]:
    # After bookworm, the firmware of Intel's E810 moved out of firmware-misc-nonfree.
    vendors = _NIC_VENDORS if suite == "bookworm" else (*_NIC_VENDORS, "intel-misc")
    return [*(f"firmware-{vendor}" for vendor in vendors), "amd64-microcode", "intel-microcode"]


def is_wanted(target: Target, sys: Path = SYS, of_ramdisk: Path = _OF_RAMDISK) -> bool:
    """Whether the image gets its kernel from us, or lacks firmware that the ramdisk has for this machine's NICs.

    Whoever built the ramdisk without firmware wants none.
    """
    if apt.os_release(target, "ID") != "debian" or not of_ramdisk.is_dir():
        return False
    if not apt.has_kernel(target):
        return True
    for driver in {link.resolve().name for link in sys.glob("class/net/*/device/driver/module")}:
        declared = target.shell.run("modinfo", "--field=firmware", driver, check=False).split()
        # File names hold versions, which differ between releases, so the driver's folder stands for them.
        folders = {Path(name).parent for name in declared if (of_ramdisk / name).exists()}
        if not all(target.has(f"/lib/firmware/{folder}") for folder in folders):
            return True
    return False


def install(target: Target, pause: Callable[[float], None]) -> str | None:
    """Return a warning if it cannot be had. Most machines run without it, so that does not fail the install."""
    before = {path: target.path(path).read_text() for path in _OWN_SOURCES if target.has(path)}
    for path, text in before.items():
        target.write(path, with_component(text))
    arguments = ["--no-install-recommends", *packages_for(apt.os_release(target, "VERSION_CODENAME"))]
    try:
        apt.download(target.run, pause, arguments, seconds=0)
    except OrderError as error:
        for path, text in before.items():
            target.write(path, text)
        return f"the system has no NIC firmware or CPU microcode, which need a repository with {COMPONENT}: {error}"
    apt.install(target.run, arguments)
    return None


def with_component(sources: str) -> str:
    """Add the firmware's component to each entry that has `main`, in either of apt's formats."""
    return _LACKS_COMPONENT.sub(rf"\1 {COMPONENT}", sources)
