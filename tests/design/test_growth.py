"""The limits on what a design becomes once its documents are combined."""

import pytest

from drydock.design import limits
from drydock.design.compile import rules
from drydock.design.compile.rules.system import assets
from drydock.objects.filters import Filter
from tests.support.site_documents import design_with, said

MOTD = {"type": "file", "path": "/etc/motd", "data": "{{ node.hostname }}", "data_pipeline": ["template"]}
NODES = list(design_with().site.nodes)
PROFILE = design_with().site.nodes[NODES[0]].host_profile
LABELS = f"HostProfile/{PROFILE} metadata owner_data"


def labels(count):
    return {f"k{number}": "v" for number in range(count)}


def action_for(*filters):
    members = [{"filter_type": "union", **one} for one in filters]
    return {"assets": [MOTD], "node_filter": {"filter_set_type": "union", "filter_set": members}}


def chain(length):
    above = {f"HostProfile/p{number}": {"host_profile": f"p{number + 1}"} for number in range(length)}
    return above | {f"HostProfile/p{length}": {"host_profile": PROFILE}, f"BaremetalNode/{NODES[0]} host_profile": "p0"}


def domain(count):
    spec = {"routedomain": "d", "routes": [{"routedomain": "d", "gateway": "10.0.0.1", "metric": 1}]}
    return {f"Network/d{number}": {"cidr": f"10.{number}.0.0/16", **spec} for number in range(count)}


@pytest.mark.parametrize(
    ("limit", "changes"),
    [
        ("MAX_ENTRIES_PER_NODE", {LABELS: labels(201)}),
        ("MAX_ENTRIES", {LABELS: labels(80)}),
        ("MAX_PROFILE_CHAIN", chain(200)),
        ("MAX_ASSETS_RECEIVED", {"BootAction/a": {"assets": [MOTD] * 101}}),
        ("MAX_FILTERS", {f"BootAction/{name}": action_for(*[{}] * 101) for name in "ab"}),
        ("MAX_FILTER_VALUES", {f"BootAction/{name}": action_for({"node_labels": labels(101)}) for name in "ab"}),
        ("MAX_DOMAIN_ROUTES", domain(15)),
    ],
)
def test_a_design_past_a_limit_gets_one_refusal(monkeypatch, limit, changes):
    monkeypatch.setattr(limits, limit, 200)
    assert not design_with().errors
    refused = design_with(changes)
    (line,) = said(refused)
    assert ("more than the limit of 200 " in line, len(refused.errors), refused.site.nodes) == (True, 1, {})


def test_a_filter_in_a_design_has_the_limits_of_one_in_a_request():
    (line,) = said(design_with({"BootAction/a": action_for(*[{}] * 1001)}))
    assert "BootAction a: the set has more than the limit of 1,000 filters" in line


def test_validation_does_not_ask_each_filter_about_each_node(monkeypatch):
    monkeypatch.delattr(Filter, "matches")
    site = design_with({f"BootAction/for-{name}": action_for({"node_names": [name]}) for name in NODES}).site
    assert [f"for-{NODES[0]}" in site.boot_actions_of(node) for node in site.nodes.values()] == [True, False]


def test_a_rule_that_stops_at_its_limit_passes_no_design(monkeypatch):
    faulty = {LABELS: {"a b": "c", "d e": "f"}}
    assert not design_with(faulty).errors
    monkeypatch.setattr(rules, "MAX_FAULTS_PER_RULE", 3)
    assert "more than the limit of 3 faults" in str(design_with(faulty).errors[0])


def test_a_template_that_was_not_tried_for_every_kind_of_node_draws_a_warning(monkeypatch):
    unlike = {"BootAction/a": {"assets": [MOTD]}, f"BaremetalNode/{NODES[0]} metadata tags": ["odd"]}
    assert "only some" not in str(said(design_with(unlike)))
    monkeypatch.setattr(assets, "MAX_EXTRA_TRIALS", 0)
    assert "tried for only some of its nodes" in str(said(design_with(unlike)))
