"""`probe --write-fingerprints`."""

import pytest
from click.testing import CliRunner

from drydock.cli.design import load_design
from drydock.cli.main import main
from drydock.drivers.oob.survey import Certificate, Survey
from drydock.objects.errors import DrydockError
from drydock.probe.pinning import pin
from drydock.probe.report import Report
from tests.support.intake import Desk
from tests.support.loopback import self_signed, serving
from tests.support.probing import FakeBmc, healthy
from tests.support.site_documents import PASSWORD

SEEN = ":".join(["12"] * 32)
HEAD = "---\napiVersion: drydock/v1\nkind: BaremetalNode\nmetadata: {name: n1}\n"
ADDRESSING = "addressing: [{network: bmc, address: 192.0.2.20}]"


def test_an_imported_node_is_pinned_and_the_next_probe_logs_in(tmp_path):
    desk, bmc, certificate = Desk(tmp_path), FakeBmc(healthy(1)), self_signed(tmp_path)
    desk.base.write_text(desk.base.read_text().replace("192.0.2.", "127.0.0."))
    (config := tmp_path / "drydock.conf").write_text(f"[DEFAULT]\nstate_dir = {tmp_path / 'state'}\n")

    def probe():
        arguments = ["probe", str(desk.design), "--write-fingerprints", "--config-file", str(config)]
        return CliRunner().invoke(main, arguments, env={"DRYDOCK_SECRET_BMC": PASSWORD}, catch_exceptions=False)

    with serving(bmc, certificate) as port:
        desk.run([["Name", "BMC IP"], ["n1", f"127.0.0.1:{port}"]])
        desk.edit(desk.output, "  oob:\n", "  oob:  # A comment.\n")
        before = desk.output.read_text()
        assert "Wrote 1 fingerprint(s)" in probe().stderr and not bmc.requests
        line = f'    fingerprint: "{certificate.fingerprint.upper()}"\n'
        assert desk.output.read_text() == before.replace("# A comment.\n", f"# A comment.\n{line}")
        assert probe().exit_code == 0
    pinned = desk.files()
    with serving(bmc, self_signed(tmp_path, "other"), port):
        assert "was not written: it has another one" in probe().stderr and desk.files() == pinned


def pin_n1(desk, meanwhile=None):
    design = load_design(str(desk.design))
    if meanwhile:
        desk.edit(desk.output, *meanwhile)
    survey = Survey(certificate=Certificate(SEEN, is_trusted=False))
    return pin(str(desk.design), None, design, [Report(design.site.nodes["n1"], survey, [])])


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "body",
    [
        f"spec:\n  # Über\n  host_profile: worker\n  {ADDRESSING}",
        f"spec: {{metadata: {{rack: ü}}, oob: {{}}, host_profile: worker, {ADDRESSING}}}\n",
        f"spec:\n  host_profile: worker\n  oob: {{account: root}}\n  {ADDRESSING}\n",
        f"x-login: &login {{account: root}}\nspec:\n  host_profile: worker\n  oob:\n    <<: *login\n  {ADDRESSING}\n",
    ],
)
def test_a_document_that_a_person_wrote_gains_the_fingerprint_and_loses_nothing(tmp_path, body, encoding):
    desk, text = Desk(tmp_path), f"# Ours\n{HEAD}{body}".replace("\n", "\r\n")
    desk.output.write_bytes(text.encode(encoding))
    assert pin_n1(desk).written == {str(desk.output): ["n1"]}
    assert desk.nodes()["n1"].bmc.settings["fingerprint"] == SEEN
    after = iter(desk.output.read_bytes().decode(encoding))
    assert all(character in after for character in text)


def test_a_map_that_is_shared_through_an_alias_is_left_alone(tmp_path):
    desk = Desk(tmp_path)
    desk.output.write_text(f"{HEAD}x-a: &a {{account: root}}\nspec: {{host_profile: worker, oob: *a, {ADDRESSING}}}\n")
    before = desk.files()
    assert "by hand" in pin_n1(desk).left["n1"] and desk.files() == before


def test_nothing_is_written_if_the_address_was_changed_during_the_probe(tmp_path):
    desk = Desk(tmp_path)
    desk.output.write_text(f"{HEAD}spec: {{host_profile: worker, {ADDRESSING}}}\n")
    with pytest.raises(DrydockError, match="would not be those that were probed"):
        pin_n1(desk, meanwhile=("192.0.2.20", "192.0.2.21"))
    assert "fingerprint" not in desk.output.read_text()
