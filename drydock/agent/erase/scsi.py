"""Purges a SAS drive with sg3_utils."""

import re
from functools import partial

from drydock.agent.erase.drive import Advance, Method
from drydock.agent.erase.tools import Tools
from drydock.agent.session import OrderError

# The service action of SANITIZE (operation code 0x48), and the flags that send it.
_SANITIZE = {"block-erase": (2, "--block"), "crypto-erase": (3, "--crypto"), "overwrite": (1, "--overwrite", "--zero")}


def methods(tools: Tools, device: str, spares_a_sibling: bool) -> list[Method]:
    tool = tools.version_of("sg_sanitize", "--version")
    found = [
        Method(f"scsi-sanitize-{name}", tool, partial(_sanitize, tools, device, list(map(str, flags))))
        for name, (action, *flags) in _SANITIZE.items()
        if re.search(
            r"Command (is )?supported", tools.run("sg_opcodes", f"--opcode=0x48,{action}", device, check=False)
        )
    ]
    if not found:
        raise OrderError("it has no sanitize command")
    if spares_a_sibling:
        raise OrderError("its sanitize command may take every unit of the drive, and one of those is kept")
    return found


def _sanitize(tools: Tools, device: str, flags: list[str], advance: Advance) -> None:
    """The drive gives no verdict. After a failure it refuses every read, and so fails the check of the marks."""

    def share_done() -> float | None:
        running = re.search(r"Progress indication: ([\d.]+)%", tools.ask("sg_requests", "--progress", device))
        return float(running[1]) / 100 if running else None

    tools.run("sg_sanitize", "--quick", "--early", *flags, device)
    tools.follow(share_done, advance)
