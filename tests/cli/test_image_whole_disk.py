"""`drydock image add` on the images of whole disks, with the real qemu-img, sfdisk, mtools and zstd."""

import bz2
import gzip
import hashlib
import json
import lzma
import os
import shutil
import struct
import subprocess

import pytest
import responses
from click.testing import CliRunner

from drydock.cli.main import main
from drydock.drivers.node.netboot.images import ImageStore, sources, store
from tests.support.disk_images import MIB, REMOVABLE, as_qcow2, fat, partition, put, raw_disk, run
from tests.support.programs import program

COMPRESSORS = {
    "plain": lambda content: content,
    "gzip": lambda content: gzip.compress(content, 1),
    "xz": lambda content: lzma.compress(content, preset=0),
    "bzip2": lambda content: bz2.compress(content, 1),
    "zstd": lambda content: subprocess.check_output([program("zstd")], input=content),
}


@pytest.fixture
def images(tmp_path):
    return ImageStore(tmp_path / "images")


@pytest.fixture
def image(tmp_path, images):
    program("zstd")
    (conf := tmp_path / "drydock.conf").write_text(f"[netboot]\nimage_dir = {images.directory}\n")
    return lambda *words: CliRunner().invoke(main, ["image", *map(str, words), "--config-file", str(conf)])


@pytest.fixture
def added(image):
    def add(path):
        result = image("add", "os", path)
        assert result.exit_code == 0, result.output
        return json.loads(image("list", "--json").stdout)["images"][0] | {"stderr": result.stderr}

    return add


@pytest.fixture
def refusal(image, images):
    def refuse(*arguments):
        result = image("add", "os", *arguments)
        assert result.exit_code == 1, result.output
        assert isinstance(result.exception, SystemExit)
        assert not list(images.directory.glob("root/*"))
        return result.stderr

    return refuse


def compressed(path, how):
    (packed := path.with_name("misleading.tar.gz")).write_bytes(COMPRESSORS[how](path.read_bytes()))
    return packed


def stored_bytes(images):
    return subprocess.check_output([program("zstd"), "-dc", images.find("os").path])


@pytest.mark.parametrize(
    ("kind", "how"),
    [*(("raw", how) for how in COMPRESSORS), ("qcow2", "plain"), ("qcow2", "xz"), ("qcow2 -c", "plain")],
)
def test_each_form_gives_the_same_disk_whatever_its_name(kind, how, added, images, tmp_path):
    raw = raw_disk(tmp_path)
    source = compressed(raw if kind == "raw" else as_qcow2(raw, *kind.split()[1:]), how)
    listed = added(source)
    assert stored_bytes(images) == raw.read_bytes()
    assert listed["sha256"] == hashlib.sha256(source.read_bytes()).hexdigest()
    assert [listed[key] for key in ("format", "disk_size", "sector_size")] == ["disk", 8 * MIB, 512]
    assert listed["boot_modes"] == ["bios", "uefi"]
    assert "Compressing" in listed["stderr"]
    assert "Warning" not in listed["stderr"]


def test_the_list_shows_what_was_recorded(added, image, tmp_path):
    added(raw_disk(tmp_path))
    said = "a whole disk of 8 MiB, with 512-byte sectors and /EFI/BOOT/BOOTX64.EFI (uefi), GRUB (bios)"
    assert said in image("list").stdout


@pytest.mark.parametrize(
    ("layout", "sector", "modes"),
    [
        ({"sector": 4096}, 4096, ["uefi"]),
        ({"boot_code": b""}, 512, ["uefi"]),
        ({"esp": None, "table": "dos"}, 512, ["bios"]),
        ({"table": "dos"}, 512, ["bios", "uefi"]),
    ],
)
def test_the_sector_size_and_boot_modes_are_read_from_the_disk(layout, sector, modes, added, tmp_path):
    listed = added(raw_disk(tmp_path, **layout))
    assert (listed["sector_size"], listed["boot_modes"]) == (sector, modes)


@pytest.mark.parametrize(
    ("entry", "first"),
    [
        ("shimx64.efi,Rocky,,The entry\n".encode("utf-16"), "/EFI/rocky/shimx64.efi"),
        ("SHIMX64.EFI,Rocky,,The entry\n".encode("utf-16-le"), "/EFI/rocky/shimx64.efi"),
        ("gone.efi,Rocky,,\n".encode("utf-16"), "/EFI/BOOT/BOOTX64.EFI"),
        (b"\xff", "/EFI/BOOT/BOOTX64.EFI"),
    ],
)
def test_the_distributions_own_entry_comes_before_the_removable_path(entry, first, added, tmp_path):
    esp = {**REMOVABLE, "EFI/rocky/BOOTX64.CSV": entry, "EFI/rocky/shimx64.efi": b"shim"}
    loader = added(raw_disk(tmp_path, esp))["loaders"][0]
    assert (loader["name"], loader["partition"]) == (first, 15)


@pytest.mark.parametrize(
    ("layout", "warning"),
    [
        ({"esp": {}}, "no boot loader that Drydock knows"),
        ({"esp": {"EFI/tools/shell.efi": b"x"}}, "no boot loader that Drydock knows"),
        ({"esp": {"EFI/BOOT/BOOTAA64.EFI": b"x"}}, "it is made for arm64"),
    ],
)
def test_a_disk_with_no_loader_for_our_machines_is_taken_with_a_warning(layout, warning, added, tmp_path):
    listed = added(raw_disk(tmp_path, boot_code=b"", **layout))
    assert warning in listed["stderr"]
    assert listed["boot_modes"] == []


def test_a_table_with_no_room_for_the_config_drive_draws_a_warning(added, tmp_path):
    raw = raw_disk(tmp_path, table="dos", esp=None)
    partition(raw, "label: dos\n" + "size=1MiB\n" * 4)
    assert "no free entry for the config drive" in added(raw)["stderr"]


def test_bytes_past_the_last_whole_sector_are_padded(added, images, tmp_path):
    raw = raw_disk(tmp_path)
    put(raw, 8 * MIB, b"tail")
    assert added(raw)["disk_size"] == 8 * MIB + 512
    assert stored_bytes(images) == raw.read_bytes() + bytes(508)


@pytest.mark.parametrize("how", ["plain", "gzip"])
@pytest.mark.parametrize(
    ("options", "cause"),
    [("backing_file={other},backing_fmt=raw", "a backing file"), ("data_file={other}", "an external data file")],
)
def test_a_qcow2_that_names_another_file_is_refused(options, cause, how, refusal, tmp_path):
    options = options.format(other=raw_disk(tmp_path))
    run("qemu-img", "create", "-f", "qcow2", "-o", options, tmp_path / "overlay", "8M")
    assert cause in refusal(compressed(tmp_path / "overlay", how))


def test_an_encrypted_qcow2_is_refused(refusal, tmp_path):
    key = ("--object", "secret,id=key,data=phrase", "-o", "encrypt.format=aes,encrypt.key-secret=key")
    run("qemu-img", "create", "-f", "qcow2", *key, tmp_path / "locked", "8M")
    assert "it is encrypted" in refusal(tmp_path / "locked")


@pytest.mark.parametrize("kind", ["raw", "qcow2", "qcow2 -c"])
@pytest.mark.parametrize("kept", [600, 70_000, 300_000, -70_000, -1024])
def test_a_truncated_image_is_refused_wherever_it_ends(kind, kept, refusal, tmp_path):
    raw = raw_disk(tmp_path)
    if kind != "raw":
        raw = as_qcow2(raw, *kind.split()[1:])
    os.truncate(raw, kept % raw.stat().st_size)
    assert "truncated" in refusal(raw)


@pytest.mark.parametrize("how", ["gzip", "xz", "bzip2", "zstd"])
def test_truncation_is_found_inside_the_compression_and_outside(how, refusal, tmp_path):
    raw = raw_disk(tmp_path)
    packed = compressed(raw, how)
    os.truncate(packed, packed.stat().st_size - 4)
    assert "truncated" in refusal(packed)
    os.truncate(raw, 2 * MIB)
    assert "truncated" in refusal(compressed(raw, how))


def test_a_damaged_partition_table_is_refused(refusal, tmp_path):
    put(raw := raw_disk(tmp_path), 1024 + 32, b"\x07")
    assert "fails its own checksum" in refusal(raw)


def test_a_size_past_the_limit_is_refused_before_the_file_is_read(refusal, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "blocks_of", lambda *_: pytest.fail("the file was read"))
    run("qemu-img", "create", "-f", "qcow2", tmp_path / "huge", "257G")
    assert "the limit is 256 GiB" in refusal(tmp_path / "huge")
    raw = raw_disk(tmp_path, size=2**40)
    assert "the limit is 256 GiB" in refusal(raw)
    os.truncate(raw, 2 * MIB)
    assert "the limit is 256 GiB" in refusal(compressed(raw, "gzip"))


def test_unpacking_stops_at_the_limit_whatever_the_table_says(refusal, tmp_path, monkeypatch):
    os.truncate(raw := raw_disk(tmp_path), 12 * MIB)
    monkeypatch.setattr(sources, "LARGEST", 9 * MIB)
    assert "too large" in refusal(compressed(raw, "gzip"))


@pytest.mark.parametrize("kind", ["vmdk", "vdi", "vpc", "vhdx", "qcow"])
def test_a_hypervisors_own_format_is_named(kind, refusal, tmp_path):
    run("qemu-img", "create", "-f", kind, tmp_path / "disk", "8M")
    assert {"vpc": "a VHD.", "qcow": "version 1"}.get(kind, f"a {kind.upper()}.") in refusal(tmp_path / "disk")


def test_an_installers_iso_and_a_bare_filesystem_are_not_taken_for_disks(refusal, tmp_path):
    put(raw := raw_disk(tmp_path, table="dos"), 32768, b"\x01CD001")
    assert "an ISO" in refusal(raw)
    raw.write_bytes(fat(tmp_path, REMOVABLE))
    assert "unknown kind" in refusal(raw)


@pytest.mark.parametrize(("tool", "package"), [("qemu-img", "qemu-utils"), ("mdir", "mtools"), ("zstd", "zstd")])
def test_a_missing_program_is_named(tool, package, refusal, tmp_path, monkeypatch):
    source, which = as_qcow2(raw_disk(tmp_path)), shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **more: None if name == tool else which(name, **more))
    assert f"apt-get install {package}" in refusal(source)


@responses.activate
def test_a_download_is_held_against_the_publishers_digest_and_the_limit(image, refusal, tmp_path):
    url, content = "http://127.0.0.1/disk.img", as_qcow2(raw_disk(tmp_path)).read_bytes()
    responses.get(url, body=content)
    responses.get(f"{url}.huge", body=b"", headers={"Content-Length": str(2**40)})
    assert "the limit is 256 GiB" in refusal(f"{url}.huge", "--sha256", "0" * 64)
    assert "SHA-256" in refusal(url, "--sha256", "0" * 64)
    result = image("add", "os", url, "--sha256", hashlib.sha256(content).hexdigest().upper())
    assert (result.exit_code, "Downloading" in result.stderr) == (0, True)


def test_adding_again_keeps_a_sound_file_and_repairs_a_damaged_one(added, images, tmp_path):
    raw = raw_disk(tmp_path)
    added(raw)
    assert "Compressing" not in added(raw)["stderr"]
    put(images.find("os").path, 100, struct.pack("Q", 7))
    added(raw)
    assert stored_bytes(images) == raw.read_bytes()


def test_a_pinned_version_keeps_its_facts_until_it_is_dropped(added, images, tmp_path):
    added(raw_disk(tmp_path))
    pinned = images.find("os")
    added(raw_disk(tmp_path, size=9 * MIB))
    assert images.version(pinned.ref).disk == pinned.disk
    os.utime(pinned.path, (0, 0))
    images.drop_old(in_use=())
    assert not list(images.directory.glob(f"root/*{pinned.sha256}*"))
    assert images.find("os").disk.size == 9 * MIB
