"""Puts the ramdisk on the network, as the kernel's command line says."""

import json
import os
import signal
import socket
import time
from collections.abc import Mapping
from contextlib import suppress
from ipaddress import ip_address, ip_interface
from pathlib import Path
from urllib.parse import urlsplit

from drydock.agent.hardware import SYS, list_nics, read
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

_VLAN_DEVICE = "uplink"
_DHCP_PID = Path("/run/udhcpc.pid")
_RESOLV_CONF = Path("/etc/resolv.conf")
_CAUSES = "A NIC that is missing or stays down may lack its driver or firmware. A port with LACP needs a fallback"


def connect(settings: Mapping[str, str]) -> tuple[str, str]:
    """Return the MAC and address in use. A NIC may appear, or its switch port open, long after the kernel starts."""
    while True:
        shell = Shell()
        nics = list_nics()
        faults = {nic["name"]: bring_up(shell, nic["name"]) for nic in nics}
        for nic in nics:
            if settings.get("mac") in (None, nic["mac"]):
                try:
                    return nic["mac"], _configure(shell, nic["name"], settings)
                except (OrderError, OSError) as error:
                    print(f"drydock: no way to the service through {nic['name']}: {error}")
                    _stop_dhcp()
                    shell.run("ip", "link", "delete", _VLAN_DEVICE, check=False)
                    shell.run("ip", "address", "flush", "dev", nic["name"], "scope", "global", check=False)
        seen = ", ".join(f"{nic['name']} {nic['mac']} ({_state(nic['name'], faults)})" for nic in nics) or "none"
        print(f"drydock: waiting for a network on {settings.get('mac', 'any NIC')}. The NICs are: {seen}. {_CAUSES}")
        time.sleep(2)


def bring_up(shell: Shell, device: str) -> str | None:
    """Return the fault, if there is one. A driver that lacks its firmware refuses."""
    try:
        shell.run("ip", "link", "set", "dev", device, "up")
    except OrderError as error:
        return str(error)
    return None


def has_link(device: str) -> bool:
    return read(SYS / "class/net" / device / "carrier") == "1"


def _state(device: str, faults: Mapping[str, str | None]) -> str:
    return faults[device] or ("link" if has_link(device) else "no link")


def _stop_dhcp() -> None:
    """A client that got a lease stays to renew it, and would later put its address and routes back."""
    for _ in range(20):
        # Until the daemon has written its own ID, the file is empty or has that of its parent, which has ended.
        with suppress(ProcessLookupError, ValueError):
            try:
                os.kill(int(_DHCP_PID.read_text()), signal.SIGKILL)
            except FileNotFoundError:
                return
            break
        time.sleep(0.05)
    _DHCP_PID.unlink(missing_ok=True)


def _configure(shell: Shell, device: str, settings: Mapping[str, str]) -> str:
    if "vlan" in settings:
        shell.run("ip", "link", "add", _VLAN_DEVICE, "link", device, "up", "type", "vlan", "id", settings["vlan"])
        device = _VLAN_DEVICE
    if "ip" in settings:
        # An IPv6 address is unusable while the kernel looks for a duplicate, and each new try would start that again.
        shell.run("ip", "address", "add", settings["ip"], "dev", device, *(["nodad"] if ":" in settings["ip"] else []))
        if "gateway" in settings:
            if ip_address(settings["gateway"]) not in ip_interface(settings["ip"]).network:
                # The kernel takes a gateway outside the node's own network only once it has a route to it.
                shell.run("ip", "route", "replace", settings["gateway"], "dev", device)
            shell.run("ip", "route", "replace", "default", "via", settings["gateway"], "dev", device)
        _RESOLV_CONF.write_text(f"nameserver {settings['dns']}\n" if "dns" in settings else "")
    else:
        patience, files = ("-n", "-t", "5", "-T", "2"), ("-p", _DHCP_PID, "-s", "/etc/udhcpc.sh")
        shell.run("busybox", "udhcpc", "-i", device, *patience, "-O", "staticroutes", *files)
    service = urlsplit(settings["url"])
    socket.create_connection((service.hostname, service.port or (443 if service.scheme == "https" else 80)), 10).close()
    [shown] = json.loads(shell.run("ip", "-json", "address", "show", "dev", device, "scope", "global"))
    return str(next(entry["local"] for entry in shown["addr_info"] if entry))
