"""A ThinkSystem with an XClarity Controller."""

from drydock.objects.machines import Inventory
from drydock.sim.board import ENABLED, TARGET, Board
from drydock.sim.messages import Document, RefusalError
from drydock.sim.vendors.vendor import ANY_MEDIUM, Drive, Manager, RealVendor, Source, StallError, allowed


class Lenovo(RealVendor):
    name = "lenovo"
    manufacturer = "Lenovo"
    model = "ThinkSystem SR630 V2"
    bios_version = "AFE120G"
    service_vendor = "Lenovo"
    manager = Manager("1", "Lenovo XClarity Controller", "AFBT36Q 3.10 2023-09-12")
    # The mockup has strong ETags, no lasting override, and a Settings resource that holds only the boot order.
    etags = "strong"
    boot_durations = ("Once", "Disabled")
    settings_id = "Pending"
    reset_types = ("On", "Nmi", "GracefulShutdown", "GracefulRestart", "ForceOn", "ForceOff", "ForceRestart")
    boot_targets = ("None", "Pxe", "Cd", "Usb", "Hdd", "BiosSetup")
    # No drive has actions (the mockup). The EXT drives take a PATCH (sushy's note fix-virtual-media-fallback), and the
    # others belong to the remote console.
    drives = (
        Drive("Remote1", ANY_MEDIUM, "console"),
        Drive("EXT1", ANY_MEDIUM, "patch"),
        Drive("EXT2", ANY_MEDIUM, "patch"),
    )
    drives_under_system = True
    # One MAC on every host (github.com/openshift/ironic-agent-image/pull/195).
    usb_nic_mac = "0a:00:00:00:0b:01"

    def nics(self, hardware: Inventory) -> dict[str, Document]:
        """The link to the BMC is listed first among the host's NICs (the mockup)."""
        usb = {"Name": "Host Ethernet Interface", "MACAddress": self.usb_nic_mac}
        return {"ToManager": usb} | super().nics(hardware)

    def nic_id(self, number: int) -> str:
        return f"NIC{number}"

    def boot_members(self, board: Board, in_settings: bool) -> Document:
        if in_settings:
            return {"BootOrder": ["Boot0001", "Boot0002"]}
        choices = allowed(BootSourceOverrideTarget=self.boot_targets, BootSourceOverrideEnabled=self.boot_durations)
        return board.override | choices

    def check_insert(self, body: Document) -> None:
        # Nothing is attached without Inserted (insert_media in sushy/resources/manager/virtual_media.py).
        if body.get("Inserted") is not True:
            raise RefusalError(400, "PropertyMissing", "Inserted is required.", "Inserted")

    def choose_source(self, board: Board) -> Source:
        """A new UEFI boot entry and an override to the disk together make it wait for a person.

        See bugs.launchpad.net/ironic/+bug/2053064.
        """
        asks_for_disk = board.override[ENABLED] != "Disabled" and board.override[TARGET] == "Hdd"
        source = super().choose_source(board)
        if asks_for_disk and board.has_new_boot_entry:
            raise StallError("Boot Option Restoration")
        return source
