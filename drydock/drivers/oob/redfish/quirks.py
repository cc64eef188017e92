"""Where BMCs depart from the Redfish standard or from each other, each with its reason and source.

"Ironic" is opendev.org/openstack/ironic, with paths under ironic/drivers/modules, and "sushy" is its Redfish library.
A list of forms is in the order in which they are tried.
"""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit
from xml.sax.saxutils import quoteattr

from drydock.objects.machines import PowerState

Body = Mapping[str, Any]


@dataclass(frozen=True, slots=True)
class Vendor:
    """The rules for one maker's BMCs that cannot be learnt by trying, since the wrong request is accepted."""

    name: str = ""
    pattern: str = ""
    """Matches what a System or a service root calls the maker."""
    needs_whole_boot_request: bool = False
    """Whether each override must name the target, the duration and the mode."""
    minds_needless_mode: bool = False
    """Whether naming the boot mode has a cost, even if it is the present one."""
    cd_targets: tuple[str, ...] = ("Cd", "UsbCd")
    serial_property: str = "SerialNumber"
    """The property of a System that holds the serial number which SMBIOS reports."""


# SerialNumber is the board's, and SKU the service tag. Naming a mode queues a BIOS job: Ironic redfish/management.py.
DELL = Vendor("Dell", r"\bdell\b", minds_needless_mode=True, serial_property="SKU")
_VENDORS = (
    DELL,
    # A mode that is left out is reset to Legacy: storyboard.openstack.org/#!/story/2008252 and 2008712.
    # The virtual drive is a USB device, and Cd is accepted but boots nothing: sushy resources/system/system.py.
    Vendor("Supermicro", r"super ?micro", needs_whole_boot_request=True, cd_targets=("UsbCd", "Cd")),
    # AMI's firmware, ASRock Rack's boards and some of Lenovo's need all three fields: Ironic redfish/management.py.
    Vendor("Lenovo", r"lenovo", needs_whole_boot_request=True),
    Vendor("AMI", r"\bami\b|american megatrends|asrock", needs_whole_boot_request=True),
)


def vendor_of(*names: str | None) -> Vendor:
    """Return the rules for the first of `names` that has any. A machine's maker need not be its BMC's."""
    matches = (vendor for name in names for vendor in _VENDORS if re.search(vendor.pattern, name or "", re.I))
    return next(matches, Vendor())


# An iLO 4 writes MessageID: github.com/goldyfruit/ansible-ilo/issues/1.
MESSAGE_ID_KEYS = ("MessageId", "MessageID")

# A BMC's web server answers 502 or 504 while the service behind it starts. An iDRAC 10 answers 409 to a power-on
# just after a power-off: Ironic's release note redfish-power-on-conflict-retry.
BUSY_STATUSES = (409, 423, 502, 504)
# These may come with any status, often a 400.
BUSY_MESSAGES = re.compile(
    r"UnableToModifyDuringSystemPOST"  # iLO, in the self-test: Ironic's release note redfish-post-boot-retry.
    r"|InvalidOperationForSystemState|SYS518"  # iLO and iDRAC, just after a change: sushy connector.py.
    r"|RAC0679"  # iDRAC, while a job runs: sushy oem/dell/constants.py.
    r"|maximum number of (user )?sessions"  # iDRAC: github.com/quadsproject/badfish/issues/447.
    # The rest are in DMTF's Base registry.
    r"|SessionLimitExceeded|CreateLimitReachedForResource|ResourceInUse|ResourceInStandby"
    r"|ServiceTemporarilyUnavailable|ServiceShuttingDown",
    re.I,
)
# Complaints about what a request holds, in DMTF's Base registry and in the prose that sushy's virtual_media.py knows.
FORM_MESSAGES = re.compile(
    r"Property(Missing|Unknown|NotWritable|Value)|ActionParameter|ActionNotSupported|TransferProtocolType|TransferMethod"
)
# The standard lets a PATCH that was carried out only in part answer 200, with one of these beside what was left out.
PARTIAL_MESSAGES = re.compile(r"\.Property(Missing|Unknown|NotWritable|ValueNotInList)\b")
# A 409 with one of these is about the request itself. Those that name another resource or a state may pass.
CONFLICT_MESSAGES = re.compile(r"\.Property(Missing|Unknown|NotWritable|ValueNotInList|ValueConflict)\b")
PRECONDITION_MESSAGES = re.compile(r"Precondition|If-Match|\bETag", re.I)
CHANGE_REQUIRED = re.compile(r"PasswordChangeRequired")
# Refusals that no other form of the request would escape, and what helps.
REMEDIES = {
    re.compile(r"InsufficientPrivilege"): "Give oob.account a role on the BMC that allows this, such as Administrator",
    CHANGE_REQUIRED: "Give this password as oob.old_credential_file, a new one as the credential, "
    "and run `drydock node set-password`",
    re.compile(r"Licen[cs]e", re.I): "The BMC needs a licence for this. If it is for oob.virtual_media, PXE needs none",
}

# Lists may name the link between host and BMC, whose MAC is often the same on every machine of a model:
# openshift/ironic-agent-image#195 on GitHub.
LINK_TO_BMC = re.compile(r"to_?manager|manager ethernet|host (network )?interface|usb", re.I)

# PushPowerButton is left out: it toggles, so a repeat would undo it.
RESET_TYPES = {PowerState.ON: ("On", "ForceOn"), PowerState.OFF: ("ForceOff", "GracefulShutdown")}


def if_match_forms(etag: str | None) -> dict[str, str | None]:
    """Return the values to try for If-Match, by name.

    Some BMCs take a weak ETag only without its mark, and some refuse their own: sushy connector.py. AMI's want an
    asterisk: src/ami.rs of github.com/NVIDIA/libredfish.
    """
    own = {"as given": etag} if etag else {}
    strong = {"strong": etag.removeprefix("W/")} if etag and etag.startswith("W/") else {}
    return {**own, **strong, "none": None, "any": "*"}


def insert_forms(url: str, has_action: bool) -> list[Body]:
    """Return the bodies to try for InsertMedia, or for the PATCH that takes its place on a Lenovo or an iLO 4.

    All from sushy resources/manager/virtual_media.py: Supermicro's X11 refuses the flags, Lenovo's PATCH does nothing
    without them, Cisco needs the protocol, others the method too, and NVIDIA's DGX a login that it never uses.
    """
    flags = {"Inserted": True, "WriteProtected": True}
    protocol = {"TransferProtocolType": urlsplit(url).scheme.upper()}
    transfer = {**protocol, "TransferMethod": "Stream"}
    login = {"UserName": "none", "Password": "none"}
    everything = transfer | flags | login
    extras: list[Body] = (
        [{}, protocol, transfer, flags, protocol | flags, transfer | flags, login, protocol | login, everything]
        if has_action
        else [flags, {}]
    )
    return [{"Image": url, **extra} for extra in extras]


def eject_forms(has_action: bool) -> list[Body | None]:
    """iLO needs an empty object, where sushy's virtual_media.py sends others no body at all."""
    return [{}, None] if has_action else [{"Image": None, "Inserted": False}, {"Image": None}]


def drive_rank(path: str) -> int:
    """Lenovo keeps some drives for its own console, and they refuse. Its EXT drives are the ones meant for us."""
    return 0 if "/EXT" in path else 1


def idrac_boots_virtual_cd_as_cd(firmware: str) -> bool:
    """Only iDRAC 9 with firmware 6 or 7 does. To the others, Cd is the physical drive: Ironic redfish/boot.py."""
    return firmware.partition(".")[0].lstrip("0") in ("6", "7")


IDRAC_IMPORT_ACTION = "OemManager.ImportSystemConfiguration"


def idrac_virtual_cd_forms(manager_id: str) -> list[Body]:
    """Return the bodies for Dell's import action that have the virtual CD booted once.

    The attributes are from sushy oem/dell/resources/manager/manager.py, which also warns that white space between
    the elements fails the job. It sends the target as a list, where Dell's own examples for older firmware have text:
    github.com/dell/iDRAC-Redfish-Scripting/issues/90.
    """
    wanted = {"BootOnce": "Enabled", "FirstBootDevice": "VCD-DVD"}
    attributes = "".join(f'<Attribute Name="ServerBoot.1#{name}">{value}</Attribute>' for name, value in wanted.items())
    component = f"<Component FQDD={quoteattr(manager_id)}>{attributes}</Component>"
    profile = f"<SystemConfiguration>{component}</SystemConfiguration>"
    return [{"ShareParameters": {"Target": target}, "ImportBuffer": profile} for target in ("ALL", ["ALL"])]


# Dell's job for a boot setting rests in this state until the machine starts, so it must not be waited for:
# github.com/dell/iDRAC-Redfish-Scripting/issues/84.
JOB_AWAITS_BOOT = "Scheduled"
# An iDRAC may answer 404 for a task that it has only just announced: sushy oem/dell/asynchronous.py.
TASK_APPEARS_SECONDS = 5.0
