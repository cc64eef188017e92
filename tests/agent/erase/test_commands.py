"""Which commands a drive is sent. The replies follow the forms of nvme-cli, hdparm and sg3_utils."""

import json

import pytest

from drydock.agent.erase import ata, nvme, real, scsi, topology
from drydock.agent.erase.tools import Tools
from drydock.agent.session import OrderError


class ScriptedTools(Tools):
    """Answers a command that holds a key of `replies`. A list is given out in turn, and its last entry repeats."""

    def __init__(self, replies):
        self.replies, self.commands = replies, []

    def run(self, *command, check=True):
        self.commands.append(line := " ".join(command))
        reply = next((reply for key, reply in self.replies.items() if key in line), "")
        if isinstance(reply, list):
            reply = reply.pop(0) if len(reply) > 1 else reply[0]
        if isinstance(reply, OrderError):
            raise reply
        return reply

    ask = run

    def pause(self):
        pass


def names(methods):
    return [method.name.split("-", 1)[1] for method in methods]


def nvme_drive(sanicap=0, oacs=2, fna=0, namespaces=(1,), log=()):
    return ScriptedTools(
        {
            "id-ctrl": json.dumps({"sanicap": sanicap, "oacs": oacs, "fna": fna}),
            "id-ns": json.dumps({"flbas": 0x13, "dps": 0x09}),
            "list-ns": "".join(f"[{index:4}]:{number:#x}\n" for index, number in enumerate(namespaces)),
            "sanitize-log": [
                f"Sanitize Progress  (SPROG) :  {done}\nSanitize Status  (SSTAT) :  {is_}\n" for done, is_ in log
            ],
        }
    )


def test_nvme_methods_are_those_that_the_drive_advertises():
    assert names(nvme.methods(nvme_drive(), "/dev/x", [1], False)) == ["format-user-data-erase"]
    assert names(nvme.methods(nvme_drive(sanicap=3, fna=4), "/dev/x", [1], False)) == [
        *("sanitize-block-erase", "sanitize-crypto-erase", "format-crypto-erase", "format-user-data-erase")
    ]
    with pytest.raises(OrderError, match="neither a sanitize nor a format"):
        nvme.methods(nvme_drive(oacs=0), "/dev/x", [1], False)


@pytest.mark.parametrize(("namespaces", "spares_a_sibling"), [((1, 2), False), ((1,), True), ((), False)])
def test_no_command_reaches_a_namespace_that_is_not_ordered(namespaces, spares_a_sibling):
    found = nvme.methods(nvme_drive(7, namespaces=namespaces), "/dev/x", [1], spares_a_sibling)
    assert names(found) == ["format-user-data-erase"]
    for fna in (1, 2, 6):
        with pytest.raises(OrderError, match="take every namespace"):
            nvme.methods(nvme_drive(7, fna=fna, namespaces=namespaces), "/dev/x", [1], spares_a_sibling)


def test_detached_namespaces_are_asked_for_where_there_can_be_any():
    nvme.methods(tools := nvme_drive(oacs=10), "/dev/x", [1], False)
    assert "nvme list-ns /dev/x --all" in tools.commands


def test_a_format_keeps_the_layout():
    nvme.methods(tools := nvme_drive(fna=5), "/dev/x", [1], False)[0].run(None)
    assert tools.commands[-1].startswith("nvme format /dev/x --ses=2 --force")
    assert tools.commands[-1].endswith("--lbaf=3 --ms=1 --pi=1 --pil=1")


def test_a_sanitize_is_followed_to_its_end():
    tools, seen = nvme_drive(2, log=[(655, "0x2"), (32768, "0x2"), (65535, "0x101")]), []
    nvme.methods(tools, "/dev/x", [1], False)[0].run(seen.append)
    assert seen == ["1.00%", "50.00%"]
    assert "nvme sanitize /dev/x --sanact=2" in tools.commands


@pytest.mark.parametrize("status", ["0x3", "0x103", "0", "0x100"])
def test_a_sanitize_that_failed_or_never_began_is_a_failure(status):
    with pytest.raises(OrderError, match=f"status {status}"):
        nvme.methods(nvme_drive(2, log=[(65535, status)]), "/dev/x", [1], False)[0].run(None)


def identity(*states, features=(), enhanced=True):
    lines = ["Commands/features:", *(f"\t   *\t{one} command" for one in features), "Security: ", "\t\tsupported"]
    lines += [f"\t{'' if one in states else 'not'}\t{one}" for one in ("enabled", "locked", "frozen")]
    lines += [f"\t{'' if enhanced else 'not'}\tsupported: enhanced erase"]
    return "\n".join(
        [*lines, "\t2min for SECURITY ERASE UNIT. 600min for ENHANCED SECURITY ERASE UNIT.", "Checksum: correct"]
    )


def ata_methods(replies, is_rotational=False):
    tools = ScriptedTools(replies)
    return tools, ata.methods(tools, "/dev/x", 10**9, is_rotational)


@pytest.mark.parametrize(
    ("reply", "reason"),
    [
        (identity("frozen"), "no sanitize command, and the machine's firmware has frozen its security erase"),
        (identity("frozen", features=["BLOCK_ERASE_EXT"]), "frozen its sanitize command, and"),
        (identity("enabled"), "somebody else's password"),
        (identity("enabled", "locked", features=["BLOCK_ERASE_EXT"]), "locked"),
        (identity(enhanced=False), "may miss spare flash"),
        ("Checksum: correct", "no security erase"),
    ],
)
def test_a_sata_drive_that_cannot_purge_says_why(reply, reason):
    with pytest.raises(OrderError, match=reason):
        ata_methods({"-I": reply, "--sanitize-status": "    State:    SD1 Sanitize Frozen"})


def test_a_password_that_a_broken_off_erase_left_is_removed():
    tools, (method,) = ata_methods({"-I": [identity("enabled", "locked"), identity()]})
    assert "hdparm --user-master u --security-disable drydock /dev/x" in tools.commands
    assert method.name == "ata-security-erase-enhanced"
    assert method.silent_seconds > 600 * 60


@pytest.mark.parametrize(
    "fault", [{"--security-erase": OrderError("I/O error")}, {"-I": [identity(), identity("enabled")]}]
)
def test_a_failed_security_erase_leaves_no_password(fault):
    tools, (method,) = ata_methods({"-I": identity(enhanced=False)} | fault, is_rotational=True)
    with pytest.raises(OrderError):
        method.run(None)
    assert "--security-disable" in tools.commands[-2]


def test_an_ata_sanitize_must_say_that_it_succeeded():
    idle, running = (
        "State:    SD0 Sanitize Idle\n",
        "State:    SD2 Sanitize operation In Process\nProgress: 0x4000 (25%)",
    )
    statuses, seen = [idle, running, idle + "Last Sanitize Operation Completed Without Error", idle], []
    _, (method,) = ata_methods({"-I": identity("frozen", features=["BLOCK_ERASE_EXT"]), "--sanitize-status": statuses})
    method.run(seen.append)
    assert seen == ["25.00%"]
    with pytest.raises(OrderError, match="does not say that it succeeded"):
        method.run(seen.append)


def test_a_sas_drive_gets_the_sanitize_that_it_supports():
    replies = {"0x48,3": "  Command is supported [conforming to SCSI standard]", "0x48": "  Command is NOT supported"}
    tools, seen = ScriptedTools(replies | {"sg_requests": ["Progress indication: 12.50% done", ""]}), []
    (method,) = scsi.methods(tools, "/dev/x", False)
    method.run(seen.append)
    assert (method.name, seen) == ("scsi-sanitize-crypto-erase", ["12.50%"])
    with pytest.raises(OrderError, match="one of those is kept"):
        scsi.methods(tools, "/dev/x", True)


@pytest.mark.parametrize(
    ("driver", "address", "model", "level", "is_volume"),
    [
        ("megaraid_sas", "0:2:0:0", "Unheard of", None, True),
        ("megaraid_sas", "0:0:8:0", "ST600MM0088", None, False),
        ("smartpqi", "0:1:0:0", "Unheard of", "RAID-1(1+0)", True),
        ("smartpqi", "0:0:0:0", "MO000800JWTBR", "physical drive", False),
        ("ahci", "0:0:0:0", "DELLBOSS VD", None, True),
    ],
)
def test_a_raid_volume_is_told_from_a_drive(tmp_path, driver, address, model, level, is_volume):
    device, host = tmp_path / f"devices/target{address[:-2]}/{address}", tmp_path / "class/scsi_host/host0"
    for directory in (device, host, tmp_path / "block/sda"):
        directory.mkdir(parents=True)
    (tmp_path / "block/sda/device").symlink_to(device)
    (host / "proc_name").write_text(driver)
    if level:
        (device / "raid_level").write_text(level)
    assert topology.is_raid_volume({"name": "sda", "model": model}, tmp_path) == is_volume


@pytest.mark.parametrize(
    ("ordered", "expected"), [(1, ["format-user-data-erase"]), (2, ["sanitize-block-erase", "format-user-data-erase"])]
)
def test_a_kept_namespace_is_spared_even_if_the_drive_does_not_list_it(monkeypatch, ordered, expected):
    seen = [
        {"name": f"nvme90n{number}", "size": number, "serial": "S1X", "wwn": None, "model": "M", "bus_addresses": []}
        for number in (1, 2)
    ]
    for module in (real, real.disks):
        monkeypatch.setattr(module, "list_disks", lambda shell: seen)
    monkeypatch.setattr(real, "Tools", lambda shell: nvme_drive(2))
    monkeypatch.setattr(topology, "namespace_of", lambda name: 1)
    assert names(real.drives_of(None, seen[:ordered])[0].methods("purge")) == expected


@pytest.mark.parametrize("level", ["clear", "purge"])
def test_a_detached_namespace_is_noted(monkeypatch, level):
    seen = [{"name": "nvme90n1", "size": 1, "serial": "S1X", "wwn": None, "model": "M", "bus_addresses": []}]
    for module in (real, real.disks):
        monkeypatch.setattr(module, "list_disks", lambda shell: seen)
    monkeypatch.setattr(real, "Tools", lambda shell: nvme_drive(oacs=10, namespaces=(1, 2, 7)))
    monkeypatch.setattr(topology, "namespace_of", lambda name: 1)
    (drive,) = real.drives_of(None, seen)
    drive.methods(level)
    assert drive.notes == ["the drive has other namespaces, which were not erased: 2, 7"]
