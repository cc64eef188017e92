"""Matches that several disks fit."""

import itertools

import pytest

from drydock.design.layout.disks import choose_disks, erasable_disks
from drydock.drivers.node.netboot.ownership import refuse_moved_keep, refuse_moved_picks
from drydock.objects.errors import DrydockError
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord, NodeState
from drydock.sim.hardware import make_up
from tests.support.hardware import GB, ROOT, disk, inventory, site_with

SMALLEST, LARGEST = {"pick": "smallest"}, {"pick": "largest"}


def design(kept=(), **matches):
    devices = {
        name: {"match": match, **({"keep": True} if name in kept else {"partitions": [ROOT]})}
        for name, match in matches.items()
    }
    return site_with(storage={"physical_devices": devices})


def in_bay(bay, gigabytes, name=None, **more):
    facts = {"serial": f"BAY{bay}", "bus_addresses": [f"path@pci-0000:0{bay}:00.0"], **more}
    return disk(name or f"nvme{bay}n1", size=gigabytes * GB, **facts)


def chosen(disks, **matches):
    return {name: one.serial for name, one in choose_disks(design(**matches)[1], inventory(disks)).items()}


def test_twins_get_the_two_smallest_however_the_kernel_counts_and_the_design_is_ordered():
    twin = {"kind": "nvme", **SMALLEST}
    for order in itertools.permutations([(1, 3840), (2, 960), (3, 960), (4, 960)]):
        disks = [in_bay(*one, name=f"nvme{number}n1") for number, one in enumerate(order)] + [in_bay(5, 240, "sda")]
        assert chosen(disks, a=twin, b=twin) == chosen(disks, b=twin, a=twin) == {"a": "BAY2", "b": "BAY3"}


def test_a_replacement_takes_the_part_of_the_disk_whose_bay_it_has():
    disks = [in_bay(1, 960, serial="ZZZ"), in_bay(2, 960), in_bay(3, 960)]
    assert chosen(disks, a=SMALLEST, b=SMALLEST) == {"a": "ZZZ", "b": "BAY2"}


def test_a_pick_leaves_others_their_disks_and_passes_over_usb():
    disks = [in_bay(1, 100), in_bay(2, 200), in_bay(3, 300, "sda"), in_bay(4, 16, "sdb", transport="usb")]
    matches = {"a": SMALLEST, "b": {"kind": "nvme", **SMALLEST}, "c": {"serial": "BAY1"}}
    assert chosen(disks, kept=["c"], **matches) == {"a": "BAY3", "b": "BAY2"}
    assert chosen(disks, a=LARGEST) == {"a": "BAY3"}


def test_two_paths_to_one_disk_are_no_twins():
    paths = [in_bay(bay, 100, name, serial="LUN", wwn="0x600a098038303053") for bay, name in enumerate(["sda", "sdb"])]
    with pytest.raises(DrydockError, match=r"other entries have every disk that matches b \(pick smallest\).*sda"):
        chosen(paths, a=SMALLEST, b=SMALLEST)


@pytest.mark.parametrize("model", ["Micron 7450 [M.2]", "micron_7450*", "*[m.2]"])
def test_a_model_is_found_however_it_is_spelt(model):
    disks = [in_bay(1, 960, model="Micron_7400_M"), in_bay(2, 960, model="Micron_7450_[M.2]"), in_bay(3, 960)]
    assert chosen(disks, a={"model": model}) == {"a": "BAY2"}


def test_a_kept_pick_must_leave_no_doubt():
    _, node = design(kept=["b", "c"], a=SMALLEST, b=LARGEST, c=LARGEST)
    disks = [in_bay(1, 100), in_bay(2, 900), in_bay(3, 900)]
    assert erasable_disks(node, inventory(disks)) == disks[:1]
    with pytest.raises(DrydockError, match=r"is to be kept, and could as well mean.*BAY3"):
        erasable_disks(node, inventory([*disks, in_bay(4, 2000)]))


def test_a_pick_does_not_pass_from_a_dead_system_disk_to_a_data_disk():
    _, node = design(a=SMALLEST, b=SMALLEST)
    left, right, data = (in_bay(bay, size, blank=False) for bay, size in enumerate([480, 480, 3840]))

    def redeploy(*disks):
        past = {"owned_disks": (left, right, data), "written_disks": (left, right), "inventory": inventory(disks)}
        record = NodeRecord(name="n1", state=NodeState.DEPLOYED, identity=Identity(), bmc=None, **past)
        refuse_moved_picks(node, list(choose_disks(node, record.inventory).values()), record)

    redeploy(left, right, data)
    redeploy(in_bay(0, 480, serial="NEW"), right, data)
    with pytest.raises(DrydockError, match=r"b would now pick nvme2n1 .* last install was on nvme0n1"):
        redeploy(right, data)


@pytest.mark.parametrize("was_blank", [True, False])
def test_a_kept_pick_does_not_pass_to_a_new_system_disk(was_blank):
    _, node = design(kept=["data"], system=SMALLEST, data=LARGEST)
    system, data = in_bay(0, 480, blank=False), in_bay(1, 3840, blank=False)

    def destroy(*disks):
        owned = (system, data) if was_blank else (system,)
        past = {"owned_disks": owned, "written_disks": (system,), "inventory": inventory(disks)}
        record = NodeRecord(name="n1", state=NodeState.DEPLOYED, identity=Identity(), bmc=None, **past)
        refuse_moved_keep(node, erasable_disks(node, record.inventory), record)

    destroy(system, data)
    destroy(in_bay(0, 480, serial="RESTORED", blank=False), data)
    with pytest.raises(DrydockError, match=r"nvme1n1 .* may be what the design's data was to keep"):
        destroy(in_bay(0, 7680, serial="LARGER"), data)


def test_the_simulated_rack_has_a_disk_for_each_pick():
    twin = {"kind": "nvme", "model": "PM9A3*", "max_size": "500g", **SMALLEST}
    site, node = design(a=twin, b=twin, c={"kind": "hdd", **LARGEST}, d={"min_size": "4t"})
    assert len(set(choose_disks(node, make_up(site, node)).values())) == 4
