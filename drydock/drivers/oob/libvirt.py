"""The `libvirt` driver, for virtual machines. Each call runs virsh, which can be stopped when its time is up."""

import re
import tempfile
from collections.abc import Mapping, Sequence
from typing import ClassVar
from xml.dom import minidom
from xml.parsers.expat import ExpatError

from oslo_config import cfg

from drydock.drivers.oob.settings import machine_name_of, required
from drydock.drivers.oob.survey import Survey
from drydock.drivers.plugin import Environment
from drydock.drivers.programs import run_program
from drydock.net.limits import OutOfTimeError
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import BootDevice, BootMode, PowerState
from drydock.objects.site import Bmc

SECTION = "libvirt_driver"
_OPTIONS = (cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one run of virsh may take."),)
# A design must not choose what runs on the service's host, as the `ext` transport or `?command=` would let it.
_PARAMETER = r"(socket|keyfile|pkipath|no_verify|no_tty)=[\w./-]+"
_URI = re.compile(
    rf"qemu(\+(ssh|tls|tcp|unix))?://((\w[\w.-]*@)?(\w[\w.-]*|\[[0-9a-fA-F:]+\])(:[0-9]+)?)?/(system|session)"
    rf"(\?{_PARAMETER}(&{_PARAMETER})*)?",
    re.ASCII,
)
_LASTING_FAULTS = ("failed to get domain", "Permission denied", "Host key verification failed", "authentication")


class LibvirtDriver:
    """The OOB driver for libvirt domains."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {SECTION: _OPTIONS}

    def __init__(self, environment: Environment) -> None:
        self._call_seconds = environment.conf[SECTION].timeout

    def identify(self, bmc: Bmc) -> Identity:
        domain = self._definition(bmc)
        entries = _find(domain, "sysinfo", "system", "entry")
        return Identity.of(
            _text(_find(domain, "hwuuid") or _find(domain, "uuid")),
            _text([entry for entry in entries if entry.getAttribute("name") == "serial"]),
            [mac.getAttribute("address") for mac in _find(domain, "devices", "interface", "mac")],
        )

    def power_state(self, bmc: Bmc) -> PowerState:
        state = self._virsh(bmc, "domstate", "--domain", _domain_of(bmc)).strip()
        return {"shut off": PowerState.OFF, "in shutdown": PowerState.CHANGING}.get(state, PowerState.ON)

    def set_power(self, bmc: Bmc, state: PowerState) -> None:
        if self.power_state(bmc) is state:
            return
        # `destroy` only pulls the plug. `--force-boot` keeps a saved memory image from taking the place of a boot.
        command = ("start", "--force-boot") if state is PowerState.ON else ("destroy",)
        self._virsh(bmc, *command, "--domain", _domain_of(bmc))

    def request_shutdown(self, bmc: Bmc) -> None:
        if self.power_state(bmc) is PowerState.ON:
            self._virsh(bmc, "shutdown", "--domain", _domain_of(bmc))

    def set_boot_device(self, bmc: Bmc, device: BootDevice, mode: BootMode | None) -> None:
        """libvirt has no override for one boot, so the order stays until it is set again."""
        domain = self._definition(bmc)
        if mode is not None and mode != (firmware := _firmware(domain)):
            raise DrydockError(f"the hardware profile's boot_mode is {mode}, but {_domain_of(bmc)} has {firmware}")
        nics = _find(domain, "devices", "interface")
        disks = [disk for disk in _find(domain, "devices", "disk") if disk.getAttribute("device") in ("disk", "lun")]
        first, then = (nics, disks) if device is BootDevice.NETWORK else (disks, nics)
        if not first:
            raise DrydockError(f"{_domain_of(bmc)} has no {device} device to boot from")
        _set_boot_order(domain, sorted(first, key=_boot_rank) + sorted(then, key=_boot_rank))
        with tempfile.NamedTemporaryFile(suffix=".xml") as file:
            file.write(domain.toxml().encode())
            file.flush()
            self._virsh(bmc, "define", "--file", file.name)

    def survey(self, bmc: Bmc, survey: Survey) -> None:
        try:
            domain = self._definition(bmc)
        except TransientError:
            survey.is_reachable = False
            raise
        survey.is_reachable = survey.is_logged_in = True
        survey.vendor = "libvirt"
        survey.model = next((kind.getAttribute("machine") for kind in _find(domain, "os", "type")), None) or None
        survey.boot_mode = _firmware(domain)
        survey.boot_modes = (survey.boot_mode,)
        survey.secure_boot = _has_secure_boot(domain)
        survey.can_boot_from_network = bool(_find(domain, "devices", "interface"))
        survey.identity = self.identify(bmc)
        survey.power = self.power_state(bmc)

    def close(self) -> None:
        """Each run of virsh closes its own connection."""

    def _definition(self, bmc: Bmc) -> minidom.Element:
        # Without --security-info, defining the domain again would drop its console password.
        said = self._virsh(bmc, "dumpxml", "--inactive", "--security-info", "--domain", _domain_of(bmc))
        try:
            return minidom.parseString(said).getElementsByTagName("domain")[0]
        except (ExpatError, IndexError) as error:
            raise DrydockError(f"libvirt's definition of {_domain_of(bmc)} cannot be read: {error}") from error

    def _virsh(self, bmc: Bmc, *arguments: str) -> str:
        uri = required(bmc, "libvirt_uri")
        if not _URI.fullmatch(uri):
            raise DrydockError(
                "oob.libvirt_uri must look like qemu+ssh://user@host/system, "
                "with no parameters but socket, keyfile, pkipath, no_verify and no_tty"
            )
        try:
            ran = run_program(["virsh", "--quiet", "--connect", uri, *arguments], self._call_seconds)
        except OutOfTimeError as error:
            raise TransientError(f"libvirt at {uri}: {error}") from error
        if ran.returncode == 0:
            return ran.stdout
        said = "; ".join(line.removeprefix("error: ") for line in ran.stderr.splitlines() if line)[:500]
        fault = DrydockError if any(words in said for words in _LASTING_FAULTS) else TransientError
        raise fault(f"libvirt at {uri}: {said}")


def _domain_of(bmc: Bmc) -> str:
    name = machine_name_of(bmc)
    if re.fullmatch(r"\s*[+-]?\d+\s*", name):
        # virsh would read the name as a domain id, which may belong to any running domain.
        raise DrydockError(f"the domain's name {name!r} is a number: give its UUID as oob.system_id")
    return name


def _find(element: minidom.Element, *path: str) -> list[minidom.Element]:
    found = [element]
    for tag in path:
        children = (child for parent in found for child in parent.childNodes)
        found = [child for child in children if isinstance(child, minidom.Element) and child.tagName == tag]
    return found


def _text(elements: list[minidom.Element]) -> str | None:
    return next((child.nodeValue for element in elements for child in element.childNodes), None)


def _firmware(domain: minidom.Element) -> BootMode:
    is_chosen = any(system.getAttribute("firmware") == "efi" for system in _find(domain, "os"))
    is_loaded = any(loader.getAttribute("type") == "pflash" for loader in _find(domain, "os", "loader"))
    return "uefi" if is_chosen or is_loaded else "bios"


def _has_secure_boot(domain: minidom.Element) -> bool | None:
    """Secure Boot is enforced once keys are enrolled. libvirt knows of that only if it chose the firmware."""
    if _firmware(domain) == "bios":
        return False
    features = _find(domain, "os", "firmware", "feature")
    enabled = {feature.getAttribute("name"): feature.getAttribute("enabled") == "yes" for feature in features}
    return False if enabled.get("secure-boot") is False else enabled.get("enrolled-keys")


def _boot_rank(device: minidom.Element) -> float:
    return next((int(boot.getAttribute("order")) for boot in _find(device, "boot")), float("inf"))


def _set_boot_order(domain: minidom.Element, devices: list[minidom.Element]) -> None:
    """Set the order on each device, since `<os><boot>` reaches only the first NIC. The two forms cannot be mixed."""
    attached = [child for parent in _find(domain, "devices") for child in parent.childNodes]
    for parent in [*_find(domain, "os"), *(child for child in attached if isinstance(child, minidom.Element))]:
        for boot in _find(parent, "boot"):
            parent.removeChild(boot)
    for rank, device in enumerate(devices, 1):
        device.appendChild(boot := minidom.Document().createElement("boot"))
        boot.setAttribute("order", str(rank))
