"""The writing of a whole disk on loop devices, which have a sector size and can zero a range, as no file can."""

import io
import os
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from drydock.agent import hardware
from drydock.agent.installers import config_drive
from drydock.agent.installers.interface import Job
from drydock.agent.installers.raw_writer import write_image
from drydock.agent.installers.whole_disk import WholeDiskInstaller
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.images.sources import no_progress
from drydock.drivers.node.netboot.images.whole_disk import add_whole_disk
from drydock.drivers.node.netboot.orders import install_order
from drydock.drivers.node.netboot.system_settings import PlatformSettings
from drydock.objects.boot_actions import RenderedAssets
from tests.support.disk_images import MIB, ROOT_START, loop_device, put, raw_disk, run, table_of
from tests.support.hardware import disk, inventory, site_with
from tests.support.programs import program

pytestmark = pytest.mark.skipif(
    os.geteuid() != 0 or not Path("/dev/loop-control").exists(), reason="needs root and loop devices"
)


@pytest.mark.parametrize("sector", [512, 4096])
def test_a_used_device_gets_the_image_and_a_config_drive(sector, tmp_path):
    raw = raw_disk(tmp_path, sector=sector)
    (backing := tmp_path / "used").write_bytes(b"\xee" * 80 * MIB)
    filesystem = config_drive.make_filesystem(Shell(), "cidata", {"user-data": b"text"}, sector)
    with loop_device(backing, sector) as device:
        write_image([subprocess.check_output([program("zstd"), "-c", raw])], device, 8 * MIB, lambda done: None)
        assert backing.read_bytes() == raw.read_bytes() + b"\xee" * 72 * MIB

        assert config_drive.add(Shell(), device, filesystem, 15 * MIB) == 2
        assert [(one["start"] * sector, one["size"] * sector) for one in table_of(device)["partitions"]] == [
            *((3 * MIB, 4 * MIB), (15 * MIB, 64 * MIB), (MIB, 2 * MIB))
        ]
        assert "No errors detected" in run("sfdisk", "--verify", device)
    assert run("mtype", "-i", f"{backing}@@{15 * MIB}", "::user-data") == "text"


class Service:
    """Serves the image, and takes the agent's reports."""

    token = "the agent's token"

    def __init__(self, image):
        self.image, self.warnings = image, []

    def download(self, path, start):
        reply = io.BytesIO(self.image.path.read_bytes())
        reply.status = 200
        return reply


@pytest.fixture
def machine(tmp_path, monkeypatch):
    """Three loop devices are all the disks that the agent can find, and this host's udev is left alone."""
    (tmp_path / "bin").mkdir()
    monkeypatch.setenv("PATH", f"{tmp_path / 'bin'}:{os.environ['PATH']}")
    with ExitStack() as stack:
        devices = {}
        for serial in ("system", "data", "stale"):
            (backing := tmp_path / serial).touch()
            os.truncate(backing, 80 * MIB)
            devices[serial] = stack.enter_context(loop_device(backing))
        blank = dict.fromkeys(("wwn", "model", "rota", "tran", "hctl", "ro"))
        listed = [{**blank, "name": one.name, "serial": serial, "size": 80 * MIB} for serial, one in devices.items()]
        monkeypatch.setattr(hardware, "_fixed_disks", lambda shell: listed)
        # Not every test host's kernel reads a GPT by itself.
        updates = "".join(f"{program('partx')} --add {device}\n" for device in devices.values())
        (tmp_path / "bin/udevadm").write_text(f"#!/bin/sh\n{updates}exit 0\n")
        (tmp_path / "bin/udevadm").chmod(0o755)
        yield devices


def installer_for(machine, raw):
    image = add_whole_disk(ImageStore(raw.with_name("images")), "os", raw, None, no_progress)
    data = {"partitions": [{"name": "srv", "size": ">1m", "filesystem": {"mountpoint": "/srv"}}]}
    storage = {"physical_devices": {machine["system"].name: {"image": True}, machine["data"].name: data}}
    found = inventory([disk(one.name, 80 * MIB, serial=serial) for serial, one in machine.items()])
    site, node = site_with(storage=storage)
    order = install_order(site, node, found, image, RenderedAssets((), (), {}), PlatformSettings(), {}, {})
    order["config_drive"] = {"label": "cidata", "files": {"user-data": "MARK"}, "token_mark": "MARK"}
    service = Service(image)
    return WholeDiskInstaller(Job(order, Shell(), service, lambda message: None)), service


def test_the_installer_writes_only_once_it_has_prepared_and_warns_of_another_disks_leftovers(machine, tmp_path):
    raw = raw_disk(tmp_path)
    put(machine["stale"], 0, raw.read_bytes())
    put(machine["stale"], ROOT_START, config_drive.make_filesystem(Shell(), "config-2", {"old": b""}, 512)[:MIB])
    run("mkfs.ext4", "-q", machine["system"])
    before = {serial: device.read_bytes() for serial, device in machine.items()}
    installer, service = installer_for(machine, raw)

    installer.prepare()
    assert all(device.read_bytes() == before[serial] for serial, device in machine.items())

    installer.write()
    written = machine["system"].read_bytes()
    assert written[MIB : 7 * MIB] == raw.read_bytes()[MIB : 7 * MIB]
    assert written[:447] == raw.read_bytes()[:446] + b"\x80", "the boot code stays, and a BIOS finds an active entry"
    assert run("mtype", "-i", f"{machine['system']}p2", "::user-data") == service.token
    assert run("blkid", "--probe", "-s", "TYPE", "-o", "value", f"{machine['data']}p1") == "ext4\n"
    assert machine["stale"].read_bytes() == before["stale"]
    drive, twin = service.warnings
    assert f"{machine['stale'].name}p1 is another config drive" in drive
    assert f"{machine['stale'].name}p15 has the UUID of {machine['system'].name}p15" in twin


def test_the_installer_checks_the_sector_size_that_the_inventory_left_out(machine, tmp_path):
    raw = raw_disk(tmp_path, sector=4096, esp=None)
    with pytest.raises(OrderError, match=r"made for sectors of 4096 bytes.*No disk was written"):
        installer_for(machine, raw)[0].prepare()
