import gzip
import hashlib
import json
import lzma
import os
import shutil
import subprocess
import tarfile

import pytest
import responses
from click.testing import CliRunner

from drydock.cli.main import main
from tests.support.programs import program


@pytest.fixture
def image(tmp_path):
    (conf := tmp_path / "drydock.conf").write_text(f"[DEFAULT]\nstate_dir = {tmp_path / 'state'}\n")
    return lambda *words: CliRunner().invoke(main, ["image", *map(str, words), "--config-file", str(conf)])


def tarball(directory, compression=""):
    with tarfile.open(directory / "root", f"w:{compression}") as archive:
        archive.addfile(tarfile.TarInfo("etc/os-release"))
    return directory / "root"


@pytest.mark.parametrize("compression", ["", "gz", "xz"])
def test_add_list_and_remove(compression, image, tmp_path):
    assert image("add", "noble", tarball(tmp_path, compression)).exit_code == 0
    listed = json.loads(image("list", "--json").stdout)
    assert [(entry["name"], entry["format"]) for entry in listed["images"]] == [("noble", "tar")]
    assert [image("remove", "noble").exit_code for _ in range(2)] == [0, 1]


@pytest.mark.parametrize(
    ("content", "cause"),
    [(b"QFI\xfb", "truncated"), (b"<html>", "unknown kind"), (b"\x1f\x8bcut short", "cannot read")],
)
def test_what_no_node_could_unpack_is_refused(content, cause, image, tmp_path):
    (tmp_path / "file").write_bytes(content)
    result = image("add", "noble", tmp_path / "file")
    assert (result.exit_code, cause in result.output) == (1, True)


@responses.activate
def test_a_download_must_have_its_checksum(image, tmp_path):
    url, content = "http://127.0.0.1/root.tar", tarball(tmp_path).read_bytes()
    responses.get(url, body=content)
    assert image("add", "noble", url).exit_code == 2
    assert image("add", "noble", url, "--sha256", "0" * 64).exit_code == 1
    assert image("add", "noble", url, "--sha256", hashlib.sha256(content).hexdigest()).exit_code == 0


def tree_of(directory, entries):
    """An entry is a file's path, or `path -> target` for a link."""
    (root := directory / "tree").mkdir()
    for entry in entries:
        name, _, target = entry.partition(" -> ")
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if target:
            (root / name).symlink_to(target)
        else:
            (root / name).write_text("text")
    return root


def packed(root, kind):
    """`kind` is a format, and perhaps a compression after a dot."""
    image_format, _, compression = kind.partition(".")
    file = root.with_name("packed")
    tool, *arguments = {
        "tar": ["tar", "-cf", file, "-C", root, "."],
        "squashfs": ["mksquashfs", root, file, "-quiet"],
        "ext4": ["mke2fs", "-q", "-t", "ext4", "-d", root, file, "4M"],
    }[image_format]
    subprocess.run([program(tool), *arguments], check=True, capture_output=True)
    if compression:
        file.write_bytes(COMPRESSORS[compression](file.read_bytes()))
    return file


COMPRESSORS = {
    "gz": lambda content: gzip.compress(content, 1),
    "xz": lambda content: lzma.compress(content, preset=0),
    "zst": lambda content: subprocess.check_output([program("zstd")], input=content),
}
KINDS = ["tar", "tar.gz", "tar.xz", "tar.zst", "squashfs", "squashfs.xz", "ext4", "ext4.zst"]
MERGED_USR = ["bin -> usr/bin", "etc/os-release -> /usr/lib/os-release", "usr/lib/os-release", "usr/bin/sh -> dash"]


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("entries", [MERGED_USR, ["lib -> usr/lib", "usr/lib/systemd/systemd"]])
def test_a_root_filesystem_is_taken(entries, kind, image, tmp_path):
    result = image("add", "noble", packed(tree_of(tmp_path, entries), kind))
    assert result.exit_code == 0, result.output
    assert result.stderr == ""


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["app-1.0/README", "app-1.0/etc/app.conf"], "no /etc/os-release, /sbin/init or /bin/sh, only 'app-1.0'"),
        ([f"rootfs/{entry}" for entry in MERGED_USR], "the root filesystem is in the folder 'rootfs'"),
    ],
)
def test_an_archive_with_no_system_at_its_top_is_refused(entries, cause, kind, image, tmp_path):
    result = image("add", "noble", packed(tree_of(tmp_path, entries), kind))
    assert result.exit_code == 1
    assert cause in result.stderr
    assert json.loads(image("list", "--json").stdout)["images"] == []


@pytest.mark.parametrize(
    ("entries", "cause"),
    [
        (["manifest.json", "repositories", "0a1b/layer.tar"], "docker export"),
        (["oci-layout", "index.json", "blobs/sha256/0a1b"], "docker export"),
        (["disk.raw"], "the disk image 'disk.raw'"),
        ([], "it is empty"),
    ],
)
def test_the_refusal_says_what_the_archive_is(entries, cause, image, tmp_path):
    assert cause in image("add", "noble", packed(tree_of(tmp_path, entries), "tar")).stderr


@pytest.mark.parametrize("kind", ["tar", "tar.gz", "tar.zst", "ext4.zst"])
def test_an_archive_that_ends_too_soon_is_refused(kind, image, tmp_path):
    root = tree_of(tmp_path, [])
    (root / "noise").write_bytes(os.urandom(2**19))
    file = packed(root, kind)
    os.truncate(file, file.stat().st_size // 2)
    result = image("add", "noble", file)
    assert result.exit_code == 1
    assert "cannot read" in result.stderr


def test_without_the_tool_to_look_inside_there_is_a_warning(image, tmp_path, monkeypatch):
    (tmp_path / "file").write_bytes(b"hsqs")
    monkeypatch.setattr(shutil, "which", lambda *_, **__: None)
    result = image("add", "noble", tmp_path / "file")
    assert result.exit_code == 0
    assert "not checked for an operating system: that needs unsquashfs" in result.stderr


def test_a_filesystem_that_the_tool_cannot_read_draws_a_warning(image, tmp_path):
    file = packed(tree_of(tmp_path, MERGED_USR), "ext4")
    subprocess.run([program("debugfs"), "-w", "-R", "feature FEATURE_I31", file], check=True, capture_output=True)
    result = image("add", "noble", file)
    assert result.exit_code == 0
    assert "debugfs cannot read it" in result.stderr


@pytest.mark.parametrize("kind", ["tar", "squashfs", "ext4"])
@pytest.mark.parametrize(("in_boot", "is_noted"), [("boot/vmlinuz-6.8", False), ("boot/config-6.8", True)])
def test_an_image_with_no_kernel_is_noted(in_boot, is_noted, kind, image, tmp_path):
    result = image("add", "noble", packed(tree_of(tmp_path, ["etc/os-release", in_boot]), kind))
    assert result.exit_code == 0
    assert ("the image has no kernel" in result.stdout) is is_noted


def test_replacing_a_name_gives_both_digests(image, tmp_path, monkeypatch):
    first = hashlib.sha256(tarball(tmp_path).read_bytes()).hexdigest()
    for _ in range(2):
        assert "replaces" not in image("add", "noble", tmp_path / "root").stdout
    second = hashlib.sha256(tarball(tmp_path, "xz").read_bytes()).hexdigest()
    said = image("add", "noble", tmp_path / "root").stdout
    assert f"replaces noble: it was SHA-256 {first}, and is now {second}" in said
    assert "deletes the old file once" in said

    monkeypatch.setattr("drydock.cli.image.build_root", lambda store, name, _: store.add(name, tarball(tmp_path)))
    assert f"it was SHA-256 {second}, and is now {first}" in image("build", "--name", "noble", "--only", "root").stdout
    assert "deletes the old file once" in image("remove", "noble").stdout
