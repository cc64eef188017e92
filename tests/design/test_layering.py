import copy

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from drydock.design.read.envelopes import read_envelopes
from drydock.design.read.layering.edits import ABSENT, merged, parse_path, value_at, with_value
from drydock.design.read.layering.renderer import Renderer
from drydock.design.read.references import DesignFile
from tests.support.site_documents import DROP, PASSWORD, as_text, compiled, envelope, envelopes, line_of, said

POLICY = envelope("deckhand/LayeringPolicy/v1", "policy", {"layerOrder": ["global", "type", "site"]})
PASSPHRASE, THING = "deckhand/Passphrase/v1", "example/Thing/v1"
seeded = settings(derandomize=True, max_examples=50, deadline=None, database=None)


def layer(name, where, data, label=None, parent=None, actions=("merge .",), abstract=False, kind=THING, **metadata):
    definition = {"layer": where, "abstract": abstract}
    if parent:
        steps = [dict(zip(("method", "path"), action.split(), strict=True)) for action in actions]
        definition |= {"parentSelector": {"is": parent}, "actions": steps}
    return envelope(kind, name, data, layeringDefinition=definition, labels={"is": label, "more": "x"}, **metadata)


def taking(name, dest, schema=THING, **src):
    dest = {"path": dest} if isinstance(dest, str) else dest
    return {"src": {"schema": schema, "name": name, "path": ".", **src}, "dest": dest}


def render(*documents):
    """Return the last document's data, or None, and the findings."""
    found, _ = read_envelopes([DesignFile("site.yaml", as_text([POLICY, *documents]).encode())])
    renderer = Renderer(found)
    rendered = renderer.render(found[-1])
    return rendered and rendered.data, [finding.message for finding in renderer.findings]


@pytest.mark.parametrize(
    ("actions", "expected"),
    [
        (["merge ."], {"a": {"x": "c", "y": "p", "z": "c"}, "list": ["c"], "p": "p", "c": "c"}),
        (["merge .a"], {"a": {"x": "c", "y": "p", "z": "c"}, "list": ["p", "q"], "p": "p"}),
        (["replace .a", "delete .list[0]"], {"a": {"x": "c", "z": "c"}, "list": ["q"], "p": "p"}),
        (["merge .", "delete .a.y", "delete .list"], {"a": {"x": "c", "z": "c"}, "p": "p", "c": "c"}),
        (["delete .", "merge .c"], {"c": "c"}),
        (["merge .data.a", "delete $.data.list"], {"a": {"x": "c", "y": "p", "z": "c"}, "p": "p"}),
        (["replace .data"], {"a": {"x": "c", "z": "c"}, "list": ["c"], "c": "c"}),
        (["replace ."], {"a": {"x": "c", "z": "c"}, "list": ["c"], "c": "c"}),
        ([], {"a": {"x": "c", "z": "c"}, "list": ["c"], "c": "c"}),
    ],
)
def test_actions_run_in_order_on_the_parents_data(actions, expected):
    parent = layer("parent", "global", {"a": {"x": "p", "y": "p"}, "list": ["p", "q"], "p": "p"}, label="base")
    child = layer("child", "site", {"a": {"x": "c", "z": "c"}, "list": ["c"], "c": "c"}, parent="base", actions=actions)
    assert render(parent, child) == (expected, [])


def test_the_parent_is_the_match_of_the_same_schema_in_the_nearest_higher_layer():
    assert render(
        layer("far", "global", {"far": "1"}, label="base"),
        layer("near", "type", {"near": "1"}, label="base"),
        layer("other schema", "type", {"other": "1"}, label="base", kind="example/Other/v1"),
        layer("peer", "site", {"peer": "1"}, label="base"),
        layer("child", "site", {}, parent="base"),
    ) == ({"near": "1"}, [])


def test_a_replacement_stands_in_for_its_parent_as_a_parent_and_as_a_source():
    assert render(
        layer("base", "global", {"a": "old", "b": "old"}, label="base"),
        layer("base", "site", {"a": "new"}, parent="base", replacement=True),
        layer("child", "type", {}, parent="base", substitutions=[taking("base", ".c", path=".a")]),
    ) == ({"a": "new", "b": "old", "c": "new"}, [])


def test_substitution_comes_after_own_layering_and_before_the_childs():
    assert render(
        layer("secret", "site", "s", kind=PASSPHRASE),
        layer("top", "global", {"a": "-", "b": "-"}, label="top"),
        layer(
            "mid",
            "type",
            {},
            "mid",
            "top",
            substitutions=[taking("secret", [{"path": ".a"}, {"path": ".b"}], PASSPHRASE)],
        ),
        layer("low", "site", {"b": "own"}, parent="mid"),
    ) == ({"a": "s", "b": "own"}, [])


NESTED = {"t": "X", "in": {"t": "X", "in": ["X"]}}


@pytest.mark.parametrize(
    ("before", "src", "dest", "after"),
    [
        (None, {"path": ".ip"}, ".a.b[0].c", {"a": {"b": [{"c": "10"}]}}),
        ({"a": ["x"]}, {"path": "$.list[1]"}, ".a[1]", {"a": ["x", "q"]}),
        ({}, {"path": ".list"}, ".['a.b']", {"a.b": ["p", "q"]}),
        ({"u": "X/X"}, {"path": ".ip"}, {"path": ".u", "pattern": "X"}, {"u": "10/10"}),
        ({"u": "X"}, {"path": ".odd"}, {"path": ".u", "pattern": "(X)"}, {"u": r"a\1\n"}),
        ({}, {"path": ".image", "pattern": "^(.*):(.*)$", "match_group": 2}, ".tag", {"tag": "v1"}),
        (NESTED, {"path": ".ip"}, {"path": ".", "pattern": "X", "recurse": {"depth": 1}}, {**NESTED, "t": "10"}),
        (
            NESTED,
            {"path": ".ip"},
            {"path": ".in", "pattern": "X", "recurse": {"depth": -1}},
            {"t": "X", "in": {"t": "10", "in": ["10"]}},
        ),
    ],
)
def test_substitutions(before, src, dest, after):
    source = layer("source", "global", {"ip": 10, "list": ["p", "q"], "image": "repo:v1", "odd": r"a\1\n"})
    assert render(source, layer("user", "site", before, substitutions=[taking("source", dest, **src)])) == (after, [])


BASE = layer("base", "global", {"a": "text"}, label="base")


def user(*substitutions, name="user"):
    return layer(name, "site", {"a": "text"}, substitutions=list(substitutions))


def child(name="child", where="site", **more):
    return layer(name, where, {}, parent="base", **more)


@pytest.mark.parametrize(
    ("documents", "expected"),
    [
        ([BASE, layer("twin", "global", {}, label="base"), child()], "matches several documents of one layer"),
        ([BASE, child(where="sites")], "is not in the policy's layerOrder; did you mean 'site'?"),
        ([BASE, child(actions=["replace .b"])], "actions[0]: the document has nothing at .b to replace"),
        ([BASE, child(actions=["delete .b"])], "the parent has nothing at .b to delete"),
        ([BASE, child(actions=["mrege ."])], "did you mean 'merge'?"),
        ([BASE, child(actions=["merge .a[*]"])], "with no wildcard or filter"),
        ([BASE, child("base")], "it needs `replacement: true`"),
        ([BASE, child(replacement=True)], "a replacement must have its parent's name"),
        ([BASE, *[child("base", replacement=True)] * 2], "has several replacements"),
        ([BASE, {**POLICY, "data": {"layerOrder": ["site"]}}, child()], "layering policies that differ"),
        ([BASE, user(taking("bsae", ".a"))], "'bsae', does not exist; did you mean 'base'?"),
        ([layer("base", "global", {}, abstract=True), user(taking("base", ".a"))], "is abstract"),
        ([BASE, BASE, user(taking("base", ".a"))], "its source is defined several times"),
        ([BASE, user(taking("base", ".a", path=".b"))], "has nothing at .b"),
        ([BASE, user(taking("base", ".a.b"))], "in something that is not a map"),
        ([BASE, user(taking("base", {"path": ".b", "pattern": "x"}, path=".a"))], "dest.pattern needs text at .b"),
        ([BASE, user(taking("base", {"path": ".a", "pattern": "("}, path=".a"))], "dest.pattern failed: missing )"),
        ([BASE, user(taking("base", ".a", path=".a", pattern="(z)?t", match_group=1))], "group 1 of src.pattern"),
        ([user(taking("user", ".a"), name="other"), user(taking("other", ".a"))], "need each other in a cycle"),
        ([user(taking(f"d{n - 1}", ".", path="."), name=f"d{n}") for n in range(60)], "limit of 50 documents"),
        (
            [user(name="d0")]
            + [user(taking(f"d{n - 1}", [{"path": f".k{k}"} for k in range(9)]), name=f"d{n}") for n in range(1, 12)],
            "more than the limit of 200,000 values",
        ),
    ],
)
def test_a_fault_in_layering_is_named_once(documents, expected):
    data, (message,) = render(*documents)
    assert data is None
    assert expected in message


def test_a_source_pattern_that_matches_nothing_gives_the_whole_value():
    data, (message,) = render(BASE, user(taking("base", ".b", path=".a", pattern="(z)", match_group=1)))
    assert data["b"] == "text"
    assert "so the whole value is taken" in message


def test_a_recursive_pattern_must_occur_as_plain_text():
    dest = {"path": ".", "pattern": "K.Y", "recurse": {"depth": -1}}
    holder = layer("user", "site", {"a": "KEY", "b": "K.Y KEY"}, substitutions=[taking("base", dest, path=".a")])
    data, (message,) = render(BASE, holder)
    assert data == {"a": "KEY", "b": "text text"}
    assert "must occur as plain text" in message


def test_a_selector_that_matches_nothing_inherits_nothing_and_says_so():
    data, (message,) = render(layer("base", "global", {"a": "1"}, label="other", abstract=True), child())
    assert data == {}
    assert "so it inherits nothing" in message


def layered_site(secret, dest=".oob.credential", changes=None):
    """The sample site, with its profile in an abstract parent that takes `secret`."""
    site = envelopes({"HostProfile/worker oob credential": DROP} | (changes or {}))
    (profile,) = (document for document in site if document["metadata"]["name"] == "worker")
    site.remove(profile)
    substitutions = [taking("bmc", dest, PASSPHRASE)]
    return [
        POLICY,
        secret,
        layer(
            "base", "global", profile["data"], "base", abstract=True, kind="HostProfile", substitutions=substitutions
        ),
        layer("worker", "site", {"platform": {"image": "trixie"}}, parent="base", kind="HostProfile"),
        *site,
    ]


SECRET = layer("bmc", "site", PASSWORD, kind=PASSPHRASE, storagePolicy="encrypted")


def wrapped(**notes):
    return envelope("pegleg/PeglegManagedDocument/v1", "bmc", {"managedDocument": SECRET, **notes})


@pytest.mark.parametrize("secret", [SECRET, wrapped(generated={"by": "pegleg"})])
def test_a_layered_site_compiles_without_its_abstract_documents(secret):
    design = compiled(as_text(layered_site(secret)))
    assert said(design) == []
    assert (design.site.nodes["n1"].bmc.settings["credential"], design.site.nodes["n1"].image) == (PASSWORD, "trixie")
    assert "base" not in [document.id.name for document in design.documents]


def test_faults_in_documents_that_are_not_needed_do_not_matter():
    others = [
        child(where="nowhere"),
        user(taking("gone", ".a")),
        layer("spare", "site", "x", kind=PASSPHRASE, substitutions=1),
    ]
    assert said(compiled(as_text([*layered_site(SECRET), *others]))) == []


def test_a_broken_document_that_is_needed_is_an_error():
    text = as_text(layered_site(SECRET)).replace(f"data: {PASSWORD}", "data: a\ndata: b")
    (finding,) = compiled(text).errors
    assert "the key 'data' is repeated" in finding.message


def test_an_encrypted_secret_is_named_and_the_rest_is_still_checked():
    changes = {"HostProfile/worker primary_network": "gone"}
    design = compiled(as_text(layered_site(wrapped(encrypted={"by": "pegleg"}), changes=changes)))
    encrypted, other = design.errors
    assert f"its source, {PASSPHRASE} bmc at site.yaml:" in encrypted.message
    assert "is encrypted and cannot be read" in encrypted.message
    assert other.code == "DD5002"
    assert not design.is_whole


def test_a_finding_points_at_the_layer_that_gave_the_value():
    text = as_text(layered_site(SECRET, changes={"HostProfile/worker primary_network": "gone"}))
    assert compiled(text).errors[0].source.line == line_of(text, "primary_network: gone")


def test_a_secret_substituted_into_the_wrong_field_is_not_quoted():
    design = compiled(as_text(layered_site(SECRET, dest=".primary_network")))
    assert "there is no Network '***'" in str(design.errors)
    assert PASSWORD not in str(design.findings)


def test_layers_without_a_policy_are_an_error():
    assert "has no deckhand/LayeringPolicy/v1" in compiled(as_text(layered_site(SECRET)[1:])).errors[0].message


def already_rendered(**more):
    documents = envelopes()
    (profile,) = (document for document in documents if document["metadata"]["name"] == "worker")
    instructed = layer("worker", "site", {}, parent="base", actions=["delete .oob"], replacement=True)
    profile["metadata"] = instructed["metadata"] | {"substitutions": [taking("bmc", ".oob.credential", PASSPHRASE)]}
    return [document | more for document in documents]


def test_deckhands_rendered_documents_are_not_rendered_again():
    design = compiled(as_text([POLICY, *already_rendered(status={"bucket": "site", "revision": 3})]))
    assert said(design) == []
    assert design.site.nodes["n1"].bmc.settings["credential"] == PASSWORD


def test_documents_cut_out_of_a_rendered_site_stay_valid():
    (line,) = said(compiled(as_text(already_rendered())))
    assert line.startswith("Warning DD000 HostProfile worker: metadata.substitutions[0]: its source")


keys = st.sampled_from("abc")
trees = st.recursive(keys | st.lists(keys, max_size=2), lambda inner: st.dictionaries(keys, inner), max_leaves=8)
maps = st.dictionaries(keys, trees)


def leaves(tree, above=()):
    if isinstance(tree, dict):
        for key, value in tree.items():
            yield from leaves(value, (*above, key))
    else:
        yield above, tree


@seeded
@given(maps, maps)
def test_a_merge_keeps_the_childs_values_and_the_parents_that_the_child_leaves_alone(parent, own):
    before = copy.deepcopy((parent, own))
    result = merged(parent, own)
    assert all(value_at(result, path) == value for path, value in leaves(own))
    assert all(result[key] == parent[key] for key in parent.keys() - own.keys())
    assert all(value in (value_at(own, path), value_at(parent, path)) for path, value in leaves(result))
    assert merged(result, own) == result
    assert (parent, own) == before


@seeded
@given(st.lists(keys | st.integers(0, 2), min_size=1, max_size=4), trees)
def test_a_value_is_found_where_it_was_put(steps, value):
    path = parse_path("".join(f".{step}" if isinstance(step, str) else f"[{step}]" for step in steps))
    data = with_value(None, path, value)
    assert path == tuple(steps)
    assert value_at(data, path) == value
    assert value_at(with_value(data, path, ABSENT), path) is ABSENT
    assert value_at(data, path) == value


@seeded
@given(maps, maps, maps, maps, st.permutations(range(3)))
def test_neither_document_order_nor_a_sibling_changes_the_result(top, middle, sibling, low, order):
    others = [
        layer("top", "global", top, "top"),
        layer("mid", "type", middle, "mid", "top"),
        layer("sib", "site", sibling, parent="mid"),
    ]
    own = layer("low", "site", low, parent="mid", substitutions=[taking("sib", ".sibling")])
    inherited = merged(top, middle)
    expected = merged(inherited, low) | {"sibling": merged(inherited, sibling)}
    assert render(*(others[n] for n in order), own) == (expected, [])
