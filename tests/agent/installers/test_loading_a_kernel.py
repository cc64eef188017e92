"""What the agent hands to kexec."""

from unittest.mock import Mock

import pytest

from drydock.agent.installers import kexec
from drydock.agent.link import DismissedError, Link
from drydock.agent.session import OrderError, run_session
from drydock.agent.target import Target

GRUB_CFG = """\
set linux_gfx_mode=
menuentry 'Debian GNU/Linux' --class debian {
\techo\t'Loading Linux 6.1.0-9-amd64 ...'
\tlinux\t/vmlinuz-6.1.0-9-amd64 root=/dev/mapper/vg-root ro quiet 'dyndbg=file a.c +p' $vt_handoff
\techo\t'Loading initial ramdisk ...'
\tinitrd\t/microcode.cpio /initrd.img-6.1.0-9-amd64
}
menuentry 'older' {
\tlinux\t/vmlinuz-5.10 root=/dev/sda1
\tinitrd\t/initrd.img-5.10
}
"""


def loaded(root, grub_cfg, fault=None):
    target, link = Target(Mock(**{"run.side_effect": fault}), root), Link("http://127.0.0.1:1")
    if grub_cfg is not None:
        target.write("/boot/grub/grub.cfg", grub_cfg)
    kexec.load(target, link)
    return target.shell.run, link


def test_it_is_what_grub_would_start(tmp_path):
    run, link = loaded(tmp_path, GRUB_CFG)
    assert run.call_args.args[3:] == (
        tmp_path / "boot/vmlinuz-6.1.0-9-amd64",
        f"--initrd={tmp_path}/boot/initrd.img-6.1.0-9-amd64",
        '--command-line=root=/dev/mapper/vg-root ro quiet "dyndbg=file a.c +p"',
    )
    assert (link.result, link.warnings) == ({"kexec": True}, [])


@pytest.mark.parametrize(
    ("grub_cfg", "fault", "cause"),
    [(GRUB_CFG, OrderError("Operation not permitted"), "not permitted"), ("", None, "no entry"), (None, None, "grub")],
)
def test_a_kernel_that_cannot_be_loaded_is_a_warning(tmp_path, grub_cfg, fault, cause):
    _, link = loaded(tmp_path, grub_cfg, fault)
    assert (link.result, cause in link.warnings[0]) == ({}, True)


def test_a_machine_whose_task_was_stopped_does_not_jump():
    machine = Mock(**{"is_listening.return_value": False})
    link = Mock(result={"kexec": True}, warnings=[], **{"await_order.return_value": {"kind": "install"}})
    run_session(machine, link)
    link.report.side_effect = DismissedError
    with pytest.raises(DismissedError):
        run_session(machine, link)
    assert (machine.install.call_count, machine.jump.call_count) == (2, 1)
