"""How each maker's SSH leads to the console, and the keys that lead back out of it to the BMC's own shell.

The prompts, commands and keys of Dell, HPE and Lenovo are those of the ssh-console in
github.com/NVIDIA/bare-metal-manager-core. Supermicro's and OpenBMC's are in their Systems' `SerialConsole`.
"""

import re
from dataclasses import dataclass

from drydock.drivers.oob.redfish.replies import link, member, text
from drydock.drivers.oob.redfish.system import Host
from drydock.objects.errors import DrydockError

_OPENBMC_PORT = 2200
_TRY_IPMI = "Set oob.console to ipmi for serial-over-LAN, or to none"
_ESC = 0x1B
_LEAVES = (0x1C,)  # Ctrl-\
_LEAVES_AFTER_ESC = tuple(b"(TtQ")


@dataclass(frozen=True, slots=True)
class Shell:
    """A BMC's command line, through which its console is reached."""

    prompt: re.Pattern[bytes]
    commands: tuple[str, ...]
    """Each is typed at a prompt. The last opens the console."""
    banner: re.Pattern[bytes] | None
    """What shows that it has. With none, it counts as open when the prompt has not come back for a while."""
    take_over: tuple[str, ...] = ()


_SHELLS = {
    r"\bdell\b": Shell(
        re.compile(rb"racadm>>|/admin1->"), ("connect com2",), re.compile(rb"(?i)connected to serial[^\n]*\n")
    ),
    r"\bhpe?\b|hewlett": Shell(re.compile(rb"hpiLO->"), ("vsp",), re.compile(rb"ESC ?\([^\n]*\n")),
    r"lenovo": Shell(re.compile(rb"[\r\n]system>"), ("console 1",), None, take_over=("console kill 1",)),
    r"super ?micro": Shell(
        re.compile(rb"[\r\n]-> "), ("cd system1/sol1", "start"), re.compile(rb"to terminate session[^\n]*\n")
    ),
}


def way_in(host: Host) -> tuple[int | None, Shell | None]:
    """Return the SSH port if the BMC names it, and the shell behind that unless it leads straight to the console."""
    ssh = member(host.document, "SerialConsole", "SSH")
    if member(ssh, "ServiceEnabled") is False:
        raise DrydockError(f"its console over SSH is switched off. {_TRY_IPMI}")
    port = member(ssh, "Port")
    port = port if isinstance(port, int) and 0 < port < 2**16 else None
    is_shared = member(ssh, "SharedWithManagerCLI")
    if not text(ssh, "ConsoleEntryCommand") and (is_shared is False or (is_shared is None and port == _OPENBMC_PORT)):
        return port, None
    shells = (shell for maker in host.makers for pattern, shell in _SHELLS.items() if re.search(pattern, maker, re.I))
    if (shell := next(shells, None)) is None:
        # Without knowing the keys that leave the console, we could not keep a user out of the shell.
        raise DrydockError(f"no safe way to its console over SSH is known. {_TRY_IPMI}")
    if len(host.service.members(link(host.service.root, "Systems"))) > 1:
        raise DrydockError("it has several Systems, and its shell does not say whose console it opens")
    return port, shell


class KeyFilter:
    """Drops the keys that leave the console on any maker's BMC, however they are spread over several writes."""

    def __init__(self) -> None:
        self._follows_esc = False

    def passed(self, keys: str) -> bytes:
        kept = bytearray()
        for character in keys:
            # A BMC may ignore the eighth bit, and control characters in the middle of a sequence.
            codes = [byte & 0x7F for byte in character.encode()]
            follows_esc, leaves = self._follows_esc, False
            for code in codes:
                leaves = leaves or code in _LEAVES or (follows_esc and code in _LEAVES_AFTER_ESC)
                follows_esc = code == _ESC or (follows_esc and not 0x20 <= code < 0x7F)
            if not leaves:
                kept += character.encode()
                self._follows_esc = follows_esc
        return bytes(kept)
