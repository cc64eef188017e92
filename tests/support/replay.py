"""Serves a recording that `drydock probe --record` made, so that the driver can be run against a stranger's BMCs."""

import json
import re
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from tests.support.loopback import serving
from tests.support.site_documents import DROP, envelopes

RECORDINGS = Path(__file__).parents[1] / "recordings"


class ReplayedBmc:
    """A Redfish service that gives each request its recorded replies in turn, and then the last one again.

    It accepts any password. A read that was not recorded gets a 404, and a write a 405.
    """

    def __init__(self, recorded):
        self.requests = []
        """The method and path of each request."""
        self._address = recorded["design"]["address"]
        self._replies = defaultdict(list)
        for reply in recorded["replies"]:
            self._replies[reply["method"], reply["path"]].append(reply)

    def __call__(self, exchange):
        request = (exchange.command, exchange.path)
        turn = self.requests.count(request)
        self.requests.append(request)
        if not (replies := self._replies.get(request)):
            return exchange.reply(404 if exchange.command == "GET" else 405)
        # Links that name the BMC's own address must lead here.
        own_origin = rf"https?://\[?{re.escape(self._address)}\]?(:\d+)?(?=/)"
        reply = json.loads(re.sub(own_origin, "", json.dumps(replies[min(turn, len(replies) - 1)])))
        return exchange.reply(reply["status"], reply["body"], reply["headers"])


@dataclass
class Replay:
    """The BMCs of a recording, and a design that leads to them. Each is by the node's name, such as `node-1`."""

    documents: list
    bmcs: dict
    reports: dict
    """What the probe made of the node when it was recorded."""


@contextmanager
def replaying(directory):
    """Serve each node of the recording whose Redfish service answered. The design speaks plain HTTP to them."""
    recorded = {path.stem: json.loads(path.read_text()) for path in sorted(directory.glob("node-*.json"))}
    assert recorded, f"{directory} holds no recording"
    assert {one["format"] for one in recorded.values()} == {1}
    recorded = {
        name: one for name, one in recorded.items() if one["design"]["oob"]["type"] == "redfish" and one["replies"]
    }
    bmcs = {name: ReplayedBmc(one) for name, one in recorded.items()}
    with ExitStack() as stack:
        changes = {"BaremetalNode/n1": DROP, "BaremetalNode/n2": DROP, "HostProfile/worker storage": _STORAGE}
        for number, (name, bmc) in enumerate(bmcs.items(), 1):
            changes |= _node(name, number, recorded[name]["design"], stack.enter_context(serving(bmc)))
        yield Replay(envelopes(changes), bmcs, {name: one["report"] for name, one in recorded.items()})


_STORAGE = {
    "physical_devices": {"sda": {"partitions": [{"name": "root", "size": "30g", "filesystem": {"mountpoint": "/"}}]}}
}


def _node(name, number, design, port):
    oob = {key: value for key, value in design["oob"].items() if key in ("type", "system_id", "virtual_media")}
    addresses = {"oob": "127.0.0.1", "pxe": f"192.0.2.{number + 10}", "oam": f"198.51.100.{number + 10}"}
    return {
        f"HardwareProfile/{name}": {"boot_mode": design["boot_mode"]},
        f"BaremetalNode/{name}": {
            "host_profile": "worker",
            "hardware_profile": name,
            "oob": oob | {"port": str(port), "use_ssl": "false"},
            "addressing": [{"network": network, "address": address} for network, address in addresses.items()],
            "metadata": {key: design[key] for key in ("boot_mac", "serial") if design[key]},
        },
    }
