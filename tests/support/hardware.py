"""Small designs and inventories for the tests of layouts and orders."""

import yaml

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.objects.machines import Disk, Inventory, Nic

GB = 10**9
ROOT = {"name": "root", "size": "20g", "filesystem": {"mountpoint": "/"}}


def disk(name="sda", size=100 * GB, **more):
    return Disk(**{"name": name, "size": size, "blank": True, "serial": f"S-{name}", **more})


def nic(name="eno1", number=1, **more):
    return Nic(name=name, mac=f"52:54:00:00:00:{number:02x}", **more)


def inventory(disks=None, nics=None, boot_mode="bios"):
    disks = [disk()] if disks is None else disks
    nics = [nic(), nic("eno2", 2)] if nics is None else nics
    return Inventory(boot_mode=boot_mode, cpu_count=1, memory_mib=1024, disks=disks, nics=nics)


def site_with(hardware=None, links=None, networks=None, region=None, **node):
    """Return a site and its one node. Broken design rules are ignored, so that the layouts' own checks are reached."""
    node = {
        "hardware_profile": "hw",
        "primary_network": "oam",
        "addressing": [{"network": "oam", "address": "192.0.2.10"}],
        "interfaces": {"eth": {"device_link": "link", "slaves": ["eno1"], "networks": ["oam"]}},
        "storage": {"physical_devices": {"sda": {"partitions": [ROOT]}}},
        **node,
    }
    kinds = {
        "Region": {"region": region or {"authorized_keys": []}},
        "HardwareProfile": {"hw": hardware or {"vendor": "any"}},
        "NetworkLink": links or {"link": {"allowed_networks": ["oam"]}},
        "Network": networks or {"oam": {"cidr": "192.0.2.0/24"}},
        "BaremetalNode": {"n1": node},
    }
    text = yaml.safe_dump_all(
        (
            {"schema": f"drydock/{kind}/v1", "metadata": {"name": name}, "data": data}
            for kind, documents in kinds.items()
            for name, data in documents.items()
        ),
        sort_keys=False,
    )
    design = compile_design([DesignFile("site.yaml", text.encode())])
    assert "n1" in design.site.nodes, design.errors
    return design.site, design.site.nodes["n1"]
