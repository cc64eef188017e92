import pytest

from drydock.drivers.node.netboot.first_boot.survey import Survey

NETPLAN = {
    "network": {
        "ethernets": {f"eno{n}": {"match": {"macaddress": f"02:00:00:00:00:0{n}"}, "mtu": 9000} for n in (1, 2)},
        "bonds": {
            "bond0": {
                "interfaces": ["eno1", "eno2"],
                "mtu": 9000,
                "parameters": {"mode": "802.3ad", "lacp-rate": "fast", "mii-monitor-interval": 100},
            }
        },
        "vlans": {"bond0.7": {"mtu": 1500}},
    }
}
# The image has other names for the NICs, and all four devices have one address.
SOUND = """\
bond0/mtu:9000
bond0.7/mtu:1500
eth0/mtu:9000
eth1/mtu:9000
bond0/address:02:00:00:00:00:01
bond0.7/address:02:00:00:00:00:01
eth0/address:02:00:00:00:00:01
eth1/address:02:00:00:00:00:01
eth1/operstate:up
eth0/bonding_slave/perm_hwaddr:02:00:00:00:00:02
eth1/bonding_slave/perm_hwaddr:02:00:00:00:00:01
eth0/device/uevent:DRIVER=ixgbe
eth1/device/uevent:DRIVER=ixgbe
bond0/bonding/mode:802.3ad 4
bond0/bonding/slaves:eth0 eth1
bond0/bonding/miimon:100
bond0/bonding/lacp_rate:fast 1
bond0/bonding/ad_partner_mac:02:00:00:00:00:99
/
/srv/caf\\xc3\\xa9
"""


def test_a_system_that_is_as_designed():
    survey = Survey(SOUND)
    assert (list(survey.network_faults(NETPLAN)), survey.mountpoints) == ([], {"/", "/srv/café"})


@pytest.mark.parametrize(
    ("sound", "found", "fault"),
    [
        ("eth0/mtu:9000", "eth0/mtu:1500", "eno2 has MTU 1500, not 9000"),
        ("802.3ad 4", "balance-rr 0", "bond0 has the mode balance-rr, not 802.3ad"),
        ("fast 1", "slow 0", "bond0 has the LACP rate slow, not fast"),
        ("miimon:100", "miimon:0", "bond0 has a link check interval of 0, not 100"),
        ("eth0 eth1", "eth1", "bond0 lacks its member eno2"),
        ("operstate:up", "operstate:down", "bond0's member eno1 has no link"),
        ("02:00:00:00:00:99", "00:00:00:00:00:00", "no switch has answered bond0's LACP yet"),
        ("bond0.7/", "other/", "the VLAN bond0.7 is missing"),
        ("eth0/", "\x1b/", "the NIC eno2 is missing"),
    ],
)
def test_each_difference_is_named(sound, found, fault):
    assert list(Survey(SOUND.replace(sound, found)).network_faults(NETPLAN)) == [fault]
