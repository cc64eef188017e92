import subprocess

import pytest
from click.testing import CliRunner

from drydock.cli.main import main
from drydock.drivers.node.netboot.images import build as image_build


@pytest.fixture
def build(tmp_path, monkeypatch):
    """Return the arguments of mmdebstrap, which fails, and the command's output."""
    (conf := tmp_path / "drydock.conf").write_text(f"[DEFAULT]\nstate_dir = {tmp_path}\n")
    ran = []
    monkeypatch.setattr(image_build.shutil, "which", lambda name: name)
    monkeypatch.setattr(
        subprocess, "run", lambda words, **_: ran.extend(words) or subprocess.CompletedProcess(words, 25)
    )

    def build(*words):
        output = CliRunner().invoke(main, ["image", "build", *words, "--config-file", str(conf)]).output
        return " ".join(ran), output

    return build


@pytest.mark.parametrize("words", [["--only", "ramdisk"], ["--only", "root"], ["--firmware"]])
def test_firmware_and_microcode_are_included_and_a_failure_names_their_component(words, build):
    arguments, output = build(*words)
    for part in ("--components=main,non-free-firmware", "firmware-bnx2x", "intel-microcode"):
        assert part in arguments
    assert "lacks the component non-free-firmware" in output


def test_they_can_be_left_out(build):
    arguments, output = build("--no-firmware")
    assert "--components=main " in arguments
    assert "microcode" not in arguments
    assert "firmware" not in output


def test_every_module_of_the_agent_goes_into_the_ramdisk(build):
    arguments, _ = build("--only", "ramdisk")
    for module in image_build.AGENT.rglob("*.py"):
        assert f" /opt/drydock/agent/{module.relative_to(image_build.AGENT)}" in arguments


@pytest.mark.parametrize("script", sorted(image_build.SCRIPTS.glob("*.sh")), ids=lambda path: path.name)
def test_the_shell_accepts_the_script(script):
    assert subprocess.run(["sh", "-n", script]).returncode == 0
