"""A small valid site, as data that a test changes in one place."""

import copy

import yaml

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.objects.findings import Level

DROP = object()
PASSWORD = "correct-horse"

_SITE = yaml.safe_load(f"""
Region/lab: {{authorized_keys: [ssh-ed25519 AAAA admin]}}
NetworkLink/pxe: {{trunking: {{default_network: pxe}}, allowed_networks: [pxe]}}
NetworkLink/trunk:
  bonding: {{mode: 802.3ad}}
  mtu: 9000
  trunking: {{mode: 802.1q}}
  allowed_networks: [oam]
Network/oob: {{cidr: 127.0.0.0/24}}
Network/pxe:
  cidr: 192.0.2.0/24
  ranges: [{{type: dhcp, start: 192.0.2.100, end: 192.0.2.200}}]
Network/oam:
  cidr: 198.51.100.0/24
  vlan: '100'
  mtu: 9000
  dns: {{domain: lab.test, servers: 198.51.100.2}}
  routes: [{{subnet: 0.0.0.0/0, gateway: 198.51.100.1, metric: 100}}]
HardwareProfile/r720:
  device_aliases:
    bootdisk: {{bus_type: scsi, address: '0:2.0.0'}}
  cpu_sets: {{kvm: 2-3}}
  hugepages: {{dpdk: {{size: 1G, count: 4}}}}
HostProfile/worker:
  hardware_profile: r720
  primary_network: oam
  oob: {{type: ipmi, network: oob, account: admin, credential: {PASSWORD}}}
  interfaces:
    pxe: {{device_link: pxe, slaves: [eno1], networks: [pxe]}}
    bond0: {{device_link: trunk, slaves: [eno2, eno3], networks: [oam]}}
  storage:
    physical_devices:
      bootdisk:
        partitions:
        - {{name: root, size: 30g, filesystem: {{mountpoint: /}}}}
        - {{name: boot, size: 1g, filesystem: {{mountpoint: /boot}}}}
  platform: {{image: bookworm, kernel_params: {{quiet: true}}}}
  metadata: {{owner_data: {{role: worker}}}}
BootAction/hello:
  assets:
  - {{type: file, path: /etc/motd, data: '{{{{ node.hostname }}}}', data_pipeline: [utf8_decode, template]}}
  - {{type: pkg_list, data: {{jq: null}}}}
""") | {
    f"BaremetalNode/n{number}": {
        "host_profile": "worker",
        "addressing": [
            {"network": "oob", "address": f"127.0.0.1{number}"},
            {"network": "pxe", "address": f"192.0.2.1{number}"},
            {"network": "oam", "address": f"198.51.100.1{number}"},
        ],
        "metadata": {"boot_mac": f"52:54:00:aa:00:0{number}"},
    }
    for number in (1, 2)
}


def envelope(kind, name, data, **metadata):
    schema = kind if "/" in kind else f"drydock/{kind}/v1"
    return {"schema": schema, "metadata": {"name": name, **metadata}, "data": data}


def envelopes(changes=None):
    """`changes` maps places such as `Network/pxe ranges 0 start` to a value, or to DROP."""
    site = copy.deepcopy(_SITE)
    for place, value in (changes or {}).items():
        *above, last = (int(step) if step.isdigit() else step for step in place.split(" "))
        holder = site
        for step in above:
            holder = holder[step] if isinstance(step, int) else holder.setdefault(step, {})
        if value is DROP:
            del holder[last]
        elif isinstance(holder, list):
            holder[last : last + 1] = [copy.deepcopy(value)]
        else:
            holder[last] = copy.deepcopy(value)
    return [envelope(*key.split("/", 1), data) for key, data in site.items()]


def as_text(documents):
    return yaml.dump_all(documents, Dumper=yaml.CSafeDumper, sort_keys=False, explicit_start=True)


def site_text(changes=None):
    return as_text(envelopes(changes))


def compiled(content):
    return compile_design([DesignFile("site.yaml", content.encode() if isinstance(content, str) else content)])


def design_with(changes=None):
    return compiled(site_text(changes))


def said(design):
    """Return the errors and warnings, one line each."""
    return [f"{f.level} {f.code} {f.message}" for f in design.findings if f.level is not Level.INFO]


def line_of(text, fragment):
    return text[: text.index(fragment)].count("\n") + 1
