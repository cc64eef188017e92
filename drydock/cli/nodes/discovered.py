"""The document that `drydock node discovered --yaml` prints for a machine."""

import yaml

from drydock.cli.progress import printable
from drydock.client.shapes import Json


def document_for(machine: Json, name: str) -> str:
    """It has the fields that `drydock import` writes. What the machine cannot know is named in the comments."""
    macs = sorted(machine["macs"])
    boot_mac = machine.get("boot_mac") or (macs[0] if len(macs) == 1 else None)
    addressing = [{"network": "CHOOSE-A-NETWORK", "address": "dhcp"}]
    if machine.get("bmc_address"):
        addressing.append({"network": "CHOOSE-THE-BMC-NETWORK", "address": machine["bmc_address"]})
    document = {
        "apiVersion": "drydock/v1",
        "kind": "BaremetalNode",
        "metadata": {"name": name},
        "spec": {
            "host_profile": "CHOOSE-A-PROFILE",
            "metadata": _known(rack="CHOOSE-A-RACK", serial=machine["serial"], boot_mac=boot_mac),
            "oob": _known(mac=machine.get("bmc_mac"), old_credential_file=f"{name}.password"),
            "addressing": addressing,
        },
    }
    missing = "metadata.position" + ("" if machine.get("bmc_mac") else ", oob.mac")
    told = {key: machine[key] for key in ("serial", "uuid", "address", "last_seen")}
    told |= {"macs": " ".join(macs), "to add": f"{missing}, and the factory password in its file"}
    comments = "".join(f"# {key}: {printable(str(value))}\n" for key, value in told.items() if value)
    return f"---\n{comments}{yaml.safe_dump(document, sort_keys=False)}"


def _known(**fields: str | None) -> dict[str, str]:
    return {key: value for key, value in fields.items() if value}
