import pytest

from drydock.agent import firmware
from drydock.agent.target import Target
from tests.support.recording_shell import RecordingShell


@pytest.mark.parametrize(
    ("before", "after"),
    [
        (
            "deb http://main.example/main bookworm main\n",
            "deb http://main.example/main bookworm main non-free-firmware\n",
        ),
        ("Types: deb\nComponents: main contrib\n", "Types: deb\nComponents: main non-free-firmware contrib\n"),
        ("Components: main non-free-firmware\n", None),
        ("# deb http://a.example bookworm main\n", None),
        ("deb http://a.example bookworm contrib # not main\n", None),
    ],
)
def test_the_component_is_added_beside_main(before, after):
    assert firmware.with_component(before) == (after or before)


def test_the_e810s_firmware_has_a_package_of_its_own_after_bookworm():
    assert set(firmware.packages_for("trixie")) - set(firmware.packages_for("bookworm")) == {"firmware-intel-misc"}


@pytest.mark.parametrize(
    ("system", "files", "in_ramdisk", "is_wanted"),
    [
        ("debian", [], "qed/1.bin", True),
        ("debian", [], None, False),
        ("ubuntu", [], "qed/1.bin", False),
        ("debian", ["/boot/vmlinuz-6"], "qed/1.bin", True),
        ("debian", ["/boot/vmlinuz-6"], "bnx2/1.fw", False),
        ("debian", ["/boot/vmlinuz-6", "/lib/firmware/qed/2.bin"], "qed/1.bin", False),
    ],
)
def test_debian_gets_firmware_with_its_kernel_or_for_a_nic_that_needs_it(
    system, files, in_ramdisk, is_wanted, tmp_path
):
    target = Target(RecordingShell(modinfo="qed/1.bin\n"), tmp_path / "root")
    target.write("/etc/os-release", f"ID={system}\n")
    for file in files:
        target.write(file, "")
    (tmp_path / "class/net/eno1/device/driver/module").mkdir(parents=True)
    if in_ramdisk:
        Target(None, tmp_path / "firmware").write(in_ramdisk, "")
    assert firmware.is_wanted(target, tmp_path, tmp_path / "firmware") is is_wanted


def test_firmware_that_cannot_be_had_is_a_warning_and_leaves_the_sources_as_they_were(tmp_path):
    target = Target(RecordingShell(chroot=None), tmp_path)
    target.write("/etc/apt/sources.list", "deb http://a.example bookworm main\n")
    assert "need a repository with non-free-firmware" in firmware.install(target, pause=None)
    assert target.path("/etc/apt/sources.list").read_text() == "deb http://a.example bookworm main\n"
