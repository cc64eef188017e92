import itertools
from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drydock.design.clusters.placement import PlacementInput, place
from drydock.objects.cluster_documents import Cluster
from drydock.objects.errors import DrydockError
from tests.support.site_documents import design_with

BASE = design_with().site
SEEDED = settings(max_examples=120, derandomize=True, deadline=None, database=None)


def site_of(racks, tags=None):
    """One node for each letter of `racks`: n0, n1 and so on."""
    nodes = [
        replace(BASE.nodes["n1"], name=f"n{number}", rack=rack, tags=tuple(tags[number]) if tags else ())
        for number, rack in enumerate(racks)
    ]
    return replace(BASE, nodes={node.name: node for node in nodes})


def group(name, count=None, tag=None, spread="preferred"):
    chosen = tag and {"filter_set_type": "union", "filter_set": [{"filter_type": "union", "node_tags": [tag]}]}
    return {"name": name, "count": count, "node_filter": chosen, "spread": spread}


def cluster_of(*groups):
    return Cluster.model_validate({"template": "t", "network": "oam", "node_groups": groups})


def placed(site, *groups, **circumstances):
    return place(site, cluster_of(*groups), PlacementInput(**circumstances))


def is_sound(site, cluster, groups):
    for spec in cluster.node_groups:
        nodes = [site.nodes[name] for name, its in groups.items() if its == spec.name]
        if len(nodes) != spec.count or any(spec.node_filter and not spec.node_filter.matches(n) for n in nodes):
            return False
        if spec.spread == "required" and len({node.rack for node in nodes}) < len(nodes):
            return False
    return True


@st.composite
def requests(draw):
    nodes = draw(st.lists(st.tuples(st.sampled_from("abc"), st.sets(st.sampled_from("xyz"))), min_size=3, max_size=6))
    wishes = st.tuples(st.integers(1, 2), st.sampled_from([None, *"xyz"]), st.sampled_from(["required", "preferred"]))
    groups = [group(f"g{n}", *wish) for n, wish in enumerate(draw(st.lists(wishes, min_size=1, max_size=3)))]
    return site_of(*zip(*nodes, strict=True)), cluster_of(*groups)


@SEEDED
@given(requests())
def test_a_request_is_refused_only_if_no_choice_of_nodes_meets_it(request):
    site, cluster = request
    try:
        placement = place(site, cluster, PlacementInput())
    except DrydockError:
        seats = [spec.name for spec in cluster.node_groups for _ in range(spec.count)]
        choices = itertools.permutations(site.nodes, len(seats))
        assert not any(is_sound(site, cluster, dict(zip(names, seats, strict=True))) for names in choices)
        return
    assert is_sound(site, cluster, placement.groups)
    assert place(replace(site, nodes=dict(reversed(site.nodes.items()))), cluster, PlacementInput()) == placement
    again = place(site, cluster, PlacementInput(members=placement.groups))
    assert (again.groups, again.joining, again.leaving) == (placement.groups, (), ())


@SEEDED
@given(st.text("abcd", min_size=1, max_size=14), st.data())
def test_resizing_moves_no_more_nodes_than_it_must_and_keeps_racks_even(racks, data):
    site, members = site_of(racks), {}
    for count in data.draw(st.lists(st.integers(0, len(racks)), min_size=1, max_size=4)):
        placement = placed(site, group("g", count), members=members, may_shrink=True)
        change = count - len(members)
        assert (len(placement.joining), len(placement.leaving)) == (max(change, 0), max(-change, 0))
        assert set(placement.groups) == set(members) - set(placement.leaving) | set(placement.joining)
        members = placement.groups
        load = Counter(site.nodes[name].rack for name in members)
        with_room = [rack for rack, size in Counter(racks).items() if load[rack] < size]
        assert all(load[rack] >= max(load.values(), default=0) - 1 for rack in with_room)


def test_a_newcomer_gives_way_to_a_group_that_has_no_other_choice():
    site = site_of("aab", tags=["xy", "xz", "z"])
    assert placed(site, group("g", 1, "x"), group("h", 1, "y"), group("i", 1, "z")).groups == {
        "n0": "h",
        "n1": "g",
        "n2": "i",
    }
    assert placed(site_of("abb", ["x", "", ""]), group("g", 2), group("h", 1, "x")).groups["n0"] == "h"


def test_a_group_without_a_count_takes_what_the_others_leave():
    assert placed(site_of("aabb"), group("rest"), group("two", 2)).groups == {
        "n0": "two",
        "n1": "rest",
        "n2": "two",
        "n3": "rest",
    }


def test_naming_a_member_with_the_count_unchanged_replaces_it():
    placement = placed(site_of("abab"), group("g", 2), members={"n0": "g", "n1": "g"}, to_remove=["n1"])
    assert (placement.joining, placement.leaving) == (("n3",), ("n1",))


def test_ailing_members_go_first():
    members = dict.fromkeys(("n0", "n1", "n2"), "g")
    assert placed(site_of("abb"), group("g", 2), members=members, may_shrink=True, ailing=["n0"]).leaving == ("n0",)


THREE = {"members": dict.fromkeys(("n0", "n1", "n2"), "g")}
TAKEN = {"unavailable": {("g", "n1"): "belongs to cluster other"}}


@pytest.mark.parametrize(
    ("wanted", "circumstances", "why"),
    [
        (group("g", 2), THREE, r"would have to leave: n1 \(group g is smaller\).*allow_shrink"),
        (group("g", 1), THREE | {"to_remove": ["n0"]}, "would have to leave: n2"),
        (group("h", 1), THREE, "there is no group g now"),
        (group("g", 3, "x"), THREE, "no longer matches"),
        (group("g", 3, spread="required"), THREE, r"n1 \(it shares a rack"),
        (group("g", 3), THREE | {"to_remove": ["n0"]}, "can have 2: 3 match, but n0 is being removed"),
        (group("g", 3, spread="required"), {}, r"in different racks and can have 2: 3 match, in 2 rack\(s\)"),
        (group("g", 3), TAKEN, "n1 belongs to cluster other"),
        (group("g"), TAKEN, "takes every match, but n1 belongs to cluster other"),
        (group("g", tag="x"), {}, "0 match. For an empty group"),
    ],
)
def test_a_refusal_says_why(wanted, circumstances, why):
    with pytest.raises(DrydockError, match=why):
        placed(site_of("aab"), wanted, **circumstances)
