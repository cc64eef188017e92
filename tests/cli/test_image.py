import hashlib
import json
import tarfile

import pytest
import responses
from click.testing import CliRunner

from drydock.cli.main import main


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
    [(b"QFI\xfb", "whole disk"), (b"<html>", "unknown kind"), (b"\x1f\x8bcut short", "cannot read")],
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
