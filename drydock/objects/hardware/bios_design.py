"""What a design's `bios` may say. Its values stay text until a machine's registry gives them a type."""

import re
from collections.abc import Iterable
from typing import Annotated

from pydantic import AfterValidator

from drydock.objects.hardware.attributes import Value, is_secret

_ON, _OFF = ("on", "enabled", "enable", "true", "yes"), ("off", "disabled", "disable", "false", "no")
_MOST_SETTINGS = 2000
_LONGEST_TEXT = 1024

# Each row has the vendors' names for one meaning. Those on its first line are in the recordings of Dell, HPE, Lenovo,
# Supermicro and AMI under tests/mockups of github.com/NVIDIA/libredfish. The others are their other processors'.
_NEUTRAL = {
    "smt": (
        "LogicalProc ProcSMT Processors_HyperThreading Hyper_Threading_ALL ProcessorHyperThreadingDisable "
        "ProcHyperthreading Processors_SMTMode Hyper-Threading"
    ),
    "sriov": "SriovGlobalEnable Sriov DevicesandIOPorts_SRIOV SR_IOVSupport SriovSupport SRIOVEnable",
    "virtualization": (
        "ProcVirtualization Processors_IntelVirtualizationTechnology IntelVirtualizationTechnology ProcessorVmxEnable "
        "ProcAmdVirtualization Processors_SVMMode SVMMode"
    ),
    "iommu": (
        "DevicesandIOPorts_IntelVTforDirectedIOVTd IntelVTforDirectedI_O_VT_d VTdSupport "
        "IommuSupport IntelProcVtd ProcAmdIoVt DevicesandIOPorts_IOMMU IOMMU"
    ),
}
NEUTRAL_NAMES = tuple(_NEUTRAL)


def neutral_name(name: str) -> str | None:
    """Return the neutral name that `name` is a spelling of, as `SR-IOV` is of `sriov`."""
    plain = _plain(name).replace("isation", "ization")
    return plain if plain in _NEUTRAL else None


def attributes_meant(name: str, offered: Iterable[str]) -> list[str]:
    """Return those of a machine's attributes that a key of the design stands for. A DGX has two for SR-IOV."""
    offered = list(offered)
    if name in offered:
        return [name]
    known = set(map(_plain, _NEUTRAL.get(neutral_name(name) or "", "").split()))
    # Supermicro's names end in a number that differs from one BIOS to the next.
    return [one for one in offered if _plain(re.sub(r"[_#][0-9A-F]{4}$", "", one)) in known] if known else []


def switch_of(value: Value) -> bool | None:
    """Return whether a value means on or off, or None if it means neither."""
    word = str(value).lower()
    return True if word in _ON else False if word in _OFF else None


def number_in(text: str) -> int | None:
    """A leading zero does not make a number octal."""
    if re.fullmatch(r"[+-]?[0-9]{1,30}", text):
        return int(text)
    return int(text, 16) if re.fullmatch(r"0[xX][0-9a-fA-F]{1,30}", text) else None


def shown(value: Value) -> str:
    return str(value).lower() if isinstance(value, bool) else "(empty)" if value in (None, "") else str(value)


def _plain(name: str) -> str:
    return re.sub(r"[^a-z0-9]", "", name.lower())


def _checked(settings: dict[str, str]) -> dict[str, str]:
    if len(settings) > _MOST_SETTINGS:
        raise ValueError(f"has more than the limit of {_MOST_SETTINGS} settings")
    for name, text in settings.items():
        if not name or max(len(name), len(text)) > _LONGEST_TEXT or not f"{name}{text}".isprintable():
            raise ValueError(f"{name[:80]!r}: a name and a value are each one line of up to {_LONGEST_TEXT} characters")
        if name in _NEUTRAL and switch_of(text) is None:
            raise ValueError(f"{name} must be on or off")
        if switch_of(text) is None and is_secret(name, text):
            raise ValueError(f"{name} may be a password or its hash, which a plan would show and no BMC reads back")
    return settings


BiosSettings = Annotated[dict[str, str], AfterValidator(_checked)]
