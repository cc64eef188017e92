"""What a Redfish BMC can tell of its machine. It is read by the code that an install uses, so the two agree."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import takewhile
from typing import TypeVar

from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.parts import survey_hardware
from drydock.drivers.oob.redfish import media
from drydock.drivers.oob.redfish.accounts import announced_serial
from drydock.drivers.oob.redfish.boot import NoImportActionError, idrac_import
from drydock.drivers.oob.redfish.certificate import note_refused
from drydock.drivers.oob.redfish.endpoint import Defaults, Endpoint
from drydock.drivers.oob.redfish.hardware.reader import read_over_redfish
from drydock.drivers.oob.redfish.read_only import ReadOnlyAdapter
from drydock.drivers.oob.redfish.replies import Document, link, links, member, strings, text
from drydock.drivers.oob.redfish.service import OptionalReads, Service
from drydock.drivers.oob.redfish.system import Host
from drydock.drivers.oob.redfish.transport import CertificateError
from drydock.drivers.oob.survey import Survey
from drydock.net.limits import seconds_left, uninterrupted
from drydock.objects.errors import DrydockError, TransientError, reworded
from drydock.objects.findings import Level
from drydock.objects.hardware.reading import ALL_PARTS
from drydock.objects.machines import BootMode, PowerState
from drydock.objects.site import Bmc

Result = TypeVar("Result")

_REQUEST_SECONDS = 20.0
_SHARE_FOR_A_REQUEST = 1 / 6
_LOGOUT_SECONDS = 10.0
_MODES: dict[str | None, BootMode] = {"Legacy": "bios", "UEFI": "uefi"}
# DMTF's name for the role, then Supermicro's and AMI's.
_READ_ONLY_ROLES = ("ReadOnly", "ReadOnlyUser", "User")
_MAX_ACCOUNTS = 16


def survey_over_redfish(bmc: Bmc, defaults: Defaults, call_seconds: float, survey: Survey) -> None:
    endpoint = Endpoint.of(bmc, defaults)
    # A BMC that hangs should not keep the report waiting for the minute that a task would give it.
    call_seconds = min(call_seconds, max(_REQUEST_SECONDS, seconds_left() * _SHARE_FOR_A_REQUEST))
    try:
        with _read_only(endpoint, call_seconds, survey) as service:
            path, system = service.system(bmc.settings.get("system_id"))
            survey.is_logged_in = True
            _Inspection(Host(service, path, system), survey).run(endpoint.account)
    except LoginError:
        raise
    except DrydockError as error:
        survey.is_reachable = bool(survey.replies) or not isinstance(error, TransientError)
        if isinstance(error, CertificateError) and not survey.replies and note_refused(bmc, defaults, survey):
            return
        raise reworded(error, f"the BMC at {endpoint.url}: {error}") from None
    survey.is_reachable = True


@contextmanager
def _read_only(endpoint: Endpoint, call_seconds: float, survey: Survey) -> Iterator[Service]:
    """Yield a client with a session of its own, which is closed even after an interrupt."""
    adapter = ReadOnlyAdapter(endpoint, call_seconds, survey)
    service = Service(endpoint, call_seconds, 1, adapter)
    try:
        yield service
    except LoginError:
        with suppress(DrydockError):
            survey.announced_serial = announced_serial(service.anonymous_root())
        raise
    finally:
        with uninterrupted(_LOGOUT_SECONDS):
            service.close()
        adapter.close()
        if adapter.open_sessions > 0:
            remedy = "The session will expire. If the BMC runs out of sessions first, close it on the BMC's web page."
            survey.note(Level.WARNING, "logout", "the probe could not log out of the BMC", remedy)


class _Inspection:
    """Reads one System into a survey. Each method takes one subject, and only identity and power must be readable."""

    def __init__(self, host: Host, survey: Survey) -> None:
        self._host = host
        self._service = host.service
        self._system = host.document
        self._survey = survey

    def run(self, account: str) -> None:
        self._machine()
        self._identity()
        self._power()
        self._boot()
        self._secure_boot()
        self._manager()
        self._virtual_media()
        self._role(account)
        survey_hardware(self._survey, lambda: read_over_redfish(self._host, ALL_PARTS, self._survey.secrets))

    def _machine(self) -> None:
        survey, root = self._survey, self._service.root
        survey.vendor = _first(text(self._system, "Manufacturer"), text(root, "Vendor"))
        survey.model = _first(text(self._system, "Model"), text(root, "Product"))
        survey.bios_version = _first(text(self._system, "BiosVersion"))

    def _identity(self) -> None:
        survey, nics = self._survey, OptionalReads(self._service)
        survey.identity = self._host.identity(nics)
        if nics.faults:
            self._warn("nics", "the list of NICs", nics.faults[0])
        elif not survey.identity.macs:
            message = "the BMC lists no MAC of the machine, so a boot_mac cannot be checked"
            survey.note(Level.INFO, "nics", message, "Some list them only once the machine has been powered on.")
        for key, value in (("SerialNumber", survey.identity.serial), ("UUID", survey.identity.uuid)):
            if value is None and (placeholder := _first(text(self._system, key))):
                message = f"its {key} is the placeholder {placeholder!r}, which identifies no machine"
                survey.note(Level.INFO, "placeholder", message, "None is needed: Drydock goes by its other values.")

    def _power(self) -> None:
        self._survey.power = self._host.power_state()
        for state in (PowerState.ON, PowerState.OFF):
            self._host.reset_action(state)

    def _boot(self) -> None:
        # A System may hold its override fields, and their allowed values, in its Settings resource instead.
        settings_path = link(self._system, "@Redfish.Settings", "SettingsObject")
        settings = self._read("boot_mode", "the boot settings", settings_path)
        boot = member(self._system, "Boot")
        if not (isinstance(boot, dict) and boot) and not settings_path:
            message = f"{self._host.path} has no boot settings, so its boot device cannot be set"
            remedy = "If that System is not the host, set oob.system_id. Otherwise update the BMC, or use IPMI."
            self._survey.note(Level.ERROR, "boot_device", message, remedy)

        def allowed(field: str) -> list[str]:
            key = f"BootSourceOverride{field}@Redfish.AllowableValues"
            return strings(settings, "Boot", key) or strings(self._system, "Boot", key)

        modes = (text(document, "Boot", "BootSourceOverrideMode") for document in (settings, self._system))
        self._survey.boot_mode = _MODES.get(_first(*modes))
        self._survey.boot_modes = tuple(_MODES[mode] for mode in allowed("Mode") if mode in _MODES) or None
        self._survey.can_boot_from_network = "Pxe" in allowed("Target") if allowed("Target") else None

    def _secure_boot(self) -> None:
        document = self._read("secure_boot", "Secure Boot", link(self._system, "SecureBoot"))
        at_next_boot, at_this_boot = member(document, "SecureBootEnable"), text(document, "SecureBootCurrentBoot")
        if isinstance(at_next_boot, bool):
            self._survey.secure_boot = at_next_boot
        elif at_this_boot in ("Enabled", "Disabled"):
            self._survey.secure_boot = at_this_boot == "Enabled"

    def _manager(self) -> None:
        path = next(iter(links(self._system, "Links", "ManagedBy")), None)
        manager = self._read("firmware", "the BMC's firmware version", path)
        self._survey.bmc_version = _first(text(manager, "FirmwareVersion"))

    def _virtual_media(self) -> None:
        drives = self._attempt("virtual_media", "virtual media", lambda: media.drives(self._service, self._system))
        self._survey.has_virtual_cd = None if drives is None else bool(drives)
        try:
            idrac_import(self._host)
        except NoImportActionError:
            self._survey.has_virtual_cd = False

    def _role(self, account: str) -> None:
        """An account that can only read passes all the rest. Many may not see their own role, which is no finding."""
        reads = OptionalReads(self._service)
        accounts = link(reads.get(link(self._service.root, "AccountService")), "Accounts")
        # The first refusal ends the search, since each one costs a new login.
        documents = takewhile(bool, map(reads.get, reads.members(accounts)[:_MAX_ACCOUNTS]))
        own = next((document for document in documents if text(document, "UserName") == account), None)
        if (role := text(own, "RoleId")) in _READ_ONLY_ROLES:
            message = f"the account has the role {role}, which may not switch the power"
            self._survey.note(Level.ERROR, "login", message, "Give it the role Administrator or Operator.")

    def _read(self, code: str, subject: str, path: str | None) -> Document | None:
        return self._attempt(code, subject, lambda: self._service.get_if_present(path)) if path else None

    def _attempt(self, code: str, subject: str, read: Callable[[], Result]) -> Result | None:
        """Turn a failed read into a warning, since an install can do without each of these."""
        try:
            return read()
        except DrydockError as error:
            seconds_left()  # A survey whose own time is up is unfinished, and must not pass with a warning.
            self._warn(code, subject, error)
            return None

    def _warn(self, code: str, subject: str, fault: DrydockError) -> None:
        remedy = f"Check {subject} by hand, or probe again later."
        self._survey.note(Level.WARNING, code, f"{subject} could not be read: {fault}", remedy)


def _first(*values: str | None) -> str | None:
    """Firmware pads its strings, and fills some with spaces alone."""
    return next((value.strip() for value in values if value and value.strip()), None)
