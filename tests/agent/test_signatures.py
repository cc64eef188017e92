"""Erases sparse files. The tables and filesystems are made by the real programs, and blkid judges the result."""

import os
import shutil
import struct
import subprocess

import pytest

from drydock.agent.block import signatures
from drydock.agent.session import OrderError
from drydock.objects.sizes import GIB, MIB

pytestmark = pytest.mark.skipif(not all(map(shutil.which, ("sfdisk", "blkid", "mke2fs"))), reason="needs util-linux")

BLUESTORE = b"bluestore block device\n"
COPIES = (0, GIB, 10 * GIB, 100 * GIB, 1000 * GIB)
START = 33 * MIB


@pytest.fixture
def disk(tmp_path):
    return sparse(tmp_path / "disk", 1100 * GIB)


def sparse(path, size):
    path.touch()
    os.truncate(path, size)
    return path


def put(path, offset, data):
    with path.open("r+b") as stream:
        stream.seek(offset)
        stream.write(data)


def get(path, offset, length):
    with path.open("rb") as stream:
        stream.seek(offset)
        return stream.read(length)


def partition(path, script):
    subprocess.run(["sfdisk", "--quiet", "--no-tell-kernel", path], input=script, text=True, check=True)


def found_at(path, offset=0, size=None):
    where = [f"--offset={offset}", *([f"--size={size}"] if size else [])]
    command = ["blkid", "--probe", *where, "--output=value", "--match-tag=TYPE", "--match-tag=PTTYPE", path]
    return subprocess.run(command, capture_output=True, text=True, check=False).stdout.strip()


def assert_labels_are_erased(path, starts):
    for start in starts:
        put(path, start, BLUESTORE)
    assert {found_at(path, start, MIB) for start in starts} == {"ceph_bluestore"}
    signatures.erase(path)
    assert {found_at(path, start, MIB) for start in starts} == {""}
    assert found_at(path) == ""


def physical_volume(path, start, segments, wrapped=False):
    """Write the label and metadata of `pv0`, whose extents of 4 MiB begin 3 MiB in."""
    text = f"""vg {{
        extent_size = 8192  # 4 MiB
        physical_volumes {{
            pv0 {{ id = "{"a" * 6}-{"a" * 26}" pe_start = 6144 }}
            pv1 {{ id = "{"b" * 32}" pe_start = 2048 }}
        }}
        logical_volumes {{ osd {{ status = ["READ", "WRITE"] tags = [] {segments} }} }}
    }}
    description = "made with {{ and \\" in it"
    """.encode()
    ring = MIB - 4096
    offset = ring - 100 if wrapped else 512
    label = b"LABELONE" + struct.pack("<QII8s", 1, 0, 32, b"LVM2 001") + b"a" * 32
    put(path, start + 512, label + struct.pack("<9Q", 0, 3 * MIB, 0, 0, 0, 4096, ring, 0, 0))
    put(path, start + 4096 + 40, struct.pack("<QQ", offset, len(text)))
    put(path, start + 4096 + offset, text[: ring - offset])
    put(path, start + 4096 + 512, text[ring - offset :])
    return start + 3 * MIB


def segment(number, start, count, stripes, more=""):
    return f"segment{number} {{ start_extent = {start} extent_count = {count} {more} stripes = [{stripes}] }}"


@pytest.mark.parametrize("start", [0, MIB], ids=["the whole disk", "a partition whose table is gone"])
def test_every_copy_of_cephs_label_is_erased(disk, start):
    assert_labels_are_erased(disk, [start + copy for copy in COPIES])


@pytest.mark.parametrize(
    "script",
    ["label: gpt\nstart=33MiB", "label: dos\nstart=33MiB", "label: dos\ntype=5\nsize=8MiB\nsize=8MiB\nstart=33MiB"],
    ids=["GPT", "MBR", "a logical partition"],
)
def test_copies_are_found_from_the_start_of_a_partition(disk, script):
    partition(disk, script)
    assert_labels_are_erased(disk, [START + copy for copy in COPIES])


def test_the_second_gpt_leads_to_the_partitions_when_the_first_is_gone(disk):
    partition(disk, "label: gpt\nstart=33MiB")
    put(disk, 0, bytes(MIB))
    assert_labels_are_erased(disk, [START, START + GIB])
    assert get(disk, 1100 * GIB - 512, 512) == bytes(512)


def test_a_gpt_in_sectors_of_4096_bytes_is_followed(disk):
    subprocess.run(["fdisk", "-b", "4096", disk], input=b"g\nn\n1\n8448\n\nw\n", capture_output=True, check=True)
    assert get(disk, 4096, 8) == b"EFI PART"
    assert_labels_are_erased(disk, [START, START + 10 * GIB])


@pytest.mark.parametrize("wrapped", [False, True])
def test_copies_are_found_in_a_scattered_logical_volume_in_a_mirror_in_a_partition(disk, wrapped):
    partition(disk, "label: gpt\nstart=33MiB")
    put(disk, START + 4096, struct.pack("<I124xQQ", 0xA92B4EFC, 129 * 2048, 1000 * GIB // 512))
    layout = segment(1, 0, 100, '"pv0", 9000') + segment(2, 100, 100, '"pv1", 0') + segment(3, 200, 3000, '"pv0", 50')
    extents = physical_volume(disk, START + 129 * MIB, layout, wrapped)
    third = extents + (50 - 200) * 4 * MIB
    assert_labels_are_erased(disk, [extents + 9000 * 4 * MIB, third + GIB, third + 10 * GIB])


def test_copies_are_found_in_a_striped_logical_volume(disk):
    extents = physical_volume(disk, 0, segment(1, 0, 6000, '"pv0", 70, "pv1", 0', "stripe_size = 128"))
    assert_labels_are_erased(disk, [extents + 280 * MIB + copy // 2 for copy in COPIES[:3]])


def test_the_same_layout_brings_nothing_back(tmp_path):
    disk, size = sparse(tmp_path / "disk", 400 * MIB), 100 * MIB
    script = "label: gpt\nstart=33MiB,size=100MiB\nstart=133MiB,size=100MiB\nstart=233MiB,size=100MiB"
    partition(disk, script)
    subprocess.run(["mke2fs", "-q", "-F", "-t", "ext4", "-E", f"offset={START}", disk, "8M"], check=True)
    second_luks_header = b"SKUL\xba\xbe" + struct.pack(">HQ", 2, 4 * MIB).ljust(250, b"\0") + struct.pack(">Q", 4 * MIB)
    put(disk, START + size + 4 * MIB, second_luks_header)
    put(disk, START + 3 * size - 1024, b"Intel Raid ISM Cfg Sig. 1.0.00")

    def found():
        return [found_at(disk, START + number * size, size) for number in range(3)]

    assert found() == ["ext4", "crypto_LUKS", "isw_raid_member"]
    signatures.erase(disk)
    partition(disk, script)
    assert found() == ["", "", ""]


def test_corrupt_tables_neither_stop_the_erase_nor_lead_outside_the_disk(tmp_path):
    disk = sparse(tmp_path / "disk", 64 * MIB)
    physical_volume(disk, 0, segment(1, 0, 10, '"pv0", "many"'))
    entries = struct.pack("<4xB3xII", 0x05, 0, 1) + struct.pack("<4xB3xII", 0x83, 100_000, 2**32 - 1)
    put(disk, 446, entries.ljust(64, b"\0") + b"\x55\xaa")
    signatures.erase(disk)
    assert disk.read_bytes() == bytes(64 * MIB)


def test_a_disk_that_drops_writes_is_not_called_erased(disk, monkeypatch):
    put(disk, 10 * GIB, BLUESTORE)
    monkeypatch.setattr(os, "pwrite", lambda descriptor, data, position: len(data))
    with pytest.raises(OrderError, match=f"still holds data from byte {10 * GIB}"):
        signatures.erase(disk)
