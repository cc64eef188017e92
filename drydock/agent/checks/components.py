"""Reads the parts that no install depends on: DIMMs, PCI devices, link speeds and drives' health.

Any of these reads may fail, or return nonsense. That costs the inventory the one value, and never the machine its boot.
"""

import json
import re
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from drydock.agent.hardware import SYS, read, tidy
from drydock.agent.shell import Shell

_TIMED = ("timeout", "20")
_MOST_PARTS = 1024
_DRIVES_AT_ONCE = 16
_MIB = {"kB": 2**-10, "KiB": 2**-10, "MB": 1, "MiB": 1, "GB": 2**10, "GiB": 2**10, "TB": 2**20, "TiB": 2**20}
_NO_VALUE = ("unknown", "not specified", "<out of spec>", "<bad index>")
# By the start of the PCI class code.
_KINDS = {"01": "storage", "0c04": "storage", "02": "network", "03": "gpu", "0b40": "accelerator", "12": "accelerator"}
# Bridges, system peripherals, performance counters and instrumentation.
_CHIPSET_CLASSES = ("06", "08", "11", "13")
_NAME_AND_NUMBER = re.compile(r"(.*?) ?\[([0-9a-f]{4})\]")
_REALLOCATED_SECTORS = 5


def list_dimms(shell: Shell) -> list[dict[str, Any]]:
    dimms = []
    for entry in _paragraphs(shell.run(*_TIMED, "dmidecode", "--type", "17", check=False)):
        known = {key: value for key, value in entry.items() if value.lower() not in _NO_VALUE}
        amount, _, unit = known.get("Size", "").partition(" ")
        # An empty slot has words for its size. Some firmware lists its own flash chip as a memory device.
        if not amount.isdecimal() or unit not in _MIB or known.get("Type") == "Flash":
            continue
        speed = known.get("Configured Memory Speed", known.get("Speed", "")).partition(" ")[0]
        dimms.append(
            {
                "slot": known.get("Locator", "unnamed"),
                "bank": known.get("Bank Locator", ""),
                "size_mib": int(int(amount) * _MIB[unit]),
                "type": known.get("Type"),
                "speed_mts": int(speed) if speed.isdecimal() else None,
                "vendor": known.get("Manufacturer"),
                "part_number": known.get("Part Number"),
                "serial": known.get("Serial Number"),
            }
        )
    # Some boards number the slots anew in each channel, which only the bank names.
    needs_bank = len({dimm["slot"] for dimm in dimms}) < len(dimms)
    for dimm in dimms:
        bank = dimm.pop("bank")
        dimm["slot"] = tidy(f"{bank} {dimm['slot']}") if needs_bank else dimm["slot"]
    return dimms[:_MOST_PARTS]


def list_pci_devices(shell: Shell) -> list[dict[str, Any]]:
    devices = []
    for entry in _paragraphs(shell.run(*_TIMED, "lspci", "-vmm", "-nn", "-D", check=False)):
        code, vendor, device = (_NAME_AND_NUMBER.fullmatch(entry.get(key, "")) for key in ("Class", "Vendor", "Device"))
        if "Slot" in entry and code and vendor and device and not code[2].startswith(_CHIPSET_CLASSES):
            devices.append(
                {
                    "address": entry["Slot"],
                    "kind": next((kind for start, kind in _KINDS.items() if code[2].startswith(start)), "other"),
                    "id": f"{vendor[2]}:{device[2]}",
                    # For a number that its list lacks, lspci gives the bare word.
                    "vendor": None if vendor[1] in ("", "Vendor") else vendor[1],
                    "model": None if device[1] in ("", "Device") else device[1],
                }
            )
    return devices[:_MOST_PARTS]


def link_speed(nic_name: str, sys: Path = SYS) -> int | None:
    """Return Mbit/s, or 0 for a NIC with no link. The kernel says -1 for a speed that it does not know."""
    if read(sys / "class/net" / nic_name / "carrier") == "0":
        return 0
    speed = read(sys / "class/net" / nic_name / "speed") or ""
    return (int(speed) or None) if speed.isdecimal() else None


def health_of(shell: Shell, disk_names: Sequence[str]) -> list[dict[str, Any] | None]:
    """Ask the drives side by side, since a sick one may take all the time that it is given."""

    def ask(name: str) -> dict[str, Any] | None:
        # The exit status is a mask of findings, so it is not zero for exactly the drives that matter.
        reply = shell.run(*_TIMED, "smartctl", "--json", "--health", "--attributes", f"/dev/{name}", check=False)
        try:
            return _health_in(json.loads(reply))
        except (ValueError, LookupError, TypeError, AttributeError):
            return None

    with ThreadPoolExecutor(_DRIVES_AT_ONCE) as pool:
        return list(pool.map(ask, disk_names))


def _health_in(report: dict[str, Any]) -> dict[str, Any]:
    nvme = report.get("nvme_smart_health_information_log", {})
    ata = {row["id"]: row["raw"]["value"] for row in report.get("ata_smart_attributes", {}).get("table", ())}
    return {
        "passed": bool(report["smart_status"]["passed"]),
        "power_on_hours": _count(report.get("power_on_time", {}).get("hours")),
        "wear_percent": _count(nvme.get("percentage_used"), report.get("scsi_percentage_used_endurance_indicator")),
        "media_errors": _count(
            nvme.get("media_errors"), ata.get(_REALLOCATED_SECTORS), report.get("scsi_grown_defect_list")
        ),
    }


def _count(*candidates: object) -> int | None:
    return next((one for one in candidates if isinstance(one, int) and 0 <= one < 2**53), None)


def _paragraphs(text: str) -> Iterator[dict[str, str]]:
    """Read blocks of `Key: value` lines, as dmidecode and lspci write them."""
    for paragraph in text.split("\n\n"):
        pairs = (line.partition(":") for line in paragraph.splitlines())
        yield {key.strip(): tidied for key, _, value in pairs if (tidied := tidy(value))}
