"""What commissioning found out about a machine, and the logs of MAAS's scripts."""

import base64
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal
from xml.etree import ElementTree

from pydantic import ValidationError

from drydock.drivers.node.maas.client import Client, RefusedError
from drydock.drivers.node.maas.models import Machine, Resources, ScriptResult, ScriptResults
from drydock.objects.effects import SaveBuildData
from drydock.objects.errors import DrydockError
from drydock.objects.machines import Disk, Inventory, Nic

Stage = Literal["commission", "testing", "deploy"]
_RESOURCES_SCRIPT = "50-maas-01-commissioning"
_RESULT_SETS = {"commission": "commissioning", "testing": "testing", "deploy": "installation"}
_BSON_END, _BSON_BINARY, _BSON_NULL = 0, 5, 10


def details_of(client: Client, machine: Machine) -> dict[str, bytes]:
    """Return the `lshw` and `lldp` XML that MAAS has. They come as one flat BSON document of binaries and nulls."""
    rest, details = client.download(machine.path, op="details")[4:], {}
    while rest[:1] != bytes([_BSON_END]):
        kind, (name, _, rest) = rest[:1], rest[1:].partition(b"\0")
        if kind == bytes([_BSON_BINARY]):
            end = 5 + int.from_bytes(rest[:4], "little")
            details[name.decode(errors="replace")], rest = rest[5:end], rest[end:]
        elif kind != bytes([_BSON_NULL]):
            raise DrydockError(f"MAAS's hardware details of {machine} cannot be read")
    return details


def as_build_data(details: Mapping[str, bytes]) -> list[SaveBuildData]:
    return [SaveBuildData(name, "text/xml", _text(xml)) for name, xml in details.items() if xml]


def logs_of(client: Client, machine: Machine, *stages: Stage) -> list[SaveBuildData]:
    """Each script's `output` holds its standard output and its standard error."""
    return [
        SaveBuildData(f"{stage}:{result.name}", "text/plain", _text(base64.b64decode(result.output)))
        for stage in stages
        for result in _results_of(client, machine, stage)
        if result.output
    ]


def partitioned_disks(client: Client, machine: Machine) -> list[str] | None:
    """Name the disks that had partitions at the last commissioning. Return None if its output does not say."""
    for result in _results_of(client, machine, "commission"):
        if result.name == _RESOURCES_SCRIPT:
            with suppress(ValueError):
                found = Resources.model_validate_json(base64.b64decode(result.stdout or result.output or ""))
                return [disk.id for disk in found.disks if disk.partitions and not disk.removable]
    return None


def _results_of(client: Client, machine: Machine, stage: Stage) -> tuple[ScriptResult, ...]:
    path = f"{machine.parts_path}results/current-{_RESULT_SETS[stage]}/"
    try:
        return client.get(ScriptResults, path, include_output=1).results
    except RefusedError as error:
        # This is how MAAS says that the stage never ran.
        if error.status != 400:
            raise
        return ()


def inventory_of(machine: Machine, details: Mapping[str, bytes]) -> Inventory:
    """MAAS names the devices. Only lshw knows the bus addresses by which a design's aliases find them."""
    places = _bus_addresses(details.get("lshw"))
    try:
        return Inventory(
            uuid=machine.identity.uuid,
            serial=machine.identity.serial,
            boot_mode="uefi" if machine.bios_boot_method == "uefi" else "bios",
            boot_mac=machine.boot_mac,
            boot_ip=machine.boot_ip,
            cpu_count=machine.cpu_count,
            memory_mib=machine.memory,
            disks=tuple(
                Disk(
                    name=disk.name,
                    size=disk.size,
                    # MAAS does not look.
                    blank=False,
                    serial=disk.serial or None,
                    wwn=(disk.id_path or "").partition("/wwn-")[2] or None,
                    model=disk.model or None,
                    rotational="rotary" in disk.tags,
                    bus_addresses=places.get(f"/dev/{disk.name}", ()),
                )
                for disk in machine.physicalblockdevice_set
            ),
            nics=tuple(
                Nic(
                    name=nic.name,
                    mac=nic.mac_address,
                    bus_addresses=places.get(nic.mac_address) or places.get(nic.name, ()),
                )
                for nic in machine.nics
                if nic.mac_address
            ),
        )
    except ValidationError as error:
        fault = error.errors()[0]
        raise DrydockError(f"MAAS's account of {machine} is unusable: {fault['loc'][0]}: {fault['msg']}") from None


def _bus_addresses(lshw: bytes | None) -> dict[str, tuple[str, ...]]:
    """By kernel name, and for a NIC by MAC too."""
    try:
        root = ElementTree.fromstring(lshw or b"<list/>")
    except ElementTree.ParseError:
        # A design with no aliases does without, and one with aliases is told that nothing matches.
        return {}
    places: dict[str, tuple[str, ...]] = defaultdict(tuple)
    for parent in root.iter():
        for device in parent.findall("node"):
            addresses = [device.findtext("businfo") or ""]
            # A virtio device or an NVMe namespace hangs below the PCI function that a design names.
            if not addresses[0].startswith(("pci@", "scsi@", "usb@")):
                addresses.append(parent.findtext("businfo") or "")
            names = [(name.text or "") for name in device.findall("logicalname")]
            names = [
                name if device.get("class") == "network" else f"/dev/{name.removeprefix('/dev/')}" for name in names
            ]
            if device.get("class") == "network":
                names.append((device.findtext("serial") or "").lower())
            for name in filter(None, names):
                places[name] += tuple(filter(None, addresses))
    return places


def _text(content: bytes) -> str:
    # PostgreSQL cannot store a NUL in text.
    return content.decode(errors="replace").replace("\0", "\ufffd")
