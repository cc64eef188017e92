"""Puts the ramdisk on the network, as the kernel's command line says."""

import json
import time
from collections.abc import Mapping

from drydock.agent.hardware import list_nics
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell


def connect(settings: Mapping[str, str]) -> tuple[str, str]:
    """Return the MAC and address in use. A NIC may appear, or its switch port open, long after the kernel starts."""
    while True:
        shell = Shell()
        nics = list_nics()
        for nic in nics:
            shell.run("ip", "link", "set", nic["name"], "up", check=False)
        for nic in nics:
            if settings.get("mac") in (None, nic["mac"]):
                try:
                    return nic["mac"], _configure(shell, nic["name"], settings)
                except OrderError as error:
                    print(f"drydock: no network on {nic['name']}: {error}")
        print(f"drydock: waiting for a network on {settings.get('mac', 'any NIC')}. The NICs are {nics}")
        time.sleep(2)


def _configure(shell: Shell, name: str, settings: Mapping[str, str]) -> str:
    shell.run("busybox", "udhcpc", "-i", name, "-n", "-t", "5", "-T", "2", "-O", "staticroutes", "-s", "/etc/udhcpc.sh")
    [device] = json.loads(shell.run("ip", "-json", "address", "show", "dev", name, "scope", "global"))
    return str(next(entry["local"] for entry in device["addr_info"] if entry))
