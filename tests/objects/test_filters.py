from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pydantic import ValidationError

from drydock.objects.filters import FilterIndex, NodeFilter

NODES = [
    SimpleNamespace(name=name, tags=tags, labels=labels, rack=rack, rack_labels={"a": rack} if rack else {})
    for name, tags, labels, rack in (
        ("a", ("a",), {"a": "a", "b": "a"}, "a"),
        ("b", ("a", "b"), {"a": "b"}, "a"),
        ("c", (), {"b": "a"}, "b"),
        ("d", ("c",), {}, None),
    )
]

seeded = settings(derandomize=True, max_examples=60, deadline=None, database=None)
words = st.sampled_from("abc")
joins = st.sampled_from(["union", "intersection"])
names, pairs = st.lists(words, min_size=1, max_size=2), st.dictionaries(words, words, min_size=1, max_size=2)
criteria = st.fixed_dictionaries(
    {},
    optional={"node_names": names, "node_tags": names, "rack_names": names, "node_labels": pairs, "rack_labels": pairs},
).filter(bool)
filters = st.builds(lambda join, given: {"filter_type": join, **given}, joins, criteria)


def selected(*members, join="union"):
    node_filter = NodeFilter.model_validate({"filter_set_type": join, "filter_set": members})
    return {node.name for node in NODES if node_filter.matches(node)}


def joined(join, sets):
    return (set.union if join == "union" else set.intersection)(*sets)


@pytest.mark.parametrize(
    ("criterion", "expected"),
    [
        ({"node_names": ["a", "z"]}, "a"),
        ({"node_tags": ["b", "c"]}, "bd"),
        ({"node_labels": {"a": "b", "b": "a"}}, "abc"),
        ({"rack_names": ["a"]}, "ab"),
        ({"rack_labels": {"a": "b"}}, "c"),
        ({"node_names": []}, ""),
    ],
)
@pytest.mark.parametrize("join", ["union", "intersection"])
def test_a_criterion_matches_any_of_its_values(criterion, expected, join):
    assert selected({"filter_type": join, **criterion}) == set(expected)


def test_an_unknown_key_is_refused():
    with pytest.raises(ValidationError, match="node_name"):
        selected({"filter_type": "union", "node_name": ["a"]})


@seeded
@given(joins, criteria)
def test_a_filter_joins_what_its_criteria_select(join, given):
    alone = [selected({"filter_type": join, key: value}) for key, value in given.items()]
    assert selected({"filter_type": join, **given}) == joined(join, alone)


@seeded
@given(joins, st.lists(filters, min_size=1, max_size=3), joins)
def test_a_set_joins_what_its_filters_select_and_an_empty_filter_never_widens_it(join, members, empty):
    assert selected(*members, join=join) == joined(join, [selected(member) for member in members])
    assert selected(*members, {"filter_type": empty}, join=join) <= selected(*members, join=join)


members = st.lists(filters | st.builds(dict, filter_type=joins), min_size=1, max_size=4)
sets = st.none() | st.builds(NodeFilter, filter_set_type=joins, filter_set=members)


@seeded
@given(st.lists(sets, max_size=6), st.sampled_from([1, 10]))
def test_the_index_answers_as_each_filter_would(given, copies):
    named = {f"f{number}": one for number, one in enumerate(given * copies)}
    index = FilterIndex(named)
    for node in NODES:
        assert index.matching(node) == [name for name, one in named.items() if one is None or one.matches(node)]
