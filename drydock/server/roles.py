"""Starts and stops the parts of a service that its roles call for."""

import ssl
from collections.abc import Collection, Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path

from oslo_config import cfg

from drydock.api.app import App
from drydock.config.listeners import Address
from drydock.net.open_files import allow_open_files
from drydock.server.certificate import Certificate
from drydock.server.listener import Listener
from drydock.service import Service

ROLES = ("api", "orchestrator")
_OPEN_FILES = 65_536


@contextmanager
def running(conf: cfg.ConfigOpts, roles: Collection[str] = ROLES) -> Iterator[Service]:
    # Otherwise a few hundred hung connections would stop the rest.
    allow_open_files(_OPEN_FILES)
    with ExitStack() as stack:
        service = stack.enter_context(closing(Service(conf)))
        listeners = service.listeners
        # Everything that can fail comes before the orchestrator, so that a start that fails has touched no machine.
        servers = []
        # On SQLite no process hears of another's commits, so a reply that was kept back would only be late.
        holds = "orchestrator" in roles or not service.store.database.is_sqlite
        if "api" in roles:
            servers.append(_bound(stack, service.operator_app(), listeners.api, conf.api.threads, _tls(conf), holds))
            if listeners.machines:
                servers.append(
                    _bound(stack, service.machine_app(), listeners.machines, conf.netboot.threads, None, holds)
                )
        elif listeners.monitoring:
            servers.append(_bound(stack, service.monitoring_app(), listeners.monitoring, 2, _tls(conf), False))
        if "orchestrator" in roles:
            stack.enter_context(service.orchestrating())
        else:
            stack.enter_context(service.store.listening())
        for server in servers:
            server.start()
        stack.callback(service.store.database.hurry)
        yield service


def _bound(
    stack: ExitStack, app: App, address: Address, threads: int, tls: ssl.SSLContext | None, holds: bool
) -> Listener:
    return stack.enter_context(closing(Listener(app, address, threads, tls, holds)))


def _tls(conf: cfg.ConfigOpts) -> ssl.SSLContext | None:
    if not conf.api.tls_cert_file:
        return None
    return Certificate(Path(conf.api.tls_cert_file), Path(conf.api.tls_key_file or conf.api.tls_cert_file)).context
