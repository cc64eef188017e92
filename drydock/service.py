"""Reads the configuration and wires the parts together. Nothing else knows how they are chosen."""

import logging
import os
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

from oslo_config import cfg

from drydock.actions.catalog import installed_actions
from drydock.actions.declaration import ActionServices, Backend, HardwareOptions
from drydock.actions.hardware.firmware.files import FirmwareFiles
from drydock.actions.hardware.firmware.guard import FlashGuard
from drydock.actions.images import ImageVersions
from drydock.api.app import ApiServices, App, machine_app, monitoring_app, operator_app
from drydock.api.authentication import Authenticator, LocalTokens, NoAuthentication
from drydock.api.policy import Policy
from drydock.api.views import PREFIX
from drydock.config.files import unread_options
from drydock.config.listeners import Listeners
from drydock.config.loading import admin_token_file, register, reread, state_dir_of, step_timeouts
from drydock.config.plugins import DriverClasses
from drydock.console.keeper import KeeperSettings, keeping_consoles
from drydock.console.opening import Opener
from drydock.design.cache import DesignCache
from drydock.design.credentials import SecretSource
from drydock.design.read.references import FileAccess, Resolver
from drydock.drivers.accounts.files import HistoryFiles
from drydock.drivers.accounts.ledger import LoginLedger
from drydock.drivers.accounts.passwords import Passwords
from drydock.drivers.cluster.interface import ClusterServices
from drydock.drivers.node.interface import NodeServices
from drydock.drivers.oob.router import OobRouter
from drydock.drivers.plugin import Environment
from drydock.drivers.steps import Pool
from drydock.metrics import Metrics
from drydock.net.keystone import ServiceAccount
from drydock.objects.errors import ConfigurationError
from drydock.orchestrator.dispatcher import Dispatcher, DispatcherSettings
from drydock.orchestrator.guarded_oob import GuardedOob
from drydock.orchestrator.registry import ActionRegistry
from drydock.store.database import DatabaseSettings, DatabaseUnavailableError
from drydock.store.store import Store
from drydock.webhooks.receiver import configured_receivers
from drydock.webhooks.sender import delivering

LOG = logging.getLogger(__name__)
_THREADS = {Pool.ENGINE: 4, Pool.DESIGN: 16, Pool.NODE: 16}
_BETWEEN_STARTS_SECONDS = 2.0

T = TypeVar("T")


def once_database_answers(start: Callable[[], T], stop: threading.Event) -> T | None:
    """Call `start` until the database is there. Return None if `stop` is set first."""
    said = None
    while not stop.is_set():
        try:
            return start()
        except DatabaseUnavailableError as error:
            if error.is_wrong_login:
                raise ConfigurationError(f"check [database] database_connect_string: {error}") from error
            if str(error) != said:
                LOG.warning("Waiting to start: %s", said := str(error))
        stop.wait(_BETWEEN_STARTS_SECONDS)
    return None


class Service:
    """Building one checks the whole configuration and migrates the database. It starts no thread."""

    def __init__(self, conf: cfg.ConfigOpts) -> None:
        self._conf = conf
        self.listeners = Listeners.of(conf)
        classes = DriverClasses.of(conf)
        register(conf, ServiceAccount.OPTIONS)
        for driver in (classes.node, classes.kubernetes, *classes.oob.values(), *classes.cluster.values()):
            register(conf, driver.options)
        self._policy = Policy(conf)
        self._receivers = configured_receivers(conf.webhooks)
        self._keystone: Authenticator | None = None
        readings = [conf]
        if self.listeners.auth == "keystone":
            from drydock.api.keystone import KeystoneTokens  # Slow to import, and most sites do without.

            readings.append(reread(conf, KeystoneTokens.OPTIONS))
            self._keystone = KeystoneTokens(readings[-1])
        state_dir = _made(state_dir_of(conf))
        key_file = Path(conf.database.key_file or state_dir / "encryption.key").expanduser()
        machine_url = (conf.netboot.url or self.listeners.machine_url).rstrip("/")
        report_url = conf.bootactions.report_url or f"{machine_url}{PREFIX}/bootactions/"
        logins = LoginLedger(HistoryFiles(state_dir), conf.bmc_lockout_seconds)
        environment = Environment(conf, state_dir, conf.driver_threads, machine_url, report_url, logins.guard)
        secrets = SecretSource(Path(conf.design.secrets_dir) if conf.design.secrets_dir else None, os.environ)
        with ExitStack() as stack:
            oobs = {name: stack.enter_context(closing(driver(environment))) for name, driver in classes.oob.items()}
            kubernetes = stack.enter_context(closing(classes.kubernetes(environment)))
            self.store = Store(_database_settings(conf, state_dir), key_file, conf.max_concurrent_installs)
            stack.callback(self.store.close)
            if not self.store.database.is_sqlite:  # Then there may be orchestrators on other hosts.
                logins.add_shelf(self.store.bmcs)
            router, owners = OobRouter(oobs, secrets.resolve), self.store.nodes.bound_to
            flashes = FlashGuard(self.store.flashes, router, conf.hardware.flash_hold_minutes)
            oob = GuardedOob(
                router, owners, self.store.power_requests.save, conf.power_lag_seconds, flashes.check_change
            )
            resolver = self._resolver(stack, state_dir, key_file)
            services = NodeServices(oob, resolver.read, self.store.mailboxes, secrets.resolve)
            node_driver = stack.enter_context(closing(classes.node(environment, services)))
            lent = ClusterServices(self.store.clusters, self.store.nodes.get, oob, resolver.read, self.store.snapshots)
            cluster_drivers = {
                name: stack.enter_context(closing(one(environment, lent))) for name, one in classes.cluster.items()
            }
            self._registry = ActionRegistry(list(oobs), {name: minutes * 60 for name, minutes in conf.timeouts.items()})
            backend = Backend(
                ActionServices(oob, owners, kubernetes, node_driver, resolver.read),
                self.store,
                DesignCache(resolver, self.store.designs),
                ImageVersions(node_driver, self.store.tasks.images_in_use),
                cluster_drivers,
                self._registry,
                installed_actions(),
                conf.network.http_client_retries,
                Passwords(secrets, logins),
                HardwareOptions(**conf.hardware),
                FirmwareFiles(state_dir / "firmware", resolver.chunks),
            )
            for action in backend.actions.values():
                action.register(backend)
            self._registry.step_timeouts |= step_timeouts(conf, self._registry.undeclared_timeouts)
            self.parts = ApiServices(backend, Metrics(), report_url)
            self._opened = stack.pop_all()
        for option in unread_options(*readings):
            LOG.warning("%s is ignored", option)

    def operator_app(self) -> App:
        return operator_app(self.parts, self._authenticator(), self._policy)

    def monitoring_app(self) -> App:
        return monitoring_app(self.parts, self._authenticator(), self._policy)

    def machine_app(self) -> App:
        return machine_app(self.parts)

    @contextmanager
    def orchestrating(self) -> Iterator[None]:
        conf = self._conf
        threads = {pool.value: _THREADS.get(pool, conf.driver_threads) for pool in Pool}
        pace = DispatcherSettings(threads, conf.lease_seconds, conf.poll_interval)
        dispatcher = Dispatcher(self.store, self._registry, self.parts.backend.designs.site, pace, self.parts.metrics)
        webhooks = delivering(self.store.outbox, self._receivers, conf.lease_seconds, conf.webhooks.timeout)
        backend = self.parts.backend
        opener = Opener(self.store, backend.designs.site, backend.services.oob, conf.bmc_lockout_seconds)
        keeping = KeeperSettings(conf.console.record_installs, conf.console.max_recordings, conf.lease_seconds)
        consoles = keeping_consoles(self.store.console_holders, opener.open, keeping)
        with self.store.as_orchestrator(), webhooks, consoles:
            dispatcher.start()
            try:
                yield
            finally:
                dispatcher.stop()

    def close(self) -> None:
        self._opened.close()

    def _authenticator(self) -> Authenticator:
        if self._keystone:
            return self._keystone
        if self.listeners.auth == "token":
            return LocalTokens(admin_token_file(self._conf), self.store.tokens)
        return NoAuthentication()

    def _resolver(self, stack: ExitStack, state_dir: Path, key_file: Path) -> Resolver:
        conf, database = self._conf, self.store.database
        roots = conf.design.file_roots
        if roots is None:
            roots = [] if Path.cwd() == Path("/") else [Path.cwd()]
        private = [state_dir, key_file, *conf.config_file, conf.design.secrets_dir, conf.api.tls_key_file]
        private += [conf.api.tls_cert_file, "/proc"]
        private += [conf.webhooks.secret_file and Path(conf.webhooks.secret_file).expanduser()]
        private += [f"{database.url.database}{suffix}" for suffix in ("", "-wal") if database.is_sqlite]
        files = FileAccess(
            [Path(root).expanduser().absolute() for root in roots], list(map(Path, filter(None, private)))
        )
        account = ServiceAccount.from_config(conf)
        token = _Token(stack.enter_context(closing(account)), conf.design.trusted_hosts) if account else None
        return Resolver(files, token, conf.network.http_client_read_timeout)


@dataclass(frozen=True, slots=True)
class _Token:
    account: ServiceAccount
    trusted_hosts: list[str]

    def token_for(self, url: str, rejected: str | None = None) -> str | None:
        return self.account.token_for(url, self.trusted_hosts, rejected)


def _database_settings(conf: cfg.ConfigOpts, state_dir: Path) -> DatabaseSettings:
    section = conf.database
    return DatabaseSettings(
        section.database_connect_string or state_dir / "drydock.db",
        section.pool_size,
        section.pool_overflow,
        section.pool_timeout,
        section.pool_pre_ping,
        section.connection_recycle,
        stall_seconds=max(conf.lease_seconds / 2, 3),
    )


def _made(state_dir: Path) -> Path:
    try:
        # Others may pass through, since dnsmasq gives up root before it reads its TFTP root in here.
        state_dir.mkdir(mode=0o711, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigurationError(f"cannot make [DEFAULT] state_dir {state_dir}: {error.strerror}") from error
    return state_dir
