"""Designs as Deckhand's API and Pegleg give them, and the slips that real sites have in other services' documents."""

import json

import pytest

from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from tests.support.site_documents import PASSWORD, as_text, compiled, envelope, said

POLICY = envelope("deckhand/LayeringPolicy/v1", "policy", {"layerOrder": ["global", "site"]})
PASSPHRASE, COMMON = "deckhand/Passphrase/v1", "pegleg/Common/v1"
API = "deckhand+http://deckhand.test/api/v1.0/revisions/4"
DIGEST = "0123456789abcdef" * 4


def taking(path, dest=".labels.a", schema=COMMON, name="common", **more):
    return {"src": {"schema": schema, "name": name, "path": path}, "dest": {"path": dest, **more}}


def rack(labels, *substitutions, name="r1", **metadata):
    return envelope("Rack", name, {"labels": labels}, substitutions=list(substitutions), **metadata)


def complaints(design):
    """These designs have no nodes or networks, of which the rules warn."""
    return [line for line in said(design) if " DD000 " in line or " DD001 " in line]


def from_api(*documents, name="saved.yaml"):
    served = [one | {"id": n, "status": {"bucket": "b", "revision": 4}} for n, one in enumerate([POLICY, *documents])]
    return compile_design([DesignFile(name, as_text(served).encode())])


def labels_of(design):
    assert complaints(design) == []
    return design.site.racks["r1"].labels


@pytest.mark.parametrize(
    ("name", "expected"), [(f"{API}/documents", "new"), ("saved.yaml", "new"), (f"{API}/rendered-documents", "old")]
)
def test_only_the_rendered_route_is_taken_as_it_is(name, expected):
    design = from_api(envelope(COMMON, "common", {"a": "new"}), rack({"a": "old"}, taking(".a")), name=name)
    assert labels_of(design) == {"a": expected}


@pytest.mark.parametrize("text", ["at lab.test", "at dc1.lab.test"])
def test_a_saved_export_gets_a_pattern_replaced_once_whether_or_not_it_was_rendered(text):
    source = envelope(COMMON, "common", {"a": "dc1.lab.test"})
    assert labels_of(from_api(source, rack({"a": text}, taking(".a", pattern="lab.test")))) == {"a": "at dc1.lab.test"}


@pytest.mark.parametrize("own", [{"b": "own", "c": "dropped"}, {"a": "inherited", "b": "own"}])
def test_a_saved_export_is_layered_alike_whether_or_not_it_was_rendered(own):
    parent = envelope("Rack", "base", {"labels": {"a": "inherited"}}, labels={"is": "base"})
    parent["metadata"]["layeringDefinition"] = {"layer": "global"}
    actions = [{"method": "merge", "path": "."}, {"method": "delete", "path": ".labels.c"}]
    child = rack(own, layeringDefinition={"layer": "site", "parentSelector": {"is": "base"}, "actions": actions})
    assert labels_of(from_api(parent, child)) == {"a": "inherited", "b": "own"}


@pytest.mark.parametrize(
    ("document", "name"),
    [
        (rack({"a": "old"}, taking(".a")), f"{API}/documents"),
        (rack({}, taking(".a")), "saved.yaml"),
        (rack({"a": "at PLACE"}, taking(".a", pattern="PLACE")), "saved.yaml"),
    ],
)
def test_a_raw_document_needs_its_source(document, name):
    (finding,) = from_api(document, name=name).errors
    assert "its source, pegleg/Common/v1 'common', does not exist" in finding.message


def test_hashed_paths_show_that_pegleg_has_rendered_a_document_and_its_secret_stays_masked():
    secret = envelope(PASSPHRASE, "pw", PASSWORD, storagePolicy="encrypted")
    user = rack({"a": f"pw={PASSWORD}"}, taking(DIGEST, DIGEST, PASSPHRASE, "pw", pattern="PW"))
    design = compiled(as_text([POLICY, secret, user]))
    assert labels_of(design) == {"a": f"pw={PASSWORD}"}
    assert design.secrets == {PASSWORD}


def test_a_redacted_document_names_the_remedy():
    (finding,) = from_api(envelope("Rack", "r1", DIGEST, storagePolicy="encrypted")).errors
    assert "cleartext-secrets=true" in finding.message


def test_a_binary_secret_is_read_as_text():
    secret = envelope(PASSPHRASE, "pw", PASSWORD.encode())
    wrapper = envelope("pegleg/PeglegManagedDocument/v1", "pw", {"managedDocument": secret})
    text = as_text([wrapper, rack({}, taking(".", schema=PASSPHRASE, name="pw"))])
    assert "!!binary" in text
    assert labels_of(compiled(text)) == {"a": PASSWORD}


SHARED = f"""
schema: {COMMON}
metadata: {{name: shared, labels: {{is: shared}}, layeringDefinition: {{layer: global}}}}
data: {{sound: fine, twice: 1, twice: 2, map: {{a: 1, a: 2}}, whole: {{a: 1}}, whole: {{a: 2}}, own: 1, own: 2}}
---
schema: {COMMON}
metadata:
  name: common
  layeringDefinition: {{layer: site, parentSelector: {{is: shared}}, actions: [{{method: merge, path: .}}]}}
  substitutions: [{json.dumps(taking(".map", ".copy", name="shared"))}]
data: {{own: fine}}
"""


@pytest.mark.parametrize("path", [".sound", ".own"])
def test_a_key_that_is_repeated_away_from_what_is_taken_is_a_warning(path):
    design = compiled(f"{as_text([POLICY, rack({}, taking(path))])}---{SHARED}")
    (line,) = complaints(design)
    assert line.startswith(f"Warning DD000 {COMMON} shared: the key 'twice' is repeated")
    assert design.site.racks["r1"].labels == {"a": "fine"}


@pytest.mark.parametrize(("path", "key"), [(".twice", "twice"), (".map", "a"), (".whole.a", "whole"), (".copy.a", "a")])
def test_a_key_that_is_repeated_in_what_is_taken_is_an_error(path, key):
    (finding,) = compiled(f"{as_text([POLICY, rack({}, taking(path))])}---{SHARED}").errors
    assert f"shared: the key '{key}' is repeated, and Rack r1 takes that value" in finding.message


def test_a_key_that_is_repeated_beside_the_data_of_a_source_is_a_warning():
    source = f"schema: {COMMON}\nmetadata: {{name: common}}\nnote: a\nnote: b\ndata: {{sound: fine}}\n"
    design = compiled(f"{as_text([POLICY, rack({}, taking('.sound'))])}---\n{source}")
    (line,) = complaints(design)
    assert line.startswith(f"Warning DD000 {COMMON} common: the key 'note' is repeated")


CHART = "schema: armada/Chart/v1\nmetadata: {name: a, substitutions: [{src: {schema: drydock/Rack/v1}}]}\n"


@pytest.mark.parametrize(
    ("rest", "is_valid"),
    [
        ("data: {a: 1, a: 2}", True),
        ("data: {}\ndata: {}", True),
        ("data: !odd a", True),
        ("schema: drydock/Rack/v1\nmetadata: {name: r2}", False),
        ("apiVersion: drydock/v1\nkind: Rack\nmetadata: {name: r2}", False),
        ("schema: armada/Chart/v1\nmetadata: {name: b}", True),
        ("data: 'unfinished", False),
    ],
)
def test_a_slip_in_a_document_that_mentions_ours_is_an_error_only_if_it_may_hide_one(rest, is_valid):
    design = compiled(f"{as_text([rack({})])}---\n{CHART}{rest}\n")
    assert complaints(design)
    assert (not design.errors) is is_valid


@pytest.mark.parametrize(("repeated", "is_valid"), [("theirs", True), ("ours", False)])
def test_a_repeat_in_a_json_list_belongs_to_its_own_document(repeated, is_valid):
    text = json.dumps([envelope(COMMON, "common", {"theirs": "a"}), rack({"ours": "a"})])
    design = compiled(text.replace(f'"{repeated}"', f'"{repeated}": "b", "{repeated}"'))
    assert len(complaints(design)) == 1
    assert (not design.errors) is is_valid


def test_a_site_takes_the_folders_of_the_repositories_that_it_names():
    others = {"global": {"url": "https://git.test/manifests.git"}, "secrets": {"url": "https://git.test/x"}}
    definition = envelope("pegleg/SiteDefinition/v1", "east", {"site_type": "small", "repositories": others})
    places = ["sites/site/east", "manifests/global", "manifests/type/small", "secrets/site/east"]
    strays = ["manifests/type/large", "secrets/site/west", "unnamed/global"]
    files = [DesignFile("/all/sites/site/east/site-definition.yaml", as_text([definition]).encode())]
    files += [DesignFile(f"/all/{place}/a.yaml", as_text([rack({}, name=place)]).encode()) for place in places + strays]
    assert compile_design(files).site.racks.keys() == set(places)
