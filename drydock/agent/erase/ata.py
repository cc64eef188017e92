"""Purges a SATA drive with hdparm."""

import re
from functools import partial

from drydock.agent.erase.drive import Advance, Method
from drydock.agent.erase.tools import Tools
from drydock.agent.session import OrderError

PASSWORD = "drydock"
"""A security erase needs one. It is fixed and public, since a power cut leaves the drive locked with it."""
_SANITIZE = {
    "block-erase": ("BLOCK_ERASE_EXT", "--sanitize-block-erase"),
    "crypto-erase": ("CRYPTO_SCRAMBLE_EXT", "--sanitize-crypto-scramble"),
    # The default of 0 passes means 16.
    "overwrite": ("OVERWRITE_EXT", "--sanitize-overwrite-passes", "1", "--sanitize-overwrite", "hex:00000000"),
}
_SLOWEST_BYTES_A_SECOND = 30 * 10**6
_SPARE_SECONDS = 3600


def methods(tools: Tools, device: str, size: int, is_rotational: bool) -> list[Method]:
    identity, tool = tools.run("hdparm", "-I", device), tools.version_of("hdparm", "-V")
    if "enabled" in _security_of(identity):
        identity = _without_password(tools, device)
    security = _security_of(identity)
    if "locked" in security:
        raise OrderError("it is locked with a password")
    found = [
        Method(f"ata-sanitize-{name}", tool, partial(_sanitize, tools, device, flags))
        for name, (feature, *flags) in _SANITIZE.items()
        if f"{feature} command" in identity
    ]
    lack = "it has no sanitize command"
    if found and "Sanitize Frozen" in tools.run("hdparm", "--sanitize-status", device, check=False):
        found, lack = [], "the machine's firmware has frozen its sanitize command"
    obstacle = _obstacle_to_security_erase(security, is_rotational)
    if not obstacle:
        suffix = "-enhanced" if "supported: enhanced erase" in security else ""
        estimate = max(map(int, re.findall(r"(\d+)min for", identity)), default=0) * 60
        seconds = max(estimate, size / _SLOWEST_BYTES_A_SECOND) + _SPARE_SECONDS
        run = partial(_security_erase, tools, device, f"--security-erase{suffix}")
        found.append(Method(f"ata-security-erase{suffix}", tool, run, silent_seconds=seconds))
    if not found:
        raise OrderError(f"{lack}, and {obstacle}")
    return found


def hides_sectors(tools: Tools, device: str) -> bool:
    """Whether it has a host protected area, which no write can reach."""
    return "HPA is enabled" in tools.run("hdparm", "-N", device, check=False)


def _security_of(identity: str) -> set[str]:
    """Return the lines under `Security:`, such as `frozen` or `not frozen`."""
    section = re.search(r"^Security:.*\n((?:[ \t].*\n?)*)", identity, re.MULTILINE)
    return {" ".join(line.split()) for line in section[1].splitlines()} if section else set()


def _obstacle_to_security_erase(security: set[str], is_rotational: bool) -> str | None:
    if "supported" not in security:
        return "it has no security erase"
    if "frozen" in security:
        return "the machine's firmware has frozen its security erase"
    if "enabled" in security:
        return "its security erase needs somebody else's password"
    if "supported: enhanced erase" not in security and not is_rotational:
        return "its security erase is not the enhanced one, so it may miss spare flash"
    return None


def _without_password(tools: Tools, device: str) -> str:
    """Take off our own password, which an erase that was cut short has left. Return the drive's identity afterwards."""
    tools.run("hdparm", "--user-master", "u", "--security-disable", PASSWORD, device, check=False)
    return tools.run("hdparm", "-I", device)


def _sanitize(tools: Tools, device: str, flags: list[str], advance: Advance) -> None:
    def share_done() -> float | None:
        status = tools.ask("hdparm", "--sanitize-status", device)
        if running := re.search(r"Progress: (0x[0-9a-f]+)", status):
            return int(running[1], 16) / 2**16
        # A drive that never got the command is idle too.
        if "Completed Without Error" not in status:
            raise OrderError(f"it does not say that it succeeded: {' '.join(status.split())}")
        return None

    tools.run("hdparm", "--yes-i-know-what-i-am-doing", *flags, device)
    tools.follow(share_done, advance)


def _security_erase(tools: Tools, device: str, flag: str, advance: Advance) -> None:
    tools.run("hdparm", "--user-master", "u", "--security-set-pass", PASSWORD, device)
    try:
        tools.run("hdparm", "--user-master", "u", flag, PASSWORD, device)
        # A drive drops its password as the last part of the erase.
        if "not enabled" not in _security_of(tools.run("hdparm", "-I", device)):
            raise OrderError("it still has its password, so it has not finished the erase")
    except OrderError:
        _without_password(tools, device)
        raise
