"""Decides, before the power is touched, whether a machine needs the signed loaders and would start them."""

from pathlib import Path
from typing import Any

from drydock.agent.secure_boot.loaders import describe
from drydock.drivers.hardware.reading import read_hardware
from drydock.drivers.node.netboot.boot_config import DNSMASQ_CONF
from drydock.drivers.node.netboot.images.store import SHIM, ImageStore
from drydock.drivers.node.netboot.loaders import UEFI_LOADER
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.secure_boot.tftp import FIRST_LOADER
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import Part, SecureBoot
from drydock.objects.identity import Identity
from drydock.objects.machines import NodeRecord
from drydock.objects.progress import Namespace

_KEYS = Namespace("netboot", was_flat=False)
SIGNED_PXE = _KEYS.key("signed_pxe", False)
"""Whether the machine is offered shim in place of iPXE."""
ENFORCED = _KEYS.key("secure_boot", False)
"""Whether its BMC said that Secure Boot is on, and the design leaves it so."""
_READ_SECONDS = 60


def choose_loaders(
    context: StepContext, oob: Oob, record: NodeRecord, settings: Settings, by_cd: bool
) -> dict[str, Any]:
    """Raise if Secure Boot would keep the ramdisk from starting. A machine that need not go by shim keeps iPXE."""
    hardware = context.node.hardware
    if hardware.boot_mode == "bios":
        return {}
    state = _read_state(context, oob)
    is_on, designed = state.will_enforce, hardware.secure_boot
    # A plan may be about to turn it off, which some BMCs show only after the next boot.
    is_enforced = designed is not False and bool(designed or settings.signed_boot if is_on is None else is_on)
    progress, macs = ENFORCED.to(is_enforced and bool(is_on)), macs_of(record)
    if by_cd:
        fault = _fault_of_shim(settings, state) if is_enforced else None
    else:
        # A site that signs its own iPXE has no use for shim.
        is_ipxe_enough = not (is_on or is_enforced) or _authorities(settings.boot_dir / "tftp" / UEFI_LOADER)
        if is_ipxe_enough and not settings.signed_boot:
            return progress
        fault = _fault_of_shim(settings, state if is_on else SecureBoot()) or _fault_of_pxe(settings, macs)
        progress |= SIGNED_PXE.to(not fault)
        is_enforced |= settings.signed_boot
    if fault and is_enforced:
        raise DrydockError(f"the machine needs signed loaders for Secure Boot, and {fault}")
    return progress


def macs_of(record: NodeRecord) -> list[str]:
    """Return each MAC that the machine may boot from, less those that other machines have too."""
    known = Identity.of(macs=[record.boot_mac, *record.reported.macs, *record.inspected.macs]).macs
    return [mac for mac in known if not Identity.of(macs=[mac]).keys & record.shared_identifiers]


def _read_state(context: StepContext, oob: Oob) -> SecureBoot:
    """A BMC that is slow to say costs the step half of its time at most, and does not fail it."""
    try:
        with time_limit(min(seconds_left() / 2, _READ_SECONDS)):
            return read_hardware(context, oob, frozenset({Part.SECURE_BOOT})).secure_boot or SecureBoot()
    except DrydockError:
        seconds_left()  # Raises if it is the step itself that was stopped.
        return SecureBoot()


def _fault_of_shim(settings: Settings, state: SecureBoot) -> str | None:
    if not ImageStore(settings.image_dir).has_signed_loaders():
        return "the ramdisk has none: rebuild it with `drydock image build --only ramdisk`"
    if state.trusts_one_of(signers := _authorities(settings.image_dir / SHIM)) is False:
        return (
            f"its firmware does not trust {' or '.join(signers) or 'whoever'}, which signed the ramdisk's shim. "
            "Allow the third-party UEFI CA in the firmware's setup, or turn Secure Boot off"
        )
    return None


def _fault_of_pxe(settings: Settings, macs: list[str]) -> str | None:
    if not macs:
        return "they go by MAC, of which its BMC reports none: set metadata.boot_mac, or oob.virtual_media"
    # There is no such file where another server gives out the loaders' names.
    conf = settings.boot_dir / DNSMASQ_CONF
    if conf.exists() and FIRST_LOADER not in conf.read_text():
        return "dnsmasq's configuration is from a release that had none: run prepare_site"
    return None


def _authorities(loader: Path) -> list[str]:
    try:
        return describe(loader.read_bytes())["authorities"]
    except (OSError, ValueError):
        return []
