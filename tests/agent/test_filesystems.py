import shutil
import subprocess

import pytest

from drydock.agent.block import filesystems, preflight
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.objects.sizes import GIB, MIB

pytestmark = pytest.mark.skipif(not shutil.which("mkfs.ext4"), reason="needs e2fsprogs")


def filesystem(**more):
    plain = {"device": "root", "type": "ext4", "mountpoint": "/", "options": "defaults", "uuid": None, "label": None}
    return plain | more


class Kernel(Shell):
    """Runs mkfs for real. Mounting needs root, so it stands in for that."""

    def __init__(self, refuses):
        super().__init__()
        self.refuses = refuses

    def run(self, *command, **options):
        if command[0] == "mount" and self.refuses in command[4]:
            raise OrderError("wrong fs type, bad option")
        return super().run(*command, **options) if command[0].startswith("mkfs") else ""


def test_a_newer_mke2fs_turns_on_none_of_its_new_defaults(tmp_path, monkeypatch):
    settings = tmp_path / "mke2fs.conf"
    settings.write_text("[fs_types]\next4 = {\nfeatures = has_journal,extent,metadata_csum_seed,orphan_file\n}\n")
    monkeypatch.setenv("MKE2FS_CONFIG", str(settings))
    image = tmp_path / "image"
    subprocess.run([*filesystems.mkfs_command(Shell(), filesystem()), image, "16M"], capture_output=True, check=True)
    made = subprocess.run(["dumpe2fs", "-h", image], capture_output=True, text=True, check=True).stdout.split()
    assert {"has_journal", "extent", "64bit", "metadata_csum"} <= set(made)
    assert {"orphan_file", "metadata_csum_seed"}.isdisjoint(made)


@pytest.mark.parametrize(
    ("version", "left_off"),
    [("6.1.0", ["rmapbt", "nrext64"]), ("6.13.0", ["rmapbt", "nrext64", "exchange", "parent", "metadir"])],
)
def test_mkfs_xfs_is_told_to_leave_off_just_the_features_that_it_knows(version, left_off):
    class Xfsprogs:
        def run(self, *command):
            return f"mkfs.xfs version {version}\n"

    command = filesystems.mkfs_command(Xfsprogs(), filesystem(type="xfs"))
    assert [word.removesuffix("=0") for word in command if word.endswith("=0")] == left_off


def test_what_mkfs_would_refuse_is_found_on_a_scratch_file():
    filesystems.try_out(Shell(), filesystem(), GIB)
    with pytest.raises(OrderError, match=r"cannot make ext4 on root: .*could not parse UUID"):
        filesystems.try_out(Shell(), filesystem(uuid="1234"), GIB)


def test_mount_options_that_the_kernel_refuses_are_named():
    with pytest.raises(OrderError, match="refuses the mount_options noatme,discard for ext4 at /: wrong fs type"):
        filesystems.try_out(Kernel(refuses="noatme"), filesystem(options="nofail,noatme,discard"), 64 * MIB)


@pytest.mark.parametrize(("refused", "options"), [("loop", "discard"), ("dax", "discard,dax=always")])
def test_a_trial_that_can_prove_nothing_refuses_nothing(refused, options):
    shell = Kernel(refuses=refused)
    filesystems.try_out(shell, filesystem(options=options), 64 * MIB)
    assert shell.log.count("$ mkfs.ext4") == 2


def test_missing_tools_are_named_before_anything_runs(tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    shell, order = Shell(), {"raid_arrays": [{}], "volume_groups": [], "filesystems": [filesystem(type="xfs")]}
    with pytest.raises(OrderError, match=r"lacks .*mdadm, mkfs.xfs, .*No disk was written"):
        preflight.check(shell, order)
    assert not shell.log
