import pytest

from drydock.agent import apt, boot_loader
from drydock.agent.session import OrderError
from drydock.agent.target import Target
from tests.support.recording_shell import RecordingShell

UUID = "3aaa0122:29827cfa:5331ad66:ca767371"
ORDER = {"raid_arrays": [{}], "volume_groups": [{"name": "vg0"}], "files": [], "filesystems": [], "boot_mode": "uefi"}


@pytest.fixture
def target(tmp_path):
    target = Target(RecordingShell(mdadm=f"ARRAY /dev/md/a metadata=1.2 name=any:a UUID={UUID}\n"), tmp_path)
    for path in ("/boot/vmlinuz-7", "/boot/initrd.img-7", "/usr/bin/dracut", "/usr/lib/dracut/modules.d/70lvm/setup"):
        target.write(path, "")
    return target


def test_dracut_is_told_of_arrays_and_volume_groups(target):
    assert boot_loader.make_initramfs(target, ORDER) == [f"rd.md.uuid={UUID}", "rd.lvm.vg=vg0"]
    assert target.shell.commands[-1][2:] == ["dracut", "--force", "--no-hostonly", "/boot/initrd.img-7", "7"]
    assert target.path("/etc/dracut.conf.d/90-drydock.conf").read_text() == 'add_dracutmodules+=" mdraid lvm "\n'
    assert "initramfs-tools" not in apt.missing_packages(target, ORDER)


def test_a_dracut_that_cannot_assemble_the_storage_is_refused(target):
    boot_loader.check(target, ORDER | {"raid_arrays": []})
    with pytest.raises(OrderError, match="lacks the module mdraid"):
        boot_loader.check(target, ORDER)


def test_initramfs_tools_needs_no_arguments_and_no_rebuild(target):
    target.write("/usr/sbin/mkinitramfs", "")
    assert boot_loader.make_initramfs(target, ORDER) == []
    assert [command[0] for command in target.shell.commands] == ["mdadm"]
