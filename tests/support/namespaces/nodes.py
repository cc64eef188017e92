"""Nodes made of namespaces and a Debian root filesystem each, on the lab's bridge.

A node's root is an unused id of the host, in a user namespace. So whatever runs there, the kernel refuses to let it
change the host's swap, modules, cgroups or settings. Stand-ins for such programs only keep the scripts from failing.
"""

import json
import os
import subprocess
from pathlib import Path

from drydock.lab.network import BRIDGE, ip
from tests.support.mirror.images import REPOSITORY
from tests.support.ssh_server import key_from, new_key_text, public

MIRROR = "http://mirror.lab.test"
"""The nodes cannot resolve it, so they reach it through their proxy or not at all."""
_PACKAGES = "conntrack containerd curl iproute2 iptables keepalived mount nftables openssh-server procps sudo tini"
_PROGRAMS = Path(__file__).with_name("programs")
_RECORDED = (
    "usr/local/sbin/swapoff",
    "usr/local/sbin/modprobe",
    "usr/local/sbin/sysctl",
    "usr/lib/systemd/systemd-sysctl",
)
_PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
_FIRST_ID = 1_900_000_000
_ENVIRONMENT = {"PATH": "/usr/local/sbin:/usr/sbin:/usr/bin:/sbin:/bin"}


def build_root(directory):
    """Return a tar file with what the nodes would fetch from Debian, which they cannot reach."""
    archive = directory / "root.tar"
    if not archive.exists():
        packages = f"--include={','.join(_PACKAGES.split())}"
        subprocess.run(
            ["mmdebstrap", "--quiet", "--variant=apt", packages, "bookworm", directory / "new.tar"], check=True
        )
        (directory / "new.tar").rename(archive)
    return archive


class Node:
    def __init__(self, name, address, directory):
        self.name = name
        self.address = address
        self.root = directory / name
        self._host_key = new_key_text()
        self._init = None

    @property
    def host_key(self):
        return public(key_from(self._host_key))

    @property
    def is_running(self):
        return self._init is not None

    def boot(self, archive, login_key, proxy):
        with subprocess.Popen(["unshare", "--user", "--net", "sh", "-c", "echo && cat"], **_PIPES) as holder:
            holder.stdout.readline()
            for kind in ("uid", "gid"):
                Path(f"/proc/{holder.pid}/{kind}_map").write_text(f"0 {_FIRST_ID} 65536")
            ip(
                "link",
                "add",
                self.name,
                "master",
                BRIDGE,
                "up",
                "type",
                "veth",
                "peer",
                "eth0",
                "netns",
                str(holder.pid),
            )
            inside = ["nsenter", f"--target={holder.pid}", "--user", "--net"]
            self.root.mkdir()
            os.chown(self.root, _FIRST_ID, _FIRST_ID)
            with archive.open("rb") as content:
                unpack = ["tar", "-x", "--numeric-owner", "--exclude=./dev/*", "--exclude=./usr/share/*/*.gz"]
                subprocess.run([*inside, *unpack], stdin=content, cwd=self.root, check=True)
            self._configure(login_key, proxy)
            apart = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child"]
            boot = [self.root / "usr/local/sbin/boot", self.root, self.name, self.address]
            self._init = subprocess.Popen([*inside, *apart, *boot], cwd=self.root, env=_ENVIRONMENT, **_PIPES)
            assert self._init.stdout.readline() == b"up\n"

    def kill(self):
        """As at a power cut, its peers hear nothing more."""
        if self.is_running:
            ip("link", "delete", self.name)
            init, self._init = self._init, None
            init.communicate()

    def run(self, command, text=""):
        first = Path(f"/proc/{self._init.pid}/task/{self._init.pid}/children").read_text().strip()
        inside = ["nsenter", f"--target={first}", "--user", "--net", "--mount", "--pid", "--uts", "--ipc"]
        done = subprocess.run(
            [*inside, "sh", "-c", command], input=text, env=_ENVIRONMENT, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return done.stdout

    def read(self, pattern):
        return "".join(path.read_text(errors="replace") for path in sorted(self.root.glob(pattern)))

    def _configure(self, login_key, proxy):
        plugin = {"type": "bridge", "ipam": {"type": "host-local", "subnet": f"10.244.{self.name[1:]}.0/24"}}
        files = {
            "etc/hosts": f"127.0.0.1 localhost\n{self.address} {self.name}\n",
            "etc/resolv.conf": "nameserver 127.0.0.1\n",
            "etc/machine-id": f"{self.name[1:]:0>32}\n",
            "etc/fstab": "/dev/sda2 none swap sw 0 0\n",
            "etc/environment": f'http_proxy="{proxy}"\nhttps_proxy="{proxy}"\nno_proxy="localhost"\n',
            "etc/apt/sources.list": "",
            "etc/sudoers.d/drydock": "drydock ALL=(ALL) NOPASSWD: ALL\n",
            "etc/ssh/ssh_host_ed25519_key": self._host_key,
            "etc/ssh/ssh_host_ed25519_key.pub": self.host_key,
            "etc/ssh/login_keys": login_key,
            "etc/ssh/sshd_config.d/lab.conf": "AuthorizedKeysFile /etc/ssh/login_keys\n",
            "etc/systemd/system/containerd.service": "ExecStart=/usr/local/sbin/start-containerd\n",
            f"etc/containerd/certs.d/{REPOSITORY}/hosts.toml": f'[host."{MIRROR}"]\n',
            "etc/cni/net.d/10-lab.conflist": json.dumps({"cniVersion": "1.0.0", "name": "lab", "plugins": [plugin]}),
        }
        programs = {f"usr/local/sbin/{path.name}": path for path in _PROGRAMS.iterdir()}
        programs |= dict.fromkeys(_RECORDED, _PROGRAMS / "record")
        for name, content in (files | programs).items():
            (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(content if name in files else content.read_text())
            path.chmod(0o755 if name in programs else 0o600 if name.endswith("_key") else 0o644)
            for made in (path, *path.parents[: name.count("/")]):
                os.chown(made, _FIRST_ID, _FIRST_ID)
