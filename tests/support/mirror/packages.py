"""A signed, flat apt repository, with the package names and the layout of Kubernetes' own."""

import hashlib
import shutil
import subprocess
import tempfile
from email.utils import formatdate
from pathlib import Path

from tests.support.mirror.programs import go_settings

_KUBELET_UNIT = f"""\
[Unit]
After=network-online.target containerd.service
[Service]
Environment={" ".join(go_settings("kubelet"))}
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
    --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml $KUBELET_KUBEADM_ARGS
Restart=always
RestartSec=10
StartLimitInterval=0
[Install]
WantedBy=multi-user.target
"""


def write_repository(directory, conda, version, keyring):
    directory.mkdir(parents=True)
    plugins = {f"opt/cni/bin/{name}": conda / "lib/cni" / name for name in ("bridge", "host-local", "loopback")}
    kubelet = {"usr/bin/kubelet": conda / "bin/kubelet", "lib/systemd/system/kubelet.service": _KUBELET_UNIT}
    _build(directory, "kubernetes-cni", "1.3.0", plugins)
    _build(directory, "kubelet", version, kubelet, depends="kubernetes-cni")
    for name in ("kubeadm", "kubectl"):
        _build(directory, name, version, {f"usr/bin/{name}": conda / "bin" / name})
    (index := directory / "Packages").write_text("\n".join(map(_entry, sorted(directory.glob("*.deb")))))
    listed = f" {_sha256(index)} {index.stat().st_size} Packages"
    (directory / "Release").write_text(f"Date: {formatdate(usegmt=True)}\nSHA256:\n{listed}\n")
    _gpg(keyring, "--clearsign", "--output", directory / "InRelease", directory / "Release")
    _gpg(keyring, "--export", "--armor", "--output", directory / "Release.key")


def make_key(keyring):
    _gpg(keyring, "--passphrase=", "--quick-generate-key", "The lab's mirror", "ed25519", "sign", "never")


def _entry(package):
    fields = subprocess.check_output(["dpkg-deb", "--field", package], text=True)
    return f"{fields}Filename: ./{package.name}\nSize: {package.stat().st_size}\nSHA256: {_sha256(package)}\n"


def _sha256(path):
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _gpg(keyring, *arguments):
    subprocess.run(["gpg", "--homedir", keyring, "--batch", "--quiet", *arguments], check=True)


def _build(directory, name, version, files, depends=None):
    fields = {"Package": name, "Version": f"{version}-1", "Architecture": "amd64", "Depends": depends}
    fields |= {"Maintainer": "Drydock's tests", "Description": name}
    control = "".join(f"{key}: {value}\n" for key, value in fields.items() if value)
    with tempfile.TemporaryDirectory() as scratch:
        tree = Path(scratch, name)
        for path, content in (files | {"DEBIAN/control": control}).items():
            (tree / path).parent.mkdir(parents=True, exist_ok=True)
            if isinstance(content, Path):
                shutil.copy(content, tree / path)
            else:
                (tree / path).write_text(content)
        # To decompress would take an emulated guest longer than all the rest.
        subprocess.run(["dpkg-deb", "--build", "-Znone", tree, directory], check=True, stdout=subprocess.DEVNULL)
