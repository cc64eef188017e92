"""A GPU server with OpenBMC."""

from drydock.objects.machines import Inventory
from drydock.sim.board import ENABLED, MODE, TARGET, Board
from drydock.sim.messages import Document, RefusalError, Reply, Request
from drydock.sim.vendors.vendor import Drive, Manager, RealVendor, allowed


class OpenBmc(RealVendor):
    name = "openbmc"
    # The host in the mockup of a GB200 has no maker and no serial. It has a baseboard beside it, a Settings resource
    # that holds the override, no boot mode, and resets that only an ActionInfo lists.
    manufacturer = None
    model = "GPU compute tray"
    service_vendor = "OpenBMC"
    manager = Manager("BMC_0", "OpenBmc", "2.16.0-dev")
    system_id = "System_0"
    baseboard_id = "HGX_Baseboard_0"
    settings_id = "Settings"
    boots_by_settings = True
    lists_resets_inline = False
    reset_types = ("ForceOff", "PowerCycle", "GracefulShutdown", "On", "ForceOn", "GracefulRestart", "ForceRestart")
    boot_targets = ("None", "Pxe", "Hdd", "Cd", "BiosSetup", "Usb")
    drives = (Drive("USB2", ("CD", "USBStick")), Drive("USB1", ("CD", "USBStick")))
    # The power passes through PoweringOn and PoweringOff (canonical/maas, commit e29ec9526).
    lag_seconds = 0.3
    reports_changing = True

    def identifiers(self, hardware: Inventory) -> Document:
        return {"UUID": hardware.uuid}

    def boot_members(self, board: Board, in_settings: bool) -> Document:
        members = {key: board.override[key] for key in (TARGET, ENABLED)}
        durations = {} if in_settings else allowed(BootSourceOverrideEnabled=self.boot_durations)
        return members | allowed(BootSourceOverrideTarget=self.boot_targets) | durations

    def system_members(self, board: Board) -> Document:
        state = "PCIResourceConfigStarted" if board.in_self_test else "OSRunning" if board.is_on else "None"
        return {"BootProgress": {"LastState": state}}

    def intercept(self, request: Request, board: Board) -> Reply | None:
        # bmcweb fails a whole resource when one daemon behind it does (github.com/openbmc/bmcweb/issues/77 and 98).
        if request.path.startswith(f"{self.system_path}/EthernetInterfaces"):
            raise RefusalError(500, "InternalError", "An internal service did not answer.")
        return None

    def take_boot(self, board: Board, boot: dict[str, str]) -> None:
        if MODE in boot:
            raise RefusalError(400, "PropertyUnknown", f"{MODE} is not a property of this resource.", MODE)
        super().take_boot(board, boot)
