import json
from pathlib import Path

import pytest

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.drivers.node.netboot.images import Image
from drydock.drivers.node.netboot.orders import disks_to_write, erase_order, install_order
from drydock.drivers.node.netboot.system_settings import PlatformSettings
from drydock.objects.boot_actions import RenderedAssets
from drydock.objects.errors import DrydockError
from tests.support.data import DATA, needs_data
from tests.support.hardware import GB, disk, inventory, nic, site_with

IMAGE = Image("debian", "ab" * 32, 1, "tar", Path("debian." + "ab" * 32))


def order_for(site, node, machine=None, packages=None, **platform):
    assets = RenderedAssets((), (), packages or {})
    return install_order(site, node, machine or inventory(), IMAGE, assets, PlatformSettings(**platform), {}, {})


def fitting(node):
    def place(name):
        alias = node.hardware.device_aliases.get(name)
        return {"bus_addresses": [f"{alias.bus_type}@{alias.address}"]} if alias else {"name": name}

    slaves = [slave for interface in node.interfaces.values() for slave in interface.slaves]
    return inventory(
        [disk(**{"name": f"disk{n}", "size": 600 * GB, **place(name)}) for n, name in enumerate(node.physical_devices)],
        [nic(**{"name": f"nic{n}", "number": n, **place(name)}) for n, name in enumerate(slaves)],
    )


@needs_data
@pytest.mark.parametrize("name", ["sites/seaworthy", "sites/seaworthy-virt", "sites/airsloop", "api-recordings.design"])
def test_every_real_node_gets_an_order_with_only_the_primary_default_route(name):
    site = compile_design([DesignFile(name, (DATA / f"{name}.yaml").read_bytes())]).site
    assert site.nodes
    for node in site.nodes.values():
        order = order_for(site, node, fitting(node))
        assert json.loads(json.dumps(order)) == order
        assert [entry["name"] for entry in order["disks"]] == [d.name for d in disks_to_write(node, fitting(node))]
        sections = [order["netplan"]["network"].get(kind, {}) for kind in ("ethernets", "bonds", "vlans")]
        gateways = [r["via"] for section in sections for device in section.values() for r in device.get("routes", ())]
        assert gateways == [route.gateway for route in site.networks[node.primary_network].routes]


def test_an_erase_order_names_each_disk_by_more_than_its_name():
    assert erase_order([disk(wwn="0x5000")], False, {})["disks"] == [
        {"name": "sda", "size": 100 * GB, "serial": "S-sda", "wwn": "0x5000", "bus_addresses": []}
    ]


def test_packages_are_pinned_as_apt_writes_it():
    assert order_for(*site_with(), packages={"jq": None, "g++": "4:12.2-3"})["packages"] == ["jq", "g++=4:12.2-3"]


@pytest.mark.parametrize("name", ["--purge", "systemd-", "two words", "?installed"])
def test_a_package_name_cannot_be_an_instruction_to_apt(name):
    with pytest.raises(DrydockError, match="not a package name"):
        order_for(*site_with(), packages={name: None})


def test_settings_cannot_add_lines_to_the_files_that_they_go_into():
    with pytest.raises(DrydockError, match="NTP server"):
        order_for(*site_with(), ntp_servers=("a\nFallbackNTP=b",))
    with pytest.raises(DrydockError, match="url of repository extra"):
        order_for(*site_with(region={"repositories": {"extra": {"url": "http://a.example\ndeb b"}}}))
    with pytest.raises(DrydockError, match="control character"):
        order_for(*site_with(platform={"kernel_params": {"a": "b\nc"}}))


def test_the_regions_time_servers_and_proxy_take_the_place_of_the_services():
    service = {"ntp_servers": ("old",), "http_proxy": "http://old", "no_proxy": ("older",)}
    region = {"ntp_servers": ["192.0.2.1"], "proxy": {"url": "http://192.0.2.3:3128"}}
    plain, designed = order_for(*site_with(), **service), order_for(*site_with(region=region), **service)
    assert [plain[key] for key in service] == [["old"], "http://old", ["older"]]
    assert [designed[key] for key in service] == [["192.0.2.1"], "http://192.0.2.3:3128", []]
