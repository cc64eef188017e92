"""What a simulated system says at its first boot. It reads its config drive, and runs nothing that is on it."""

import re
import socket
import ssl
from collections.abc import Collection, Iterator, Mapping
from typing import Any
from urllib.parse import unquote

from drydock.agent.link import Link
from drydock.agent.orders import DEVICE_KINDS
from drydock.agent.seed.drive import drive_files
from drydock.agent.seed.report import Verdict, judge
from drydock.sim.certificate import self_signed
from drydock.sim.faults import Fault

_TOKEN = re.compile(r'(?:"X-Agent-Token": "|^token=)([0-9a-f]{64})', re.MULTILINE)
_DONE = "status: done\ndetail:\nDataSourceNoCloud"
_ERROR = "status: error\ndetail:\n('scripts-user', RuntimeError('Runparts: 1 failures in 1 attempted commands'))"
_BOND_FILES = {
    "mode": "mode",
    "mii-monitor-interval": "miimon",
    "lacp-rate": "lacp_rate",
    "transmit-hash-policy": "xmit_hash_policy",
}
# What cloud-init 22.4 leaves of a bond when it writes for NetworkManager.
_LOST = {"mii-monitor-interval": 0, "lacp-rate": "slow"}
_HTTP2_SETTINGS = b"\0\0\0\4\0\0\0\0\0"

_Order = Mapping[str, Any]


def token_in(order: _Order, agent_token: str) -> str | None:
    """Return the token that the system finds. On a drive, that is in the report, which Talos does not get."""
    if "config_drive" not in order:
        return agent_token
    for content in drive_files(order["config_drive"], agent_token).values():
        if found := _TOKEN.search(unquote(unquote(content.decode())) if content[:1] == b"{" else content.decode()):
            return found[1]
    return None


def is_talos(order: _Order) -> bool:
    return "config_drive" in order and token_in(order, "0" * 64) is None


def report(order: _Order, link: Link, faults: Collection[Fault], host_key: str) -> bool:
    """Return whether the boot went well."""
    verdict = _run_cloud_init(order, faults)
    if verdict.error:
        link.report("boot_failed", verdict.error, verdict.log)
        return False
    link.result = {"survey": "\n".join(_survey(order, faults))} if "netplan" in order else {}
    link.report("booted", host_key, verdict.log)
    return True


def _run_cloud_init(order: _Order, faults: Collection[Fault]) -> Verdict:
    if "user_data" not in order and order.get("config_drive", {}).get("label") != "cidata":
        return Verdict("", "", "")
    if Fault.CLOUD_INIT_FAILS not in faults:
        return judge(0, _DONE, "", "")
    # A shell quotes the command that it cannot run.
    user_data = order.get("user_data", "")
    return judge(1, _ERROR, f"runcmd: {user_data.strip().rpartition(' ')[2]}: simulated fault", user_data)


def _survey(order: _Order, faults: Collection[Fault]) -> Iterator[str]:
    network, is_lossy = order["netplan"]["network"], Fault.BOND_LOSES_SETTINGS in faults
    for section in DEVICE_KINDS:
        for name, device in network.get(section, {}).items():
            yield f"{name}/mtu:{1500 if is_lossy and section == 'bonds' else device['mtu']}"
            if section == "ethernets":
                yield from (f"{name}/address:{device['match']['macaddress']}", f"{name}/device/uevent:DRIVER=simulated")
            elif section == "bonds":
                yield f"{name}/bonding/slaves:{' '.join(device['interfaces'])}"
                settings = device["parameters"] | (_LOST if is_lossy else {})
                yield from (
                    f"{name}/bonding/{file}:{settings[key]}" for key, file in _BOND_FILES.items() if key in settings
                )
    if Fault.MOUNT_FAILS not in faults:
        yield from filter(None, (filesystem["mountpoint"] for filesystem in order["filesystems"]))


class TalosApi:
    """The port of Talos's API, as far as a caller with no certificate gets."""

    def __init__(self) -> None:
        self._in_maintenance, self._configured = self_signed().context, self_signed().context
        self._configured.verify_mode = ssl.CERT_REQUIRED

    def serve(self, connection: socket.socket, faults: Collection[Fault]) -> None:
        context = self._in_maintenance if Fault.TALOS_UNCONFIGURED in faults else self._configured
        with context.wrap_socket(connection, server_side=True) as stream:
            stream.sendall(_HTTP2_SETTINGS)
