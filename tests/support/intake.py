"""A design with no nodes, a sheet that fits it, and `drydock import` run on the two."""

import csv
import io

from click.testing import CliRunner

from drydock.cli.design import load_design
from drydock.cli.main import main

DESIGN = """\
apiVersion: drydock/v1
kind: NetworkLink
metadata: {name: boot}
spec: {trunking: {default_network: boot}, allowed_networks: [boot]}
---
apiVersion: drydock/v1
kind: NetworkLink
metadata: {name: uplink}
spec: {trunking: {default_network: oam}, allowed_networks: [oam]}
---
apiVersion: drydock/v1
kind: Network
metadata: {name: bmc}
spec:
  cidr: 192.0.2.0/24
  labels: {noconfig: enabled}
  ranges: [{type: static, start: 192.0.2.10, end: 192.0.2.250}]
---
apiVersion: drydock/v1
kind: Network
metadata: {name: boot}
spec:
  cidr: 203.0.113.0/24
  ranges: [{type: dhcp, start: 203.0.113.10, end: 203.0.113.250}]
---
apiVersion: drydock/v1
kind: Network
metadata: {name: oam}
spec:
  cidr: 198.51.100.0/24
  ranges:
    - {type: static, start: 198.51.100.0, end: 198.51.100.99}
    - {type: reserved, start: 198.51.100.4, end: 198.51.100.8}
  routes: [{subnet: 0.0.0.0/0, gateway: 198.51.100.1}]
  dns: {domain: example.com, servers: 198.51.100.2}
---
apiVersion: drydock/v1
kind: Rack
metadata: {name: r1}
spec: {tor_switches: {sw1: {mgmt_ip: 192.0.2.11}}}
---
apiVersion: drydock/v1
kind: HardwareProfile
metadata: {name: server}
spec: {}
---
apiVersion: drydock/v1
kind: HostProfile
metadata: {name: worker}
spec:
  hardware_profile: server
  primary_network: oam
  oob: {type: redfish, network: bmc, account: admin, credential_env: DRYDOCK_SECRET_BMC}
  interfaces:
    boot: {device_link: boot, slaves: [eno1], networks: [boot]}
    uplink: {device_link: uplink, slaves: [eno2], networks: [oam]}
  storage: {physical_devices: {sda: {partitions: [{name: root, size: 30g, filesystem: {mountpoint: /}}]}}}
  platform: {image: debian}
---
apiVersion: drydock/v1
kind: HostProfile
metadata: {name: control}
spec: {host_profile: worker, metadata: {tags: [control]}}
"""
HEADER = ["Hostname", "Serial Number", "BMC MAC", "BMC User", "BMC Password", "Rack", "U", "Tags"]
ROWS = [
    ["n1", "00E12345", "00:00:5e:00:53:01", "root", "Tr0ub,4;dor", "r1", "10", "gpu, ssd"],
    ["n2", "CZ2D1X02", "00:00:5e:00:53:02", "root", 'c0rrect"horse', "r1", "12", ""],
    ["n3", "CZ2D1X03", "00:00:5e:00:53:03", "root", "{{b4ttery}}", "r2", "10", "ssd"],
]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


class Desk:
    """A folder with a design, into which sheets are imported."""

    def __init__(self, directory):
        self.directory = directory
        self.design = directory / "site"
        self.design.mkdir(parents=True)
        self.base = self.design / "base.yaml"
        self.base.write_text(DESIGN)
        self.output = self.design / "nodes.yaml"
        self.secrets = directory / "secrets"

    def edit(self, path, old, new):
        assert old in path.read_text()
        path.write_text(path.read_text().replace(old, new, 1))

    def run(self, source, *more, status=0, output=True, env=None):
        """`source` is a URL, a file's bytes, or the rows of a CSV file. Returns what was said, or else printed."""
        if not isinstance(source, str):
            sheet = self.directory / "sheet"
            sheet.write_bytes(source if isinstance(source, bytes) else as_csv(source).encode())
            source = sheet
        arguments = ["import", source, "--design", self.design, "--profile", "worker", "--secrets-dir", self.secrets]
        arguments += [*(["--output", self.output] if output else []), *more]
        before = self.files()
        result = CliRunner().invoke(main, list(map(str, arguments)), env=env, catch_exceptions=False)
        assert result.exit_code == status, result.output
        assert status == 0 or self.files() == before
        return result.stderr if output or status else result.stdout

    def files(self):
        folders = (self.design, self.secrets)
        return {path.name: path.read_bytes() for folder in folders for path in folder.rglob("*") if path.is_file()}

    def nodes(self):
        design = load_design(str(self.design))
        assert not design.errors
        return design.site.nodes

    def addresses(self, network):
        return {name: node.address_on(network).address for name, node in self.nodes().items()}
