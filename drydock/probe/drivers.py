"""The OOB drivers of a probe, set up from the same files as the service's, but with no database."""

import os
import tempfile
from collections.abc import Collection
from contextlib import ExitStack, closing
from functools import partial
from pathlib import Path

from oslo_config import cfg

from drydock.config.loading import default_state_dir, register, state_dir_of
from drydock.config.plugins import DriverClasses
from drydock.design.credentials import SecretSource
from drydock.drivers.accounts.files import HistoryFiles
from drydock.drivers.accounts.ledger import LoginLedger, tells_of_failures
from drydock.drivers.accounts.passwords import Login, Passwords
from drydock.drivers.hardware.reading import HardwareReader
from drydock.drivers.oob.interface import LoginError, Oob, VirtualMedia
from drydock.drivers.oob.parts import survey_hardware
from drydock.drivers.oob.survey import Survey, Surveyor
from drydock.drivers.plugin import Environment
from drydock.objects.errors import BusyError, DrydockError, PersonNeededError, TransientError
from drydock.objects.findings import Level
from drydock.objects.hardware.reading import ALL_PARTS
from drydock.objects.hosts import OLD_CREDENTIAL_KEYS
from drydock.objects.site import Bmc


class Drivers:
    """The drivers for some `oob.type`s. It offers no call that changes a machine."""

    def __init__(self, conf: cfg.ConfigOpts, types: Collection[str | None]) -> None:
        classes = DriverClasses.of(conf)
        self.node_driver = classes.node_name
        self._installed = sorted(classes.oob)
        wanted = {name: driver for name, driver in classes.oob.items() if name in types}
        for driver in wanted.values():
            register(conf, driver.options)
        self._secrets = SecretSource(Path(conf.design.secrets_dir) if conf.design.secrets_dir else None, os.environ)
        state_dir = state_dir_of(conf)
        with ExitStack() as stack:
            self.shares_logins = (files := HistoryFiles(state_dir)).is_writable()
            """Whether its failed logins are counted together with those of the service on this host."""
            if not self.shares_logins and not (files := HistoryFiles(default_state_dir())).is_writable():
                files = HistoryFiles(Path(stack.enter_context(tempfile.TemporaryDirectory())))
            if self.shares_logins and not state_dir.exists():
                # No service has run here yet, and a probe that met no refusal leaves nothing behind.
                stack.callback(files.remove_unless, tells_of_failures)
            logins = LoginLedger(files, conf.bmc_lockout_seconds)
            self._passwords = Passwords(self._secrets, logins)
            environment = Environment(conf, state_dir, conf.driver_threads, guard_login=logins.guard)
            self._drivers = {name: stack.enter_context(closing(driver(environment))) for name, driver in wanted.items()}
            self._opened = stack.pop_all()

    def survey(self, bmc: Bmc, survey: Survey) -> None:
        """Do as `Surveyor.survey`, with whichever driver the BMC has."""
        if (driver := self._drivers.get(bmc.type or "")) is None:
            given = "the node has no oob.type" if bmc.type is None else f"oob.type {bmc.type!r} has no driver"
            remedy = f"Set oob.type to one of {', '.join(self._installed)}, or install the driver."
            return survey.note(Level.ERROR, "settings", given, remedy)
        try:
            bmc = self._secrets.resolve(bmc)
        except DrydockError as error:
            remedy = "Run the probe with the service's DRYDOCK_SECRET_ variables and its --config-file."
            return survey.note(Level.ERROR, "settings", str(error), remedy)
        if not isinstance(driver, VirtualMedia):
            survey.has_virtual_cd = False
        try:
            if any(key in bmc.settings for key in OLD_CREDENTIAL_KEYS):
                _note_password(self._passwords.find(bmc, partial(_survey_with, driver, survey)), survey)
            else:
                _survey_with(driver, survey, bmc)
        except LoginError:
            survey.is_reachable, survey.is_logged_in = True, False
            raise
        return None

    def close(self) -> None:
        self._opened.close()


def _survey_with(driver: Oob, survey: Survey, bmc: Bmc) -> None:
    """What an earlier call found, with a password that was then refused, is found again."""
    survey.findings.clear()
    survey.replies.clear()
    survey.secrets.update(filter(None, [bmc.settings.get("credential")]))
    driver.survey(bmc, survey) if isinstance(driver, Surveyor) else _ask_the_basics(driver, bmc, survey)
    if survey.is_logged_in and survey.hardware is None and isinstance(driver, HardwareReader):
        survey_hardware(survey, partial(driver.read_hardware, bmc, ALL_PARTS))


def _note_password(login: Login, survey: Survey) -> None:
    remedy = "Run `drydock node set-password`."
    if login.must_change:
        survey.is_reachable = survey.is_logged_in = True
        message = "the BMC accepts the password, but shows nothing until that has been changed"
        remedy = remedy if login.is_old else "Give it as the old password, and another as the credential."
        survey.note(Level.ERROR, "password", message, remedy)
    elif login.is_old and survey.is_logged_in:
        survey.note(Level.WARNING, "password", "the BMC still has its old password, which no install uses", remedy)


def _ask_the_basics(driver: Oob, bmc: Bmc, survey: Survey) -> None:
    """Every driver has these two reads. Either may need no contact, so only both together show that there is one."""
    try:
        survey.identity = driver.identify(bmc)
        survey.power = driver.power_state(bmc)
    except PersonNeededError as error:
        survey.note(Level.INFO, "power", f"a task will wait for a person: {error}", "Do as the task then says.")
    except TransientError as error:
        survey.is_reachable = isinstance(error, BusyError)
        raise
    else:
        survey.is_reachable = survey.is_logged_in = True
