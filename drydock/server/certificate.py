"""The listener's certificate, which is read again when its files change."""

import logging
import ssl
from pathlib import Path

from drydock.objects.errors import ConfigurationError

LOG = logging.getLogger(__name__)


class Certificate:
    """Gives each new connection the latest certificate that could be loaded."""

    def __init__(self, certificate_file: Path, key_file: Path) -> None:
        self._files = certificate_file, key_file
        self._seen = self._state_of_files()
        try:
            self.context = self._latest = self._load()
        except OSError as error:
            raise ConfigurationError(f"[api] tls_cert_file or tls_key_file cannot be used: {error}") from error
        # OpenSSL calls this at each handshake, also if the client names no server.
        self.context.sni_callback = self._choose

    def _choose(self, connection: ssl.SSLObject | ssl.SSLSocket, _name: str | None, _context: object) -> None:
        if (state := self._state_of_files()) != self._seen:
            self._seen = state
            try:
                self._latest = self._load()
                LOG.info("The certificate in %s is now in use", self._files[0])
            except OSError as error:
                # A renewal writes two files, and may be between them.
                LOG.warning("The earlier certificate stays in use, since the new files cannot be loaded: %s", error)
        connection.context = self._latest

    def _load(self) -> ssl.SSLContext:
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        # With no password, OpenSSL would ask for that of an encrypted key on the terminal.
        context.load_cert_chain(*self._files, password="")
        return context

    def _state_of_files(self) -> list[tuple[int, int, int]]:
        try:
            return [(found.st_ino, found.st_ctime_ns, found.st_size) for found in map(Path.stat, self._files)]
        except OSError:
            return []
