"""A ProLiant with iLO 5."""

from drydock.objects.machines import Inventory
from drydock.sim.board import MODE, Board
from drydock.sim.messages import Document, RefusalError, Reply, Request
from drydock.sim.vendors.vendor import CD, Drive, Manager, RealVendor, allowed, changes_nothing

_SETTLE_SECONDS = 0.5


class Hpe(RealVendor):
    name = "hpe"
    manufacturer = "HPE"
    model = "ProLiant DL360 Gen10"
    bios_version = "U32 v2.68 (07/14/2022)"
    service_vendor = "HPE"
    manager = Manager("1", "iLO 5", "iLO 5 v2.78")
    # Weak ETags, and a first drive that takes no CD (the mockup).
    etags = "weak"
    drives = (Drive("1", ("Floppy", "USBStick")), Drive("2", CD))
    reset_types = ("On", "ForceOff", "GracefulShutdown", "ForceRestart", "Nmi", "PushPowerButton", "GracefulRestart")
    boot_targets = ("None", "Cd", "Hdd", "Usb", "BiosSetup", "Pxe")
    # A dual-ported disk has two names, whoever made the server (ironic-python-agent's note multipath-handling).
    has_second_path = True

    def identifiers(self, hardware: Inventory) -> Document:
        """SKU is a part number, which every machine of the model has (the mockup)."""
        return super().identifiers(hardware) | {"UUID": (hardware.uuid or "").upper(), "SKU": "867959-B21"}

    def nics(self, hardware: Inventory) -> dict[str, Document]:
        """Some BMCs list a port with no MAC (sushy's note skip-empty-mac-address)."""
        nics = super().nics(hardware)
        return nics | {self.nic_id(len(nics) + 1): {"MACAddress": ""}}

    def boot_members(self, board: Board, in_settings: bool) -> Document:
        return board.override | allowed(BootSourceOverrideTarget=self.boot_targets)

    def system_members(self, board: Board) -> Document:
        state = "InPost" if board.in_self_test else "FinishedPost" if board.is_on else "PowerOff"
        return {"Oem": {"Hpe": {"PostState": state}}}

    def error_body(self, refusal: RefusalError) -> Document:
        """iLO names a message and sends no text (github.com/goldyfruit/ansible-ilo/issues/1)."""
        general = {"code": "iLO.0.10.ExtendedInfo", "message": "See @Message.ExtendedInfo for the cause."}
        message = {"MessageId": refusal.message_id} | ({"MessageArgs": list(refusal.names)} if refusal.names else {})
        return {"error": general | {"@Message.ExtendedInfo": [message]}}

    def intercept(self, request: Request, board: Board) -> Reply | None:
        # Even an action with no parameters needs a body (eject_media in sushy/resources/manager/virtual_media.py).
        if request.method == "POST" and request.body is None:
            raise RefusalError(415, "MalformedJSON", "The request needs a JSON object.")
        return None

    def check_reset(self, board: Board, reset_type: str) -> None:
        # sushy's note retry-ilo-not-ready-error.
        if changes_nothing(board, reset_type) or (reset_type == "On" and board.seconds_off < _SETTLE_SECONDS):
            raise RefusalError(400, "iLO.2.14.InvalidOperationForSystemState", "Not in this power state.")

    def take_boot(self, board: Board, boot: dict[str, str]) -> None:
        # Ironic's note redfish-post-boot-retry.
        if board.in_self_test:
            raise RefusalError(400, "iLO.2.14.UnableToModifyDuringSystemPOST", "The self-test is running.")
        # The mode cannot be written, even with its present value
        # (github.com/ansible-collections/community.general/issues/3509).
        if MODE in boot:
            raise RefusalError(400, "PropertyNotWritable", f"{MODE} is read-only.", MODE)
        super().take_boot(board, boot)
