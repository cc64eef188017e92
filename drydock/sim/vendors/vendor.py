"""What a maker can do differently. The defaults are the plain machine, which follows the standard."""

import math
from dataclasses import dataclass
from enum import Enum, auto
from typing import Literal

from drydock.objects.machines import Inventory, Nic
from drydock.sim.board import MODE, Board
from drydock.sim.kernel_disks import attach
from drydock.sim.messages import ROOT, Document, RefusalError, Reply, Request, present

CD = ("CD", "DVD")
ANY_MEDIUM = (*CD, "Floppy", "USBStick")


class Source(Enum):
    """Where firmware looks for something to boot."""

    BOOT_ORDER = auto()
    """The disk if it holds a system, and otherwise the network."""
    NETWORK = auto()
    VIRTUAL_CD = auto()


class StallError(Exception):
    """The firmware stops, with this message on its screen, until the power is cut."""


@dataclass(frozen=True, slots=True)
class SessionRules:
    limit: int | None = None
    idle_seconds: float = math.inf
    full_message_id: str = "SessionLimitExceeded"
    crowded_seconds: float = 0.0
    """For how long after the first login other clients hold every session."""
    lockout_tries: int | None = None
    lockout_seconds: float = 30.0
    """How long a lockout lasts, and how long a failed login is remembered."""


@dataclass(frozen=True, slots=True)
class Manager:
    id: str
    model: str
    firmware: str


@dataclass(frozen=True, slots=True)
class Drive:
    """A virtual drive."""

    id: str
    media_types: tuple[str, ...] = CD
    loaded_by: Literal["action", "patch", "console"] = "action"


class Vendor:
    """The behaviour of one machine and its BMC. Each machine has an instance of its own."""

    name = "plain"
    manufacturer: str | None = "Drydock simulator"
    model: str | None = None
    bios_version: str | None = None
    service_vendor: str | None = None
    manager: Manager | None = None
    system_id = "1"
    baseboard_id: str | None = None
    """A second System, which is no host."""
    settings_id: str | None = None
    """The System's Settings resource."""
    boots_by_settings = False
    """Whether the boot override is written to the Settings resource, and not to the System."""
    etags: Literal["strong", "weak"] | None = None
    sessions = SessionRules()
    reset_types: tuple[str, ...] = ("On", "ForceOff", "GracefulShutdown", "ForceRestart")
    lists_resets_inline = True
    lag_seconds = 0.0
    reports_changing = False
    boot_targets: tuple[str, ...] = ("None", "Pxe", "Hdd")
    boot_durations: tuple[str, ...] = ("Disabled", "Once", "Continuous")
    cd_target: str | None = "Cd"
    """The override that boots the virtual CD."""
    drives: tuple[Drive, ...] = ()
    drives_under_system = False
    inserts_by_task = False
    usb_nic_mac: str | None = None
    """The host's end of the USB link to its BMC, which has this MAC on every machine of the model."""
    renames_disks = False
    has_second_path = False
    """Whether the kernel sees one of the disks through two controllers."""

    @property
    def system_path(self) -> str:
        return f"{ROOT}/Systems/{self.system_id}"

    @property
    def manager_path(self) -> str | None:
        return f"{ROOT}/Managers/{self.manager.id}" if self.manager else None

    def build(self, hardware: Inventory) -> Inventory:
        """Return the machine as this maker would ship it, seen from its own kernel."""
        return hardware

    def identifiers(self, hardware: Inventory) -> Document:
        """Return the members of the System that say which machine it is."""
        return {"UUID": hardware.uuid, "SerialNumber": hardware.serial}

    def nics(self, hardware: Inventory) -> dict[str, Document]:
        """Return the System's EthernetInterfaces, by Id."""
        macs = (nic.mac for nic in hardware.nics if nic.mac != self.usb_nic_mac)
        return {self.nic_id(number): {"MACAddress": mac.upper()} for number, mac in enumerate(macs, 1)}

    def nic_id(self, number: int) -> str:
        return str(number)

    def boot_modes(self, board: Board) -> tuple[str, ...]:
        return ("Legacy", "UEFI")

    def boot_members(self, board: Board, in_settings: bool) -> Document:
        """Return `Boot` as the System shows it, or as its Settings resource does."""
        return board.override | allowed(
            BootSourceOverrideTarget=self.boot_targets,
            BootSourceOverrideEnabled=self.boot_durations,
            BootSourceOverrideMode=self.boot_modes(board),
        )

    def system_members(self, board: Board) -> Document:
        return {}

    def manager_members(self) -> Document:
        return {}

    def drive_members(self, board: Board, drive: Drive, standard: Document) -> Document:
        return standard

    def error_body(self, refusal: RefusalError) -> Document:
        return {"error": {"code": refusal.message_id, "message": "The request was refused."}}

    def intercept(self, request: Request, board: Board) -> Reply | None:
        """Answer or refuse an authenticated request before the standard resources see it."""
        return None

    def check_reset(self, board: Board, reset_type: str) -> None:
        """Raise a refusal if this reset is not taken now."""

    def take_boot(self, board: Board, boot: dict[str, str]) -> None:
        """Carry out a valid change of the boot override, or raise a refusal."""
        board.override |= boot

    def check_insert(self, body: Document) -> None:
        """Raise a refusal if a request to load a drive is not in the form that this BMC wants."""

    def self_tests(self) -> int:
        """Return how many times the machine runs its self-test at this power-on."""
        return 1

    def choose_source(self, board: Board) -> Source:
        """Use up a one-time override, as firmware does when it starts. May raise `StallError`."""
        target = board.take_override()
        if target == "Pxe":
            return Source.NETWORK
        return Source.VIRTUAL_CD if target and target == self.cd_target else Source.BOOT_ORDER

    def boot_mode(self, board: Board) -> str:
        """Return the mode in which the machine starts."""
        return board.override[MODE]

    def check_loader(self, board: Board, installed_in: str) -> None:
        """Raise `StallError` unless the firmware can start a system that was installed in that mode."""


class RealVendor(Vendor):
    """What all real machines have in common."""

    # Linux has probed SCSI disks in parallel since 5.3 (github.com/rear/rear/issues/2254), and numbers SCSI hosts in
    # the order in which their drivers load (github.com/miskcoo/ugreen_leds_controller/issues/14).
    renames_disks = True
    # Sessions that nobody closes fill the table until they time out (github.com/quadsproject/badfish/issues/447).
    sessions = SessionRules(limit=16, idle_seconds=60)

    def build(self, hardware: Inventory) -> Inventory:
        usb = [Nic(name=f"enx{mac.replace(':', '')}", mac=mac)] if (mac := self.usb_nic_mac) else []
        parts = {"nics": (*hardware.nics, *usb), "disks": attach(hardware.disks)}
        return hardware.model_copy(update={"vendor": self.manufacturer, "product": self.model, **parts})

    def error_body(self, refusal: RefusalError) -> Document:
        """The cause is in the extended information alone (github.com/stmcginnis/gofish/issues/75)."""
        related = present(RelatedProperties=[f"#/{name}" for name in refusal.names] or None)
        general = {"code": "Base.1.8.GeneralError", "message": "See ExtendedInfo for the cause."}
        return {"error": general | {"@Message.ExtendedInfo": [refusal.message | related]}}

    def check_loader(self, board: Board, installed_in: str) -> None:
        if installed_in != self.boot_mode(board):
            raise StallError(f"No {self.boot_mode(board)} boot device was found")


def allowed(**values: tuple[str, ...]) -> Document:
    return {f"{key}@Redfish.AllowableValues": list(choices) for key, choices in values.items()}


def changes_nothing(board: Board, reset_type: str) -> bool:
    """Whether the machine is already in the state that a reset asks for."""
    return reset_type in (("On", "ForceOn") if board.is_on else ("ForceOff", "GracefulShutdown"))
