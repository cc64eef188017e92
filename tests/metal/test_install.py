import json

from drydock.lab.guests import Hardware
from tests.support.lab_operator import signatures


def test_a_blank_machine_is_inspected_installed_and_erased(start_lab):
    operator = start_lab(Hardware(1))
    guest = operator.guest

    operator.run("verify_site", "prepare_site", "verify_nodes", "prepare_nodes")
    inventory = operator.get("nodes/node1")["inventory"]
    assert (inventory["uuid"], inventory["boot_mac"]) == (guest.hardware.uuid, guest.hardware.macs[0])
    assert [(disk["serial"], disk["blank"]) for disk in inventory["disks"]] == [("system", True)]

    operator.run("deploy_nodes")
    assert operator.ssh("hostname --fqdn") == "node1.lab.test"
    assert operator.ssh("ip -4 -brief address show scope global").split()[2:] == ["192.0.2.11/24"]
    assert {"console=ttyS0", "transparent_hugepage=never"} <= set(operator.ssh("cat /proc/cmdline").split())
    [disk] = json.loads(operator.ssh("lsblk -Jbo NAME,PARTLABEL,FSTYPE,MOUNTPOINT,SIZE"))["blockdevices"]
    assert [(p["partlabel"], p["fstype"], p["mountpoint"], p["size"] // 10**9) for p in disk["children"]] == [
        ("root", "ext4", "/", 20),
        ("boot", "ext4", "/boot", 1),
        ("var", "xfs", "/var", 13),
        ("bios_boot", None, None, 0),
    ]
    assert operator.ssh("stat -c %a /etc/hello") == "640"
    # The unit that makes this copy is the one whose signal the task waited for.
    assert operator.ssh("sudo cat /root/hello-ran") == "This is node1 at 192.0.2.11."
    assert operator.ssh("systemctl --failed --no-legend") == ""

    boots = guest.boots
    operator.run("prepare_nodes", "deploy_nodes")
    assert (guest.boots, guest.is_on) == (boots, True)
    assert "gpt" in signatures(guest.disk("system"))

    operator.run("destroy_nodes")
    assert not guest.is_on
    assert signatures(guest.disk("system")) == []
