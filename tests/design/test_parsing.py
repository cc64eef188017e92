import codecs
import json

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from drydock.design import limits
from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from tests.support.site_documents import (
    DROP,
    PASSWORD,
    as_text,
    compiled,
    design_with,
    envelopes,
    line_of,
    said,
    site_text,
)

TEXT = site_text()
SITE = compiled(TEXT).site
RACK = "---\nschema: drydock/Rack/v1\nmetadata: {name: r1}\ndata:\n"


def legacy(document):
    kind = document["schema"].split("/")[1]
    return {"apiVersion": "drydock/v1", "kind": kind, "metadata": document["metadata"], "spec": document["data"]}


SAVED = {
    "CRLF": TEXT.replace("\n", "\r\n"),
    "CR": TEXT.replace("\n", "\r"),
    "BOM": codecs.BOM_UTF8 + TEXT.encode(),
    "joined files with BOMs": TEXT.replace("---", "\ufeff---"),
    **{encoding: TEXT.encode(encoding) for encoding in ("utf-16", "utf-16-le", "utf-16-be", "utf-32")},
    "empty documents": "---\n# nothing\n" + TEXT.replace("---\n", "---\n---\n") + "---",
    "directives and end marks": TEXT.replace("---\n", "...\n%YAML 1.1\n--- # next\n").removeprefix("...\n"),
    "no first marker or last line break": TEXT.removeprefix("---\n").rstrip(),
    "a JSON list": json.dumps(envelopes(), indent="\t"),
    "JSON documents": "\n---\n".join(map(json.dumps, envelopes())),
    "both envelopes": as_text(legacy(one) if n % 2 else one for n, one in enumerate(envelopes())),
    "a MAC with hyphens": TEXT.replace("52:54:00:aa:00:01", "52-54-00-AA-00-01"),
    "an unquoted VLAN": TEXT.replace("'100'", "100"),
    "other services' documents": TEXT + "---\nschema: armada/Chart/v1\ndata: {a: 1}\n---\napiVersion: v1\nkind: Pod\n",
    "anchors and merge keys": TEXT.replace("    pxe:\n", "    pxe: &nic\n").replace(
        "    bond0:\n", "    bond0:\n      <<: *nic\n"
    ),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_gives_the_same_site(form):
    design = compiled(SAVED[form])
    assert SAVED[form] != TEXT
    assert said(design) == []
    assert design.site == SITE


def test_the_first_merge_source_wins_and_own_keys_win_over_all():
    design = compiled(f"x-a: &a {{p: a, q: a}}\nx-b: &b {{q: b, r: b}}\n{RACK[4:]}  labels: {{p: own, <<: [*a, *b]}}")
    assert design.site.racks["r1"].labels == {"p": "own", "q": "a", "r": "b"}


@pytest.mark.parametrize("spelling", ["52:54:00:12:34:56", "22.10", "no", "On", "010", "1e3", "0x1F", "2024-01-02"])
def test_an_unquoted_scalar_keeps_its_spelling(spelling):
    assert compiled(f"{RACK}  labels: {{{spelling} : {spelling} }}").site.racks["r1"].labels == {spelling: spelling}


def test_unquoted_permissions_are_octal():
    design = compiled(TEXT.replace("path: /etc/motd", "path: /etc/motd\n    permissions: 644"))
    assert design.site.boot_actions["hello"].assets[0].permissions == "644"


@pytest.mark.parametrize(
    ("body", "expected", "line"),
    [
        ("  labels: {}\n  labels: {}\n", "Rack r1: the key 'labels' is repeated", 6),
        ("  labels: {}\nschema: drydock/Rack/v1\n", "the key 'schema' is repeated; is a '---' missing above it?", 6),
        ("  labels:\n\ta: b\n", "indented with a tab", 6),
        ("  labels:\u00a0a\n  location: {}\n", "a no-break space", 5),
        ("  labels: {}\n```\n", "a Markdown fence", 6),
        ("  // note\n  labels: {}\n", "not with '//'", 5),
        ("  labels: {}\n<<<<<<< HEAD\n  location: {}\n", "left from a merge conflict", 6),
        (f"  labels:\n    a: '{PASSWORD}\n", "quoted scalar that starts on line 6", 7),
        (f"  labels:\n    a: *{PASSWORD}\n", "put quotes around text that starts with '*'", 6),
        (f"  labels:\n    a: !{PASSWORD}\n", "put quotes around text that starts with '!'", 6),
        ("  labels:\n    a: {{ b }}\n", "if this is a template, put quotes around", 6),
        ("  labels: &a\n    b: *a\n", "no complete anchor", 6),
        ("  labels:\n    <<: text\n", "'<<' merges maps only", 6),
        ("  labels:\n    é: é\x07\n", "control characters are not allowed", 6),
    ],
)
def test_broken_yaml_is_named_with_its_line(body, expected, line):
    design = compiled(RACK + body + TEXT.replace("size: 30g", "size: 5g"))
    broken, later = design.errors
    assert expected in broken.message
    assert broken.source.line == line
    assert later.code == "DD1001"
    assert PASSWORD not in str(design.findings)


def test_another_encoding_is_refused_with_the_line():
    (finding,) = compiled(RACK.encode() + "  labels: {a: é}".encode("latin-1")).errors
    assert str(finding) == "site.yaml:5: the text is not valid UTF-8: save the file as UTF-8"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("", "site.yaml is empty"),
        ("\ufeff\r\n", "site.yaml is empty"),
        ("# a comment\n---\n", "site.yaml holds no Drydock document"),
        ('{"error": "not found"}', "site.yaml holds no Drydock document"),
        ("<html>Sign in</html>", "site.yaml holds no Drydock document"),
    ],
)
def test_a_design_with_no_drydock_document_is_an_error(content, expected):
    (finding,) = compiled(content).errors
    assert expected in finding.message


def test_an_empty_file_among_others_is_pointed_out():
    design = compile_design([DesignFile("site.yaml", TEXT.encode()), DesignFile("nodes.yaml", b"")])
    assert [str(f) for f in design.findings if f.level != "Info"] == ["nodes.yaml:1: the file is empty"]


@pytest.mark.parametrize(
    ("document", "expected"),
    [
        (
            "schema: drydock/Netwrok/v1\nmetadata: {name: a}",
            "Error DD000 Netwrok a: unknown kind 'Netwrok'; did you mean",
        ),
        ("schema: drydock/Rack/v2\nmetadata: {name: a}", "Error DD000 Rack a: unknown version 'v2'"),
        ("schema: drydock/Rack/v1", "Error DD000 Rack: the document has no metadata.name"),
        ("schema: drydock/Rack/v1\nmetadata: {name: a}\ndata: []", "Error DD001 Rack a: data: it must be a map"),
        ("{ unfinished", "Error DD000 invalid YAML"),
        ("schema: a/B/v1\nschema: drydock/Rack/v1", "Error DD000 the key 'schema' is repeated"),
        ("schema: a/B/v1\ndata: {a: 1, a: 2}", "Warning DD000 a/B/v1: the key 'a' is repeated"),
        ("schema: drydock/Rack", "Warning DD000 the document is skipped"),
        ("shema: drydock/Rack/v1", "Warning DD000 the document is skipped"),
        ("schema: drydok/Rack/v1", "Warning DD000 drydok/Rack/v1 is skipped"),
        ("data: {}", "Warning DD000 the document is skipped, since it has no schema"),
        (
            "schema: drydock/Rack/v1\nmetadata: {name: a}\nlabels: {}",
            "Warning DD000 Rack a: the top-level key 'labels'",
        ),
    ],
)
def test_a_document_that_cannot_be_taken_is_named(document, expected):
    (line,) = said(compiled(f"{TEXT}---\n{document}\n"))
    assert line.startswith(expected)


@pytest.mark.parametrize(
    ("place", "value", "expected", "at"),
    [
        ("Network/oam mtuu", 1, "DD001 Network oam: mtuu: the key is unknown; did you mean 'mtu'?", "mtuu"),
        ("Network/oam routes 0 gatway", 1, "routes[0].gatway: the key is unknown; did you mean 'gateway'?", "gatway"),
        ("Network/oam dns zzz", 1, "dns.zzz: the key is unknown; the keys here are domain, servers", "zzz"),
        ("Network/oam mtu", "jumbo", "DD001 Network oam: mtu: it must be a whole number", "jumbo"),
        ("Network/oam cidr", DROP, "DD000 Network oam: cidr: it is required", "Network/v1\nmetadata:\n  name: oam"),
        ("NetworkLink/trunk bonding mode", "balance_rr", "did you mean 'balance-rr'?", "balance_rr"),
        (
            "BaremetalNode/n1 addressing",
            [],
            "DD000 BaremetalNode n1: addressing: it needs at least one",
            "addressing: []",
        ),
        ("BaremetalNode/n1 metadata boot_mac", "52:54", "boot_mac: it is not a MAC address", "boot_mac"),
        ("HostProfile/worker oob credential", [PASSWORD], "oob.credential: it must be text", "credential"),
        ("BootAction/hello assets 0 data", ["list"], "assets[0].data: it must be text", "data:\n    - list"),
        ("BootAction/hello assets 0 permissions", "rwx", "permissions: it must be octal digits", "rwx"),
        (
            "HostProfile/worker storage physical_devices bootdisk partitions 0 filesystem fstyp",
            "xfs",
            "did you mean 'fstype'?",
            "fstyp",
        ),
    ],
)
def test_a_malformed_field_is_named_with_its_line(place, value, expected, at):
    text = site_text({place: value})
    design = compiled(text)
    (line,) = said(design)
    assert expected in line
    assert design.errors[0].source.line == line_of(text, at)
    assert PASSWORD not in line


def test_every_malformed_field_of_a_document_is_reported():
    design = design_with({"Network/oam mtu": "a", "Network/oam dns": "b", "Network/oam x": "c"})
    assert len(design.errors) == 3


def test_deep_nesting_is_refused():
    assert "nests deeper than the limit of 64" in compiled(f"{RACK}  labels: {'[' * 200_000}").errors[0].message


def test_a_document_with_too_many_values_is_refused():
    design = compiled(f"{RACK}  local_networks: [{'a,' * limits.MAX_VALUES_PER_DOCUMENT}]")
    assert "Rack r1: the document has more than the limit of 200,000 values" in design.errors[0].message


def test_nesting_built_from_aliases_is_refused():
    levels = "".join(f"x-{n}: &a{n} [*a{n - 1}]\n" for n in range(1, 100))
    design = compiled(f"x-0: &a0 a\n{levels}{RACK[4:]}  labels: *a99")
    assert "nests deeper than the limit of 64" in design.errors[0].message


def test_aliases_that_multiply_are_refused():
    levels = "".join(f"x-{n}: &a{n} [{', '.join([f'*a{n - 1}'] * 9)}]\n" for n in range(1, 30))
    assert "aliases expand to more than the limit" in compiled(f"x-0: &a0 a\n{levels}").errors[0].message


def test_aliases_of_long_text_count_towards_the_size():
    design = compiled(f"x-a: &a {'a' * 2**20}\n{RACK[4:]}  local_networks: [{'*a, ' * 100}]")
    assert "larger than the limit of 64 MiB" in design.errors[0].message


@pytest.mark.parametrize(("limit", "expected"), [("MAX_VALUES", "10 values"), ("MAX_DOCUMENTS", "10 documents")])
def test_a_design_past_a_limit_is_refused_whole(monkeypatch, limit, expected):
    monkeypatch.setattr(limits, limit, 10)
    (finding,) = compiled(TEXT).findings
    assert expected in finding.message


def places(value, above=()):
    members = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    for key, member in members:
        yield (*above, key)
        yield from places(member, (*above, key))


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(
    st.sampled_from(list(places(envelopes()))),
    st.sampled_from([None, "", "!", "a b\n", -1, "9" * 5000, "::/0", "\0", True, [], [None], [[]], {}, {"": None}]),
)
@pytest.mark.slow
def test_any_value_in_any_place_gives_findings_and_no_crash(place, value):
    documents = holder = envelopes()
    for step in place[:-1]:
        holder = holder[step]
    holder[place[-1]] = value
    design = compiled(yaml.dump_all(documents, Dumper=yaml.CSafeDumper))
    assert design.is_whole or design.errors
    assert all(finding.source for finding in design.errors)
    assert not any("\n" in finding.message for finding in design.findings)
