"""A Supermicro X12."""

from dataclasses import replace

from drydock.objects.machines import Inventory
from drydock.sim.board import ENABLED, MODE, TARGET, Board
from drydock.sim.messages import Document, RefusalError
from drydock.sim.vendors.vendor import ANY_MEDIUM, Drive, Manager, RealVendor, Source, StallError, allowed


class Supermicro(RealVendor):
    name = "supermicro"
    manufacturer = "Supermicro"
    model = "SYS-120U-TNR"
    bios_version = "1.4b"
    # The mockup names no vendor in its root, has strong ETags, and lists its resets only in an ActionInfo. Three wrong
    # passwords lock its account.
    manager = Manager("1", "ASPEED", "01.02.04")
    etags = "strong"
    lists_resets_inline = False
    sessions = replace(RealVendor.sessions, lockout_tries=3)
    reset_types = ("On", "ForceOff", "GracefulShutdown", "GracefulRestart", "ForceRestart", "Nmi", "ForceOn")
    # A BMC may report the old power state for a while (canonical/maas, commit 2d50a52aa).
    lag_seconds = 0.3
    # Both are offered, and only UsbCd is the virtual drive (sushy's note change-bootdev-smc).
    boot_targets = ("None", "Pxe", "Cd", "Usb", "Hdd", "BiosSetup", "UsbCd")
    cd_target = "UsbCd"
    drives = (Drive("VirtualMedia1", ANY_MEDIUM), Drive("VirtualMedia2", ANY_MEDIUM))
    # An insert may be a task, which can fail later (github.com/ansible-collections/community.general/issues/8279).
    inserts_by_task = True
    # One MAC on every host (github.com/openshift/ironic-agent-image/pull/195).
    usb_nic_mac = "0a:00:00:00:0b:02"

    def build(self, hardware: Inventory) -> Inventory:
        """The UUID is zeros and a MAC, and a field that nobody filled in, here the serial, says 0123456789.

        See github.com/Solvik/netbox-agent/issues/46.
        """
        uuid = f"00000000-0000-0000-0000-{(hardware.uuid or '')[-12:]}"
        return super().build(hardware).model_copy(update={"uuid": uuid, "serial": "0123456789"})

    def nics(self, hardware: Inventory) -> dict[str, Document]:
        """The link to the BMC is among the host's NICs (the mockup)."""
        usb = {"Name": "Manager Ethernet Interface", "MACAddress": (self.usb_nic_mac or "").upper()}
        return super().nics(hardware) | {"ToManager": usb}

    def boot_members(self, board: Board, in_settings: bool) -> Document:
        """It shows Pxe while there is no override (the mockup)."""
        stale = {TARGET: "Pxe"} if board.override[ENABLED] == "Disabled" else {}
        return board.override | stale | allowed(BootSourceOverrideTarget=self.boot_targets)

    def drive_members(self, board: Board, drive: Drive, standard: Document) -> Document:
        """An empty drive offers no eject (the mockup), and still shows the name of its last image.

        See github.com/ansible-collections/community.general/issues/6969.
        """
        if drive.id in board.images:
            return standard
        last = board.ejected.get(drive.id)
        actions = {name: action for name, action in standard["Actions"].items() if "Eject" not in name}
        return standard | {"Actions": actions, "Image": last, "ImageName": last and last.rpartition("/")[2]}

    def check_insert(self, body: Document) -> None:
        # github.com/ansible-collections/community.general/pull/4839.
        for name in sorted(body.keys() & {"Inserted", "WriteProtected"}):
            raise RefusalError(400, "PropertyUnknown", f"{name} is not a property of this action.", name)

    def take_boot(self, board: Board, boot: dict[str, str]) -> None:
        """What a request leaves out goes back to its default.

        See github.com/DMTF/Redfishtool/pull/106 for the mode, and storyboard.openstack.org story 2008547 for the other.
        """
        super().take_boot(board, {MODE: "Legacy", ENABLED: "Once"} | boot)

    def choose_source(self, board: Board) -> Source:
        """An override in the wrong mode finds no device (storyboard.openstack.org story 2008252)."""
        mode, is_overridden = board.override[MODE], board.override[ENABLED] != "Disabled"
        source = super().choose_source(board)
        if is_overridden and mode != board.setup_mode:
            raise StallError(f"No {mode} boot device was found")
        return source

    def boot_mode(self, board: Board) -> str:
        return board.setup_mode
