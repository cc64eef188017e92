import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drydock.design.compile.inheritance import NO_PROFILE, inherit
from drydock.design.report.differences import Comparison
from drydock.objects.hosts import HostProfile
from tests.support.site_documents import design_with

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)


def resolved(*chain):
    profile = NO_PROFILE
    for data in chain:
        profile = inherit(profile, HostProfile.model_validate(data))
    return profile


def disk(*partitions):
    return {"storage": {"physical_devices": {"sda": {"partitions": list(partitions)}}}}


def test_lists_add_with_the_childs_items_first():
    assert resolved({"metadata": {"tags": ["a", "b"]}}, {"metadata": {"tags": ["c", "!a"]}}).metadata.tags == ("c", "b")


@pytest.mark.parametrize("removal", ["!", "-1"])
def test_a_single_value_is_inherited_overridden_or_removed(removal):
    parent = {"primary_network": "a", "oob": {"type": "ipmi"}, "platform": {"image": "a", "kernel": "a"}}
    host = resolved(parent, {"primary_network": removal, "oob": {"type": removal}, "platform": {"image": "b"}})
    assert (host.primary_network, host.oob, host.platform.image, host.platform.kernel) == (None, {}, "b", "a")


@pytest.mark.parametrize("removal", [{"!a": {}}, {"a": None}])
def test_an_interface_is_removed_in_either_spelling(removal):
    assert list(resolved({"interfaces": {"a": {}, "b": {}}}, {"interfaces": removal}).interfaces) == ["b"]


def test_a_merged_interface_keeps_its_sriov():
    host = resolved({"interfaces": {"a": {"sriov": {"vf_count": 2}}}}, {"interfaces": {"a": {"slaves": ["eno1"]}}})
    assert (host.interfaces["a"].sriov.vf_count, host.interfaces["a"].slaves) == (2, ("eno1",))


def test_a_partition_merges_field_by_field():
    parent = disk({"name": "root", "size": "30g", "bootable": True, "filesystem": {"mountpoint": "/", "fstype": "xfs"}})
    host = resolved(parent, disk({"name": "root", "size": "50g", "filesystem": {"fs_label": "os"}}))
    (root,) = host.storage.physical_devices["sda"].partitions
    assert (root.size, root.bootable, root.filesystem.fstype, root.filesystem.fs_label) == ("50g", True, "xfs", "os")


def test_an_overridden_volume_group_keeps_its_volumes():
    parent = {"storage": {"volume_groups": {"vg": {"logical_volumes": [{"name": "a"}]}}}}
    groups = resolved(parent, {"storage": {"volume_groups": {"vg": {"vg_uuid": "u"}, "new": {}}}}).storage.volume_groups
    assert (list(groups), groups["vg"].logical_volumes[0].name, groups["vg"].vg_uuid) == (["vg", "new"], "a", "u")


def test_a_credential_in_any_form_replaces_the_parents():
    host = resolved({"oob": {"account": "a", "credential": "p"}}, {"oob": {"credential_file": "f"}})
    assert host.oob == {"account": "a", "credential_file": "f"}


def test_an_old_password_replaces_the_parents_in_either_form_and_leaves_the_wanted_one():
    host = resolved({"oob": {"credential": "p", "old_credential_env": "E"}}, {"oob": {"old_credential_file": "f"}})
    assert host.oob == {"credential": "p", "old_credential_file": "f"}


def test_a_position_is_not_inherited():
    nodes = design_with(
        {"HostProfile/worker metadata position": 3, "BaremetalNode/n1 metadata position": 7.5}
    ).site.nodes
    assert (nodes["n1"].position, nodes["n2"].position) == (7.5, None)


def test_a_boot_mac_is_not_inherited():
    changes = {"HostProfile/worker metadata boot_mac": "52:54:00:00:00:09", "BaremetalNode/n1 metadata": {}}
    assert design_with(changes).site.nodes["n1"].boot_mac is None


def test_a_chain_deeper_than_pythons_stack_resolves():
    chain = {f"HostProfile/p{n}": {"host_profile": f"p{n - 1}" if n else "worker"} for n in range(1100)}
    assert design_with({**chain, "BaremetalNode/n1 host_profile": "p1099"}).site.nodes["n1"].image == "bookworm"


def test_kernel_parameters_resolve_and_hugepages_come_first():
    parameters = {
        "quiet": True,
        "splash": False,
        "text": "true",
        "hugepages": "hardwareprofile:hugepages.dpdk.count",
        "hugepagesz": "hardwareprofile:hugepages.dpdk.size",
        "isolcpus": "hardwareprofile:cpuset.kvm",
    }
    node = design_with({"HostProfile/worker platform kernel_params": parameters}).site.nodes["n1"]
    assert " ".join(node.kernel_arguments) == "hugepagesz=1G hugepages=4 quiet splash=False text=true isolcpus=2-3"


def test_a_route_domain_adds_a_route_to_each_other_member():
    route = {"routedomain": "east", "gateway": "192.0.2.1", "metric": 5}
    members = {f"Network/{name} routedomain": "east" for name in ("pxe", "oam", "oob")}
    routes = design_with({**members, "Network/pxe routes": [route]}).site.networks["pxe"].routes
    assert [(one.subnet, one.gateway, one.metric) for one in routes] == [
        (subnet, "192.0.2.1", 5) for subnet in (None, "127.0.0.0/24", "198.51.100.0/24")
    ]


# For each name, a generation gives a size, removes the name, or says nothing.
generations = st.lists(st.dictionaries(st.sampled_from("abcd"), st.sampled_from(["1g", "2g", None])), max_size=4)


def profile_of(generation):
    entries = {name if size else f"!{name}": size or "x" for name, size in generation.items()}
    partitions = ({"name": name, "size": size} for name, size in entries.items())
    return {
        **disk(*partitions),
        "metadata": {"tags": list(entries), "owner_data": entries},
        "interfaces": {name: {"device_link": link} for name, link in entries.items()},
    }


@seeded
@given(generations)
def test_the_last_word_on_each_name_counts_and_the_parents_order_stays(chain):
    expected = {}
    for generation in chain:
        expected = {name: size for name, size in (expected | generation).items() if size}
    host = resolved(profile_of({}), *map(profile_of, chain))
    assert [(p.name, p.size) for p in host.storage.physical_devices["sda"].partitions] == list(expected.items())
    assert [(name, one.device_link) for name, one in host.interfaces.items()] == list(expected.items())
    assert host.metadata.owner_data == expected
    assert sorted(host.metadata.tags) == sorted(expected)


@seeded
@given(generations.filter(bool))
def test_an_empty_or_repeated_child_changes_nothing_and_no_child_changes_its_parent(chain):
    *above, last = map(profile_of, chain)
    parent = resolved(*above)
    before = parent.model_dump()
    host = inherit(parent, HostProfile.model_validate(last))
    assert parent.model_dump() == before
    assert resolved(*above, last, {}).model_dump() == resolved(*above, last, last).model_dump() == host.model_dump()


def test_a_bmcs_mac_its_old_password_and_a_position_change_no_system():
    added = {"oob mac": "00:00:5e:00:53:01", "oob old_credential_file": "n1", "metadata position": 12}
    before, after = design_with({}).site, design_with({f"BaremetalNode/n1 {k}": v for k, v in added.items()}).site
    assert after.nodes["n1"].bmc.mac and not Comparison(before, after).of_system(before.nodes["n1"], after.nodes["n1"])


def test_a_node_adds_bridges_to_its_profiles_and_takes_them_away():
    changes = {
        "HostProfile/worker interfaces pxe bridges": {"br-pxe": "pxe"},
        "HostProfile/worker interfaces bond0 bridges": {"br-old": "oam"},
        "BaremetalNode/n1 interfaces bond0 bridges": {"!br-old": None, "br-new": "oam"},
        "BaremetalNode/n2 interfaces bond0 bridges": {"br-old": None},
    }
    nodes = design_with(changes).site.nodes.values()
    assert [[one.bridges for one in node.interfaces.values()] for node in nodes] == [
        [{"br-pxe": "pxe"}, {"br-new": "oam"}],
        [{"br-pxe": "pxe"}, {}],
    ]
