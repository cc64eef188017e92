"""Reads the keys of a node's `oob` map that several drivers share."""

import ipaddress
import re

from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc

_HOST_NAME = re.compile(r"[A-Za-z0-9]([A-Za-z0-9.-]{0,251}[A-Za-z0-9])?")


def host_of(bmc: Bmc) -> str:
    if not bmc.address:
        raise DrydockError("the BMC has no address: give the node a static address on the network in oob.network")
    try:
        return str(ipaddress.ip_address(bmc.address))
    except ValueError:
        if _HOST_NAME.fullmatch(bmc.address):
            return bmc.address
    raise DrydockError(f"the BMC's address {bmc.address!r} is neither an IP address nor a host name")


def required(bmc: Bmc, key: str) -> str:
    if not (value := bmc.settings.get(key)):
        raise DrydockError(f"oob.{key} is missing, and oob.type {bmc.type} needs it")
    return value


def machine_name_of(bmc: Bmc) -> str:
    return bmc.machine_name or required(bmc, "system_id")


def number(bmc: Bmc, key: str, default: int, allowed: range) -> int:
    text = bmc.settings.get(key)
    if text is None:
        return default
    if not re.fullmatch(r"[0-9]{1,9}", text) or int(text) not in allowed:
        raise DrydockError(f"oob.{key} must be a number from {allowed[0]} to {allowed[-1]}, not {text!r}")
    return int(text)


def port_of(bmc: Bmc, default: int) -> int:
    return number(bmc, "port", default, range(1, 2**16))


def speaks_https(bmc: Bmc, default: bool) -> bool:
    """Whether a Redfish BMC is reached over TLS. One that names its certificate never falls to a default of HTTP."""
    return flag(bmc, "use_ssl", default or bool(bmc.settings.get("fingerprint") or bmc.settings.get("ca_file")))


def flag(bmc: Bmc, key: str, default: bool) -> bool:
    text = bmc.settings.get(key)
    if text is None:
        return default
    if text.lower() not in ("true", "yes", "on", "false", "no", "off"):
        raise DrydockError(f"oob.{key} must be true or false, not {text!r}")
    return text.lower() in ("true", "yes", "on")
