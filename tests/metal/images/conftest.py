"""Whole-disk images on QEMU guests: `make test-images`. No published image is used, only stand-ins in their layouts."""

import shutil

import pytest

from tests.metal.images import stand_ins
from tests.support.lab_operator import install_packages

TOOLS = {"dosfstools": "mkfs.vfat", "fdisk": "sfdisk", "qemu-utils": "qemu-img", "xfsprogs": "mkfs.xfs"}


@pytest.fixture(scope="session")
def images(build_images):
    """These tests need the ramdisk alone."""
    return build_images()


@pytest.fixture(scope="session")
def stand_in(host, pytestconfig):
    """Call it before the lab starts, since that has no way to a mirror."""
    install_packages([package for package, tool in TOOLS.items() if not shutil.which(tool)])
    return lambda name: stand_ins.built(name, pytestconfig.cache.mkdir("stand-ins"))
