"""The `ipmi` driver. Each call runs ipmitool, which unlike a library can be stopped when its time is up."""

import re
from collections.abc import Mapping, Sequence
from functools import partial
from typing import ClassVar
from uuid import RFC_4122, UUID

from oslo_config import cfg

from drydock.drivers.accounts.interface import ConsoleLoginError, WrongPasswordError
from drydock.drivers.hardware.console import ConsoleSession
from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.ipmi_accounts import set_password
from drydock.drivers.oob.ipmi_console import InUseError, SolSession
from drydock.drivers.oob.ipmi_hardware import read_over_ipmi
from drydock.drivers.oob.ipmi_survey import survey_over_ipmi
from drydock.drivers.oob.settings import host_of, number, port_of, required
from drydock.drivers.oob.survey import Survey
from drydock.drivers.plugin import Environment
from drydock.drivers.programs import run_program
from drydock.net.limits import OutOfTimeError
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.hardware.reading import HardwareReading, Part
from drydock.objects.hosts import PRIVILEGE_LEVELS
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc

SECTION = "ipmi_driver"
_OPTIONS = (
    cfg.IntOpt("cipher_suite", min=1, max=17, help="Usually 3 or 17. Unset, each call asks the BMC, which is slower."),
    cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one run of ipmitool may take."),
)
_MAX_PASSWORD_BYTES = 20
_OPTIONAL_TRIES = 3
# What ipmitool says. It ends with the last of these whenever the login fails, and gives the reason in an earlier line.
_WRONG_LOGIN = re.compile(r".*(RAKP 2 HMAC is invalid|unauthorized name).*", re.I)
_WRONG_LEVEL = re.compile(r".*(invalid role|unauthorized role|Set Session Privilege Level to \w+ failed:).*", re.I)
_WRONG_CIPHER = re.compile(r".*(no matching cipher suite|invalid \w+ algorithm|Unsupported cipher suite).*", re.I)
_NO_FREE_SESSION = re.compile(r".*(insufficient resources for|Privilege Level to \w+ failed: Node busy).*", re.I)
# With -v it echoes the bytes of a raw request, which may be a password.
_BYTES = re.compile(r"^(?: [0-9a-f]{2})+$", re.MULTILINE)
_NO_LOGIN = "Unable to establish"
# The completion codes that mean "not now", in ipmitool's words. Ironic's drivers/modules/ipmitool.py retries the like.
_BUSY = re.compile(r"Node busy|Out of space|initialization in progress|in update mode")
_REFUSED = re.compile(
    r"rsp=0x80|Invalid command|Invalid data field|not found|Insufficient privilege|Unknown FRU header"
    r"|Parameter out of range|sub-function disabled|Command disabled"
)

# Commands and bits from the IPMI 2.0 specification, sections 20.1, 22.14 and 28.12.
_GET_DEVICE_ID = (0x06, 0x01)
_GET_SYSTEM_GUID = (0x06, 0x37)
_SET_BOOT_OPTION = (0x00, 0x08)
_GET_BOOT_OPTION = (0x00, 0x09)
_KEEP_FLAGS_PAST_A_MINUTE = (0x03, 0x08)
_BOOT_FLAGS = 0x05
_VALID, _PERSISTENT, _UEFI = 0x80, 0x40, 0x20
_BOOT_DEVICES = {BootDevice.NETWORK: 0x04, BootDevice.DISK: 0x08}

# The IANA enterprise numbers in the reply to Get Device ID that ipmitool knows as Supermicro's.
_SUPERMICRO = (10876, 47488)
# In UEFI mode the usual selector does not boot the installed system: storyboard.openstack.org/#!/story/2008241.
_SUPERMICRO_UEFI_DISK = 0x24


class _RefusedError(DrydockError):
    """The BMC answered, but refused the command."""


class _CommandFailedError(TransientError):
    """The login worked, or was not seen to fail, but the command did not."""


class _CommandBusyError(BusyError):
    """The login worked, but the BMC could not take the command just then."""


class IpmiDriver:
    """The OOB driver for IPMI 2.0 over LAN."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: _OPTIONS}

    def __init__(self, environment: Environment) -> None:
        self._cipher_suite = environment.conf[SECTION].cipher_suite or 0
        self._call_seconds = environment.conf[SECTION].timeout
        self._guard_login = environment.guard_login

    def identify(self, bmc: Bmc) -> Identity:
        """IPMI does not know the host's MACs. The GUID and the serial number are optional, and either may fail."""
        identity, faults, is_answered = Identity(), list[TransientError](), False
        for read in (self._guid, self._serial):
            try:
                identity, is_answered = identity.updated(read(bmc)), True
            except _RefusedError:
                is_answered = True
            except (_CommandFailedError, _CommandBusyError) as error:
                faults.append(error)
        busy = [fault for fault in faults if isinstance(fault, BusyError)]
        if not identity.keys and (busy or not is_answered):
            raise (busy or faults)[0]
        return identity

    def power_state(self, bmc: Bmc) -> PowerState:
        said = self._run(bmc, "chassis", "power", "status")
        if not (found := re.search(r"Chassis Power is (on|off)\b", said)):
            raise TransientError(f"the BMC at {bmc.address} gave no power state: {said.strip()[:200]!r}")
        return PowerState(found[1])

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        # Some BMCs refuse to enter the state that they are in.
        if self.power_state(bmc) is not state:
            self._run(bmc, "chassis", "power", state.value)

    def request_shutdown(self, bmc: Bmc) -> None:
        if self.power_state(bmc) is PowerState.ON:
            self._run(bmc, "chassis", "power", "soft")

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        """Raw bytes, since ipmitool before 1.8.19 cannot set the UEFI and the persistent flag together."""
        is_uefi = mode == "uefi" if mode else bool(self._boot_flags(bmc) & _UEFI)
        flags = _VALID | (_UEFI if is_uefi else 0) | (_PERSISTENT if device is BootDevice.DISK else 0)
        is_special = is_uefi and device is BootDevice.DISK and self._maker(bmc) in _SUPERMICRO
        self._optional(bmc, *_SET_BOOT_OPTION, *_KEEP_FLAGS_PAST_A_MINUTE)
        if is_special:
            try:
                self._raw(bmc, *_SET_BOOT_OPTION, _BOOT_FLAGS, flags, _SUPERMICRO_UEFI_DISK, 0, 0, 0)
                return
            except (_RefusedError, _CommandFailedError) as error:
                # A board that does not need this selector may refuse it, and need not say why.
                if isinstance(error, TransientError) and "Unspecified error" not in str(error):
                    raise
        self._raw(bmc, *_SET_BOOT_OPTION, _BOOT_FLAGS, flags, _BOOT_DEVICES[device], 0, 0, 0)

    def read_hardware(self, bmc: Bmc, parts: frozenset[Part]) -> HardwareReading:
        # With -v, ipmitool prints its tables in another form. Without it a wrong password goes unnoticed, and each
        # run would count towards a lockout. So the login is tried first.
        self.power_state(bmc)
        return read_over_ipmi(partial(self._table, bmc), parts, required(bmc, "credential"))

    def open_console(self, bmc: Bmc, take_over: bool) -> ConsoleSession:
        command, variables, where = self._login(bmc)

        def activate() -> ConsoleSession:
            with self._guard_login(bmc):
                try:
                    return SolSession(command, variables, partial(_fault, bmc, where))
                except WrongPasswordError as error:
                    # The node's tasks may use Redfish, where an account that has no IPMI rights still works.
                    raise ConsoleLoginError(str(error)) from error

        try:
            return activate()
        except InUseError:
            if not take_over:
                raise
        self._run(bmc, "sol", "deactivate")
        return activate()

    def survey(self, bmc: Bmc, survey: Survey) -> None:
        survey_over_ipmi(self, partial(self._run, bmc), bmc, survey)

    def log_in_afresh(self, bmc: Bmc) -> None:
        self._raw(bmc, *_GET_DEVICE_ID)

    def change_password(self, bmc: Bmc, new: str) -> None:
        set_password(partial(self._run, bmc), required(bmc, "account"), new)

    def close(self) -> None:
        """Each run of ipmitool closes its own session."""

    def _guid(self, bmc: Bmc) -> Identity:
        return Identity.of(_uuid(self._raw(bmc, *_GET_SYSTEM_GUID)), is_ipmi_guid=True)

    def _serial(self, bmc: Bmc) -> Identity:
        found = re.search(r"^ *Product Serial *:(.*)$", self._run(bmc, "fru", "print", "0"), re.MULTILINE)
        return Identity.of(serial=found[1] if found else None)

    def _maker(self, bmc: Bmc) -> int:
        return int.from_bytes(self._optional(bmc, *_GET_DEVICE_ID)[6:9], "little") & 0xFFFFF

    def _boot_flags(self, bmc: Bmc) -> int:
        """Return the first byte of the last boot request, or 0 if the BMC does not say."""
        return int.from_bytes(self._optional(bmc, *_GET_BOOT_OPTION, _BOOT_FLAGS, 0, 0)[2:3])

    def _optional(self, bmc: Bmc, *request: int) -> bytes:
        """Return nothing if the BMC refuses, or keeps answering with an error. Silence may pass, and is raised."""
        for _ in range(_OPTIONAL_TRIES):
            try:
                return self._raw(bmc, *request)
            except _RefusedError:
                break
            except _CommandFailedError as error:
                if "rsp=0x" not in str(error):
                    raise
        return b""

    def _table(self, bmc: Bmc, *arguments: str) -> str:
        try:
            return self._run(bmc, *arguments, is_verbose=False)
        except _RefusedError:
            return ""

    def _raw(self, bmc: Bmc, *request: int) -> bytes:
        said = self._run(bmc, "raw", *(f"{byte:#04x}" for byte in request))
        return bytes.fromhex("".join(_BYTES.findall(said)))

    def _login(self, bmc: Bmc) -> tuple[list[str], dict[str, str], str]:
        """Return ipmitool's command up to its subcommand, its variables, and what to call the BMC in an error."""
        host, port, account = host_of(bmc), port_of(bmc, 623), required(bmc, "account")
        password = required(bmc, "credential")
        if len(password.encode()) > _MAX_PASSWORD_BYTES:
            raise DrydockError(f"oob.credential is longer than the {_MAX_PASSWORD_BYTES} bytes that IPMI allows")
        # -E reads the password from the environment. Without -v a wrong password looks like a dead BMC.
        command = ["ipmitool", "-I", "lanplus", "-H", host, "-p", str(port), "-U", account, "-E", "-v"]
        if suite := number(bmc, "cipher_suite", self._cipher_suite, range(1, 18)):
            command += ["-C", str(suite)]
        if "privilege_level" in bmc.settings:
            command += ["-L", _level_of(bmc)]
        return command, {"IPMI_PASSWORD": password}, f"the BMC at {host} port {port}"

    def _run(self, bmc: Bmc, *arguments: str, is_verbose: bool = True, script: str | None = None) -> str:
        command, variables, where = self._login(bmc)
        if not is_verbose:
            command.remove("-v")
        with self._guard_login(bmc):
            try:
                ran = run_program([*command, *arguments], self._call_seconds, variables, script)
            except OutOfTimeError as error:
                raise _CommandFailedError(f"{where}: {error}") from error
            if ran.returncode == 0:
                return ran.stdout
            said = _BYTES.sub("", f"{ran.stderr}\n{ran.stdout}").strip() or f"ipmitool exited with {ran.returncode}"
            raise _fault(bmc, where, said)


def _level_of(bmc: Bmc) -> str:
    if (level := bmc.settings.get("privilege_level", PRIVILEGE_LEVELS[0]).upper()) not in PRIVILEGE_LEVELS:
        raise DrydockError(f"oob.privilege_level must be one of {', '.join(PRIVILEGE_LEVELS)}")
    return level


def _fault(bmc: Bmc, where: str, said: str) -> DrydockError:
    """Tell from ipmitool's output what went wrong, whether it may pass, and which setting helps."""
    account, level = bmc.settings["account"], _level_of(bmc)
    if found := _NO_FREE_SESSION.search(said):
        return BusyError(f"{where} has no free session: {found[0].strip()}")
    if found := _WRONG_LEVEL.search(said):
        return LoginError(
            f"{where} does not let {account!r} log in as {level} ({found[0].strip()}): "
            "set oob.privilege_level to the account's own level. OPERATOR is enough"
        )
    if found := _WRONG_LOGIN.search(said):
        return WrongPasswordError(
            f"{where}: authentication failed for {account!r} as {level} ({found[0].strip(' >')}): "
            "check oob.account, the credential and oob.privilege_level"
        )
    if found := _WRONG_CIPHER.search(said):
        return DrydockError(f"{where} does not accept the cipher suite ({found[0].strip()}): set oob.cipher_suite")
    # Earlier lines are ipmitool's probes for extensions, which most BMCs refuse.
    cause = said.splitlines()[-1].strip()
    if _NO_LOGIN in cause:
        return TransientError(f"{where}: {cause}. Check its address, and that IPMI over LAN is switched on")
    if _BUSY.search(cause):
        return _CommandBusyError(f"{where}: {cause}")
    if "Insufficient privilege" in cause:
        return _RefusedError(f"{where}: {cause}. The session's level is {level}: see oob.privilege_level")
    return (_RefusedError if _REFUSED.search(cause) else _CommandFailedError)(f"{where}: {cause}")


def _uuid(guid: bytes) -> str | None:
    """Most BMCs send the bytes in SMBIOS's order. Some follow the IPMI specification, which reverses all sixteen.

    The guess only decides how the GUID is shown: `Identity` takes all the readings for the same.
    """
    if len(guid) != 16:
        return None
    as_smbios, as_network, as_ipmi = UUID(bytes_le=guid), UUID(bytes=guid), UUID(bytes=guid[::-1])
    well_formed = (
        uuid for uuid in (as_smbios, as_network, as_ipmi) if uuid.variant == RFC_4122 and uuid.version in range(1, 6)
    )
    return str(next(well_formed, as_smbios))
