from types import SimpleNamespace

import pytest

from drydock.drivers.binding import WrongMachineError, confirm_boot_mac, location_of
from drydock.objects.identity import Identity
from drydock.objects.site import Bmc

HYPERVISOR = {"libvirt_uri": "qemu+ssh://kvm1/system"}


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
    node = SimpleNamespace(boot_mac="00:00:5e:00:53:01", bmc=Bmc("redfish", "192.0.2.1", {}))
    confirm_boot_mac(node, Identity(macs=("00:00:5e:00:53:02",), may_lack_macs=True))
    with pytest.raises(WrongMachineError, match="boot_mac"):
        confirm_boot_mac(node, Identity(macs=("00:00:5e:00:53:02",)))
