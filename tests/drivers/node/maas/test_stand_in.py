"""Plays exchanges recorded from a MAAS 3.4.10 region to the stand-in, in their order.

The recording leaves out some calls and all that booting machines did, so `Replay.before` supplies those.
"""

import json
import re

from tests.support.data import DATA, needs_data
from tests.support.hardware import disk, inventory, nic
from tests.support.maas import MaasStandIn
from tests.support.maas.machine import Machine
from tests.support.maas.protocol import Params
from tests.support.maas.replay import pairs_of, play
from tests.support.maas.stand_in import Call

# Calls and parameters that the driver never sends, and the stand-in therefore lacks.
NOT_SERVED = re.compile(
    r"""auth\.(?!whoami)|config\.|events\.|boot_resources\.read|fabrics\.create\.(multipart|json)|sshkey\.delete
    |vlans\.(list|read|delete|update\.vid)|subnets\.(delete|read|create\.by_fabric)|results\.(legacy|download|list|skip)
    |machines\.(create|release|allocate\.json|filter\.(status|tags|hostname_empty))|tag\.machines
    |machine\.(power_parameters|lock|unlock|override|restore_storage|release\.op_in_path|read\.other)
    |machine\.(commission\.(no_rack|bad_script)|layout\.(root|boot|percent|lvm|flat$)|deploy\.user_data_as_file)
    |interfaces\.list|interface\.(unlink|delete)|blockdevices\.list|blockdevice\.unformat|partition\.(read$|delete)
    |partitions\.create\.on_formatted|volume_groups\.list|volume_group\.delete""",
    re.VERBOSE,
)
# What a machine reported, or what happened in calls that the recording leaves out.
NOT_COMPARED = {
    "status_message",
    "power_state",
    "hardware_uuid",
    "cpu_count",
    "bios_boot_method",
    "power_type",
    "output",
    "testing_status_name",
}


class Replay:
    def __init__(self, recorded):
        self.recorded = {exchange["name"]: exchange for exchange in recorded}
        self.maas = MaasStandIn()
        self.region = region = self.maas.region
        region.images = [
            {key: one[key] for key in ("name", "architecture")} for one in self.body("boot_resources.list")
        ]
        for ours, theirs in zip(region.repositories.values(), self.body("repositories.list"), strict=True):
            ours.update(url=theirs["url"], arches=theirs["arches"])
        self.pxe = region.add_subnet("192.0.2.0/24", region.vlans[1])
        self.pxe["name"] = "subnet-192.0.2.0/24"
        rack = region.add_rack("rack1", self.pxe, "192.0.2.2", "gba4x3")
        rack["service_set"] = self.body("rackcontrollers.list")[0]["service_set"]

    def body(self, name):
        return self.recorded[name]["body"]

    def ask(self, method, path, op=None, **params):
        return self.maas.answer(Call(method, path, op, Params(pairs_of(params))))

    def enlist(self):
        for number, key in enumerate(("rfqbpf", "c78mrs", "6epggn"), start=1):
            nics = [
                nic(f"eno{port}").model_copy(update={"mac": f"52:54:00:00:0{number}:0{port}"}) for port in (1, 2, 3)
            ]
            disks = [
                disk(one["name"], one["size"]).model_copy(
                    update={"serial": one["serial"], "wwn": f"0x50001{one['name']}"}
                )
                for one in self.body("machine.read.ready")["physicalblockdevice_set"]
            ]
            hardware = inventory(disks, nics, "uefi" if number == 1 else "bios")
            hardware = hardware.model_copy(update={"boot_mac": nics[0].mac, "memory_mib": 8192, "serial": None})
            machine = Machine(self.region, hardware, f"10.99.0.{number}", self.pxe, key)
            machine.hostname, machine.power["power_pass"] = f"node{number}0", "dummy-pass"

    def commission(self, machine):
        self.region.next_ids.update(
            {"vlan": 7 - self.region.next_ids["vlan"], "fabric": 3 - self.region.next_ids["fabric"]}
        )
        machine.commissioned()
        machine.details = {
            "lldp": machine.details["lldp"],
            "lshw": b'<?xml version="1.0"?><list><node id="n" class="system"/></list>',
        }

    def before(self, name):
        region = self.region
        one, other = region.machines.get("rfqbpf"), region.machines.get("c78mrs")

        def clear(*disks):
            for key in disks:
                one.disks[key].update(partitions=[], filesystem=None)

        def flat_with_sizes():
            one.blank_storage()
            region.next_ids["partition"] = 12
            one.add_partition(one.disks[1], 2**29, True, {"fstype": "fat32", "mount_point": "/boot/efi"})
            one.add_partition(one.disks[1], 10**9, True, {"fstype": "ext4", "mount_point": "/boot"})
            one.add_partition(one.disks[1], 30 * 10**9, False, {"fstype": "ext4", "mount_point": "/"})

        def two_groups():
            for number, (group, device) in enumerate((("vga", 2), ("vgb", 3)), start=3):
                region.next_ids["group"] = number
                self.ask("POST", "nodes/rfqbpf/volume-groups/", name=group, block_devices=device)
            self.ask("POST", "nodes/rfqbpf/volume-group/4/", "create_logical_volume", name="same", size="1G")

        def unlink(key):
            one.interfaces[key]["links"] = [{"mode": "link_up"}]

        def storage_vlan():
            region.add_vlan(region.fabrics[1], 200, "storage")

        def rewire():
            one.interfaces[5].update(vlan=None, links=[])
            one.boot_interface["links"] = [{"mode": "static", "subnet": self.pxe, "ip_address": "192.0.2.11"}]

        def another_machine():
            hardware = one.hardware.model_copy(update={"boot_mac": "52:54:00:aa:bb:cc"})
            Machine(region, hardware, "", system_id="shsew6").hostname = "close-pig"

        steps = {
            "ipranges.list": lambda: [region.ranges.pop(key) for key in (2, 3)],  # The recording shows only the first.
            "machine.layout.flat_over_existing_lvm": lambda: region.next_ids.update(partition=1),
            "machines.allocate": rewire,
            "vlans.create": lambda: region.vlans[2].update(vid=0),
            "vlans.create.duplicate_vid": storage_vlan,
            "subnets.create.duplicate_cidr": lambda: region.add_subnet("203.0.113.0/24", region.vlans[6]).update(
                name="storage"
            ),
            "subnets.update.dns_repeated_keys": lambda: [region.subnets.pop(key) for key in (4, 5, 6, 7)],
            "vlans.dhcp_on.same_rack_twice": lambda: region.vlans[1].update(dhcp_on=True),
            "machines.power_parameters.all": self.enlist,
            "machine.rename.duplicate": lambda: vars(other).update(hostname="node10"),
            "machine.read.failed_commissioning": lambda: other.become("Failed commissioning"),
            "machine.read.ready": lambda: self.commission(one),
            "interface.link.in_dynamic_range": lambda: unlink(2),
            "interfaces.create_bond.comma_parents": lambda: one.interfaces[6].update(vlan=region.vlans[2]),
            "interfaces.create_bond": lambda: one.interfaces.pop(9),
            "interface.link.default_gateway_without_gateway": lambda: self.ask(
                "POST", "nodes/rfqbpf/interfaces/", "create_vlan", parent=10, vlan=6
            ),
            "fabrics.create.no_subnets": lambda: region.next_ids.update(vlan=11 - region.next_ids["vlan"]),
            "interface.disconnect.last_on_fabric": lambda: one.interfaces[6].update(vlan=region.fabrics[8]["vlans"][0]),
            "blockdevice.set_boot_disk": lambda: (
                one.boot_interface.update(vlan=region.vlans[1]),
                one.restore_networking(),
            ),
            "partitions.create": flat_with_sizes,
            "partition.format.duplicate_uuid": lambda: one.add_partition(one.disks[1], 8 * 10**9),
            "partition.mount.swap": lambda: one.disks[1]["partitions"][-1].update(filesystem={"fstype": "swap"}),
            "partitions.create.blank_disk_minus_4MiB.sdb": lambda: clear(2),
            "partitions.create.no_size.sdb": lambda: clear(2),
            "partitions.create.blank_disk_minus_4MiB.sdc": lambda: clear(3),
            "partitions.create.no_size.sdc": lambda: clear(3),
            "volume_groups.create.comma_devices": lambda: clear(2, 3, 4),
            "machine.layout.flat_legacy_bios": lambda: other.commissioned(),
            "tags.list": lambda: setattr(region, "tags", {tag["name"]: dict(tag) for tag in self.body(name)}),
            "machine.read.deployed": lambda: one.become(
                "Deployed", results={"installation": {"/tmp/install.log": b""}}, is_on=True
            ),
            "machine.release.locked": lambda: vars(one).update(locked=True),
            "machine.release": lambda: vars(one).update(locked=False, hostname="node1"),
            "machine.read.released": lambda: one.released(),
            "machine.release.erase": lambda: one.become("Deployed", is_on=False),
            "machine.release.failed_erasing": lambda: one.become("Failed disk erasing"),
            "machine.read.failed_deployment": lambda: one.become("Failed deployment"),
            "machine.deploy.no_root_filesystem": lambda: one.blank_storage(),
            "machine.deploy.no_network": lambda: (one.flat_storage(), unlink(2)),
            "machine.delete.deployed": lambda: other.become("Deployed"),
            "machine.commission.failed_testing": lambda: one.become("Failed testing"),
            "volume_group.create_lv.same_name_in_other_group": lambda: (one.released(), two_groups()),
            "machines.allocate.op_in_body": lambda: one.released(),
            "machine.abort.commissioning": lambda: (one.released(), one.become("Commissioning")),
            "machines.filter.mac_uppercase": another_machine,
        }
        steps.get(name, lambda: None)()


@needs_data
def test_the_stand_in_answers_as_maas_did():
    recorded = json.loads((DATA / "maas-exchanges.json").read_text())
    replay, played, faults = Replay(recorded), 0, []

    for exchange in recorded:
        replay.before(exchange["name"])
        if not NOT_SERVED.match(exchange["name"]):
            played += 1
            faults += [f"{exchange['name']}: {fault}" for fault in play(replay.maas, exchange, NOT_COMPARED)]

    assert not faults, "\n".join(faults)
    assert played == 270
