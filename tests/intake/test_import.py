"""What an import writes, and what importing again leaves alone."""

import os
import re
import stat
from importlib import resources
from pathlib import Path

import pytest
import yaml
from click.testing import CliRunner

from drydock.cli.main import main
from drydock.design.credentials import SecretSource
from drydock.intake.files import EditedFile
from drydock.objects.errors import DrydockError
from tests.support.intake import HEADER, ROWS, Desk, as_csv

SHEET = [HEADER, *ROWS]
FOURTH = ["n4", "CZ2D1X04", "00:00:5e:00:53:04", "root", "st4ple", "r2", "12", ""]


def test_a_sheet_becomes_nodes_and_the_missing_rack(desk):
    said = desk.run(SHEET)
    node = desk.nodes()["n1"]
    assert (node.serial, node.rack, node.position, node.tags) == ("00E12345", "r1", 10, ("gpu", "ssd"))
    assert (node.bmc.mac, node.bmc.settings["account"]) == ("00:00:5e:00:53:01", "root")
    written = [(one["kind"], one["metadata"]["name"]) for one in yaml.safe_load_all(desk.output.read_text())]
    assert written == [("Rack", "r2"), *(("BaremetalNode", name) for name in ("n1", "n2", "n3"))]
    assert "3 new, 0 changed, 0 vanished" in said


def test_addresses_avoid_all_that_the_design_and_the_sheet_use(desk):
    desk.run([["Name", "Serial", "IP"], ["n1", "A1", ""], ["n2", "A2", ""], ["n3", "A3", "198.51.100.9"]])
    assert desk.addresses("oam") == {"n1": "198.51.100.3", "n2": "198.51.100.10", "n3": "198.51.100.9"}
    assert desk.addresses("bmc") == {"n1": "192.0.2.10", "n2": "192.0.2.12", "n3": "192.0.2.13"}
    assert set(desk.addresses("boot").values()) == {"dhcp"}


def test_an_ipv6_pool_jumps_over_a_huge_reserved_range(desk):
    text = desk.base.read_text().replace("192.0.2.0/24", "'2001:db8::/64'")
    ranges = (
        "{type: static, start: '2001:db8::', end: '2001:db8::f:0:0:0'}, "
        "{type: reserved, start: '2001:db8::2', end: '2001:db8::1:0:0:0'}"
    )
    desk.base.write_text(text.replace("{type: static, start: 192.0.2.10, end: 192.0.2.250}", ranges))
    desk.run(SHEET[:3])
    assert desk.addresses("bmc") == {"n1": "2001:db8::1", "n2": "2001:db8::1:0:0:1"}


def test_a_pool_that_runs_out_writes_nothing(desk):
    desk.edit(desk.base, "192.0.2.250", "192.0.2.12")
    assert "Network bmc has run out of addresses: 3 are needed, and its static ranges have 2" in desk.run(
        SHEET, status=1
    )
    desk.edit(desk.base, "type: static, start: 192", "type: dhcp, start: 192")
    assert "Network bmc has no static range, and 3 new node(s) need" in desk.run(SHEET, status=1)


def test_passwords_go_to_private_files_and_nowhere_else(desk):
    said = desk.run(SHEET)
    assert {stat.S_IMODE(path.stat().st_mode) for path in desk.secrets.iterdir()} == {0o600}
    assert {path.name: path.read_text() for path in desk.secrets.iterdir()} == {f"{r[0]}.password": r[4] for r in ROWS}
    assert not any(row[4] in said + desk.output.read_text() for row in ROWS)
    settings = desk.nodes()["n1"].bmc.settings
    assert (settings["old_credential_file"], settings["credential_env"]) == ("n1.password", "DRYDOCK_SECRET_BMC")


@pytest.mark.parametrize("by_flag", [True, False])
def test_a_site_can_keep_the_sheets_passwords(desk, by_flag):
    if not by_flag:
        desk.edit(desk.base, ", credential_env: DRYDOCK_SECRET_BMC", "")
    desk.run(SHEET, *["--keep-passwords"] * by_flag)
    settings = SecretSource(desk.secrets, {}).resolve(desk.nodes()["n2"].bmc).settings
    assert settings["credential"] == ROWS[1][4] and "old_credential_file" not in settings


def test_passwords_need_a_directory_or_to_be_left_out(desk):
    (sheet := desk.directory / "sheet.csv").write_text(as_csv(SHEET))
    arguments = ["import", str(sheet), "--design", str(desk.design), "--profile", "worker"]
    refused = CliRunner().invoke(main, arguments)
    assert (refused.exit_code, refused.stdout) == (1, "") and "give --secrets-dir" in refused.stderr
    printed = CliRunner().invoke(main, [*arguments, "--column", "password="]).stdout
    assert printed.count("kind: BaremetalNode") == 3 and "credential" not in printed


def test_a_password_file_is_never_replaced(desk):
    desk.secrets.mkdir()
    (desk.secrets / "n1.password").write_text("in-use")
    assert "n1.password holds another password" in desk.run(SHEET, status=1)
    (desk.secrets / "n1.password").unlink()
    desk.run(SHEET)
    corrected = [HEADER, [*ROWS[0][:4], "corrected", *ROWS[0][5:]], *ROWS[1:]]
    assert "n1: row 2: the password is not the one in" in desk.run(corrected)
    assert (desk.secrets / "n1.password").read_text() == ROWS[0][4]
    (desk.secrets / "n1.password").unlink()
    desk.run(corrected)
    assert (desk.secrets / "n1.password").read_text() == "corrected"


def test_importing_again_keeps_addresses_edits_and_comments(desk):
    desk.run(SHEET)
    desk.edit(desk.output, "name: n1\n", "name: db1  # Renamed by hand.\n")
    desk.edit(desk.output, "198.51.100.9", "198.51.100.11")
    desk.output.write_bytes(before := desk.output.read_bytes().replace(b"\n", b"\r\n") + b"# No last line break")
    addresses = desk.addresses("oam")
    said = desk.run([HEADER, FOURTH, [*ROWS[1][:6], "14", ""], ROWS[0]])
    assert desk.output.read_bytes().startswith(before + b"\r\n---\r\n")
    assert desk.addresses("oam") == addresses | {"n4": "198.51.100.9"}
    assert "changed: n2: row 3: the position is 14, and in the design 12" in said
    assert "changed: db1: row 4: the host name is 'n1', and in the design 'db1'" in said
    assert "vanished: n3: " in said


def test_the_same_sheet_changes_nothing_and_passes_the_check(desk):
    assert "new: n1: row 2" in desk.run(SHEET, "--check", status=3)
    desk.run(SHEET)
    before = desk.files()
    assert "0 new, 0 changed, 0 vanished, 3 unchanged" in desk.run(SHEET)
    desk.run(SHEET, "--check")
    assert desk.run(SHEET, output=False) == "" and desk.files() == before
    assert "vanished: n3" in desk.run(SHEET[:3], "--check", output=False, status=3)


def test_a_second_pallet_has_a_file_of_its_own_even_outside_the_design(desk):
    desk.run(SHEET)
    desk.output = desk.directory / "second.yaml"
    assert "0 vanished" in desk.run([HEADER, FOURTH]) and "198.51.100.11" in desk.output.read_text()
    assert "0 new, 0 changed, 0 vanished, 1 unchanged" in desk.run([HEADER, FOURTH])


def test_a_new_machine_cannot_take_the_name_of_one_that_moved(desk):
    desk.run(SHEET)
    said = desk.run([HEADER, ["n9", *ROWS[0][1:]], ["n1", *FOURTH[1:]]], status=1)
    assert "row 3: its host name is that of the design's node n1, which is row 2" in said


def test_names_come_from_a_pattern(desk):
    sheet = [["Service Tag", "Cabinet", "RU"], ["A1", "R1", "U7"], ["A2", "Hall B/2", "11-12"]]
    assert "row 2: it has no host name" in desk.run(sheet, status=1)
    assert "{position}" in desk.run(sheet, "--name-pattern", "{rack.__class__}", status=2)
    desk.run(sheet, "--name-pattern", "{rack}-u{position:02}")
    assert {name: node.rack for name, node in desk.nodes().items()} == {"r1-u07": "r1", "hall-b-2-u11": "Hall B/2"}


@pytest.mark.parametrize("text", ["a: b # c", "{{ 7*7 }}", "*x", "&x y", "no", "0x1F", "- '\"\\", "null ü", "--- x"])
def test_a_cells_text_stays_text(desk, text):
    desk.run([["Name", "Serial", "Rack", "Tags", "User"], ["007", text, text, text, text]])
    node = desk.nodes()["007"]
    assert [node.serial, node.rack, *node.tags, node.bmc.settings["account"]] == [text] * 4
    assert list(yaml.safe_load_all(desk.output.read_text()))[1]["spec"]["metadata"]["serial"] == text


def test_every_bad_row_is_reported_at_once_and_no_password_with_it(desk):
    said = desk.run(
        [
            ["Name", "Serial", "BMC MAC", "BMC IP", "Password", "Profile", "Tags"],
            ["../../etc/x", "A1", "", "", "hunter2", "", ""],
            ["n3", "1.23457E+11", "5e005303", "", "hunter2", "", ""],
            ["n4", "A4", "hunter2", "10.0.0.4", "", "", ""],
            ["n5", "A5", "", "10.0.0.5", "hunter2", "", ""],
            ["n6", "a1", "", "", "hunter2", "wroker", "!control"],
            ["n7", "A7", "", "192.0.2.50", "hunter2", "", ""],
            ["n8", "A8", "", "192.0.2.50", "hunter2", "", ""],
            ["n9", "A9", "", "", "hun", "ter2", "", "gpu"],
            ["n10", "A\n10", "", "", "hunter2", "", ""],
        ],
        status=1,
    )
    for expected in (
        "row 2: column A ('Name'): the value is not a host name",
        "row 3: column B ('Serial'): '1.23457E+11' has been turned into a number",
        "row 3: column C ('BMC MAC'): the value is not a MAC",
        "row 4: column C",
        "row 5: its BMC address 10.0.0.5 is outside bmc",
        "row 6: the design has no HostProfile 'wroker'; did you mean 'worker'?",
        "row 6: its serial 'a1' is also the serial of row 2",
        "row 6: column G ('Tags'): the value would read as an order to remove",
        "row 8: Duplicated IP Check",
        "row 9: it has more cells than the header",
        "row 10: column B ('Serial'): the value holds a line break",
    ):
        assert expected in said
    assert "ter2" not in said and "error: row 7" not in said


def test_eks_anywheres_columns(desk):
    said = desk.run(
        b"hostname,bmc_ip,bmc_username,bmc_password,mac,ip_address,netmask,gateway,nameservers,labels,disk\n"
        b"cp1,192.0.2.77,root,s3cret,00:00:5E:00:53:0A,198.51.100.77,255.255.255.0,198.51.100.1,198.51.100.2,"
        b"type=cp|zone=a,/dev/sda\n"
        b"w1,,,,00:00:5E:00:53:0B,198.51.100.78,255.255.0.0,198.51.100.1,198.51.100.2|198.51.100.3,type=w,/dev/sdb\n"
    )
    node = desk.nodes()["cp1"]
    assert (node.bmc.address, node.boot_mac, node.bmc.mac) == ("192.0.2.77", "00:00:5e:00:53:0a", None)
    assert node.labels == {"type": "cp", "zone": "a"} and node.address_on("oam").address == "198.51.100.77"
    assert all(f"row 3: the {what}" in said for what in ("netmask", "list of name servers", "disk"))
    assert "row 2" not in said


def test_a_layered_repository_gets_deckhands_envelope(desk):
    site = desk.design / "site" / "one"
    site.mkdir(parents=True)
    desk.base.rename(site / "base.yaml")
    (site / "site-definition.yaml").write_text(
        "schema: pegleg/SiteDefinition/v1\nmetadata: {name: one}\ndata: {site_type: any}\n---\n"
        "schema: deckhand/LayeringPolicy/v1\nmetadata: {name: policy}\ndata: {layerOrder: [global, local]}\n"
    )
    printed = desk.run(SHEET, output=False)
    assert {one["metadata"]["layeringDefinition"]["layer"] for one in yaml.safe_load_all(printed)} == {"local"}
    assert "Duplicated IP" in desk.run(b"name,bmc ip\na,192.0.2.9\nb,192.0.2.9\n", output=False, status=1)
    (site / "nodes.yaml").write_text(printed)
    assert list(desk.nodes()) == ["n1", "n2", "n3"]


def test_a_file_that_is_no_design_is_not_added_to(desk):
    desk.output = desk.directory / "sheet"
    assert "is not a YAML file of Drydock documents" in desk.run(b"name,serial\nn1,A1\n", status=1)


def test_a_failed_write_takes_the_passwords_back(desk, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full)
    assert "No space left on device" in desk.run(SHEET, status=1)


def test_an_edit_that_is_made_meanwhile_is_not_lost(desk):
    file = EditedFile(desk.base)
    desk.edit(desk.base, "debian", "ubuntu")
    with pytest.raises(DrydockError, match="was changed meanwhile"):
        file.replace(file.with_more("# More\n"))
    assert list(desk.files()) == ["base.yaml"] and "ubuntu" in desk.base.read_text()


def test_the_how_to_shows_what_the_command_writes(desk):
    page = (Path(__file__).parents[2] / "docs" / "how-to" / "import.md").read_text()
    sheet, shown = re.search(r"```text\n(.*?)```.*?```yaml\n(.*?)```", page, re.S).groups()
    assert shown in desk.run(sheet.encode(), "--name-pattern", "{rack}-u{position:02}", output=False)


def test_a_gateways_address_is_refused_and_a_shared_position_is_pointed_out(desk):
    said = desk.run([["Name", "Rack", "U", "IP"], ["n1", "r1", "1", ""], ["n2", "R1", "U1", "198.51.100.1"]], status=1)
    assert "error: row 3: 198.51.100.1 is a gateway of Network oam" in said
    assert "note: row 3: an earlier machine has the same rack and position" in said


def test_the_example_design_takes_a_sheet(desk):
    desk.base.write_bytes((resources.files("drydock") / "examples" / "two-racks.yaml").read_bytes())
    desk.run([HEADER, *ROWS])
    assert [desk.addresses("management")[name] for name in ("n1", "n2")] == ["198.51.100.10", "198.51.100.17"]


def test_a_sheet_gives_the_boot_nics_cable_and_a_later_one_reports_its_move(tmp_path):
    desk, header = Desk(tmp_path), ["Hostname", "Serial", "Switch", "Switch Port"]
    said = desk.run([header, ["n1", "CZ1", "tor1", "Ethernet7"], ["n2", "CZ2", "", "Ethernet8"]])
    cabling = {name: {nic: cable.port for nic, cable in node.cabling.items()} for name, node in desk.nodes().items()}
    assert cabling == {"n1": {"eno1": "Ethernet7"}, "n2": {}}
    assert "row 3: the cable is left out" in said
    assert "tor1 port Ethernet9" in desk.run([header, ["n1", "CZ1", "tor1", "Ethernet9"]])
