from dataclasses import replace

import pytest

from drydock.design.layout.disks import kept_disks, lay_out_disks
from drydock.objects.hosts import (
    DeviceAlias,
    DiskMatch,
    Filesystem,
    HardwareProfile,
    Interface,
    LogicalVolume,
    Partition,
    PhysicalDevice,
    RaidArray,
    VolumeGroup,
)
from drydock.sim.hardware import make_up


def made_up(example, **changes):
    return make_up(example.site, replace(example.site.nodes["r1n3"], **changes))


def test_machines_are_distinct_and_always_the_same(example):
    machines = [make_up(example.site, node) for node in example.site.nodes.values()]
    keys = [key for machine in machines for key in machine.identity.keys]
    assert len(set(keys)) == len(keys) == 12 * 5
    assert machines == [make_up(example.site, node) for node in example.site.nodes.values()]


def test_aliases_and_literal_names_each_get_a_device(example):
    profile = HardwareProfile(device_aliases={"boot": DeviceAlias(bus_type="scsi", address="0:2.0.0")})
    hardware = made_up(example, hardware=profile, physical_devices={"boot": PhysicalDevice(), "sda": PhysicalDevice()})
    assert {disk.name: disk.bus_addresses for disk in hardware.disks} == {"sdb": ("scsi@0:2.0.0",), "sda": ()}


def test_the_boot_mac_is_on_the_port_that_has_dhcp(example):
    interfaces = dict(reversed(example.site.nodes["r1n3"].interfaces.items()))
    hardware = made_up(example, boot_mac="52:54:00:00:00:01", interfaces=interfaces)
    assert [nic.bus_addresses for nic in hardware.nics if nic.mac == hardware.boot_mac == "52:54:00:00:00:01"] == [
        ("pci@0000:01:00.0",)
    ]


def test_a_pattern_gets_an_address_that_it_matches(example):
    aliases = {"nic": DeviceAlias(bus_type="pci", address=r"regexp:0000:(19|3b):00\.1")}
    profile = example.site.nodes["r1n3"].hardware.model_copy(update={"device_aliases": aliases})
    hardware = made_up(example, hardware=profile, interfaces={"a": Interface(slaves=("nic",))})
    assert hardware.nics[0].bus_addresses == ("pci@0000:19:00.1",)


def test_disks_grow_until_the_layout_fits(example):
    member = PhysicalDevice(partitions=(Partition(name="md", size="10%", raid_array="mirror"),))
    root = LogicalVolume(name="root", size="3t", filesystem=Filesystem(mountpoint="/"))
    hardware = made_up(
        example,
        physical_devices={"sda": member, "sdb": member},
        raid_arrays={"mirror": RaidArray(volume_group="vg")},
        volume_groups={"vg": VolumeGroup(logical_volumes=(root,))},
    )
    assert [30e12 < disk.size < 61e12 for disk in hardware.disks] == [True, True]


@pytest.mark.parametrize(
    "matches",
    [
        [{"serial": "S1"}, {"wwn": "naa.5000C500"}],
        [{"kind": "nvme"}, {"kind": "hdd"}],
        [{"kind": "ssd"}],
        [{"max_size": "500g"}, {"min_size": "4t", "kind": "hdd"}],
        [{"min_size": "500g"}],
    ],
)
def test_each_match_finds_a_disk_of_its_own(example, matches):
    node = example.site.nodes["r1n3"]
    kept = {f"kept{n}": PhysicalDevice(match=DiskMatch(**match), keep=True) for n, match in enumerate(matches)}
    named = {f"vd{name[0]}": one.model_copy(update={"match": None}) for name, one in node.physical_devices.items()}
    node = replace(node, physical_devices=named | kept)
    hardware = make_up(example.site, node)
    found = [*kept_disks(node, hardware), *(placed.disk for placed in lay_out_disks(node, hardware).disks)]
    assert len({disk.name for disk in found}) == len(matches) + 2
