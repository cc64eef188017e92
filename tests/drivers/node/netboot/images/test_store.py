import hashlib
import os
import subprocess
import sys

import pytest

from drydock.drivers.node.netboot.images import ImageStore
from drydock.objects.errors import DrydockError


@pytest.fixture
def store(tmp_path):
    return ImageStore(tmp_path / "images")


@pytest.fixture
def file(tmp_path):
    def holding(content):
        (tmp_path / content).write_text(content)
        return tmp_path / content

    return holding


def test_an_added_image_is_found_and_served(store, file):
    image = store.add("ubuntu-24.04", file("one"))
    assert (image.sha256, image.size) == (hashlib.sha256(b"one").hexdigest(), 3)
    assert store.all() == [store.find("ubuntu-24.04")] == [image]
    assert store.served_file(image.url_path.removeprefix("/images/")).read_text() == "one"


ADDING = """
import pathlib, sys
from drydock.drivers.node.netboot.images import ImageStore
with ImageStore(pathlib.Path(sys.argv[1])).scratch() as scratch:
    (scratch / "raw").write_text("half a disk")
    print(scratch / "raw", flush=True)
    input()
"""


def test_an_add_removes_the_scratch_folder_of_a_killed_one_and_no_other(store, file):
    (theirs := store.directory / "root" / ".snapshot").mkdir(parents=True)
    command = [sys.executable, "-c", ADDING, store.directory]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as other:
        raw = store.directory / other.stdout.readline().strip()
        store.add("a", file("one"))
        other.kill()
    assert raw.read_text() == "half a disk"
    with store.scratch() as ours:
        store.add("b", file("two"))
        assert (raw.exists(), ours.exists()) == (False, True)
    assert list(store.directory.glob("root/.*")) == [theirs]


def test_replacing_or_removing_an_image_leaves_its_namesakes_alone(store, file):
    other = store.add("debian.12", file("other"))
    store.add("debian", file("old"))
    new = store.add("debian", file("new"))
    assert store.find("debian") == new
    store.remove("debian")
    assert store.all() == [other]


def test_a_file_is_deleted_only_once_nothing_has_named_it_for_a_while(store, file):
    def age():
        for path in store.directory.glob("root/*"):
            os.utime(path, (0, 0))

    pinned, unused, recent = (store.add("debian", file(content)) for content in ("pinned", "unused", "recent"))
    age()
    named = store.add("debian", file("named"))
    store.drop_old({pinned.sha256})
    assert [image.path.exists() for image in (pinned, unused, recent, named)] == [True, False, True, True]

    age()
    store.drop_old(())
    assert [image.path.exists() for image in (pinned, recent, named)] == [False, False, True]


def test_a_wrong_checksum_keeps_the_old_image(store, file):
    old = store.add("debian", file("old"))
    with pytest.raises(DrydockError, match="SHA-256"):
        store.add("debian", file("new"), sha256=old.sha256)
    assert store.find("debian") == old


def test_half_a_ramdisk_replaces_nothing(store, file, tmp_path):
    assert not store.has_ramdisk()
    store.add_ramdisk(file("kernel"), file("initrd"))
    with pytest.raises(DrydockError, match="cannot read"):
        store.add_ramdisk(file("newer"), tmp_path / "missing")
    assert store.served_file("ramdisk/kernel").read_text() == "kernel"


@pytest.mark.parametrize("relative", ["../secret", "ramdisk/../../secret", "root", "root/debian.json", "", "a\0"])
def test_nothing_else_is_served(relative, store, file):
    store.add("debian", file("secret"))
    store.add_ramdisk(file("kernel"), file("initrd"))
    assert store.served_file(relative) is None
    assert store.find(relative) is None
