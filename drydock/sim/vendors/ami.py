"""A white-box GPU server with AMI's MegaRAC."""

from dataclasses import replace

from drydock.objects.machines import Inventory
from drydock.sim.board import ENABLED, MODE, TARGET, Board
from drydock.sim.messages import ROOT, Document, RefusalError, Reply, Request
from drydock.sim.vendors.vendor import Drive, Manager, RealVendor


class Ami(RealVendor):
    name = "ami"
    manufacturer = "ASRockRack"
    model = "4U8G-ICX2"
    bios_version = "P3.10"
    service_vendor = "AMI"
    manager = Manager("Self", "AST2600", "13.06.10")
    system_id = "Self"
    # A GPU baseboard can be listed before the host (github.com/dsx-ai-factory/libredfish/pull/124).
    baseboard_id = "HGX_Baseboard_0"
    # The override is written to SD (github.com/DMTF/Redfish-Tacklebox/issues/111).
    settings_id = "SD"
    boots_by_settings = True
    # The mockup of a DGX H100 has strong ETags, four resets that only an ActionInfo lists, and a lockout.
    etags = "strong"
    lists_resets_inline = False
    sessions = replace(RealVendor.sessions, lockout_tries=5)
    boot_targets = ("None", "Pxe", "Cd", "Usb", "Hdd", "BiosSetup")
    drives = (Drive("CD1"),)
    # One MAC on every host (github.com/openshift/ironic-agent-image/pull/195). The BMC does not list it.
    usb_nic_mac = "0a:00:00:00:0b:03"

    def build(self, hardware: Inventory) -> Inventory:
        """Boards can leave the factory with one UUID (github.com/siderolabs/talos/issues/7694)."""
        return super().build(hardware).model_copy(update={"uuid": "5e1f0c3a-7b42-4d19-9a66-2c80d4e7b135"})

    def nic_id(self, number: int) -> str:
        return f"EthernetInterface{number - 1}"

    def boot_modes(self, board: Board) -> tuple[str, ...]:
        return (board.setup_mode,)

    def boot_members(self, board: Board, in_settings: bool) -> Document:
        """The mode reads as null while there is no override, and only SD lists what is allowed (the mockup)."""
        members = super().boot_members(board, in_settings) if in_settings else board.override
        return members | ({MODE: None} if board.override[ENABLED] == "Disabled" else {})

    def intercept(self, request: Request, board: Board) -> Reply | None:
        # github.com/stmcginnis/gofish/issues/171.
        if request.method == "PATCH" and "If-Match" not in request.headers:
            raise RefusalError(428, "Ami.1.0.PreconditionHeaderMissing", "The request needs an If-Match header.")
        # github.com/dsx-ai-factory/infra-controller/issues/5418.
        if request.path == f"{ROOT}/Systems/{self.baseboard_id}" and not board.is_on:
            raise RefusalError(503, "Ami.1.0.HMCCommuicationFailed", "The baseboard's controller does not answer.")
        return None

    def take_boot(self, board: Board, boot: dict[str, str]) -> None:
        # Ironic's note redfish-full-boot-payload-asrockrack.
        for name in sorted({TARGET, ENABLED, MODE} - boot.keys()):
            raise RefusalError(400, "PropertyMissing", f"The request needs the property {name}.", name)
        super().take_boot(board, boot)

    def check_insert(self, body: Document) -> None:
        # is_transfer_protocol_required and is_credentials_required in sushy/resources/manager/virtual_media.py.
        for name in ("TransferProtocolType", "UserName", "Password"):
            if not body.get(name):
                raise RefusalError(400, "ActionParameterMissing", f"The action requires the parameter {name}.", name)

    def error_body(self, refusal: RefusalError) -> Document:
        """The message is repeated outside the extended information (github.com/stmcginnis/gofish/issues/171)."""
        return {"error": super().error_body(refusal)["error"] | {"code": refusal.message_id, "message": str(refusal)}}
