"""MAAS's record of one machine, and what happens to it when the machine reports."""

import json
from xml.sax.saxutils import escape

from tests.support.maas.protocol import RefusalError, found
from tests.support.maas.region import USER

STATUSES = [
    *("New", "Commissioning", "Failed commissioning", "Missing", "Ready", "Reserved", "Deployed", "Retired", "Broken"),
    *("Deploying", "Allocated", "Failed deployment", "Releasing", "Releasing failed", "Disk erasing"),
    *("Failed disk erasing", "Rescue mode", "Entering rescue mode", "Failed to enter rescue mode"),
    *("Exiting rescue mode", "Failed to exit rescue mode", "Testing", "Failed testing"),
]
ALIGNMENT = 4 * 2**20


def machine_in(region, system_id, *statuses):
    machine = found(region.machines, system_id, "Machine")
    if statuses and machine.status not in statuses:
        raise RefusalError(409, f"The machine is {machine.status}, and must be {' or '.join(statuses)}.")
    return machine


class Machine:
    """`hardware` is an Inventory. Tests may set any attribute."""

    def __init__(self, region, hardware, power_address, boot_subnet=None, system_id=None):
        number = region.new_id("machine")
        self.region, self.hardware, self.boot_subnet = region, hardware, boot_subnet
        self.system_id, self.hostname, self.domain = system_id or f"m{number:05}", f"random-name{number}", "maas"
        self.status, self.message, self.owner, self.locked, self.is_on = "New", None, None, False, False
        self.power_type, self.power = "ipmi", {"power_address": power_address, "power_pass": "made-by-maas"}
        self.series, self.kernel, self.user_data, self.annotations, self.tags = "", None, None, {}, set()
        self.interfaces, self.disks, self.groups, self.boot_disk = {}, {}, {}, None
        self.details, self.results = {"lldp": None, "lshw": None}, {}
        self.gateway_link = None
        self.is_enlisting = False
        """Set until a commissioning passes, which then ends in New. An abort or a timeout leaves it set."""
        self.script_statuses = {"commissioning": "Unknown", "testing": "Unknown"}
        self.read_power = lambda: "unknown"
        """What its BMC answers now, which `is_on` may lag behind."""
        self.options = {}
        """The parameters of the last commission or release."""
        self.boot_interface = self.add_interface(
            "eth0", "physical", hardware.boot_mac, boot_subnet and boot_subnet["vlan"]
        )
        region.machines[self.system_id] = self

    def add_interface(self, name, kind, mac, vlan, parents=(), **params):
        fields = {
            "name": name,
            "type": kind,
            "mac_address": mac,
            "vlan": vlan,
            "parents": list(parents),
            "params": params,
        }
        return self.region.add(self.interfaces, "interface", links=[{"mode": "link_up"}], **fields)

    def add_disk(self, name, size, kind="physical", **fields):
        return self.region.add(
            self.disks, "disk", name=name, size=size, type=kind, partitions=[], filesystem=None, **fields
        )

    def named(self, name):
        """An interface or a block device."""
        return next(one for one in (*self.interfaces.values(), *self.disks.values()) if one["name"] == name)

    def mounts(self):
        parts = [part for disk in self.disks.values() for part in (disk, *disk["partitions"])]
        return {
            part["filesystem"]["mount_point"]: part for part in parts if (part["filesystem"] or {}).get("mount_point")
        }

    def available(self, disk):
        if disk["filesystem"]:
            return 0
        table = (5 if self.hardware.boot_mode == "uefi" else 6) * 2**20
        return (disk["size"] - table - sum(part["size"] for part in disk["partitions"])) // ALIGNMENT * ALIGNMENT

    def restore_networking(self):
        self.interfaces = {key: one for key, one in self.interfaces.items() if one["type"] == "physical"}
        for interface in self.interfaces.values():
            interface["links"] = [{"mode": "link_up"}] if interface["vlan"] else []
        if self.boot_subnet and self.boot_subnet["vlan"] is self.boot_interface["vlan"]:
            self.boot_interface["links"] = [{"mode": "auto", "subnet": self.boot_subnet}]

    def blank_storage(self):
        self.groups, self.disks = {}, {key: disk for key, disk in self.disks.items() if disk["type"] == "physical"}
        for disk in self.disks.values():
            disk.update(partitions=[], filesystem=None)

    def add_partition(self, disk, size, bootable=False, filesystem=None):
        size = size // ALIGNMENT * ALIGNMENT
        disk["partitions"].append(self.region.add({}, "partition", size=size, bootable=bootable, filesystem=filesystem))
        return disk["partitions"][-1]

    def flat_storage(self):
        self.blank_storage()
        if self.hardware.boot_mode == "uefi":
            self.add_partition(self.boot_disk, 2**29, True, {"fstype": "fat32", "mount_point": "/boot/efi"})
        self.add_partition(
            self.boot_disk, self.available(self.boot_disk), False, {"fstype": "ext4", "mount_point": "/"}
        )

    def commissioned(self, disks=()):
        """`disks` are as the commissioning script finds them."""
        self.boot_interface["name"] = self.hardware.nics[0].name
        for nic in self.hardware.nics[1:]:
            if not any(one["mac_address"] == nic.mac for one in self.interfaces.values()):
                self.add_interface(nic.name, "physical", nic.mac, self.region.add_fabric()["vlans"][0])
        for disk in () if self.disks else self.hardware.disks:
            self.add_disk(disk.name, disk.size, serial=disk.serial, id_path=f"/dev/disk/by-id/wwn-{disk.wwn}")
        self.boot_disk = next(iter(self.disks.values()))
        self.restore_networking()
        self.flat_storage()
        self.details = {"lldp": b'<?xml version="1.0"?><lldp label="LLDP neighbors"/>', "lshw": _lshw(self.hardware)}
        self.results["commissioning"] = {"maas-lshw": self.details["lshw"], "20-maas-01-install-lldpd": b""}
        probed = [{"id": disk.name, "partitions": [] if disk.blank else [{"id": f"{disk.name}1"}]} for disk in disks]
        resources = {"resources": {"storage": {"disks": probed}}}
        self.results["commissioning"] |= {"50-maas-01-commissioning": json.dumps(resources).encode()} if disks else {}
        self.become("Ready", owner=None, script_statuses=dict.fromkeys(self.script_statuses, "Passed"))

    def passed(self, disks=()):
        """Every script of a commissioning has passed."""
        if self.is_enlisting:
            self.script_statuses = {"commissioning": "Passed", "testing": "Passed" if self.owner else "Unknown"}
            self.become("New", owner=None, is_enlisting=False)
        else:
            self.commissioned(disks)

    def released(self):
        self.results.pop("installation", None)
        self.become(
            "Ready" if self.disks else "New", owner=None, series="", kernel=None, annotations={}, user_data=None
        )

    def deployed_as(self, fqdn, owner=USER):
        """As if another tool had had MAAS deploy it."""
        self.commissioned()
        self.hostname, _, self.domain = fqdn.partition(".")
        self.become("Deployed", owner=owner, series="jammy", is_on=True)

    def become(self, status, message=None, **changes):
        vars(self).update(status=status, message=message, **changes)

    def disk_view(self, disk):
        return disk | {"available_size": self.available(disk)}

    def view(self):
        hardware, disks = self.hardware, [self.disk_view(disk) for disk in self.disks.values()]
        return {
            "system_id": self.system_id,
            "hostname": self.hostname,
            "fqdn": f"{self.hostname}.{self.domain}",
            "status": STATUSES.index(self.status),
            "status_name": self.status,
            "status_message": self.message or self.status,
            **{f"{stage}_status_name": status for stage, status in self.script_statuses.items()},
            "owner": self.owner,
            "locked": self.locked,
            "power_type": self.power_type,
            "power_state": "on" if self.is_on else "off",
            "bios_boot_method": "uefi" if hardware.boot_mode == "uefi" else "pxe",
            "hardware_uuid": hardware.uuid if disks else None,
            "hardware_info": {"system_serial": (disks and hardware.serial) or "Unknown"},
            "cpu_count": hardware.cpu_count if disks else 0,
            "memory": hardware.memory_mib if disks else 0,
            "distro_series": self.series,
            "hwe_kernel": self.kernel,
            "owner_data": self.annotations,
            "tag_names": sorted(self.tags),
            "boot_interface": self.boot_interface,
            "interface_set": list(self.interfaces.values()),
            "physicalblockdevice_set": [disk for disk in disks if disk["type"] == "physical"],
        }


def _lshw(hardware):
    def node(kind, device, name, serial):
        places = "".join(f"<businfo>{escape(address)}</businfo>" for address in device.bus_addresses[:1])
        return f'<node class="{kind}">{places}<logicalname>{name}</logicalname><serial>{serial}</serial></node>'

    nodes = [node("network", nic, nic.name, nic.mac) for nic in hardware.nics]
    nodes += [node("disk", disk, f"/dev/{disk.name}", disk.serial) for disk in hardware.disks]
    return f'<?xml version="1.0"?><list><node class="system">{"".join(nodes)}</node></list>'.encode()
