import shlex
import subprocess
import sys
import time

import pytest

from drydock.agent import apt, system
from drydock.agent.boot_loader import grub_settings
from drydock.agent.first_boot import HOME, finish_install
from drydock.agent.link import Link
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.target import Target
from drydock.drivers.node.netboot.system_settings import PlatformSettings, system_settings
from drydock.objects.documents import Region


@pytest.fixture
def target(tmp_path):
    (tmp_path / "root").mkdir()
    return Target(Shell(), tmp_path / "root")


def test_links_and_dots_in_a_path_stay_inside_the_new_system(target, tmp_path):
    target.link("/var/run", str(tmp_path))
    target.write("/var/run/a", "a", 0o4750)
    target.write("/../b", "b")
    assert (target.root / str(tmp_path).lstrip("/") / "a").stat().st_mode & 0o7777 == 0o4750
    assert (target.root / "b").exists()
    assert [path.name for path in tmp_path.iterdir()] == ["root"]


def test_kernel_arguments_survive_the_shell_and_grub():
    arguments = ["quiet", "memmap=1G$2G", "a=b;c", "x=`id`", "it=it's"]
    script = grub_settings([*arguments, 'acpi_osi="Windows 10"']) + 'printf %s "$GRUB_CMDLINE_LINUX"'
    assert shlex.split(subprocess.check_output(["sh", "-c", script], text=True)) == [
        *arguments,
        "acpi_osi=Windows 10",
    ]


def test_repositories_time_and_proxy(target):
    target.write("/etc/os-release", 'ID=ubuntu\nVERSION_CODENAME="noble"\n')
    target.write("/etc/apt/sources.list.d/ubuntu.sources", "")
    mirror = {"url": "http://mirror.example/ubuntu", "subrepos": ["updates"], "gpgkey": "KEY"}
    region = Region.model_validate({"repositories": {"remove_unlisted": True, "os": mirror, "e": {"repo_type": "rpm"}}})
    order = system_settings(region, PlatformSettings(("ntp.example",), "http://proxy.example:3128", ("near.example",)))
    apt.configure(target, order)
    system.configure_time_and_proxy(target, order)
    [sources] = target.path("/etc/apt/sources.list.d").iterdir()
    assert sources.read_text().splitlines() == [
        f"deb [arch=amd64 signed-by=/etc/apt/keyrings/drydock-os.asc] http://mirror.example/ubuntu {suite} main"
        for suite in ("noble", "noble-updates")
    ]
    assert 'http::Proxy::near.example "DIRECT";' in target.path("/etc/apt/apt.conf.d/90drydock-proxy").read_text()
    assert "NTP=ntp.example\n" in target.path("/etc/systemd/timesyncd.conf.d/drydock.conf").read_text()


def test_an_image_with_no_kernel_gets_its_distributions(target):
    target.write("/etc/os-release", "ID=ubuntu\n")
    for path in ("sbin/grub-install", "sbin/update-initramfs", "sbin/netplan", "bin/python3", "sbin/sshd"):
        target.write(f"/usr/{path}", "")
    order = {"boot_mode": "uefi", "filesystems": [{"type": "xfs"}], "volume_groups": [], "raid_arrays": []}
    assert apt.missing_packages(target, order) == ["grub-efi-amd64-bin", "xfsprogs", "linux-generic"]


def test_the_installed_system_gets_every_module_that_its_first_boot_imports(target):
    system.prepare_first_boot(target, {"units": [], "packages": []}, Link("http://127.0.0.1"))
    command = [sys.executable, "-S", "-E", "-c", "import drydock.agent.first_boot"]
    assert subprocess.run(command, cwd=target.path(str(HOME))).returncode == 0


class Node:
    """Both the shell and the link of a first boot."""

    log = "the log"

    def __init__(self, failing=None, load_state="loaded", time=None):
        self.failing, self.load_state, self.time = failing, load_state, time
        self.reports, self.commands = [], []

    def service_time(self):
        return self.time

    def run(self, *command, check=True):
        self.commands.append(command)
        if self.failing in command:
            raise OrderError(f"{self.failing} failed")
        return self.load_state

    def report(self, *report):
        self.reports.append(report)


BOOTED = ("progress", "the system has booted", "")
FIRST_BOOT = {"packages": ["jq"], "units": ["/u/a.service", "/u/a.service.d/b.conf", "/u/c@.service", "/u/d.target"]}


def test_a_first_boot_reports_once_and_starts_only_whole_units(tmp_path, monkeypatch):
    (tmp_path / "key.pub").write_text("ssh-ed25519 AAAA\n")
    monkeypatch.setattr("drydock.agent.first_boot.HOST_KEY", tmp_path / "key.pub")
    node = Node()
    assert finish_install(FIRST_BOOT, node, node) == ["a.service", "d.target"]
    assert node.reports == [BOOTED, ("booted", "ssh-ed25519 AAAA", "the log")]


def test_a_first_boot_sets_a_wrong_clock_before_it_runs_apt():
    node = Node(time=time.time() + 86400)
    finish_install(FIRST_BOOT, node, node)
    assert [command[0] for command in node.commands[:4]] == ["timedatectl", "date", "hwclock", "env"]


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        (Node("jq"), "jq failed"),
        (Node(load_state="masked"), "systemd cannot load the unit a.service: masked"),
    ],
)
def test_a_failed_first_boot_says_why_and_starts_nothing(node, cause):
    assert finish_install(FIRST_BOOT, node, node) == []
    assert node.reports == [BOOTED, ("boot_failed", cause, "the log")]
