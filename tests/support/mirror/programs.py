"""Fetches the programs that go into the packages and the container images."""

import shutil
import subprocess

_FROM_DEBIAN = ("base-files", "busybox-static", "etcd-client", "etcd-server", "iptables")


def go_settings(program):
    """Go's idle threads and its collector would take most of an emulated CPU."""
    # The API server must get through dozens of TLS handshakes in its first ten seconds.
    return [f"GOMAXPROCS={2 if program == 'kube-apiserver' else 1}", "GOGC=400"]


def from_conda(prefix, version):
    kubernetes = [f"kubernetes-{part}={version}" for part in ("server", "node", "client")]
    create = ["micromamba", "create", "--yes", "--quiet", "--prefix", prefix, "--channel", "conda-forge"]
    subprocess.run([*create, *kubernetes, "cni-plugins=1.3.0", "coredns=1.8.4"], check=True)
    return prefix


def from_debian(tree):
    """Debian 13, because kubeadm needs etcd 3.5 and conda-forge's is older."""
    shutil.rmtree(tree, ignore_errors=True)
    packages = f"--include={','.join(_FROM_DEBIAN)}"
    subprocess.run(["mmdebstrap", "--quiet", "--variant=extract", packages, "trixie", tree], check=True)
    return tree
