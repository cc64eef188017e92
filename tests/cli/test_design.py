import json

import jsonschema_rs
import pytest
import yaml
from click.testing import CliRunner

from drydock.cli.main import main
from drydock.objects.documents import KINDS
from tests.support.data import DATA, needs_data
from tests.support.site_documents import PASSWORD, as_text, envelope, envelopes, line_of, site_text


@pytest.fixture
def drydock(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(command, files=None):
        for name, text in (files or {}).items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(text)
        return CliRunner().invoke(main, command.split(), catch_exceptions=False)

    return run


def definition(site, site_type):
    document = envelope("pegleg/SiteDefinition/v1", site, {"site_type": site_type})
    return {f"repo/site/{site}/site-definition.yaml": as_text([document])}


def test_validate_gives_file_line_and_exit_status(drydock):
    text = site_text({"Network/oam mtuu": 1})
    result = drydock("validate site.yaml", {"site.yaml": text})
    assert result.exit_code == 1
    assert result.stdout.splitlines() == [
        f"site.yaml:{line_of(text, 'mtuu')}: error DD001: Network oam: mtuu: the key is unknown; did you mean 'mtu'?",
        "The design has 1 error and 0 warnings.",
    ]
    result = drydock("validate site.yaml", {"site.yaml": site_text()})
    assert (result.exit_code, result.stdout) == (0, "The design is valid.\n")


def test_validate_answers_in_json_also_for_a_missing_file(drydock):
    result = drydock("validate gone.yaml --json")
    body = json.loads(result.stdout)
    assert (result.exit_code, body["status"], body["code"], body["details"]["errorCount"]) == (1, "Failure", 400, 1)
    assert "No such file" in body["details"]["messageList"][0]["message"]


def test_render_refuses_an_invalid_design_and_an_unknown_node(drydock):
    result = drydock("render site.yaml", {"site.yaml": site_text({"Network/oam cidr": "x"})})
    assert (result.exit_code, result.stdout) == (1, "")
    assert "no node N1; did you mean 'n1'?" in drydock("render site.yaml --node N1", {"site.yaml": site_text()}).stderr


@pytest.mark.parametrize("options", ["", "--json", "--explain", "--explain --json"])
def test_render_shows_no_secret(drydock, options):
    documents = envelopes(
        {"HostProfile/worker oob plugin_key": PASSWORD, "BaremetalNode/n2 platform kernel_params token": "a-X"}
    )
    source = {"schema": "deckhand/Passphrase/v1", "name": "token"}
    documents[-1]["metadata"]["substitutions"] = [
        {"src": source, "dest": {"path": ".platform.kernel_params.token", "pattern": "X"}}
    ]
    text = as_text([*documents, envelope(source["schema"], "token", "hunter2")])
    shown = drydock(f"render site.yaml {options}", {"site.yaml": text}).stdout
    assert "a-***" in shown
    assert PASSWORD not in shown
    assert "hunter2" not in shown


def test_explain_names_the_document_behind_each_value(drydock):
    text = site_text(
        {"BaremetalNode/n1 storage physical_devices bootdisk partitions": [{"name": "boot", "size": "2g"}]}
    )
    body = json.loads(drydock("render site.yaml --node n1 --explain --json", {"site.yaml": text}).stdout)
    origins = {entry["field"]: (entry["value"], entry["document"], entry["line"]) for entry in body["explain"]["n1"]}
    boot = "storage.physical_devices.bootdisk.partitions.boot"
    assert origins[f"{boot}.size"] == ("2g", "BaremetalNode n1", line_of(text, "size: 2g"))
    assert origins[f"{boot}.filesystem.mountpoint"] == ("/boot", "HostProfile worker", line_of(text, "/boot"))
    assert origins[f"{boot}.filesystem.fstype"] == ("ext4", None, None)


def test_a_design_that_breaks_a_rule_can_still_be_explained(drydock):
    result = drydock(
        "render site.yaml --explain", {"site.yaml": site_text({"HostProfile/worker primary_network": "x"})}
    )
    assert result.exit_code == 1
    assert 'primary_network: "x"' in result.stdout


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ("", "holds several sites (east, west): choose one with --site"),
        ("--site eastt", "did you mean 'east'?"),
        ("--site east", "The design is valid."),
        ("--site west", "holds no Drydock document"),
    ],
)
def test_a_site_is_chosen_from_a_repository(drydock, options, expected):
    files = definition("east", "small") | definition("west", "large") | {"repo/type/small/a.yaml": site_text()}
    files |= {"repo/tools/broken.yaml": "{", "repo/type/other/broken.yaml": "{"}
    assert expected in drydock(f"validate repo {options}", files).stdout


@needs_data
@pytest.mark.parametrize("target", ["one.yaml", "repo --site seaworthy"])
def test_unrendered_seaworthy_renders_as_deckhand_and_airship_drydock_do(drydock, target):
    text = (DATA / "sites/raw/seaworthy.yaml").read_text()
    files = {"one.yaml": text} | definition("seaworthy", "foundry") | definition("other", "foundry")
    for number, document in enumerate(yaml.load_all(text, Loader=yaml.CSafeLoader)):
        placing = document["metadata"].get("layeringDefinition", {})
        folders = ["site/seaworthy", "site/other"] if placing.get("layer") == "site" else ["global"]
        if placing.get("abstract"):
            placing["layer"], folders = "type", ["type/foundry"]
        files |= {f"repo/{folder}/part/{number}.yaml": as_text([document]) for folder in folders}
    expected = json.loads((DATA / "sites/seaworthy.expected.json").read_text())
    shown = json.loads(drydock(f"render {target} --json", files).stdout)
    for node in (*expected["nodes"].values(), *shown["nodes"].values()):
        node["oob"]["credential"] = None
        location = node["asset_locations"]["/opt/promjoin.sh"]
        # The first parameter is the design's own reference, and the unrendered file has its labels in another order.
        node["asset_locations"]["/opt/promjoin.sh"] = sorted(location.split("&")[1:])
    assert shown == {"nodes": expected["nodes"], "network_routes": expected["network_routes"]}
    explained = drydock(f"render {target} --node cab23-r720-12 --explain").stdout.splitlines()
    origins = {line.split(":")[0].strip(): line.partition("# ")[2].split(",")[0] for line in explained}
    assert [origins[field] for field in ("oob.credential", "oob.type", "platform.kernel")] == [
        "deckhand/Passphrase/v1 ipmi_admin_password",
        "HostProfile cp-global",
        "HostProfile cp_r720-primary",
    ]


def validator(drydock, kind=""):
    schema = json.loads(drydock(f"schema {kind}").stdout)
    jsonschema_rs.meta.validate(schema)
    return jsonschema_rs.Draft202012Validator(schema)


def test_the_schema_accepts_what_drydock_does_and_refuses_a_wrong_key(drydock):
    check = validator(drydock)
    for document in [*envelopes({"Network/oam vlan": 100, "Network/oam dns": None}), {"schema": "armada/Chart/v1"}]:
        check.validate(document)
    assert not any(check.is_valid(envelope(kind, "a", {"misspelt": 1})) for kind in KINDS)
    assert not check.is_valid(envelope("Network", "a", {"cidr": "192.0.2.0/24", "mtu": "jumbo"}))
    assert (
        "absent"
        in json.loads(drydock("schema").stdout)["$defs"]["Network"]["properties"]["vlan"]["description"].lower()
    )


def test_the_schema_of_one_kind_refuses_another(drydock):
    check = validator(drydock, "Rack")
    assert check.is_valid({"apiVersion": "drydock/v1", "kind": "Rack", "metadata": {"name": "a"}, "spec": {}})
    assert not check.is_valid(envelope("Region", "a", {}))


@needs_data
@pytest.mark.parametrize("name", ["aiab", "airsloop", "seaworthy", "seaworthy-virt"])
def test_the_schema_accepts_real_sites(drydock, name):
    check = validator(drydock)
    documents = list(yaml.load_all((DATA / "sites" / f"{name}.yaml").read_text(), Loader=yaml.CSafeLoader))
    assert any(document["schema"].startswith("drydock/") for document in documents)
    for document in documents:
        check.validate(document)
