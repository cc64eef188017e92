"""`drydock probe` on 1,000 simulated BMCs that answer in 200 ms, beside the same requests made bare.

The rack runs in this process, with the six makers behind TLS. Each client is a process of its own, timed from its start
to its exit. The bare one repeats the requests that the rack saw, with as many threads. Exits with 1 if a target is
missed.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import yaml

from benchmarks.racks import SlowRack
from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.probe.surveying import MAX_BMCS_AT_ONCE
from tests.support.site import design_of

MOST_OVER_BARE, MOST_MB = 1.5, 300


def measured(output: Path, *arguments: object) -> tuple[float, float, float]:
    """Run a module, and return its seconds, its seconds of processor time and its peak memory in MB."""
    started = time.monotonic()
    with output.open("w") as file:
        process = subprocess.Popen([sys.executable, "-m", *map(str, arguments)], stdout=file, stderr=subprocess.DEVNULL)
    peak = 0.0
    # The peak in `usage` would include this process's own memory, which the child has until its exec.
    while not (ended := os.wait4(process.pid, os.WNOHANG))[0]:
        found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text())
        peak = int(found[1]) / 1000 if found else peak
        time.sleep(0.02)
    _, status, usage = ended
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"{arguments[0]} exited with {process.returncode}: {output.read_text()[:2000]}")
    return time.monotonic() - started, usage.ru_utime + usage.ru_stime, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nodes", type=int, default=1000)
    count = parser.parse_args().nodes
    design = compile_design(
        [DesignFile("design.yaml", yaml.dump_all(design_of(count), Dumper=yaml.CSafeDumper).encode())]
    )
    with (
        tempfile.TemporaryDirectory() as name,
        SlowRack(design, Path(name, "rack"), "http://127.0.0.1:9000", vendor="mixed") as rack,
    ):
        output, requests = Path(name, "output"), Path(name, "requests.json")
        (config := Path(name, "probe.conf")).write_text(
            f"[DEFAULT]\nstate_dir = {name}\n{rack.config_path.read_text()}"
        )
        options = ("--json", "--summary", "--timeout", 900, "--config-file", config)
        probe = measured(output, "drydock", "probe", rack.design_path, *options)
        nodes = json.loads(output.read_text())["nodes"]
        if unread := [name for name, node in nodes.items() if node["unread"] or not node["firmware"]]:
            raise SystemExit(f"the probe left out part of the hardware of {len(unread)} node(s)")
        total = rack.requests
        requests.write_text(json.dumps(rack.seen))
        bare = measured(output, "benchmarks.bare_requests", requests, MAX_BMCS_AT_ONCE)
    print(f"{count} BMCs, {total} requests, up to {MAX_BMCS_AT_ONCE} at once\n")
    print("| Client | Time | Processor time | Peak memory |\n|---|---|---|---|")
    for client, (seconds, cpu, megabytes) in {"bare": bare, "`drydock probe`": probe}.items():
        print(f"| {client} | {seconds:.1f} s | {cpu:.1f} s | {megabytes:.0f} MB |")
    print(
        f"\nThe probe took {probe[0] / bare[0]:.2f} times as long. The targets are {MOST_OVER_BARE}, and {MOST_MB} MB."
    )
    raise SystemExit(0 if probe[0] <= MOST_OVER_BARE * bare[0] and probe[2] < MOST_MB else 1)


if __name__ == "__main__":
    main()
