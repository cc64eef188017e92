from dataclasses import replace
from types import SimpleNamespace

import pytest

from drydock.drivers.binding import (
    WrongMachineError,
    bind,
    confirm_boot_mac,
    confirm_expected,
    confirm_machine,
    expectation,
    location_of,
)
from drydock.objects.errors import TransientError
from drydock.objects.identity import Identity
from drydock.objects.machines import PowerState
from drydock.objects.site import Bmc

HYPERVISOR = {"libvirt_uri": "qemu+ssh://kvm1/system"}
U1, U2 = "7d1b6c52-90aa-4e0f-8c31-5b0e2f4a9d10", "c3a1e9f0-1b7d-4c55-9e02-77aa01b2c3d4"
A, B, C = (f"3c:ec:ef:00:00:0{number}" for number in (1, 2, 3))
of = Identity.of


class Bench:
    """Nodes, their records, and what answers at each node's BMC address."""

    def __init__(self, **reports):
        self.reports, self.records, self.power = reports, {}, PowerState.OFF
        self.nodes = {
            name: SimpleNamespace(
                name=name, bmc=Bmc("ipmi", f"192.0.2.{name[1]}", {}, name), boot_mac=None, serial=None
            )
            for name in reports
        }

    def identify(self, bmc):
        return self.reports[bmc.node_name]

    def power_state(self, bmc):
        return self.power

    def confirm(self, name):
        context = SimpleNamespace(node=self.nodes[name], record=self.records.get(name), site=self)
        return confirm_machine(context, self, lambda keys: [r for r in self.records.values() if r.identifiers & keys])

    def prepare(self, *names):
        for name in names:
            self.records[name] = bind(self.nodes[name], self.records.get(name), self.confirm(name))
        for name, record in self.records.items():
            theirs = {key for other in self.records.values() if other.name != name for key in other.identifiers}
            self.records[name] = record.model_copy(update={"shared_identifiers": record.identifiers & theirs})
        return self

    def swap(self):
        self.reports["n1"], self.reports["n2"] = self.reports["n2"], self.reports["n1"]


@pytest.mark.parametrize(
    ("bmc", "location"),
    [
        (Bmc("libvirt", None, HYPERVISOR, "n1"), "qemu+ssh://kvm1/system system n1"),
        (Bmc("libvirt", None, HYPERVISOR | {"system_id": "vm7"}, "n1"), "qemu+ssh://kvm1/system system vm7"),
        (Bmc("manual", None, {}, "n1"), "(manual) system n1"),
        (Bmc("redfish", "192.0.2.1", {"port": "8443"}, "n1"), "192.0.2.1 port 8443"),
    ],
)
def test_a_location_holds_the_name_only_where_the_driver_goes_by_it(bmc, location):
    assert location_of(bmc) == location


def test_a_boot_mac_is_missed_only_in_a_whole_list_of_nics():
    node = SimpleNamespace(boot_mac="00:00:5e:00:53:01", serial=None, bmc=Bmc("redfish", "192.0.2.1", {}))
    confirm_boot_mac(node, Identity(macs=("00:00:5e:00:53:02",), may_lack_macs=True))
    with pytest.raises(WrongMachineError, match="boot_mac"):
        confirm_boot_mac(node, Identity(macs=("00:00:5e:00:53:02",)))


TWINS = {
    "UUID": (of(U1, "S1"), of(U1, "S2")),
    "serial": (of(U1, "S1"), of(U2, "S1")),
    "UUID, with no serial": (of(U1, None, [A]), of(U1, None, [B])),
    "UUID and serial": (of(U1, "S1", [A]), of(U1, "S1", [B])),
    "UUID and a MAC": (of(U1, "S1", [A, C]), of(U1, "S2", [B, C])),
}


@pytest.mark.parametrize("shared", TWINS)
def test_machines_that_share_a_value_are_both_bound_and_a_swap_is_still_caught(shared):
    bench = Bench(n1=TWINS[shared][0], n2=TWINS[shared][1]).prepare("n1", "n2").prepare("n1", "n2")
    bench.swap()
    for name, other in (("n1", "n2"), ("n2", "n1")):
        with pytest.raises(WrongMachineError, match=f"controls the machine of node {other}"):
            bench.confirm(name)
        record, node = bench.records[name], bench.nodes[name]
        expected = expectation(node, record.reported, record.shared_identifiers)
        with pytest.raises(WrongMachineError):
            confirm_expected(replace(node.bmc, expected=expected), bench.reports[name])


@pytest.mark.parametrize("shared", TWINS)
def test_a_new_node_cannot_take_the_machine_of_its_twin(shared):
    bench = Bench(n1=TWINS[shared][0], n2=TWINS[shared][1]).prepare("n1")
    bench.nodes["n2"].boot_mac = B
    bench.swap()
    with pytest.raises(WrongMachineError, match="node n1"):
        bench.confirm("n2")


def test_two_bmcs_that_report_the_very_same_need_boot_macs():
    bench = Bench(n1=of(U1), n2=of(U1))
    bench.nodes["n1"].boot_mac = A
    with pytest.raises(WrongMachineError, match="give each node its boot_mac"):
        bench.prepare("n1", "n2")
    bench.nodes["n2"].boot_mac = B
    bench.prepare("n2", "n1")

    bench.nodes["n1"].bmc = Bmc("ipmi", "192.0.2.9", {}, "n1")
    with pytest.raises(WrongMachineError, match="n1 is bound to"):
        bench.confirm("n1")


def test_a_value_that_is_known_to_be_shared_keeps_no_newcomer_out():
    bench = Bench(n1=of(U1, "S1"), n2=of(U1, "S2"), n3=of(U1), n4=of(U1, "S4")).prepare("n1", "n2")
    bench.reports["n1"] = of(U2)
    with pytest.raises(WrongMachineError, match="controls the machine of node n1"):
        bench.confirm("n3")
    bench.reports["n1"] = of(U1, "S1")
    assert bench.prepare("n3").prepare("n4").records["n4"].shared_identifiers == of(U1).keys


def test_a_running_machine_that_answers_at_two_addresses_is_not_taken_for_two():
    bench = Bench(n1=of(U1, "S1"), n2=of(U1, "S1"))
    bench.nodes["n1"].boot_mac, bench.nodes["n2"].boot_mac, bench.power = A, B, PowerState.ON
    with pytest.raises(WrongMachineError, match="controls the machine of node n1"):
        bench.prepare("n1", "n2")


@pytest.mark.parametrize("readable", [of(), of(U1)])
def test_neither_the_address_nor_a_shared_value_confirms_a_bound_machine(readable):
    bench = Bench(n1=of(U1, "S1"), n2=of(U1, "S2")).prepare("n1", "n2")
    bench.reports["n1"] = readable
    with pytest.raises(TransientError, match="address alone proves nothing"):
        bench.confirm("n1")
    expected = expectation(bench.nodes["n1"], of(U1, "S1"), of(U1).keys)
    with pytest.raises(TransientError, match="address alone proves nothing"):
        confirm_expected(replace(bench.nodes["n1"].bmc, expected=expected), readable)

    bench.reports["n1"] = of(serial="S1")
    assert bench.prepare("n1").records["n1"].identity == of(U1, "S1")


def test_new_cards_need_two_other_values_or_the_design_s_word():
    bench = Bench(n1=of(U1, "S1", [A]), n2=of(U2, None, [B])).prepare("n1", "n2")
    bench.reports["n2"] = of(U2, None, [C])
    with pytest.raises(WrongMachineError, match=r"only its network cards were, set metadata\.boot_mac"):
        bench.confirm("n2")
    bench.nodes["n2"].boot_mac, bench.reports["n1"] = C, of(U1, "S1", [B])
    assert bench.prepare("n2", "n1").records["n1"].identity.macs == (B,)


def test_the_design_s_serial_is_enforced_at_the_first_contact():
    bench = Bench(n1=of(U1, "S1"), n2=of(U2, "S2"))
    bench.nodes["n1"].serial = "s1"
    assert bench.confirm("n1").serial == "S1"
    bench.swap()
    with pytest.raises(WrongMachineError, match=r"metadata\.serial is s1"):
        bench.confirm("n1")
    with pytest.raises(WrongMachineError, match=r"metadata\.serial of node n1"):
        bench.confirm("n2")


def test_a_bmc_that_gives_no_serial_must_have_given_it_before():
    bench = Bench(n1=of(U1))
    bench.nodes["n1"].serial = "S1"
    with pytest.raises(TransientError, match=r"nothing shows .* metadata\.serial S1"):
        bench.confirm("n1")
    bench.reports["n1"] = of(U1, "S1")
    bench.prepare("n1").reports["n1"] = of(U1)
    assert bench.confirm("n1") == of(U1)


def test_a_part_of_the_nics_neither_confirms_a_machine_nor_sets_it_apart():
    bench = Bench(n1=of(U1, None, [A]), n2=of(U2)).prepare("n1")
    bench.reports["n1"] = bench.reports["n2"] = of(U1, None, [B]).model_copy(update={"may_lack_macs": True})
    with pytest.raises(TransientError, match="does not show"):
        bench.confirm("n1")
    with pytest.raises(WrongMachineError, match="controls the machine of node n1"):
        bench.confirm("n2")
