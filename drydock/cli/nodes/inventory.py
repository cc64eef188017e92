"""A node's inventory, as `drydock node show` prints it."""

from drydock.client.shapes import Json


def inventory_fields(inventory: Json) -> list[tuple[str, str]]:
    rows = [
        ("Hardware", [f"{inventory['cpu_count']} CPUs, {inventory['memory_mib']} MiB, {inventory['boot_mode']}"]),
        *(("DIMM", _dimm(dimm)) for dimm in inventory.get("dimms", ())),
        *(("Disk", _disk(disk)) for disk in inventory["disks"]),
        *(("NIC", [nic["name"], nic["mac"], _speed(nic), *nic["bus_addresses"]]) for nic in inventory["nics"]),
        *(
            ("PCI", [one[key] for key in ("address", "kind", "id", "vendor", "model")])
            for one in inventory.get("pci_devices", ())
        ),
    ]
    return [(label, "  ".join(filter(None, parts))) for label, parts in rows]


def _dimm(dimm: Json) -> list[str]:
    speed = dimm["speed_mts"] and f"{dimm['speed_mts']} MT/s"
    return [dimm["slot"], f"{dimm['size_mib']} MiB", dimm["type"], speed, dimm["part_number"], dimm["serial"]]


def _disk(disk: Json) -> list[str]:
    health = disk.get("health")
    verdict = "" if health is None else "SMART passed" if health["passed"] else "SMART FAILING"
    size = f"{disk['size'] / 10**9:.0f} GB"
    return [disk["name"], size, disk["model"], disk["serial"], verdict, *disk["bus_addresses"]]


def _speed(nic: Json) -> str:
    speed = nic.get("speed_mbps")
    return "" if speed is None else f"{speed / 1000:g} Gbit/s" if speed else "no link"
