import json
import shutil
import subprocess

import pytest

from drydock.agent import disks
from drydock.agent.disks import locate
from drydock.agent.hardware import content_id, list_disks, list_unwritable_disks
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.storage import fstab, partition_table


def disk(name, serial=None, size=100, slot=None):
    return {"name": name, "size": size, "serial": serial, "wwn": None, "bus_addresses": [slot or name]}


def test_a_disk_is_followed_when_the_kernel_renames_it():
    assert locate([disk("sda", "A")], [disk("sda", "B"), disk("sdb", "A")]) == ["sdb"]


def test_disks_that_share_a_serial_are_told_apart_by_their_place():
    twins = [disk("sda", "0000"), disk("sdb", "0000")]
    assert locate(twins, twins) == ["sda", "sdb"]


@pytest.mark.parametrize(
    ("wanted", "seen"),
    [
        ([disk("sda", "A")], [disk("sda", "B")]),
        ([disk("sda", "A")], [disk("sda", "A", size=200)]),
        ([disk("sda")], [disk("sdb")]),
        ([disk("sda", slot="one")], [disk("sda", slot="two")]),
        ([disk("sda", "0000"), disk("sdb", "0000")], [disk("sda", "0000")]),
    ],
    ids=["replaced", "resized", "nameless and renamed", "nameless and moved", "a twin is gone"],
)
def test_any_doubt_stops_the_write(wanted, seen):
    with pytest.raises(OrderError, match=r"cannot tell which disk .* now has: sd"):
        locate(wanted, seen)


class Lsblk:
    def __init__(self, *devices):
        plain = {"type": "disk", "size": 1, "ro": False, "rm": False, "rota": False, "log-sec": 512}
        self.devices = [dict.fromkeys(("serial", "wwn", "model", "tran", "hctl")) | plain | one for one in devices]

    def run(self, *command):
        return json.dumps({"blockdevices": self.devices})


def link(path, target):
    target.mkdir(parents=True, exist_ok=True)
    path.parent.mkdir(parents=True, exist_ok=True)
    path.symlink_to(target)


def test_the_inventory_has_fixed_disks_with_addresses_as_aliases_give_them(tmp_path):
    lsblk = Lsblk(
        {"name": "sda", "hctl": "7:2:1:0", "rm": True, "tran": "sata", "serial": " S1\x00 ", "log-sec": 4096},
        {"name": "sdb", "hctl": "9:0:0:0", "rm": True, "tran": "usb"},
        {"name": "sr0", "hctl": "1:0:0:0", "type": "rom"},
        {"name": "nvme0n1"},
    )
    link(tmp_path / "block/nvme0n1", tmp_path / "devices/pci0000:00/0000:00:01.0/0000:3b:00.0/nvme/nvme0/nvme0n1")
    link(tmp_path / "by-path/pci-0000:18:00.0-scsi-0:2:1:0", tmp_path / "sda")
    link(tmp_path / "by-path/pci-0000:18:00.0-scsi-0:2:1:0-part1", tmp_path / "sda1")

    scsi, nvme = list_disks(lsblk, tmp_path, tmp_path / "by-path")
    assert scsi["serial"] == "S1"
    assert scsi["transport"] == "sata"
    assert scsi["sector_size"] == 4096
    assert scsi["bus_addresses"] == ["scsi@7:2.1.0", "path@pci-0000:18:00.0-scsi-0:2:1:0"]
    assert nvme["bus_addresses"] == ["pci@0000:3b:00.0"]


def test_a_drive_that_cannot_be_written_is_listed_apart(tmp_path):
    lsblk = Lsblk(
        {"name": "sda"},
        {"name": "sdb", "ro": True},
        {"name": "sdc", "size": 0, "serial": "S520"},
        {"name": "sdd", "size": 0, "tran": "usb", "rm": True, "model": "Virtual Floppy"},
        {"name": "nbd0", "size": 0, "serial": None, "model": None},
    )
    assert [one["name"] for one in list_unwritable_disks(lsblk)] == ["sdb", "sdc"]
    assert [one["name"] for one in list_disks(lsblk, tmp_path, tmp_path)] == ["sda"]


def test_a_dual_ported_nvme_disk_is_at_the_address_of_each_port(tmp_path):
    subsystem = tmp_path / "devices/virtual/nvme-subsystem/nvme-subsys0"
    link(tmp_path / "block/nvme0n1", subsystem / "nvme0n1")
    link(subsystem / "nvme0n1/device", subsystem)
    link(subsystem / "nvme0", tmp_path / "devices/pci0000:00/0000:3b:00.0/nvme/nvme0")
    link(subsystem / "nvme1", tmp_path / "devices/pci0000:80/0000:86:00.0/nvme/nvme1")

    [found] = list_disks(Lsblk({"name": "nvme0n1"}), tmp_path, tmp_path / "by-path")
    assert found["bus_addresses"] == ["pci@0000:3b:00.0", "pci@0000:86:00.0"]


@pytest.mark.skipif(not shutil.which("sfdisk"), reason="needs sfdisk")
def test_sfdisk_makes_the_table_that_was_planned(tmp_path):
    path = tmp_path / "disk"
    path.write_bytes(bytes(5 << 20))
    planned = [
        {"number": 128, "name": "bios_boot", "start": 1 << 20, "size": 1 << 20, "role": "bios_boot", "uuid": None},
        {"number": 1, "name": "my root", "start": 2 << 20, "size": 2 << 20, "role": "linux", "uuid": None},
    ]
    subprocess.run(["sfdisk", "-q", path], input=partition_table(str(path), planned, 512), text=True, check=True)
    made = json.loads(subprocess.check_output(["sfdisk", "--json", path]))["partitiontable"]["partitions"]
    assert [(p["node"], p["name"], p["start"], p["size"]) for p in made] == [
        (f"{path}1", "my root", 4096, 4096),
        (f"{path}128", "bios_boot", 2048, 2048),
    ]


@pytest.mark.skipif(not shutil.which("sfdisk"), reason="needs sfdisk")
def test_a_disks_content_is_known_by_the_uuid_of_its_table_or_filesystem(tmp_path):
    path, uuid = tmp_path / "disk", "5f890d9f-eb16-4a7d-a61b-f7f8064b1586"
    for command in ([], ["sfdisk", "-q", path], ["mkswap", "-U", uuid, path]):
        path.write_bytes(bytes(1 << 20))
        Shell().run(*command or ["true"], stdin=f"label: gpt\nlabel-id: {uuid}\n")
        assert content_id(Shell(), f"..{path}") == (uuid if command else None)


def test_fstab_mounts_parents_first():
    wanted = [("/var/log", "xfs"), (None, "swap"), ("/var", "ext4"), (None, "vfat"), ("/", "ext4")]
    text = fstab([{"uuid": "U", "mountpoint": place, "type": kind, "options": "defaults"} for place, kind in wanted])
    assert text.splitlines() == [
        "UUID=U / ext4 defaults 0 1",
        "UUID=U /var ext4 defaults,x-systemd.device-timeout=10min 0 2",
        "UUID=U /var/log xfs defaults,x-systemd.device-timeout=10min 0 0",
        "UUID=U none swap defaults,x-systemd.device-timeout=10min 0 0",
    ]


def test_a_designs_own_wait_for_a_device_stands():
    entry = {"uuid": "U", "mountpoint": "/srv", "type": "xfs", "options": "x-systemd.device-timeout=5"}
    assert fstab([entry]) == "UUID=U /srv xfs x-systemd.device-timeout=5 0 0\n"


class TwoPaths(Lsblk):
    """Disks of one size. `contents` is the ID of the table that each name shows."""

    def __init__(self, contents, **marks):
        super().__init__(*({"name": name, "hctl": f"{host}:0:0:1", **marks} for host, name in enumerate(contents)))
        self.contents = contents

    def run(self, *command, **options):
        return super().run() if command[0] == "lsblk" else self.contents[command[-1].removeprefix("/dev/")]


MARKS = {"serial": "LUN7", "wwn": "0x600a098038303053"}


def test_other_paths_are_known_by_the_new_table_even_with_no_serial(monkeypatch):
    monkeypatch.setattr(disks, "_is_readable", lambda name: True)
    assert disks.other_paths(TwoPaths({"sdx": "new", "sdy": "old", "sdz": "new"}), "sdx") == ["sdz"]


def test_a_standby_path_is_as_blank_as_the_active_one_and_is_not_written_to(monkeypatch):
    monkeypatch.setattr(disks, "_is_readable", lambda name: name == "sdy")
    shell = TwoPaths({"sdx": "unreadable", "sdy": ""}, **MARKS)
    standby, active = disks.survey(shell)
    assert standby["blank"]
    assert disks.confirm(shell, standby) == active["name"]


def test_an_erase_finds_out_that_a_supposed_path_is_another_disk(monkeypatch):
    monkeypatch.setattr(disks, "_is_readable", lambda name: True)
    shell = TwoPaths({"sdx": "", "sdy": "gpt"}, **MARKS)
    with pytest.raises(OrderError, match="sdy has the serial and WWN of sdx but still holds data"):
        disks.check_every_path_is_blank(shell, list_disks(shell)[:1])
