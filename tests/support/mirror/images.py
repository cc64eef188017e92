"""Container images, laid out as the files that a registry serves."""

import hashlib
import io
import json
import subprocess
import tarfile

from tests.support.mirror.programs import go_settings

REPOSITORY = "images.lab.test"
MANIFEST_TYPE = "application/vnd.oci.image.manifest.v1+json"
_PATH = "PATH=/usr/local/bin:/usr/sbin:/bin"
_LOADER = "/lib64/ld-linux-x86-64.so.2"
_IPTABLES = "usr/sbin/xtables-nft-multi"
# kubeadm's health check runs the sandbox's program with -v, and expects it to end.
_ENTRYPOINTS = {"pause": ["sh", "-c", '[ "$0" = -v ] || exec sleep 2147483647'], "coredns": ["coredns"]}


class Registry:
    def __init__(self, directory, debian):
        self._directory = directory
        self._debian = debian
        self._base = _base_layer(debian)

    def add_release(self, conda, version):
        """Add each image that this kubeadm asks for. etcd and CoreDNS are not the versions that their tags say."""
        ask = ["config", "images", "list", f"--kubernetes-version={version}", f"--image-repository={REPOSITORY}"]
        for image in subprocess.check_output([conda / "bin/kubeadm", *ask], text=True).split():
            name, tag = image.removeprefix(f"{REPOSITORY}/").split(":")
            others = {"pause": [], "etcd": [self._debian / "usr/bin" / one for one in ("etcd", "etcdctl", "etcdutl")]}
            self.add(name, tag, others.get(name, [conda / "bin" / name]))

    def add(self, name, tag, programs=()):
        own = [_layer({f"usr/local/bin/{path.name}": path for path in programs})] if programs else []
        layers = [self._blob(name, "layer.v1.tar", layer) for layer in (self._base, *own)]
        config = {
            "architecture": "amd64",
            "os": "linux",
            "config": {"Env": [_PATH, *go_settings(name)], "Entrypoint": _ENTRYPOINTS.get(name)},
            "rootfs": {"type": "layers", "diff_ids": [layer["digest"] for layer in layers]},
        }
        described = self._blob(name, "config.v1+json", json.dumps(config).encode())
        manifest = json.dumps({"schemaVersion": 2, "mediaType": MANIFEST_TYPE, "config": described, "layers": layers})
        for reference in (tag, _digest(manifest.encode())):
            self._write(f"{name}/manifests/{reference}", manifest.encode())

    def _blob(self, name, kind, content):
        self._write(f"{name}/blobs/{_digest(content)}", content)
        return {"mediaType": f"application/vnd.oci.image.{kind}", "digest": _digest(content), "size": len(content)}

    def _write(self, path, content):
        (self._directory / path).parent.mkdir(parents=True, exist_ok=True)
        (self._directory / path).write_bytes(content)


def _base_layer(debian):
    """busybox, iptables for kube-proxy, and the libraries of that and of etcd."""
    needed = subprocess.check_output(["chroot", debian, _LOADER, "--list", f"/{_IPTABLES}"], text=True).split()
    libraries = [word[1:] for word in (*needed, "/lib/x86_64-linux-gnu/libm.so.6") if word.startswith("/")]
    extensions = [str(path.relative_to(debian)) for path in sorted(debian.glob("usr/lib/*/xtables/*"))]
    files = {path: debian / path for path in (_IPTABLES, *libraries, *extensions)}
    applets = subprocess.check_output([debian / "usr/bin/busybox", "--list"], text=True).split()
    links = {f"bin/{applet}": "busybox" for applet in applets if applet != "busybox"}
    links |= {f"usr/sbin/ip{v}tables{verb}": f"/{_IPTABLES}" for v in ("", "6") for verb in ("", "-save", "-restore")}
    return _layer(files | {"bin/busybox": debian / "usr/bin/busybox"}, links)


def _layer(files, links=None):
    layer = io.BytesIO()
    with tarfile.open(fileobj=layer, mode="w") as tar:
        for path, source in files.items():
            entry = tarfile.TarInfo(path)
            entry.mode, entry.size = 0o755, source.stat().st_size
            tar.addfile(entry, io.BytesIO(source.read_bytes()))
        for path, target in (links or {}).items():
            entry = tarfile.TarInfo(path)
            entry.type, entry.linkname = tarfile.SYMTYPE, target
            tar.addfile(entry)
    return layer.getvalue()


def _digest(content):
    return f"sha256:{hashlib.sha256(content).hexdigest()}"
