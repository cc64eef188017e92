"""Purges an NVMe namespace with nvme-cli. The bits are those of the NVMe Base Specification's Identify data.

Every command goes to the namespace's block device: the number in /dev/nvme0 says nothing of which controller
/dev/nvme0n1 is on (nvme-format(1)).
"""

import json
import re
from collections.abc import Collection, Iterator
from functools import partial

from drydock.agent.erase.drive import Advance, Method
from drydock.agent.erase.tools import Tools
from drydock.agent.session import OrderError

# The bit in SANICAP, and the action. A block erase comes first, since it does not count on the drive's encryption.
_SANITIZE = {"block-erase": (0b010, 2), "crypto-erase": (0b001, 4), "overwrite": (0b100, 3)}
_HAS_FORMAT, _MANAGES_NAMESPACES = 0b0010, 0b1000
_FORMATS_ALL, _HAS_CRYPTO_FORMAT = 0b011, 0b100
_RUNNING, _SUCCEEDED = 2, (1, 4)
_FORMAT_SECONDS = 4 * 3600


def methods(tools: Tools, device: str, ordered: Collection[int], spares_a_sibling: bool) -> list[Method]:
    """`ordered` has the IDs of the drive's namespaces that are to be erased. No other may be reached."""
    controller = _controller(tools, device)
    is_all_ours = _namespaces(tools, device, controller) == set(ordered) and not spares_a_sibling
    offered = list(_offered(tools, device, controller))
    if allowed := [method for method in offered if is_all_ours or not method.takes_whole_unit]:
        return allowed
    if offered:
        raise OrderError(
            "its sanitize and format commands take every namespace of the drive, and one of those is kept or "
            "is not attached here"
        )
    raise OrderError("it has neither a sanitize nor a format command")


def other_namespaces(tools: Tools, device: str, ordered: Collection[int]) -> list[int]:
    """Return the IDs of the drive's namespaces that are not to be erased."""
    return sorted(_namespaces(tools, device, _controller(tools, device)) - set(ordered))


def _controller(tools: Tools, device: str) -> dict[str, int]:
    controller: dict[str, int] = json.loads(tools.run("nvme", "id-ctrl", device, "--output-format=json"))
    return controller


def _namespaces(tools: Tools, device: str, controller: dict[str, int]) -> set[int]:
    # With --all it also lists those that are detached, or attached to another host.
    everywhere = ["--all"] if controller["oacs"] & _MANAGES_NAMESPACES else []
    listed = re.findall(r"^\[ *\d+\]:(0x[0-9a-f]+)", tools.run("nvme", "list-ns", device, *everywhere), re.MULTILINE)
    return {int(one, 16) for one in listed}


def _offered(tools: Tools, device: str, controller: dict[str, int]) -> Iterator[Method]:
    tool = tools.version_of("nvme", "--version")
    for name, (bit, action) in _SANITIZE.items():
        if controller.get("sanicap", 0) & bit:
            yield Method(f"nvme-sanitize-{name}", tool, partial(_sanitize, tools, device, action), True)
    if controller["oacs"] & _HAS_FORMAT:
        takes_all = bool(controller["fna"] & _FORMATS_ALL)
        # Setting 0 erases nothing, so it is never used.
        settings = {"crypto-erase": 2} if controller["fna"] & _HAS_CRYPTO_FORMAT else {}
        for name, setting in (settings | {"user-data-erase": 1}).items():
            run = partial(_format, tools, device, setting)
            yield Method(f"nvme-format-{name}", tool, run, takes_all, _FORMAT_SECONDS)


def _sanitize(tools: Tools, device: str, action: int, advance: Advance) -> None:
    def share_done() -> float | None:
        # The names in this log's JSON have changed between releases of nvme-cli, and those in its text have not.
        log = dict(re.findall(r"\((SPROG|SSTAT)\) *: *(\w+)", tools.ask("nvme", "sanitize-log", device)))
        status = int(log.get("SSTAT", "0"), 0) & 0b111
        if status == _RUNNING:
            return int(log["SPROG"], 0) / 2**16
        if status not in _SUCCEEDED:
            raise OrderError(f"its sanitize log shows the status {log.get('SSTAT')}")
        return None

    # The default of 0 passes means 16.
    passes = ["--owpass=1"] if action == _SANITIZE["overwrite"][1] else []
    tools.run("nvme", "sanitize", device, f"--sanact={action}", *passes)
    tools.follow(share_done, advance)


def _format(tools: Tools, device: str, setting: int, advance: Advance) -> None:
    """The present layout is spelt out. nvme-cli would otherwise drop the protection, and may change the sector size."""
    namespace = json.loads(tools.run("nvme", "id-ns", device, "--output-format=json"))
    layout, protection = namespace["flbas"], namespace["dps"]
    tools.run(
        *("nvme", "format", device, f"--ses={setting}", "--force", f"--timeout={_FORMAT_SECONDS * 1000}"),
        f"--lbaf={layout & 0x0F | (layout & 0x60) >> 1}",
        f"--ms={layout >> 4 & 1}",
        f"--pi={protection & 0b111}",
        f"--pil={protection >> 3 & 1}",
    )
