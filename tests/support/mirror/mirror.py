"""Builds the mirror, and serves it."""

import hashlib
import shutil
import tempfile
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import urlsplit

from tests.support.mirror import images, packages, programs

HOST_PACKAGES = {"gpg": "gpg", "gpg-agent": "gpg-agent"}


class Mirror:
    def __init__(self, directory, versions):
        """What `directory` holds is kept until the versions or this package change."""
        self._directory = directory
        self._served = directory / "served"
        sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
        built = self._served / hashlib.sha256(sources + repr(versions).encode()).hexdigest()
        if not built.exists():
            self._build(versions)
            built.touch()

    def kubectl(self, version):
        return self._directory / version / "bin/kubectl"

    @contextmanager
    def serving(self, address):
        """Yield its URL. apt repositories are under /vMAJOR.MINOR, and the registry under /v2."""
        with ThreadingHTTPServer((address, 0), partial(_Files, directory=self._served)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://{address}:{server.server_port}"
            finally:
                server.shutdown()

    def _build(self, versions):
        shutil.rmtree(self._served, ignore_errors=True)
        registry = images.Registry(self._served / "v2", programs.from_debian(self._directory / "debian"))
        registry.add("busybox", "1")
        # gpg's agent ends once its directory has gone.
        with tempfile.TemporaryDirectory() as keyring:
            packages.make_key(keyring)
            for version in versions:
                conda = programs.from_conda(self._directory / version, version)
                packages.write_repository(self._served / f"v{version.rpartition('.')[0]}", conda, version, keyring)
                registry.add_release(conda, version)


class _Files(SimpleHTTPRequestHandler):
    def translate_path(self, path):
        """It also serves as a proxy, which finds these files on every host."""
        return super().translate_path(urlsplit(path).path)

    def guess_type(self, path):
        return images.MANIFEST_TYPE if "/manifests/" in path else "application/octet-stream"

    def log_message(self, *arguments):
        pass
