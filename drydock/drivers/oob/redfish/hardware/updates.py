"""Hands a firmware image to a BMC's UpdateService, in the form that its maker wants."""

from pathlib import Path
from urllib.parse import urlsplit

from drydock.drivers.oob.redfish import quirks
from drydock.drivers.oob.redfish.hardware.inventory import read_firmware
from drydock.drivers.oob.redfish.hardware.resources import Resources, objects, words
from drydock.drivers.oob.redfish.hardware.settings import in_self_test
from drydock.drivers.oob.redfish.hardware.update_tasks import task_named_in
from drydock.drivers.oob.redfish.replies import RefusedError, link, member, strings, text
from drydock.drivers.oob.redfish.system import Host
from drydock.drivers.oob.redfish.upload import Upload
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.firmware_design import Role
from drydock.objects.hardware.updates import Delivery, UpdateService

_APPLY_TIME = "@Redfish.OperationApplyTime"
# Without these a Supermicro forgets its settings, its users and its certificate. They, and the targets below, are
# from src/supermicro.rs, dell.rs, lenovo.rs, nvidia_viking.rs and nvidia_gbx00.rs of github.com/NVIDIA/libredfish.
_PRESERVED = {
    Role.BMC: {"BMC": {"PreserveCfg": True, "PreserveSdr": True, "PreserveSsl": True}},
    Role.BIOS: {"BIOS": {"PreserveME": True, "PreserveNVRAM": True, "PreserveSMBIOS": True}},
}


class Updates:
    """The UpdateService of one System's BMC."""

    def __init__(self, host: Host) -> None:
        self._host = host
        self._resources = Resources(host)
        self._service = self._resources.get(link(self._resources.root, "UpdateService"))
        self._pull = member(self._service, "Actions", "#UpdateService.SimpleUpdate")

    def read(self) -> UpdateService:
        system, most = self._host.document, member(self._service, "MaxImageSizeBytes")
        is_on = member(self._service, "ServiceEnabled") is not False
        return UpdateService(
            words(system, "Model") or words(self._resources.root, "Product") or words(system, "Manufacturer"),
            read_firmware(self._resources) or (),
            takes_push=is_on and bool(text(self._service, "MultipartHttpPushUri")),
            pull_schemes=self._pull_schemes() if is_on and text(self._pull, "target") else (),
            most_bytes=most if isinstance(most, int) and most > 0 else None,
            in_self_test=in_self_test(system),
        )

    def send(self, delivery: Delivery) -> str | None:
        post, parameters = self._host.service.post, self._parameters(delivery)
        is_push = isinstance(delivery.source, Path)
        if not (target := text(self._service, "MultipartHttpPushUri") if is_push else text(self._pull, "target")):
            raise DrydockError("its UpdateService no longer offers that way to send an image")
        if isinstance(delivery.source, Path):
            parameters = {"Targets": [], _APPLY_TIME: "Immediate"} | parameters
            return task_named_in(post(target, Upload(parameters, delivery.name, delivery.source)), self._service)
        # A DGX wants the protocol even though the URL has it.
        parameters |= {"ImageURI": delivery.source, "TransferProtocol": urlsplit(delivery.source).scheme.upper()}
        try:
            response = post(target, parameters)
        except RefusedError as error:
            # Most BMCs find the targets in the image, and a Lenovo takes none but its spare. sushy-tools must be told.
            if "Targets" in parameters or "Targets" not in str(error):
                raise
            response = post(target, parameters | {"Targets": [self._owner(delivery.role)]})
        return task_named_in(response, self._service)

    def restart_bmc(self) -> None:
        action = member(self._resources.manager, "Actions", "#Manager.Reset")
        if not (target := text(action, "target")):
            raise DrydockError("it offers no Manager.Reset, so restart it by hand")
        allowed = strings(action, "ResetType@Redfish.AllowableValues")
        kind = "GracefulRestart" if not allowed or "GracefulRestart" in allowed else "ForceRestart"
        self._host.service.post(target, {"ResetType": kind})

    def _parameters(self, delivery: Delivery) -> dict[str, object]:
        host, role = self._host, delivery.role
        inventory = (link(self._service, "FirmwareInventory") or "").rstrip("/")
        entries = [f"{inventory}/{one.id}" for one in delivery.components]
        if host.vendor is quirks.DELL:
            # With Immediate an iDRAC would reboot the host at a moment of its own choosing.
            return {_APPLY_TIME: "Immediate" if role is Role.BMC else "OnReset"}
        if host.vendor.name == "Supermicro":
            if role is Role.OTHER:
                return {"Targets": entries}
            target = link(host.document, "Bios") if role is Role.BIOS else None
            return {"Targets": [target or self._owner(role)], "Oem": {"Supermicro": _PRESERVED[role]}}
        if member(self._service, "Oem", "Ami") is not None:
            return {"Targets": entries}
        if member(self._service, "Oem", "Nvidia") is not None:
            # Without this it passes over an image that is not newer. Only the GPU tray needs to be named.
            is_tray = all(one.id.startswith("HGX_") for one in delivery.components)
            return {"Targets": ["/redfish/v1/Chassis/HGX_Chassis_0"] if is_tray else [], "ForceUpdate": True}
        # With no target, an enclosure's BMC may flash every System: Ironic's redfish/firmware.py.
        has_siblings = len(host.service.members(link(self._resources.root, "Systems"))) > 1
        return {"Targets": [self._owner(role)]} if has_siblings else {}

    def _owner(self, role: Role) -> str:
        return (link(self._resources.manager) if role is Role.BMC else None) or self._host.path

    def _pull_schemes(self) -> tuple[str, ...]:
        allowed = strings(self._pull, "TransferProtocol@Redfish.AllowableValues")
        if not allowed:
            described = objects(self._resources.get(text(self._pull, "@Redfish.ActionInfo")), "Parameters")
            protocol = next((one for one in described if text(one, "Name") == "TransferProtocol"), None)
            allowed = strings(protocol, "AllowableValues")
        return tuple(one.lower() for one in allowed) or ("http", "https")
