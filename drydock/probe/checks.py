"""Holds one machine's survey against its node. A check says nothing of what the survey could not learn."""

from collections.abc import Iterator
from contextlib import suppress

from drydock.drivers.oob.settings import flag
from drydock.drivers.oob.survey import Survey
from drydock.objects.errors import DrydockError
from drydock.objects.findings import Finding, Level, errors_in
from drydock.objects.hardware.reading import SecureBoot, Severity
from drydock.objects.machines import PowerState
from drydock.objects.site import Node

_BOOTS_OUR_RAMDISK = "netboot"
_SIGNERS_OF_SHIM = ("Microsoft Corporation UEFI CA 2011", "Microsoft UEFI CA 2023")


def check(node: Node, survey: Survey, node_driver: str) -> Iterator[Finding]:
    yield from _identity(node, survey)
    yield from _boot_mode(node, survey)
    yield from _boot_device(node, survey, node_driver)
    yield from _secure_boot(node, survey, node_driver)
    yield from _power(survey)
    yield from _hardware(survey)


def _identity(node: Node, survey: Survey) -> Iterator[Finding]:
    if survey.identity is None:
        if not errors_in(survey.findings):
            yield Finding("identity", Level.ERROR, "the driver did not identify the machine", remedy="Report this bug.")
    elif not survey.identity.keys and not node.boot_mac:
        # A booted machine can still be known by the address of its BMC, if it has that to itself.
        can_ask_in_band = node.bmc.address and node.bmc.type != "manual" and "system_id" not in node.bmc.settings
        level = Level.WARNING if can_ask_in_band else Level.ERROR
        message = "the BMC reports no UUID, serial or MAC to know the machine by when it boots"
        yield Finding(
            "identity", level, message, remedy="Set metadata.boot_mac to the MAC of the NIC that it boots from."
        )


def _boot_mode(node: Node, survey: Survey) -> Iterator[Finding]:
    wanted, profile = node.hardware.boot_mode, f"hardware profile {node.hardware_profile}"
    if wanted is None:
        if survey.is_logged_in and survey.boot_mode is None and not errors_in(survey.findings):
            message = f"neither the BMC nor {profile} says whether the machine boots by BIOS or by UEFI"
            yield Finding("boot_mode", Level.WARNING, message, remedy="Set the profile's boot_mode.")
        return
    remedy = f"Set the machine's firmware to boot in {wanted} mode, or change the profile's boot_mode."
    if survey.boot_modes and wanted not in survey.boot_modes:
        message = f"{profile} has boot_mode {wanted}, but the machine offers only {', '.join(survey.boot_modes)}"
        yield Finding("boot_mode", Level.ERROR, message, remedy=remedy)
    elif survey.boot_mode not in (None, wanted):
        message = (
            f"{profile} has boot_mode {wanted}, but the BMC reports {survey.boot_mode}. "
            f"Drydock will ask for {wanted}, and not every BMC obeys"
        )
        yield Finding("boot_mode", Level.WARNING, message, remedy=remedy)


def _boot_device(node: Node, survey: Survey, node_driver: str) -> Iterator[Finding]:
    try:
        boots_from_cd = node_driver == _BOOTS_OUR_RAMDISK and flag(node.bmc, "virtual_media", False)
    except DrydockError as error:
        yield Finding("virtual_media", Level.ERROR, str(error), remedy="Correct the design.")
        return
    if boots_from_cd:
        if survey.has_virtual_cd is False:
            message = "oob.virtual_media is true, but Drydock finds no virtual CD that it can boot the machine from"
            remedy = "Enable virtual media on the BMC, which may need a licence, or remove the key and boot by PXE."
            yield Finding("virtual_media", Level.ERROR, message, remedy=remedy)
        elif survey.has_virtual_cd is None and _is_noted(survey, "virtual_media"):
            message = "oob.virtual_media is true, but the machine's virtual drives could not be read"
            yield Finding(
                "virtual_media", Level.ERROR, message, remedy="Probe again, or remove the key and boot by PXE."
            )
    elif survey.can_boot_from_network is False:
        remedy = "Enable PXE on a NIC in the firmware's setup"
        remedy += ", or set oob.virtual_media: true." if survey.has_virtual_cd else "."
        yield Finding("boot_device", Level.ERROR, "the BMC offers no boot from the network", remedy=remedy)


def _secure_boot(node: Node, survey: Survey, node_driver: str) -> Iterator[Finding]:
    if node_driver != _BOOTS_OUR_RAMDISK:
        return
    was_asked = survey.is_logged_in and not errors_in(survey.findings)
    if survey.secure_boot or node.hardware.secure_boot:
        # A plan turns it off before the installer boots, and any other task meets it as it is.
        level = Level.WARNING if node.hardware.secure_boot is False else Level.ERROR
        yield from (Finding("secure_boot", level, what, remedy=how) for what, how in _against_shim(node, survey))
    elif (
        survey.secure_boot is None and survey.boot_mode != "bios" and was_asked and not _is_noted(survey, "secure_boot")
    ):
        message = "the BMC does not say whether Secure Boot is on"
        yield Finding("secure_boot", Level.INFO, message, remedy="If it is, set [netboot] signed_boot.")


def _against_shim(node: Node, survey: Survey) -> Iterator[tuple[str, str]]:
    """Yield what would keep the machine from booting the signed ramdisk, each with its remedy."""
    state = (survey.hardware and survey.hardware.secure_boot) or SecureBoot()
    if state.mode != "SetupMode" and state.trusts_one_of(_SIGNERS_OF_SHIM) is False:
        yield (
            f"Secure Boot trusts neither {' nor '.join(_SIGNERS_OF_SHIM)}, which sign the netboot driver's shim",
            "Allow the third-party UEFI CA in the firmware's setup, or turn Secure Boot off.",
        )
    with suppress(DrydockError):  # Another finding reports a bad setting.
        has_mac = node.boot_mac or survey.identity is None or survey.identity.macs
        if survey.secure_boot and not has_mac and not flag(node.bmc, "virtual_media", False):
            yield (
                "Secure Boot is on, so the machine gets its loaders by MAC, and the BMC reports none",
                "Set metadata.boot_mac, or oob.virtual_media: true.",
            )


def _power(survey: Survey) -> Iterator[Finding]:
    if survey.power is PowerState.ON:
        message = "the machine is on. Unless Drydock installed it, a task will leave it alone"
        remedy = "To install it, power it off or pass --approve-wipes. To keep its system, run `drydock node adopt`."
        yield Finding("power", Level.INFO, message, remedy=remedy)


def _hardware(survey: Survey) -> Iterator[Finding]:
    """A sick machine may well be installed, so these are warnings."""
    if (hardware := survey.hardware) is None:
        return
    if hardware.health and hardware.health.status is not Severity.OK:
        remedy = "Repair it before you install it. With --json, `log` has the BMC's latest entries."
        yield Finding(
            "health", Level.WARNING, f"the BMC rates the machine's health as {hardware.health}", remedy=remedy
        )
    for part, why in hardware.faults.items():
        if not _is_noted(survey, part):
            remedy = "An install does not need it. Probe again later, or with a longer --timeout."
            yield Finding("hardware", Level.INFO, f"{part.noun} could not be read: {why}", remedy=remedy)


def _is_noted(survey: Survey, code: str) -> bool:
    return any(finding.code == code for finding in survey.findings)
