"""Counts the Redfish requests and connections of one node's cycle: prepare, deploy and destroy, as three tasks.

The simulated self-test and install take longer than a connection is kept, as they do on a server. Exits with 1 if a
target is missed.
"""

import sys
import tempfile
from pathlib import Path

from tests.support.site import Site, design_of

_REQUESTS, _CONNECTIONS = 40, 10
_SLOW_SECONDS = 5
_KEEP = "[netboot]\nkeep_ramdisk_minutes = 60\n"


def cycle(vendor: str, config: str) -> tuple[int, int]:
    hardware = {
        "vendor": None if vendor == "plain" else vendor,
        "post_seconds": _SLOW_SECONDS,
        "install_seconds": _SLOW_SECONDS,
    }
    with tempfile.TemporaryDirectory() as name, Site(Path(name), design_of(1), config=config, **hardware) as site:
        site.start()
        for action in ("prepare_nodes", "deploy_nodes", "destroy_nodes"):
            site.succeed(action, "n1")
        bmc = site.rack.bmcs["n1"]
        return bmc.requests, bmc.connections


def main() -> int:
    is_missed = False
    for vendor in sys.argv[1:] or ("plain", "dell"):
        for config in ("", _KEEP):
            requests, connections = cycle(vendor, config)
            verdict = "met" if requests <= _REQUESTS and connections <= _CONNECTIONS else "missed"
            kept = ", with keep_ramdisk_minutes" if config else ""
            print(f"{vendor}{kept}: {requests} requests on {connections} connections: {verdict}", flush=True)
            is_missed |= verdict == "missed"
    return is_missed


if __name__ == "__main__":
    sys.exit(main())
