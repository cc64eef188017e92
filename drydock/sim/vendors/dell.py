"""A PowerEdge with iDRAC 9."""

import re

from drydock.objects.machines import Inventory
from drydock.sim.board import MODE, Board
from drydock.sim.messages import Document, RefusalError, Reply, Request
from drydock.sim.vendors.vendor import (
    CD,
    Drive,
    Manager,
    RealVendor,
    SessionRules,
    Source,
    allowed,
    changes_nothing,
)

_SETTLE_SECONDS = 0.5
_IMPORT = "Actions/Oem/EID_674_Manager.ImportSystemConfiguration"
_ATTRIBUTE = re.compile(r'<Attribute Name="ServerBoot\.1#(\w+)">([^<]*)</Attribute>')


class Dell(RealVendor):
    name = "dell"
    manufacturer = "Dell Inc."
    model = "PowerEdge R640"
    bios_version = "2.15.1"
    service_vendor = "Dell"
    manager = Manager("iDRAC.Embedded.1", "14G Monolithic", "5.10.50.00")
    system_id = "System.Embedded.1"
    # Eight sessions, which monitoring tools often use up (github.com/bb-Ricardo/check_redfish/pull/198). A further
    # login draws a 503 (github.com/stmcginnis/gofish/issues/75).
    sessions = SessionRules(limit=8, idle_seconds=60, full_message_id="IDRAC.2.8.RAC0218", crowded_seconds=1)
    # This generation has no GracefulRestart (github.com/quadsproject/quads/issues/311).
    reset_types = ("On", "ForceOff", "ForceRestart", "GracefulShutdown", "PushPowerButton", "Nmi")
    boot_targets = ("None", "Pxe", "Cd", "Hdd", "BiosSetup")
    # Cd means the physical drive, except with firmware 6 and 7 (ironic/drivers/modules/drac/boot.py and
    # redfish/boot.py). The virtual one is chosen by importing a configuration.
    cd_target = None
    drives = (Drive("RemovableDisk", ("USBStick",)), Drive("CD", CD))

    def __init__(self) -> None:
        self.has_bios_job = False
        self._server_boot = {"FirstBootDevice": "Normal", "BootOnce": "Enabled"}

    def build(self, hardware: Inventory) -> Inventory:
        return super().build(hardware).model_copy(update={"serial": (hardware.serial or "")[-7:]})

    def identifiers(self, hardware: Inventory) -> Document:
        """The service tag, which the host calls its serial, is in SKU. SerialNumber is the board's (the mockup)."""
        board_serial = f"CN{(hardware.uuid or '')[-12:].upper()}"
        return {"UUID": hardware.uuid, "SKU": hardware.serial, "SerialNumber": board_serial}

    def nic_id(self, number: int) -> str:
        return f"NIC.Integrated.1-{number}-1"

    def boot_members(self, board: Board, in_settings: bool) -> Document:
        return board.override | allowed(BootSourceOverrideTarget=self.boot_targets)

    def manager_members(self) -> Document:
        action = {"target": f"{self.manager_path}/{_IMPORT}"}
        return {"Actions": {"Oem": {"#OemManager.v1_4_0.OemManager#OemManager.ImportSystemConfiguration": action}}}

    def intercept(self, request: Request, board: Board) -> Reply | None:
        """Import a configuration, as sushy/oem/dell/resources/manager/manager.py does, with the refusals it expects."""
        if (request.method, request.path) != ("POST", f"{self.manager_path}/{_IMPORT}"):
            return None
        buffer = request.member("ImportBuffer")
        if not isinstance(buffer, str) or not request.member("ShareParameters"):
            raise RefusalError(400, "ActionParameterMissing", "ImportBuffer and ShareParameters are required.")
        if self.has_bios_job:
            raise RefusalError(400, "IDRAC.2.8.LC068", "Another configuration is waiting for a restart.")
        if board.tasks.is_busy_with(_IMPORT):
            raise RefusalError(503, "IDRAC.2.8.RAC0679", "Another import is running.")
        return board.tasks.start(_IMPORT, lambda: self._import(buffer))

    def _import(self, buffer: str) -> None:
        # The same source warns that white space between the elements fails the job.
        if re.search(r">\s+<", buffer) or not (attributes := _ATTRIBUTE.findall(buffer)):
            raise RefusalError(400, "IDRAC.2.8.SYS047", "The configuration could not be read.")
        self._server_boot |= attributes

    def check_reset(self, board: Board, reset_type: str) -> None:
        # Ironic's notes catch-redfish-409 and redfish-power-on-conflict-retry.
        if changes_nothing(board, reset_type):
            raise RefusalError(409, "ResourceInUse", "The server is already in that power state.")
        if reset_type == "On" and board.seconds_off < _SETTLE_SECONDS:
            raise RefusalError(409, "ActionParameterValueConflict", "The server is still powering off.")

    def take_boot(self, board: Board, boot: dict[str, str]) -> None:
        """Any mode queues a BIOS job, even the present one (github.com/ironcore-dev/metal-operator/issues/81).

        Until that has run, another is refused (github.com/dell/iDRAC-Redfish-Scripting/issues/249).
        """
        if MODE in boot and self.has_bios_job:
            raise RefusalError(400, "IDRAC.2.8.SYS011", "Pending configuration values are already committed.")
        self.has_bios_job |= MODE in boot
        super().take_boot(board, boot)

    def self_tests(self) -> int:
        had_job, self.has_bios_job = self.has_bios_job, False
        return 2 if had_job else 1

    def choose_source(self, board: Board) -> Source:
        source = super().choose_source(board)
        if self._server_boot["FirstBootDevice"] != "VCD-DVD":
            return source
        if self._server_boot["BootOnce"] == "Enabled":
            self._server_boot["FirstBootDevice"] = "Normal"
        return Source.VIRTUAL_CD
