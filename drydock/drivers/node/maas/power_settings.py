"""What MAAS is told of how to switch a node's power."""

from drydock.drivers.node.maas.client import Form
from drydock.drivers.node.maas.machine_steps import Maas
from drydock.drivers.oob.settings import port_of, required, speaks_https
from drydock.objects.errors import DrydockError
from drydock.objects.site import Bmc

_IPMI_PORT = 623


def power_settings(maas: Maas, bmc: Bmc) -> Form:
    """Return the fields to set on the machine, or none where MAAS keeps its own. Raise if MAAS would refuse them."""
    fields: dict[str, str | None]
    if bmc.type == "libvirt":
        kind, fields = "virsh", {"power_address": required(bmc, "libvirt_uri"), "power_id": bmc.machine_name}
    elif bmc.type in ("ipmi", "redfish") and maas.settings.use_node_oob_params:
        if bmc.address is None:
            raise DrydockError("the node has no address on its oob.network to give to MAAS")
        login = maas.services.with_credential(bmc)
        kind, fields = bmc.type, {"power_user": required(login, "account"), "power_pass": required(login, "credential")}
        if kind == "redfish":
            fields["power_address"] = _redfish_address(bmc, bmc.address, maas.settings.redfish_uses_ssl)
            fields["node_id"] = bmc.settings.get("system_id", "").rstrip("/").rpartition("/")[2] or None
        elif port_of(bmc, _IPMI_PORT) == _IPMI_PORT:
            fields["power_address"] = bmc.address
            if level := bmc.settings.get("privilege_level", "").upper():
                # MAAS's names are IPMI_PRIVILEGE_LEVEL in provisioningserver/drivers/power/ipmi.py.
                fields["privilege_level"] = "ADMIN" if level == "ADMINISTRATOR" else level
        else:
            raise DrydockError(f"MAAS cannot be given an IPMI port other than {_IPMI_PORT}")
    else:
        return {}
    return {"power_type": kind, **{f"power_parameters_{name}": value for name, value in fields.items()}}


def _redfish_address(bmc: Bmc, host: str, uses_ssl_by_default: bool) -> str:
    """MAAS puts `https://` before an address that has no scheme."""
    address = f"[{host}]" if ":" in host else host
    if port := bmc.settings.get("port"):
        address += f":{port}"
    return address if speaks_https(bmc, uses_ssl_by_default) else f"http://{address}"
