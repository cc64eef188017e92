"""`--record`, and the replay of what it saves."""

import json
import re

import pytest
from click.testing import CliRunner

from drydock.cli.main import main
from tests.support.data import DATA, needs_data
from tests.support.loopback import reply_with, self_signed
from tests.support.probing import MANAGER, ROOT, SYSTEM, healthy, link
from tests.support.programs import free_port
from tests.support.replay import RECORDINGS, replaying
from tests.support.site_documents import DROP, PASSWORD, as_text

# A replay speaks plain HTTP at another address.
OF_THE_CONNECTION = ("bmc", "certificate", "findings")


def verdict(report):
    errors = sorted(finding["code"] for finding in report["findings"] if finding["level"] == "error")
    return {key: value for key, value in report.items() if key not in OF_THE_CONNECTION} | {"errors": errors}


def replayed(directory, tmp_path):
    """Probe the recording's BMCs, hold the result against the recorded reports, and return it."""
    design, config = tmp_path / "replay.yaml", tmp_path / "replay.conf"
    config.write_text(f"[DEFAULT]\nstate_dir = {tmp_path / 'state'}\n")
    with replaying(directory) as replay:
        design.write_text(as_text(replay.documents))
        result = CliRunner().invoke(main, ["probe", str(design), "--json", "--config-file", str(config)])
    assert result.stdout, result.output
    nodes = json.loads(result.stdout)["nodes"]
    assert list(nodes) == list(replay.reports)
    for name, report in replay.reports.items():
        recorded, now = verdict(report), verdict(nodes[name])
        assert {key: now[key] for key in recorded} == recorded, name
    return nodes


def text_of(directory):
    return "".join(f"{path.name}\n{path.read_text()}" for path in sorted(directory.iterdir()))


@pytest.mark.parametrize("directory", sorted(RECORDINGS.glob("*/")), ids=lambda directory: directory.name)
def test_each_kept_recording_is_judged_as_it_says(directory, tmp_path):
    assert replayed(directory, tmp_path)


def test_a_recording_names_nothing_of_the_site(probe, tmp_path):
    certificate = self_signed(tmp_path, "ilo-zeus")
    bmc = probe.serve("n1", healthy(1), certificate)
    probe.set("n1", ca_file=str(certificate.path))
    probe.set("n2", port=str(free_port()))
    bmc.system["Oem"] = {"Note": f"n1.lab.test at 127.0.0.1 took {PASSWORD} and {bmc.token}", "CZ2D1X1-tag": 1}
    bmc.instead["GET", MANAGER] = lambda exchange: reply_with(exchange, b"<html>Welcome to Hades</html>")
    assert probe.run("--record", tmp_path / "out").exit_code == 1
    private = [PASSWORD, bmc.token, "CZ2D1X1", "4c4c4544", "52:54:00", "127.0.0.1", "lab.test", "zeus", "Hades"]
    private += ["monitor", certificate.fingerprint[:11], str(tmp_path)]
    recorded = text_of(tmp_path / "out")
    assert [value for value in private if value.lower() in recorded.lower()] == []
    assert not re.search(r"\bn[12]\b", recorded)
    assert "Connection refused" in recorded


def test_a_replay_shows_the_same_faults(probe, tmp_path):
    """The machines share a UUID, one has a placeholder for a serial, and one is not the design's."""
    first, second = probe.bmcs.values()
    path = f"{ROOT}/Systems/CZ2D1X1"
    first.documents[path] = first.system | {"Id": "CZ2D1X1"}
    first.documents[f"{ROOT}/Systems"]["Members"] = [link(f"http://127.0.0.1:{first.port}{path}")]
    second.system.update(UUID=first.system["UUID"], SerialNumber="0123456789")
    second.documents[f"{SYSTEM}/Nics/1"]["MACAddress"] = "52:54:00:aa:00:09"
    probe.run("--record", tmp_path / "out")
    assert "CZ2D1X1" not in text_of(tmp_path / "out")
    one, other = replayed(tmp_path / "out", tmp_path).values()
    assert one["ready"]
    assert one["uuid"] == other["uuid"] is not None
    assert other["serial"] is None
    assert verdict(other)["errors"] == ["boot_mac"]


def test_a_directory_with_files_in_it_is_refused_before_any_contact(probe, tmp_path):
    result = probe.run("--record", tmp_path)
    assert result.exit_code == 1
    assert "not empty" in result.stderr
    assert probe.bmcs["n1"].requests == []


@needs_data
@pytest.mark.parametrize(
    ("vendor", "system_id", "model", "bmc_version", "has_cd"),
    [
        ("dell-idrac", None, "PowerEdge R750", "6.00.30.00", True),
        ("hpe-ilo", None, "ProLiant DL385 Gen10 Plus v2", "iLO 5 v2.72", True),
        ("lenovo-xcc", None, "ThinkSystem SR670 V2", "2.83", True),
        ("supermicro", None, "SYS-821GE-TNHR", "11.01.01", True),
        ("openbmc-nvidia-gb200", "System_0", "GB200 NVL", "GB200Nvl-24.12-8", True),
        ("ami-nvidia-dgx", "DGX", "DGXH100", "23.11.20", False),
    ],
)
def test_a_real_bmc_is_probed_recorded_and_replayed(probe, tmp_path, vendor, system_id, model, bmc_version, has_cd):
    root = DATA / "redfish" / vendor
    documents = {path.rstrip("/"): body for path, body in json.loads((root / "hardware.json").read_text()).items()}
    documents |= {
        f"/{file.parent.relative_to(root)}": json.loads(file.read_text()) for file in root.rglob("index.json")
    }
    bmc = probe.serve("n1", documents)
    probe.set("n1", system_id=system_id)
    probe.changes["BaremetalNode/n1 metadata"] = DROP
    node = probe.nodes("-n", "n1", "--record", tmp_path / "out")["n1"]
    assert node["ready"]
    assert node["model"] == model
    assert bmc_version in node["bmc_version"]
    assert node["secure_boot"] is False
    assert node["virtual_media"] is has_cd
    assert [method for method, _ in bmc.writes] == ["POST", "DELETE"]
    recorded = text_of(tmp_path / "out").lower()
    assert [
        value for value in (node["serial"], node["uuid"], *node["macs"]) if value and value.lower() in recorded
    ] == []
    again = replayed(tmp_path / "out", tmp_path)["node-1"]
    assert again["bmc_version"] == node["bmc_version"]
    assert len(again["macs"]) == len(node["macs"])
