"""The resources of a BMC that say what the machine is."""

from collections.abc import Callable

from drydock.sim.machine import SimulatedMachine
from drydock.sim.media import drives_path
from drydock.sim.messages import ROOT, Document, collection, link, present, resource
from drydock.sim.sessions import SESSIONS
from drydock.sim.vendors.vendor import Vendor

_SYSTEMS = f"{ROOT}/Systems"
_MANAGERS = f"{ROOT}/Managers"


def reset_path(vendor: Vendor) -> str:
    return f"{vendor.system_path}/Actions/ComputerSystem.Reset"


def settings_path(vendor: Vendor) -> str | None:
    return vendor.settings_id and f"{vendor.system_path}/{vendor.settings_id}"


def service_root(vendor: Vendor) -> Document:
    managed: Document = {"Managers": link(_MANAGERS), "RedfishVersion": "1.11.0"} if vendor.manager else {}
    if vendor.manager:
        managed["ProtocolFeaturesSupported"] = {"ExpandQuery": {"NoLinks": True, "Levels": True, "MaxLevels": 1}}
    named = present(Vendor=vendor.service_vendor)
    return resource(ROOT, Systems=link(_SYSTEMS), Links={"Sessions": link(SESSIONS)}, **managed, **named)


def document_at(path: str, machine: SimulatedMachine, power_state: Callable[[], str]) -> Document | None:
    vendor, host = machine.vendor, machine.vendor.system_path
    baseboard = vendor.baseboard_id and f"{_SYSTEMS}/{vendor.baseboard_id}"
    if path == host:
        return _system(machine, power_state())
    if path == _SYSTEMS:
        return collection(path, filter(None, [baseboard, host]))
    if path == baseboard:
        return resource(path, Manufacturer="NVIDIA", SerialNumber=f"HGX{machine.hardware.serial}")
    if path == settings_path(vendor):
        return resource(path, Boot=vendor.boot_members(machine.board, in_settings=True))
    if path == f"{host}/ResetActionInfo" and not vendor.lists_resets_inline:
        return resource(path, Parameters=[{"Name": "ResetType", "AllowableValues": list(vendor.reset_types)}])
    return _nic_document(path, machine) or _managed_document(path, machine)


def _system(machine: SimulatedMachine, power_state: str) -> Document:
    vendor, path = machine.vendor, machine.vendor.system_path
    reset: Document = {"target": reset_path(vendor)}
    if vendor.lists_resets_inline:
        reset["ResetType@Redfish.AllowableValues"] = list(vendor.reset_types)
    else:
        reset["@Redfish.ActionInfo"] = f"{path}/ResetActionInfo"
    document = resource(
        path,
        **present(Manufacturer=vendor.manufacturer, Model=vendor.model, BiosVersion=vendor.bios_version),
        **vendor.identifiers(machine.hardware),
        PowerState=power_state,
        Boot=vendor.boot_members(machine.board, in_settings=False),
        EthernetInterfaces=link(f"{path}/EthernetInterfaces"),
        Actions={"#ComputerSystem.Reset": reset},
    )
    if manager := vendor.manager_path:
        document["Links"] = {"ManagedBy": [link(manager)]}
    if vendor.drives_under_system:
        document["VirtualMedia"] = link(drives_path(vendor))
    if settings := settings_path(vendor):
        document["@Redfish.Settings"] = {"SettingsObject": link(settings)}
    return document | vendor.system_members(machine.board)


def _nic_document(path: str, machine: SimulatedMachine) -> Document | None:
    listing = f"{machine.vendor.system_path}/EthernetInterfaces"
    nics = {f"{listing}/{name}": members for name, members in machine.vendor.nics(machine.hardware).items()}
    if path == listing:
        return collection(path, nics)
    return resource(path, **nics[path]) if path in nics else None


def _managed_document(path: str, machine: SimulatedMachine) -> Document | None:
    """The plain machine has none of these."""
    vendor = machine.vendor
    if not (vendor.manager and vendor.manager_path):
        return None
    if path == _MANAGERS:
        return collection(path, [vendor.manager_path])
    if path == vendor.manager_path:
        return resource(
            path,
            ManagerType="BMC",
            Model=vendor.manager.model,
            FirmwareVersion=vendor.manager.firmware,
            VirtualMedia=link(drives_path(vendor)),
            Links={"ManagerForServers": [link(vendor.system_path)]},
            **vendor.manager_members(),
        )
    return None
