"""Runs once in the installed system: installs packages, enables the boot actions' units and tells the service."""

import json
import time
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePosixPath
from typing import Any

from drydock.agent import apt, clock
from drydock.agent.link import DismissedError, Link
from drydock.agent.seed.report import SURVEY, await_cloud_init
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

UNIT = "drydock-first-boot.service"
HOME = Path("/var/lib/drydock")
ORDER_FILE = HOME / "first-boot.json"
KILL_MODE = "KillMode=mixed\nTimeoutStopSec=15\n"
"""For the unit. A reboot must not end `cloud-init status`, whose exit would pass for an error of cloud-init's."""
HOST_KEY = Path("/etc/ssh/ssh_host_ed25519_key.pub")
"""It is the message of the report, so that the service can later tell this system from any other."""

_UNIT_TYPES = (".service", ".target", ".timer", ".socket", ".path", ".mount", ".automount", ".swap", ".slice")
_MIRROR_SECONDS = 600


def finish_install(order: Mapping[str, Any], shell: Shell, link: Link) -> list[str]:
    """Return the units to start. The caller does so after the report, since one may reboot or change the network."""
    # A link and an address satisfy network-online.target, while the switch may hold the port for another minute.
    # This waits until the service answers. Some BMCs put their own time into the hardware clock at each start.
    if clock.follow_service(shell, link):
        clock.save(shell)
    _report(link, "progress", "the system has booted", "")
    try:
        # This comes first, since user data may add a repository, and its own apt would hold the lock.
        warning = _follow_cloud_init(shell, order["user_data"]) if order.get("user_data") else ""
        if order["packages"]:
            if unreached := apt.download(shell.run, time.sleep, order["packages"], _MIRROR_SECONDS):
                shell.note(f"Warning: {unreached}")
            apt.install(shell.run, order["packages"])
        units = _enable(shell, order["units"])
    except OrderError as error:
        _report(link, "boot_failed", str(error), shell.log)
        return []
    link.result = {"survey": shell.run("sh", "-c", SURVEY, check=False), "warning": warning}
    _report(link, "booted", HOST_KEY.read_text().strip() if HOST_KEY.exists() else "", shell.log)
    return units


def is_startable(path: str) -> bool:
    """A drop-in or a template only serves other units."""
    return path.endswith(_UNIT_TYPES) and "@." not in path


def _follow_cloud_init(shell: Shell, user_data: str) -> str:
    """Return its warning, if it has one."""
    verdict = await_cloud_init(user_data, HOME)
    shell.note(verdict.log)
    if verdict.error:
        raise OrderError(verdict.error)
    return verdict.warning


def _enable(shell: Shell, paths: Sequence[str]) -> list[str]:
    paths = list(filter(is_startable, paths))
    names = [PurePosixPath(path).name for path in paths]
    if paths:
        shell.run("systemctl", "enable", "--", *paths)
    for name in names:
        state = shell.run("systemctl", "show", "--property=LoadState", "--value", "--", name).strip()
        if state != "loaded":
            shell.run("journalctl", "--no-pager", "--lines=20", f"--unit={name}", check=False)
            raise OrderError(f"systemd cannot load the unit {name}: {state}")
    return names


def _report(link: Link, kind: str, message: str, log: str) -> None:
    try:
        link.report(kind, message, log)
    except DismissedError as error:
        print(f"The service no longer waits for this report: {error}")


def main() -> None:
    order = json.loads(ORDER_FILE.read_text())
    shell = Shell()
    units = finish_install(order, shell, Link(order["url"], order["token"], complain=print))
    ORDER_FILE.unlink()
    if units:
        shell.run("systemctl", "start", "--no-block", "--", *units)
    print(shell.log)


if __name__ == "__main__":
    main()
