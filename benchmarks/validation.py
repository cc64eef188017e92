"""Time and memory of validating 1,000 and 10,000 nodes, beside a bare libyaml load of the same file.

Each measurement runs in a new process, after imports. Time is processor time, the template sandbox's included, and the
best of several runs. Memory is the growth of the peak resident set. Exits with 1 if a target is missed.
"""

import argparse
import json
import os
import platform
import subprocess
import sys
import tempfile
import time
from ipaddress import IPv4Address
from pathlib import Path

import yaml

from drydock.cli.design import load_design

SMALL, LARGE = 1_000, 10_000
MOST_GROWTH, MOST_OVER_LOAD = 12, 4
NETWORKS = {"oob": None, "pxe": None, "oam": 21, "calico": 22, "storage": 23, "overlay": 24}


def document(kind, name, data, layer="site", **metadata):
    definition = {"layer": layer, "abstract": False} | metadata.pop("layering", {})
    schema = kind if "/" in kind else f"drydock/{kind}/v1"
    heading = {"schema": "metadata/Document/v1", "name": name, "layeringDefinition": definition}
    return {"schema": schema, "metadata": heading | metadata, "data": data}


def networks():
    tagged = [name for name, vlan in NETWORKS.items() if vlan]
    yield document("NetworkLink", "pxe", {"trunking": {"default_network": "pxe"}, "allowed_networks": ["pxe"]})
    trunk = {"bonding": {"mode": "802.3ad"}, "mtu": 9100, "trunking": {"mode": "802.1q"}, "allowed_networks": tagged}
    yield document("NetworkLink", "bond0", trunk)
    for number, (name, vlan) in enumerate(NETWORKS.items()):
        leased = {"type": "dhcp", "start": f"10.{number}.250.1", "end": f"10.{number}.250.254"}
        yield document("Network", name, {"cidr": f"10.{number}.0.0/16", "vlan": vlan, "ranges": [leased]})


def profiles():
    sizes = {"root": ("30g", "/"), "boot": ("1g", "/boot"), "var": (">100g", "/var")}
    partitions = [{"name": name, "size": s, "filesystem": {"mountpoint": at}} for name, (s, at) in sizes.items()]
    base = {
        "hardware_profile": "server",
        "primary_network": "oam",
        "oob": {"type": "ipmi", "network": "oob", "account": "admin"},
        "interfaces": {
            "pxe": {"device_link": "pxe", "slaves": ["eno1"], "networks": ["pxe"]},
            "bond0": {"device_link": "bond0", "slaves": ["eno2", "eno3"], "networks": list(NETWORKS)[2:]},
        },
        "storage": {"physical_devices": {"sda": {"partitions": partitions}}},
        "metadata": {"owner_data": {f"service-{number}": "enabled" for number in range(60)}},
    }
    password = {"src": {"schema": "deckhand/Passphrase/v1", "name": "bmc"}, "dest": {"path": ".oob.credential"}}
    child = {"parentSelector": {"hosttype": "base"}, "actions": [{"method": "merge", "path": "."}]}
    yield document("deckhand/LayeringPolicy/v1", "policy", {"layerOrder": ["global", "site"]})
    yield document("deckhand/Passphrase/v1", "bmc", "not-a-password")
    yield document("HardwareProfile", "server", {"vendor": "any"})
    heading = {"layering": {"abstract": True}, "labels": {"hosttype": "base"}, "substitutions": [password]}
    yield document("HostProfile", "base", base, "global", **heading)
    yield document("HostProfile", "worker", {"platform": {"image": "bookworm"}}, layering=child)
    join = "{{ node.hostname }} {{ node.network.calico.ip }}{% for k, v in node.labels.items() %} {{ k }}{% endfor %}"
    asset = {"type": "file", "path": "/opt/join", "data": join, "data_pipeline": ["utf8_decode", "template"]}
    yield document("BootAction", "join", {"assets": [asset]})


def node(number):
    addressing = [
        {"network": name, "address": str(IPv4Address(f"10.{position}.0.10") + number)}
        for position, name in enumerate(NETWORKS)
    ]
    metadata = {
        "rack": f"rack{number // 40}",
        "boot_mac": f"52:54:00:{number.to_bytes(3).hex(':')}",
        "tags": ["workers"],
        "owner_data": {"slot": f"u{number % 40}"},
    }
    data = {"host_profile": "worker", "addressing": addressing, "metadata": metadata}
    return document("BaremetalNode", f"node{number}", data)


def processor_seconds():
    """The sandbox is still running, so its time is not yet in this process's account of its children."""
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    ticks = sum(int(n) for pid in children for n in Path(f"/proc/{pid}/stat").read_text().split()[13:15])
    return time.process_time() + ticks / os.sysconf("SC_CLK_TCK")


def peak_mib():
    """Unlike getrusage, this does not start from the parent's peak."""
    return int(Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]) / 1024


def measure(job, path, count):
    started, before = processor_seconds(), peak_mib()
    if job == "load":
        found = len(list(yaml.load_all(Path(path).read_bytes(), Loader=yaml.CSafeLoader)))
    elif job == "events":
        events = yaml.parse(Path(path).read_bytes(), Loader=yaml.CSafeLoader)
        found = sum(isinstance(event, yaml.DocumentStartEvent) for event in events)
    else:
        design = load_design(path)
        found = 0 if design.errors else len(design.site.nodes)
    if found < int(count):
        raise SystemExit(f"{job} found {found} of {count} nodes")
    print(json.dumps([processor_seconds() - started, peak_mib() - before]))


def best_of(runs, job, path, count):
    command = [sys.executable, __file__, "--measure", job, path, str(count)]
    results = [json.loads(subprocess.check_output(command)) for _ in range(runs)]
    return min(seconds for seconds, _ in results), min(mib for _, mib in results)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--measure", nargs=3, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        return measure(*options.measure)
    print(f"Python {platform.python_version()}, {os.cpu_count()} cores, {platform.machine()}")
    print(f"{'nodes':>6} {'file MiB':>9} {'events s':>9} {'load s':>7} {'validate s':>11} {'validate MiB':>13}")
    load, seconds, mib = {}, {}, {}
    with tempfile.TemporaryDirectory() as directory:
        for count in (SMALL, LARGE):
            path = Path(directory, f"{count}.yaml")
            documents = [*networks(), *profiles(), *map(node, range(count))]
            path.write_text(yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False))
            load[count], _ = best_of(options.runs, "load", path, count)
            seconds[count], mib[count] = best_of(options.runs, "validate", path, count)
            size = path.stat().st_size / 2**20
            events, _ = best_of(options.runs, "events", path, count)
            times = f"{events:>9.2f} {load[count]:>7.2f} {seconds[count]:>11.2f}"
            print(f"{count:>6} {size:>9.1f} {times} {mib[count]:>13.0f}")
    ratios = [
        ("time, large over small", seconds[LARGE] / seconds[SMALL], MOST_GROWTH),
        ("memory, large over small", mib[LARGE] / mib[SMALL], MOST_GROWTH),
        ("small, validate over load", seconds[SMALL] / load[SMALL], MOST_OVER_LOAD),
    ]
    for name, ratio, most in ratios:
        print(f"{name}: {ratio:.1f} (target: at most {most})")
    return int(any(ratio > most for _, ratio, most in ratios))


if __name__ == "__main__":
    sys.exit(main())
