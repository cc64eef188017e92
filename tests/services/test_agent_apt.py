"""The agent's use of apt, with the real apt and a mirror on loopback. Nothing is installed."""

import hashlib
import os
import shutil
import threading
import time
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urlsplit

import pytest

from drydock.agent import apt
from drydock.agent.checks import packages
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell
from drydock.agent.target import Target

pytestmark = pytest.mark.skipif(not shutil.which("apt-get"), reason="needs apt")

DEB = b"not opened before it is installed"
INDEX = (
    "Package: tool\nVersion: 1\nArchitecture: all\nFilename: tool.deb\n"
    f"Size: {len(DEB)}\nSHA256: {hashlib.sha256(DEB).hexdigest()}\n"
).encode()


class Mirror(ThreadingHTTPServer):
    """A flat repository with one package. It also serves as a proxy to itself."""

    def __init__(self, host):
        super().__init__((host, 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.url = f"http://{host}:{self.server_port}"
        self.files = {"Packages": INDEX, "tool.deb": DEB}
        self.refusal = 404
        self.is_up = False
        self.publish(time.time() - 60)

    def publish(self, when):
        digest = f"{hashlib.sha256(INDEX).hexdigest()} {len(INDEX)} Packages"
        self.files["Release"] = f"Date: {formatdate(when, usegmt=True)}\nSHA256:\n {digest}\n".encode()

    def start(self):
        self.server_activate()
        self.is_up = True
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.files.get(urlsplit(self.path).path.rpartition("/")[2])
        self.send_response(200 if content else self.server.refusal)
        self.send_header("Content-Length", str(len(content or b"")))
        self.end_headers()
        self.wfile.write(content or b"")


class System(Target):
    """A tree that the host's apt takes for its root, so that no chroot is needed."""

    def __init__(self, root):
        super().__init__(Shell(), root)
        for path in ("/var/lib/dpkg/status", "/var/cache/apt/archives/partial/.keep", "/etc/apt/preferences.d/none"):
            self.write(path, "")
        self.write("/apt.conf", f'Dir "{root}";\nAcquire::Retries "0";\nAPT::Sandbox::User "root";\n')

    def run(self, *command, check=True):
        return self.shell.run("env", "-i", f"PATH={os.environ['PATH']}", f"APT_CONFIG={self.root}/apt.conf", *command)

    def use(self, *urls, options="[trusted=yes]"):
        self.write("/etc/apt/sources.list", "".join(f"deb {options} {url} ./\n" for url in urls))

    def downloaded(self):
        return [path.name for path in self.root.glob("var/cache/apt/archives/*.deb")]


@pytest.fixture
def new_mirror():
    made = []
    # Each has its own address, since apt gives up on a whole host when one of its ports refuses.
    yield lambda: made.append(Mirror(f"127.0.0.{len(made) + 1}")) or made[-1]
    for mirror in made:
        if mirror.is_up:
            mirror.shutdown()
        mirror.server_close()


@pytest.fixture
def mirror(new_mirror):
    return new_mirror()


@pytest.fixture
def system(mirror, tmp_path, monkeypatch):
    monkeypatch.setattr(packages, "_MIRROR_SECONDS", 0)
    system = System(tmp_path)
    system.use(mirror.url)
    return system


def never(seconds):
    pytest.fail("a fault that cannot pass was waited for")


def test_a_mirror_that_comes_within_reach_late_is_waited_for(system, mirror):
    assert apt.download(system.run, lambda seconds: mirror.start(), ["tool"], 600) is None
    assert system.downloaded() == ["tool_1_all.deb"]


def test_a_package_that_the_mirror_is_still_copying_is_waited_for(system, mirror):
    mirror.start()
    del mirror.files["tool.deb"]
    apt.download(system.run, lambda seconds: mirror.files.update({"tool.deb": DEB}), ["tool"], 600)
    assert system.downloaded() == ["tool_1_all.deb"]


def test_a_mirror_that_stays_away_is_named_as_the_cause(system, mirror):
    with pytest.raises(apt.MirrorError, match=f"Failed to fetch {mirror.url}.*Connection refused"):
        apt.download(system.run, never, ["tool"], 0)


def test_a_package_that_does_not_exist_fails_at_once(system, mirror):
    mirror.start()
    with pytest.raises(OrderError, match=r"cannot install toll: .*Unable to locate package toll"):
        apt.download(system.run, never, ["toll"], 600)


def test_a_repository_out_of_reach_is_left_out_if_the_others_have_the_packages(system, mirror, new_mirror):
    mirror.start()
    system.use(mirror.url, far := new_mirror().url)
    assert far in apt.download(system.run, never, ["tool"], 0)
    assert system.downloaded() == ["tool_1_all.deb"]


def check(system, missing=(), wanted=(), **more):
    order = {"remove_unlisted_repositories": False, "repositories": [], "http_proxy": None, "no_proxy": [], "files": []}
    link = SimpleNamespace(pause=never, warnings=[])
    packages.check_packages(system, order | {"packages": list(wanted)} | more, list(missing), link)
    return link.warnings


def test_what_the_image_lacks_must_be_within_the_ramdisks_reach(system):
    with pytest.raises(OrderError, match=r"the image lacks tool.*Connection refused.*the Region's proxy"):
        check(system, missing=["tool"])


def test_the_check_goes_through_the_proxy_and_downloads_no_package(system, mirror, new_mirror):
    mirror.start()
    system.use(new_mirror().url)
    assert check(system, missing=["tool"], wanted=["tool"], http_proxy=mirror.url) == []
    assert system.downloaded() == []


def test_a_clock_behind_the_mirrors_is_named(system, mirror):
    mirror.start()
    mirror.publish(time.time() + 86400)
    with pytest.raises(OrderError, match=r"not valid yet.*the clock of the service's host"):
        check(system, wanted=["tool"])


def test_a_first_boots_package_that_does_not_exist_is_found(system, mirror):
    mirror.start()
    with pytest.raises(OrderError, match=r"the boot actions need packages.*Version '2' for 'tool' was not found"):
        check(system, wanted=["tool=2"])


def test_a_repository_that_is_not_signed_is_found(system, mirror):
    mirror.start()
    system.use(mirror.url, options="")
    with pytest.raises(OrderError, match="is not signed"):
        check(system, wanted=["tool"])


@pytest.mark.parametrize("forbids", [False, True])
def test_the_first_boot_may_reach_a_mirror_that_the_ramdisk_cannot(forbids, system, mirror):
    system.use(mirror.url, options="")
    if forbids:
        mirror.files, mirror.refusal = {}, 403
        mirror.start()
    (warning,) = check(system, wanted=["tool"])
    assert "could not be checked from the ramdisk's network" in warning
