"""Small images of whole disks, made on plain files with the tools that publishers use."""

import json
import os
import random
import subprocess
from contextlib import contextmanager
from pathlib import Path

from tests.support.programs import program

MIB = 2**20
ESP_START, ROOT_START = 1 * MIB, 3 * MIB
REMOVABLE = {"EFI/BOOT/BOOTX64.EFI": b"loader"}
GRUB_BOOT_CODE = b"\xeb\x63\x90".ljust(0x180, b"\x90") + b"GRUB \0Geom\0"


def run(tool, *arguments, stdin=""):
    command = [program(tool), *map(str, arguments)]
    done = subprocess.run(command, input=stdin, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def partition(path, script, sector=512):
    if sector == 512:
        run("sfdisk", "--quiet", path, stdin=script)
        return
    # Only fdisk can be told the sector size of a file.
    path.with_name("script").write_text(script)
    run("fdisk", "--sector-size", sector, path, stdin=f"I\n{path.with_name('script')}\nw\n")


def put(path, position, content):
    with path.open("r+b") as stream:
        stream.seek(position)
        stream.write(content)


def raw_disk(directory, esp=REMOVABLE, boot_code=GRUB_BOOT_CODE, table="gpt", sector=512, size=8 * MIB):
    """As in a cloud image, the root is first by number and last on the disk. It holds some noise."""
    (path := directory / "disk.raw").write_bytes(b"")
    os.truncate(path, size)
    esp_number = 15 if table == "gpt" else 2
    script = f"label: {table}\ndisk1: start={ROOT_START // sector}, size={(size - ROOT_START - MIB) // sector}\n"
    if esp is not None:
        script += f"disk{esp_number}: start={ESP_START // sector}, size={2 * MIB // sector}, type=uefi\n"
    partition(path, script, sector)
    if esp:
        put(path, ESP_START, fat(directory, esp, sector))
    put(path, 0, boot_code)
    put(path, ROOT_START, random.Random(0).randbytes(MIB // 8))
    return path


def fat(directory, files, sector=512):
    (image := directory / "fat").unlink(missing_ok=True)
    run("mkfs.vfat", "-C", "-S", sector, image, 2048)
    for name, content in files.items():
        (file := directory / "esp" / name).parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content)
    run("mcopy", "-s", "-i", image, directory / "esp/EFI", "::")
    return image.read_bytes()


def as_qcow2(raw, *options):
    run("qemu-img", "convert", "-f", "raw", "-O", "qcow2", *options, raw, qcow2 := raw.with_name("disk.img"))
    return qcow2


def table_of(path):
    return json.loads(run("sfdisk", "--json", path))["partitiontable"]


@contextmanager
def loop_device(backing, sector=512):
    device = Path(run("losetup", "--find", "--show", "--partscan", "--sector-size", sector, backing).strip())
    try:
        yield device
    finally:
        run("losetup", "--detach", device)
