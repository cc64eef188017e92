"""The writing of a whole disk, on plain files, with the real zstd, sfdisk, mkfs.vfat and mtools."""

import os
import struct
import subprocess

import pytest

from drydock.agent.installers import config_drive, twins
from drydock.agent.installers.raw_writer import write_image
from drydock.agent.link import DismissedError
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from tests.support.disk_images import MIB, ROOT_START, put, raw_disk, run, table_of
from tests.support.programs import program

FILES = {"openstack/latest/user_data": b"{}", "openstack/latest/meta_data.json": b'{"uuid": "x"}', "user-data": b""}
OLD = b"\xee"


@pytest.fixture(autouse=True)
def tools(monkeypatch):
    monkeypatch.setenv("PATH", f"{os.environ['PATH']}:/usr/sbin")
    for name in ("zstd", "mkfs.vfat", "mcopy", "sfdisk"):
        program(name)


@pytest.fixture
def used(tmp_path):
    (disk := tmp_path / "target").write_bytes(OLD * 12 * MIB)
    return disk


def packed(raw):
    return subprocess.check_output(["zstd", "-c", raw])


def write(blocks, target, size=8 * MIB, on_progress=lambda done: None):
    write_image(blocks, target, size, on_progress)


def test_no_old_byte_is_left_in_the_images_range_and_none_past_it_is_touched(used, tmp_path):
    raw = raw_disk(tmp_path)
    write([packed(raw)], used)
    assert used.read_bytes() == raw.read_bytes() + OLD * 4 * MIB


@pytest.mark.parametrize(
    ("kept", "size", "cause"),
    [(-20, 8 * MIB, "zstd cannot decompress"), (None, 9 * MIB, "ends after"), (None, 4 * MIB, "is larger than")],
)
def test_an_image_that_is_not_as_ordered_leaves_no_partition_table(kept, size, cause, used, tmp_path):
    with pytest.raises(OrderError, match=cause):
        write([packed(raw_disk(tmp_path))[:kept]], used, size)
    content = used.read_bytes()
    assert content[:MIB] == OLD * MIB
    assert content[size:] == OLD * (12 * MIB - size)


def test_a_failed_download_is_reported_as_that_and_not_as_a_fault_of_zstd(used, tmp_path):
    def blocks():
        yield packed(raw_disk(tmp_path))[:100_000]
        raise OrderError("piece 2 is bad")

    with pytest.raises(OrderError, match="piece 2 is bad"):
        write(blocks(), used)


def test_a_cancelled_task_stops_the_writing(used, tmp_path):
    def cancelled(done):
        raise DismissedError

    with pytest.raises(DismissedError):
        write([packed(raw_disk(tmp_path))] * 20, used, on_progress=cancelled)
    assert used.read_bytes()[ROOT_START:] == OLD * (12 * MIB - ROOT_START)


def test_a_disk_that_keeps_no_write_is_found_out(used, tmp_path, monkeypatch):
    monkeypatch.setattr(os, "pwrite", lambda descriptor, content, position: len(content))
    with pytest.raises(OrderError, match="does not read back"):
        write([packed(raw_disk(tmp_path))], used)


@pytest.mark.parametrize(("table", "number"), [("gpt", 2), ("dos", 3)])
def test_the_config_drive_goes_at_the_end_and_the_images_partitions_stay(table, number, tmp_path):
    disk = raw_disk(tmp_path, table=table)
    image, before = disk.read_bytes(), table_of(disk)
    os.truncate(disk, 200 * MIB)
    filesystem = config_drive.make_filesystem(Shell(), "config-2", FILES, 512)

    assert config_drive.add(Shell(), disk, filesystem, 135 * MIB) == number

    after = table_of(disk)
    assert after["id"] == before["id"]
    (drive,) = [one for one in after["partitions"] if one not in before["partitions"]]
    assert (drive["start"] * 512, drive["size"] * 512) == (135 * MIB, 64 * MIB)
    assert len(after["partitions"]) == len(before["partitions"]) + 1
    with disk.open("rb") as stream:
        now = stream.read(7 * MIB)
        stream.seek(-512, os.SEEK_END)
        assert stream.read(8).startswith(b"EFI PART") is (table == "gpt")
    assert (now[:440], now[MIB:]) == (image[:440], image[MIB : 7 * MIB])
    assert run("blkid", "--probe", "--offset", 135 * MIB, "-s", "LABEL", "-o", "value", disk) == "config-2\n"
    for name, content in FILES.items():
        assert run("mtype", "-i", f"{disk}@@{135 * MIB}", f"::{name}") == content.decode()


def test_a_hybrid_mbr_and_the_partitions_attributes_stay(tmp_path):
    """Flatcar has both: its loader picks one of two /usr partitions by their attributes."""
    disk = raw_disk(tmp_path)
    run("sfdisk", "--quiet", "--part-attrs", disk, 1, "GUID:48,56")
    put(disk, 446, struct.pack("<B3xB3xII", 0x80, 0x0C, 2048, 4096) + struct.pack("<B3xB3xII", 0, 0xEE, 1, 2047))
    first_sector = disk.read_bytes()[:512]
    os.truncate(disk, 80 * MIB)
    config_drive.add(Shell(), disk, config_drive.make_filesystem(Shell(), "config-2", FILES, 512), 15 * MIB)
    assert disk.read_bytes()[:512] == first_sector
    assert table_of(disk)["partitions"][0]["attrs"] == "GUID:48,56"


def test_the_config_drive_has_the_disks_sector_size(tmp_path):
    (drive := tmp_path / "drive").write_bytes(config_drive.make_filesystem(Shell(), "cidata", FILES, 4096))
    assert run("blkid", "--probe", "-s", "BLOCK_SIZE", "-o", "value", drive) == "4096\n"


def test_files_that_do_not_fit_are_refused():
    with pytest.raises(OrderError, match="cannot put 64 MiB of files on the config drive"):
        config_drive.make_filesystem(Shell(), "cidata", {"user-data": bytes(64 * MIB)}, 512)


def device(name, *children, **marks):
    return {"name": name, "uuid": None, "partuuid": None, "label": None, "children": children, **marks}


def test_twins_and_config_drives_are_looked_for_on_other_disks_only():
    parts = [device("1", uuid="root", partuuid="p", label="cloudimg-rootfs"), device("2", label="cidata")]
    listed = [
        device("sda", *({**part, "name": f"sda{part['name']}"} for part in parts)),
        device("sdb", *parts),
        device("sdc", device("sdc1", uuid="newer", label="cloudimg-rootfs")),
        device("sr0", label="CONFIG-2"),
        device("sdd", device("sdd1", uuid="data")),
    ]
    twin, drive = twins.warnings_about(listed, own_paths=["sda", "sdb"])
    assert "sdc holds a twin of the image: sdc1 has the label of sda1, 'cloudimg-rootfs'" in twin
    assert "sr0 is another config drive" in drive


def test_an_image_with_a_config_drive_of_its_own_draws_a_warning():
    listed = [device("sda", device("sda3", label="CIDATA"), device("sda4", label="cidata"))]
    (warning,) = twins.warnings_about(listed, ["sda"])
    assert "either of sda3 and sda4" in warning
