"""Runs a service: its listeners and its orchestrator."""

import logging
import resource
import ssl
import threading
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any

from cheroot import wsgi
from cheroot.ssl.builtin import BuiltinSSLAdapter
from oslo_config import cfg

from drydock.api.app import App
from drydock.config.listeners import Address
from drydock.design.limits import MAX_BYTES
from drydock.objects.errors import ConfigurationError
from drydock.server.places import Places
from drydock.service import Service

LOG = logging.getLogger(__name__)
ROLES = ("api", "orchestrator")
_OPEN_FILES = 65_536


class _Gateway(wsgi.Gateway_10):
    """Bounds what cheroot holds of a body. By itself it reads any chunk whole, and so the rest of a refused body."""

    def respond(self) -> None:
        if self.req.chunked_read:
            self.req.rfile.maxlen = MAX_BYTES + 2**20
        super().respond()

    def start_response(self, *args: Any, **kwargs: Any) -> Any:
        if self.req.chunked_read:
            self.req.close_connection |= not self.req.rfile.closed
        else:
            while self.req.rfile.read(2**16):
                continue
        return super().start_response(*args, **kwargs)


class _Server(wsgi.Server):
    max_request_header_size = 64 * 2**10
    keep_alive_conn_limit = 200

    def error_log(self, msg: str = "", level: int = logging.INFO, traceback: bool = False) -> None:
        LOG.log(level, "%s", msg, exc_info=traceback)


@contextmanager
def running(conf: cfg.ConfigOpts, roles: Collection[str] = ROLES) -> Iterator[Service]:
    _allow_open_files()
    with ExitStack() as stack:
        service = stack.enter_context(closing(Service(conf)))
        listeners = service.listeners
        # Everything that can fail comes before the orchestrator, so that a start that fails has touched no machine.
        servers = []
        if "api" in roles:
            servers.append(_bound(stack, service.operator_app(), listeners.api, conf.api.threads, _tls(conf)))
            if listeners.machines:
                servers.append(_bound(stack, service.machine_app(), listeners.machines, conf.netboot.threads, None))
        elif listeners.monitoring:
            servers.append(_bound(stack, service.monitoring_app(), listeners.monitoring, 2, _tls(conf)))
        if "orchestrator" in roles:
            stack.enter_context(service.orchestrating())
        for server in servers:
            threading.Thread(target=server.serve, name="listener", daemon=True).start()
        stack.callback(service.store.database.hurry)
        yield service


def _allow_open_files() -> None:
    """Each connection is an open file, and the usual limit of 1,024 would let a few hundred hung ones stop the rest."""
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= soft < _OPEN_FILES:
        resource.setrlimit(resource.RLIMIT_NOFILE, (min(_OPEN_FILES, hard) if hard >= 0 else _OPEN_FILES, hard))


def _bound(stack: ExitStack, app: App, address: Address, threads: int, tls: Any) -> _Server:
    places = Places(app, threads)
    server = _Server(
        (address.host, address.port), places, places.threads, "drydock", request_queue_size=1024, timeout=30
    )
    server.gateway = _Gateway
    server.shutdown_timeout = 2
    server.ssl_adapter = tls
    try:
        server.prepare()
    except OSError as error:
        raise ConfigurationError(f"cannot listen on {address}: {error}") from error
    stack.callback(server.stop)
    return server


def _tls(conf: cfg.ConfigOpts) -> BuiltinSSLAdapter | None:
    if not conf.api.tls_cert_file:
        return None
    try:
        return BuiltinSSLAdapter(conf.api.tls_cert_file, conf.api.tls_key_file or conf.api.tls_cert_file)
    except (OSError, ssl.SSLError) as error:
        raise ConfigurationError(f"[api] tls_cert_file or tls_key_file cannot be used: {error}") from error
