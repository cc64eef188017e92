"""The `redfish` driver."""

import re
import threading
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from typing import ClassVar

from oslo_config import cfg

from drydock.drivers.binding import WrongMachineError, confirm_expected
from drydock.drivers.hardware.console import ConsoleSession
from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.redfish import accounts, media
from drydock.drivers.oob.redfish.boot import BootOverride, idrac_import
from drydock.drivers.oob.redfish.changes import Change
from drydock.drivers.oob.redfish.connections import IdleConnections, KeepingAdapter
from drydock.drivers.oob.redfish.console.dialects import way_in
from drydock.drivers.oob.redfish.endpoint import OPTIONS, SECTION, Defaults, Endpoint
from drydock.drivers.oob.redfish.hardware.reader import read_over_redfish
from drydock.drivers.oob.redfish.hardware.registry import read_registry
from drydock.drivers.oob.redfish.hardware.settings import SystemSettings
from drydock.drivers.oob.redfish.hardware.update_tasks import UpdateTasks
from drydock.drivers.oob.redfish.hardware.updates import Updates
from drydock.drivers.oob.redfish.hardware.volumes import Volumes
from drydock.drivers.oob.redfish.readings import Reading, Readings
from drydock.drivers.oob.redfish.replies import link
from drydock.drivers.oob.redfish.service import Service
from drydock.drivers.oob.redfish.survey import survey_over_redfish
from drydock.drivers.oob.redfish.system import Host, needs_no_reset
from drydock.drivers.oob.redfish.transport import after_each_login
from drydock.drivers.oob.survey import Survey
from drydock.drivers.plugin import Environment
from drydock.net.limits import time_limit, uninterrupted
from drydock.net.tls import is_cipher_list, trusting
from drydock.objects.errors import ConfigurationError, DrydockError, reworded
from drydock.objects.hardware.attributes import Attributes
from drydock.objects.hardware.raid import Operation
from drydock.objects.hardware.reading import HardwareReading, Part
from drydock.objects.hardware.settings import Job, Registry, Settings
from drydock.objects.hardware.updates import Delivery, UpdateService, UpdateTask
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc

_LOGOUT_SECONDS = 3.0
_LOGOUT_THREADS = 64


class RedfishDriver:
    """The OOB driver for Redfish BMCs. It keeps one login for each endpoint."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: OPTIONS}
    checks_identity: ClassVar[bool] = True

    def __init__(self, environment: Environment) -> None:
        section = environment.conf[SECTION]
        self._defaults = Defaults(
            section.use_ssl,
            section.verify,
            section.ca_file or None,
            section.tls_ciphers or None,
            section.tls_min_version,
            section.tls_legacy_renegotiation,
            environment.guard_login,
        )
        self._call_seconds = section.timeout
        self._ssh_port = section.ssh_port
        self._known_hosts_file = section.ssh_known_hosts_file
        self._threads = environment.threads
        self._lock = threading.Lock()
        self._services: dict[Endpoint, Service] = {}
        self._idle, self._readings = IdleConnections(), Readings()
        if section.tls_ciphers and not is_cipher_list(section.tls_ciphers):
            raise ConfigurationError(f"[{SECTION}] tls_ciphers selects no cipher: give an OpenSSL cipher list")
        if self._defaults.ca_file:
            try:
                trusting(self._defaults.ca_file)
            except DrydockError as error:
                raise ConfigurationError(f"[{SECTION}] ca_file: {error}") from error

    def identify(self, bmc: Bmc) -> Identity:
        with self._host(replace(bmc, expected=None), afresh=True) as host:
            return host.identity()

    def power_state(self, bmc: Bmc) -> PowerState:
        with self._host(bmc, will_do=lambda reading: True) as host:
            return host.power_state()

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        with self._host(bmc, will_do=lambda reading: not needs_no_reset(reading.document, state)) as host:
            host.set_power(state)

    def request_shutdown(self, bmc: Bmc) -> None:
        with self._host(bmc) as host:
            host.request_shutdown()

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        with self._changing_boot(bmc, (device, mode)) as (host, change):
            override = BootOverride(host, change, mode)
            if device is BootDevice.DISK:
                override.to_disk()
            else:
                override.to_network()

    def boot_from_image(self, bmc: Bmc, url: str, mode: BootMode | None) -> None:
        with self._changing_boot(bmc, (url, mode)) as (host, change):
            media.insert(host, change, url)
            BootOverride(host, change, mode).to_virtual_cd()

    def eject_image(self, bmc: Bmc) -> None:
        with self._changing_boot(bmc, "eject") as (host, change):
            media.eject(host, change)

    def check_virtual_media(self, bmc: Bmc) -> None:
        with self._host(bmc) as host:
            media.required_drives(host)
            idrac_import(host)

    def read_hardware(self, bmc: Bmc, parts: frozenset[Part]) -> HardwareReading:
        # For Secure Boot the System gives only a link.
        with self._host(bmc, will_do=lambda reading: parts == {Part.SECURE_BOOT}) as host:
            return read_over_redfish(host, parts, [bmc.settings.get("credential", "")])

    def read_raid_jobs(self, bmc: Bmc) -> list[Job]:
        with self._host(bmc) as host:
            return Volumes(host).jobs()

    def change_volumes(self, bmc: Bmc, operation: Operation) -> None:
        with self._host(bmc) as host:
            Volumes(host).change(operation)

    def cancel_raid_job(self, bmc: Bmc, job: Job) -> None:
        with self._host(bmc) as host:
            Volumes(host).cancel(job)

    def read_settings(self, bmc: Bmc) -> Settings:
        with self._host(bmc) as host:
            return SystemSettings(host).read()

    def read_registry(self, bmc: Bmc) -> Registry | None:
        with self._host(bmc) as host:
            return read_registry(host)

    def write_settings(self, bmc: Bmc, attributes: Attributes, secure_boot: bool | None) -> None:
        goal = ("write", *attributes.items(), secure_boot)
        with self._host(bmc) as host, host.service.changes.making((host.path, "settings"), goal) as change:
            SystemSettings(host).write(change, attributes, secure_boot)

    def withdraw_settings(self, bmc: Bmc, attributes: Attributes, secure_boot: bool | None) -> None:
        goal = ("withdraw", *attributes.items(), secure_boot)
        with self._host(bmc) as host, host.service.changes.making((host.path, "settings"), goal) as change:
            SystemSettings(host).withdraw(change, attributes, secure_boot)

    def read_update_service(self, bmc: Bmc) -> UpdateService:
        with self._host(bmc) as host:
            return Updates(host).read()

    def list_updates(self, bmc: Bmc) -> list[UpdateTask]:
        with self._host(bmc) as host:
            return UpdateTasks(host).all()

    def read_update(self, bmc: Bmc, path: str) -> UpdateTask | None:
        with self._host(bmc) as host:
            return UpdateTasks(host).one(path)

    def send_firmware(self, bmc: Bmc, delivery: Delivery) -> str | None:
        with self._host(bmc) as host:
            return Updates(host).send(delivery)

    def restart_bmc(self, bmc: Bmc) -> None:
        with self._host(bmc) as host:
            Updates(host).restart_bmc()

    def drop_update(self, bmc: Bmc, path: str) -> None:
        with self._host(bmc) as host:
            UpdateTasks(host).drop(path)

    def open_console(self, bmc: Bmc, take_over: bool) -> ConsoleSession:
        from drydock.drivers.oob.redfish.console.session import Login, SshSession  # Slow to import.

        with self._host(bmc) as host:
            port, shell = way_in(host)
        login = Login.of(bmc, Endpoint.of(bmc, self._defaults), port or self._ssh_port, self._known_hosts_file)
        return SshSession(login, shell, take_over)

    def survey(self, bmc: Bmc, survey: Survey) -> None:
        survey_over_redfish(bmc, self._defaults, self._call_seconds, survey)

    def announced_serial(self, bmc: Bmc) -> str | None:
        with self._own_session(bmc) as service:
            return accounts.announced_serial(service.anonymous_root())

    def log_in_afresh(self, bmc: Bmc) -> None:
        with self._own_session(bmc) as service:
            # Only a read shows whether the BMC wants a new password first.
            service.members(link(service.root, "Systems"))

    def change_password(self, bmc: Bmc, new: str) -> None:
        endpoint = Endpoint.of(bmc, self._defaults)
        with self._own_session(bmc, new) as service:
            if bmc.expected:
                self._confirmed(service, bmc)
            with self._lock:
                outdated = self._services.pop(endpoint, None)
            if outdated:
                _log_out(outdated)
            with after_each_login(lambda: bmc.expected and self._confirmed(service, bmc)):
                accounts.set_password(service, endpoint.account, new)

    @contextmanager
    def _own_session(self, bmc: Bmc, *secrets: str) -> Iterator[Service]:
        """Yield a client that shares no login with the others, and is logged out even after a cancel."""
        endpoint = Endpoint.of(bmc, self._defaults)
        service = Service(endpoint, self._call_seconds, 1)
        try:
            with _naming(endpoint, *secrets):
                yield service
        finally:
            with uninterrupted(_LOGOUT_SECONDS):
                service.close()

    def close(self) -> None:
        with self._lock:
            services, self._services = self._services, {}
        with ThreadPoolExecutor(_LOGOUT_THREADS, "redfish-logout") as pool:
            list(pool.map(_log_out, services.values()))
        self._idle.close()

    @contextmanager
    def _changing_boot(self, bmc: Bmc, goal: Hashable) -> Iterator[tuple[Host, Change]]:
        with (
            self._host(bmc, will_do=lambda reading: True) as host,
            host.service.changes.making((host.path, "boot"), goal) as change,
        ):
            yield host, change

    @contextmanager
    def _host(
        self, bmc: Bmc, afresh: bool = False, will_do: Callable[[Reading], bool] = lambda reading: False
    ) -> Iterator[Host]:
        """Yield the node's System, and turn whatever goes wrong into an error that names the BMC.

        The System is read anew, unless the reading of a moment ago shows the expected machine and `will_do`.
        """
        endpoint = Endpoint.of(bmc, self._defaults)
        with self._lock:
            if (service := self._services.get(endpoint)) is None:
                adapter = KeepingAdapter(endpoint, self._call_seconds, self._threads, self._idle)
                service = Service(endpoint, self._call_seconds, self._threads, adapter, self._readings)
                self._services[endpoint] = service
        with _naming(endpoint):
            host = _just_confirmed(service, bmc, will_do) or self._confirmed(service, bmc, afresh)
            # A BMC that has never heard of our session may be another one, which has taken over the address.
            with after_each_login(lambda: bmc.expected and self._confirmed(service, bmc)):
                yield host

    def _confirmed(self, service: Service, bmc: Bmc, afresh: bool = False) -> Host:
        """Return the System if it is the expected machine. Its NICs are read only if UUID and serial leave a doubt."""
        host = Host(service, *service.system(bmc.settings.get("system_id"), afresh))
        if bmc.expected and not bmc.expected.is_same_machine(host.own_identity()):
            confirm_expected(bmc, self.identify(bmc))
            host = Host(service, *service.system(bmc.settings.get("system_id")))
        return host


def _just_confirmed(service: Service, bmc: Bmc, will_do: Callable[[Reading], bool]) -> Host | None:
    reading = service.last_reading(bmc.settings.get("system_id"))
    if not (reading and will_do(reading)):
        return None
    host = Host(service, reading.path, reading.document)
    return host if not bmc.expected or bmc.expected.is_same_machine(host.own_identity()) else None


@contextmanager
def _naming(endpoint: Endpoint, *secrets: str) -> Iterator[None]:
    """Turn whatever goes wrong into an error that names the BMC, and holds neither its password nor `secrets`."""
    try:
        yield
    except WrongMachineError:
        raise
    # The built-in errors come of a reply that has, say, a number where the standard has an object.
    except (DrydockError, AttributeError, TypeError, ValueError) as error:
        said = str(error) if isinstance(error, DrydockError) else f"its reply is not valid Redfish ({error})"
        for secret in (*secrets, endpoint.password):
            said = _without(secret, said)
        message = f"the BMC at {endpoint.url}: {said}"
        # The BMC's message may quote the password, so the original error is not chained.
        if isinstance(error, LoginError):
            raise type(error)(message) from None
        raise (reworded(error, message) if isinstance(error, DrydockError) else DrydockError(message)) from None


def _without(password: str, message: str) -> str:
    return re.sub(rf"(?<!\w){re.escape(password)}(?!\w)", "***", message)


def _log_out(service: Service) -> None:
    with time_limit(_LOGOUT_SECONDS):
        service.close()
