import json

import pytest

from drydock.design.compile import snapshot
from drydock.design.compile.compiler import compile_design
from drydock.design.read.references import DesignFile
from drydock.design.report.masking import MASK
from drydock.design.report.render import site_view
from tests.support.data import DATA, needs_data

pytestmark = [needs_data, pytest.mark.parametrize("name", ["seaworthy", "seaworthy-virt", "airsloop", "aiab"])]


def compiled(name):
    return compile_design([DesignFile(name, (DATA / "sites" / f"{name}.yaml").read_bytes())])


def test_renders_as_airship_drydock_does(name):
    expected = json.loads((DATA / "sites" / f"{name}.expected.json").read_text())
    for node in expected["nodes"].values():
        node["oob"]["credential"] = MASK
    design = compiled(name)
    view = site_view(design.site, design.site.nodes.values(), "http://127.0.0.1/design.yaml")
    assert design.errors == []
    assert view == {"nodes": expected["nodes"], "network_routes": expected["network_routes"]}


def test_a_snapshot_opens_as_the_same_site(name):
    design = compiled(name)
    assert snapshot.thaw(snapshot.freeze(design.documents)) == design.site


def test_the_yaml_form_compiles_to_the_same_site(name):
    design = compiled(name)
    assert compile_design([DesignFile("again", snapshot.as_yaml(design.documents))]).site == design.site


def test_draws_the_same_warnings_as_from_airship_drydock(name):
    expected = json.loads((DATA / "sites" / f"{name}.expected.json").read_text())["validation"]["findings"]
    found = [(finding.code, finding.level) for finding in compiled(name).findings if finding.level != "Info"]
    assert found == [(finding["code"], finding["level"]) for finding in expected]
