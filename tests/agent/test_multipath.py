import subprocess

import pytest

from drydock.agent.block import multipath
from drydock.agent.shell import Shell
from drydock.agent.target import Target

SHARED = [multipath.SharedDisk("sda", ("sdb",))]
SPARE = "pci-0000:86:00.0-fc-0x500a098189d7f3c1-lun-1"


class Udev(Shell):
    spare = SPARE

    def run(self, *command, **options):
        path = self.spare if command[-1].endswith("sdb") else "pci-0000:3b:00.0-fc-0x500a098289d7f3c1-lun-1"
        return f"ID_PATH_TAG=other\nID_SERIAL=3600a0980383030\nID_PATH={path}\n"


@pytest.fixture
def target(tmp_path):
    target = Target(Udev(), tmp_path / "root")
    target.write("/etc/lvm/lvmlocal.conf", "local {\n}\n")
    return target


def test_without_multipath_the_spare_path_is_set_aside_from_the_initramfs_on(target):
    multipath.configure(target, SHARED)
    [rule] = target.path("/etc/udev/rules.d/61-drydock-spare-paths.rules").read_text().splitlines()
    assert f'ENV{{ID_PATH}}=="{SPARE}", ENV{{DM_MULTIPATH_DEVICE_PATH}}="1"' in rule
    settings = target.path("/etc/lvm/lvmlocal.conf").read_text()
    assert settings.startswith("local {")
    assert f'global_filter = [ "r|^/dev/disk/by-path/{SPARE}(-part[0-9]+)?$|" ]' in settings
    hook = target.path("/etc/initramfs-tools/hooks/drydock-spare-paths")
    assert subprocess.run(["sh", hook, "prereqs"], capture_output=True, check=True).stdout == b""


def test_an_image_with_multipath_in_its_initramfs_gets_every_path(target):
    target.write("/usr/share/initramfs-tools/hooks/multipath", "")
    multipath.configure(target, SHARED)
    assert target.path("/etc/multipath/wwids").read_text() == "/3600a0980383030/\n"
    assert not target.has("/etc/udev")


def test_a_multipathd_that_starts_too_late_leaves_the_disk_alone(target):
    target.write("/sbin/multipathd", "")
    multipath.configure(target, SHARED)
    assert 'wwid "^3600a0980383030$"' in target.path("/etc/multipath/conf.d/drydock.conf").read_text()


def test_a_name_that_could_break_a_rule_is_left_out(target):
    target.shell.spare = 'odd", RUN+="x'
    multipath.configure(target, SHARED)
    assert not target.has("/etc/udev")
    assert "sdb has no usable ID_PATH" in target.shell.log
