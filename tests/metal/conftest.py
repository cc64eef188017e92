"""Real installs on QEMU guests. The Makefile has a target for test_install.py, and one for each cluster's tests."""

import hashlib
import shutil
import subprocess
from contextlib import ExitStack
from pathlib import Path

import pytest

from drydock.drivers.node.netboot.images import ImageStore
from drydock.drivers.node.netboot.images import build as image_build
from drydock.lab.lab import open_lab
from drydock.lab.prerequisites import check_host, missing_packages
from drydock.objects.errors import DrydockError
from tests.support.lab_operator import Operator, install_packages


@pytest.fixture(scope="session")
def host():
    install_packages(missing_packages())
    try:
        check_host()
    except DrydockError as error:
        pytest.exit(str(error), returncode=1)


@pytest.fixture(scope="session")
def build_images(host, pytestconfig):
    """Each image is kept between runs until something that goes into it changes."""
    cache = pytestconfig.cache
    store = ImageStore(cache.mkdir("metal-images"))
    in_root = [Path(image_build.__file__), image_build.AGENT / "firmware.py", image_build.SCRIPTS / "root.sh"]
    in_ramdisk = [*in_root, *sorted(image_build.SCRIPTS.glob("*.sh")), *sorted(image_build.AGENT.rglob("*.py"))]

    def build(name=None, packages=()):
        ramdisk, root = digest(in_ramdisk), [digest(in_root), *packages]
        if cache.get("metal/ramdisk", None) != ramdisk or not store.has_ramdisk():
            image_build.build_ramdisk(store, image_build.BuildSpec())
            cache.set("metal/ramdisk", ramdisk)
        if name and (cache.get(f"metal/root-{name}", None) != root or not store.find(name)):
            image_build.build_root(store, name, image_build.BuildSpec(packages=packages))
            cache.set(f"metal/root-{name}", root)
        return store

    return build


@pytest.fixture(scope="session")
def images(build_images):
    return build_images("debian")


@pytest.fixture
def start_lab(images, tmp_path):
    own_images = shutil.copytree(images.directory, tmp_path / "images")
    with ExitStack() as stack:

        def start(hardware, netboot="lldp_seconds = 0"):
            lab = stack.enter_context(open_lab(tmp_path / "lab", [hardware], own_images, netboot=netboot))
            operator = Operator(lab)
            stack.callback(operator.print_logs)
            return operator

        yield start


def digest(paths):
    return hashlib.sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


@pytest.fixture
def root_tree(images, tmp_path):
    """The built image unpacked, from which to make one of another kind."""
    (tree := tmp_path / "tree").mkdir()
    subprocess.run(["tar", "-x", "--zstd", "--numeric-owner", "-f", images.find("debian").path, "-C", tree], check=True)
    yield tree
    shutil.rmtree(tree)
