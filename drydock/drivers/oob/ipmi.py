"""The `ipmi` driver. Each call runs ipmitool, which unlike a library can be stopped when its time is up."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import ClassVar
from uuid import RFC_4122, UUID

from oslo_config import cfg

from drydock.drivers.oob.settings import host_of, number, port_of, required
from drydock.drivers.plugin import Environment
from drydock.drivers.programs import run_program
from drydock.net.limits import OutOfTimeError
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc

SECTION = "ipmi_driver"
_OPTIONS = (
    cfg.IntOpt("cipher_suite", min=1, max=17, help="Usually 3 or 17. Unset, each call asks the BMC, which is slower."),
    cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one run of ipmitool may take."),
)
_MAX_PASSWORD_BYTES = 20
_WRONG_LOGIN = re.compile(r"RAKP 2 HMAC is invalid|unauthorized name|invalid role|unauthorized role", re.I)
_WRONG_CIPHER = re.compile(r"no matching cipher suite|invalid \w+ algorithm|Unsupported cipher suite", re.I)
_REFUSED = re.compile(
    r"rsp=0x80|Invalid command|Invalid data field|not found|Insufficient privilege|Unknown FRU header"
)

# Commands and bits from the IPMI 2.0 specification, sections 22.14 and 28.12.
_GET_SYSTEM_GUID = (0x06, 0x37)
_SET_BOOT_OPTION = (0x00, 0x08)
_GET_BOOT_OPTION = (0x00, 0x09)
_KEEP_FLAGS_PAST_A_MINUTE = (0x03, 0x08)
_BOOT_FLAGS = 0x05
_VALID, _PERSISTENT, _UEFI = 0x80, 0x40, 0x20
_BOOT_DEVICES = {BootDevice.NETWORK: 0x04, BootDevice.DISK: 0x08}


class _RefusedError(DrydockError):
    """The BMC answered, but refused the command."""


class IpmiDriver:
    """The OOB driver for IPMI 2.0 over LAN."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: _OPTIONS}

    def __init__(self, environment: Environment) -> None:
        self._cipher_suite = environment.conf[SECTION].cipher_suite or 0
        self._call_seconds = environment.conf[SECTION].timeout

    def identify(self, bmc: Bmc) -> Identity:
        """IPMI does not know the host's MACs, and both the GUID and the serial number are optional."""
        uuid = serial = None
        with suppress(_RefusedError):
            uuid = _uuid(self._raw(bmc, *_GET_SYSTEM_GUID))
        with suppress(_RefusedError):
            found = re.search(r"^ *Product Serial *:(.*)$", self._run(bmc, "fru", "print", "0"), re.MULTILINE)
            serial = found[1] if found else None
        return Identity.of(uuid, serial)

    def power_state(self, bmc: Bmc) -> PowerState:
        said = self._run(bmc, "chassis", "power", "status")
        if not (found := re.search(r"Chassis Power is (on|off)\b", said)):
            raise TransientError(f"the BMC at {bmc.address} gave no power state: {said.strip()[:200]!r}")
        return PowerState(found[1])

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        # Some BMCs refuse to enter the state that they are in.
        if self.power_state(bmc) is not state:
            self._run(bmc, "chassis", "power", state.value)

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        """Raw bytes, since ipmitool before 1.8.19 cannot set the UEFI and the persistent flag together."""
        is_uefi = mode == "uefi"
        if mode is None:
            with suppress(_RefusedError):
                is_uefi = any(flags & _UEFI for flags in self._raw(bmc, *_GET_BOOT_OPTION, _BOOT_FLAGS, 0, 0)[2:3])
        with suppress(_RefusedError):
            self._raw(bmc, *_SET_BOOT_OPTION, *_KEEP_FLAGS_PAST_A_MINUTE)
        flags = _VALID | (_UEFI if is_uefi else 0) | (_PERSISTENT if device is BootDevice.DISK else 0)
        self._raw(bmc, *_SET_BOOT_OPTION, _BOOT_FLAGS, flags, _BOOT_DEVICES[device], 0, 0, 0)

    def close(self) -> None:
        """Each run of ipmitool closes its own session."""

    def _raw(self, bmc: Bmc, *request: int) -> bytes:
        said = self._run(bmc, "raw", *(f"{byte:#04x}" for byte in request))
        return bytes.fromhex("".join(re.findall(r"^(?: [0-9a-f]{2})+$", said, re.MULTILINE)))

    def _run(self, bmc: Bmc, *arguments: str) -> str:
        host, port, account = host_of(bmc), port_of(bmc, 623), required(bmc, "account")
        password = required(bmc, "credential")
        if len(password.encode()) > _MAX_PASSWORD_BYTES:
            raise DrydockError(f"oob.credential is longer than the {_MAX_PASSWORD_BYTES} bytes that IPMI allows")
        # -E reads the password from the environment. Without -v a wrong password looks like a dead BMC.
        command = ["ipmitool", "-I", "lanplus", "-H", host, "-p", str(port), "-U", account, "-E", "-v"]
        if suite := number(bmc, "cipher_suite", self._cipher_suite, range(1, 18)):
            command += ["-C", str(suite)]
        where = f"the BMC at {host} port {port}"
        try:
            ran = run_program([*command, *arguments], self._call_seconds, {"IPMI_PASSWORD": password})
        except OutOfTimeError as error:
            raise TransientError(f"{where}: {error}") from error
        if ran.returncode == 0:
            return ran.stdout
        said = f"{ran.stderr}\n{ran.stdout}".strip()
        if _WRONG_LOGIN.search(said):
            raise DrydockError(f"{where}: authentication failed for {account!r}: check oob.account and credential")
        if _WRONG_CIPHER.search(said):
            raise DrydockError(f"{where} does not accept the cipher suite: set oob.cipher_suite")
        # Earlier lines are ipmitool's probes for extensions, which most BMCs refuse.
        cause = said.splitlines()[-1].strip() if said else f"ipmitool exited with {ran.returncode}"
        fault = _RefusedError if _REFUSED.search(cause) else TransientError
        raise fault(f"{where}: {cause}")


def _uuid(guid: bytes) -> str | None:
    """Most BMCs send the bytes in SMBIOS's order. Some follow the IPMI specification, which reverses all sixteen."""
    if len(guid) != 16:
        return None
    as_smbios, as_network, as_ipmi = UUID(bytes_le=guid), UUID(bytes=guid), UUID(bytes=guid[::-1])
    well_formed = (
        uuid for uuid in (as_smbios, as_network, as_ipmi) if uuid.variant == RFC_4122 and uuid.version in range(1, 6)
    )
    return str(next(well_formed, as_smbios))
