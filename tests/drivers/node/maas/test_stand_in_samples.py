"""Plays the second recording from a MAAS 3.4.10 region to the stand-in.

Its exchanges are samples from a long run, so `Scene` first sets up what each one refers to.
"""

import json

from tests.support.data import DATA, needs_data
from tests.support.hardware import inventory
from tests.support.maas import MaasStandIn
from tests.support.maas.machine import Machine
from tests.support.maas.replay import play

# What happened in calls that the recording leaves out.
NOT_COMPARED = {"power_state", "primary_rack", "relay_vlan", "links"}


class Scene:
    def __init__(self, recorded):
        self.maas = MaasStandIn()
        self.region = self.maas.region
        self.bodies = {exchange["name"]: exchange["body"] for exchange in recorded}

    def numbered(self, **ids):
        for kind, number in ids.items():
            self.region.next_ids[kind] = number - 1

    def machine(self, system_id, status="Ready", mac="02:00:00:00:00:01", **facts):
        hardware = inventory().model_copy(update={"boot_mac": mac})
        machine = self.region.machines.get(system_id) or Machine(self.region, hardware, "", system_id=system_id)
        machine.become(status, **facts)
        return machine

    def before(self, exchange):
        method = getattr(self, exchange["name"].replace(".", "_"), None)
        if exchange["name"].startswith("raids."):
            self.raid(exchange["body"])
        elif exchange["name"].startswith("interfaces.create_vlan"):
            self.vlan(exchange["form"], exchange["body"])
        elif method:
            method()

    def raid(self, array):
        machine = self.machine(array["system_id"])
        for member in array["devices"]:
            self.numbered(disk=member["device_id"], partition=member["id"])
            disk = machine.disks.get(member["device_id"]) or machine.add_disk(f"disk{member['device_id']}", 10**12)
            machine.add_partition(disk, member["size"])
        self.numbered(disk=array["virtual_device"]["id"])

    def vlan(self, form, made):
        vlan = made["vlan"]
        self.numbered(fabric=vlan["fabric_id"], vlan=vlan["id"] - 1)
        fabric = self.region.add_fabric()
        self.region.add_vlan(fabric, vlan["vid"], vlan["name"])
        machine = self.machine(made["system_id"])
        self.numbered(interface=int(form["parent"]))
        machine.add_interface(made["parents"][0], "physical", made["mac_address"], fabric["vlans"][0])

    def repositories_create_lists_left_out(self):
        self.numbered(repository=5)

    def repositories_update_lists_left_out(self):
        self.region.repositories[5].update(distributions=["a"], components=["b"])

    def machine_update_redfish_without_scheme(self):
        machine = self.machine("nqh8bw", "Commissioning", "02:e3:01:77:c6:78", hostname="r1n2", is_enlisting=True)
        machine.add_interface("eno2", "physical", "02:b4:f1:90:f3:9f", None)
        machine.passed()

    def machines_filter_several_macs(self):
        self.region.machines["nqh8bw"].commissioned()

    def partition_format_fat_volume_id(self):
        self.numbered(disk=16, partition=223)
        machine = self.machine("k4xgn6")
        machine.add_partition(machine.add_disk("sda", 10**12), 2**29)

    def machine_commission_after_unfinished_enlistment(self):
        self.machine("7774fr", "Failed commissioning", hostname="r2n6", power_type="redfish", is_enlisting=True)

    def machine_read_new_after_passed_commissioning(self):
        self.region.machines["7774fr"].passed()

    def interface_link_subnet_address_of_another_machine(self):
        self.numbered(subnet=4)
        subnet = self.region.add_subnet("203.0.113.0/24", self.region.vlans[1])
        # The holders are added in the order of their addresses, which is how MAAS lists them.
        del self.region.machines["nqh8bw"]
        for used in self.bodies["subnet.ip_addresses"]:
            holder = self.machine(used["node_summary"]["system_id"], hostname=used["node_summary"]["hostname"])
            holder.boot_interface["links"] = [{"mode": "static", "subnet": subnet, "ip_address": used["ip"]}]
        machine = self.machine("7w4rys")
        self.numbered(interface=242)
        machine.add_interface("bond0.200", "vlan", "02:00:00:00:00:02", subnet["vlan"])


@needs_data
def test_the_stand_in_answers_as_maas_did():
    recorded = json.loads((DATA / "maas-exchanges-2.json").read_text())
    scene, faults = Scene(recorded), []

    for exchange in recorded:
        scene.before(exchange)
        # The recording was made with another user's key.
        ignored = NOT_COMPARED | ({"owner"} if exchange["query"].get("op") == "commission" else set())
        faults += [f"{exchange['name']}: {fault}" for fault in play(scene.maas, exchange, ignored)]

    assert not faults, "\n".join(faults)
    assert len(recorded) == 23
