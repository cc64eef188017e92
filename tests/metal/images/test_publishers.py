import json
import os

from drydock.lab.hardware import Disk, Hardware
from drydock.objects.sizes import GIB, MIB
from tests.support.disk_images import partition, put, run, table_of

SYSTEM = Disk("system", 4 * GIB)
USER_DATA = """\
#cloud-config
write_files:
  - {path: /etc/from-user-data, content: "{{ node.hostname }}"}
"""
IGNITION = """\
{"ignition": {"version": "3.3.0"},
 "storage": {"files": [{"path": "/etc/from-user-data", "mode": 420,
                        "contents": {"source": "data:,{{ node.hostname }}"}}]}}
"""


def take_whole_disk(design, **platform):
    design["HostProfile/guest"] |= {
        "storage": {"physical_devices": {"bootdisk": {"image": True}}},
        "platform": {"image": "stand-in", **platform},
    }


def deploy(operator, image, **options):
    """Return what the node's subtask said."""
    operator.add_image("stand-in", image)
    operator.run("prepare_site", "prepare_nodes")
    operator.finish(task := operator.post("deploy_nodes", **options))
    return operator.finish(operator.get(f"tasks/{task}")["subtask_id_list"][0])


def check_is_the_designed_node(operator):
    assert operator.ssh("hostname --short") == "node1"
    # The unit that makes this copy is the one whose signal the task waited for.
    assert operator.ssh("sudo cat /root/hello-ran").startswith("This is node1 at ")


def check_root_has_grown(operator, filesystem):
    kind, size = operator.ssh("findmnt -bno FSTYPE,SIZE /").split()
    assert kind == filesystem
    assert int(size) > 3 * GIB


def test_ubuntus_layout_under_secure_boot_with_user_data_a_bond_and_a_vlan(stand_in, start_lab):
    image = stand_in("ubuntu")
    operator = start_lab(Hardware(1, boot_mode="uefi", secure_boot=True, disks=(SYSTEM,), nic_count=3))
    with operator.editing() as design:
        take_whole_disk(design, user_data=USER_DATA)
        # The signed chain comes over TFTP otherwise, which takes an emulated guest many minutes.
        design["BaremetalNode/node1"]["oob"]["virtual_media"] = True
        link = {"bonding": {"mode": "active-backup"}, "trunking": {"mode": "802.1q"}, "allowed_networks": ["oam"]}
        design["NetworkLink/bond"] = link
        design["Network/oam"] = {"cidr": "198.51.100.0/24", "vlan": "100", "mtu": 1400}
        design["BaremetalNode/node1"]["addressing"].append({"network": "oam", "address": "198.51.100.11"})
        bond = {"device_link": "bond", "slaves": ["enp0s4", "enp0s5"], "networks": ["oam"]}
        design["HostProfile/guest"]["interfaces"]["bond0"] = bond

    assert "Warning" not in deploy(operator, image)

    check_is_the_designed_node(operator)
    check_root_has_grown(operator, "ext4")
    assert operator.ssh("od -An -tu1 -j4 /sys/firmware/efi/efivars/SecureBoot-*") == "1"
    entries = operator.ssh("efibootmgr --verbose").splitlines()
    (ours,) = [entry for entry in entries if " drydock" in entry]
    assert r"\EFI\ubuntu\shimx64.efi" in ours
    assert f"BootCurrent: {ours[4:8]}" in entries
    assert operator.ssh("cat /etc/from-user-data", host="198.51.100.11") == "node1"
    assert operator.ssh("cat /sys/class/net/bond0/bonding/mode /sys/class/net/bond0.100/mtu").split() == [
        *("active-backup", "1", "1400")
    ]
    assert len(operator.ssh("cat /sys/class/net/bond0/bonding/slaves").split()) == 2


def test_rockys_layout_on_a_used_disk_of_a_machine_with_little_memory(stand_in, start_lab):
    image = stand_in("rocky")
    disks = (SYSTEM, Disk("data", GIB), Disk("stale", 64 * MIB))
    operator = start_lab(Hardware(1, disks=disks, memory_mib=1024))
    guest, old = operator.guest, os.urandom(4096)
    # These lie where the image has only zeros: in its PReP partition, and in free space of its root.
    places = (402 * MIB, 1390 * MIB)
    partition(guest.disk("system"), "label: gpt\nsize=3GiB\n")
    for place in places:
        put(guest.disk("system"), place, old)
    run("mkfs.vfat", "-n", "config-2", guest.disk("stale"))
    with operator.editing() as design:
        take_whole_disk(design)
        storage = design["HostProfile/guest"]["storage"]
        storage["physical_devices"]["data"] = {"match": {"serial": "data"}, "volume_group": "data"}
        volume = {"name": "srv", "size": "90%", "filesystem": {"mountpoint": "/srv", "fstype": "xfs"}}
        storage["volume_groups"] = {"data": {"logical_volumes": [volume]}}

    assert "vdc is another config drive" in deploy(operator, image, approve_wipes=["node1"])

    logs = {entry["generator"]: entry["data_element"] for entry in operator.get("nodes/node1/builddata")}
    assert "The image does not fit in memory" in logs["deploy:install"]
    check_is_the_designed_node(operator)
    check_root_has_grown(operator, "xfs")
    assert operator.ssh("findmnt -no SOURCE,FSTYPE /srv").split() == ["/dev/mapper/data-srv", "xfs"]
    assert "connected" in operator.ssh("nmcli --terse --fields STATE device").splitlines()
    with guest.disk("system").open("rb") as disk:
        assert old not in [os.pread(disk.fileno(), len(old), place) for place in places]
    drive = table_of(guest.disk("system"))["partitions"][-1]
    assert (drive["name"], (drive["start"] + drive["size"]) * 512) == ("config-drive", SYSTEM.size - MIB)


def test_flatcars_layout_with_ignition(stand_in, start_lab):
    image = stand_in("flatcar")
    operator = start_lab(Hardware(1, disks=(SYSTEM,)))
    with operator.editing() as design:
        take_whole_disk(design, user_data=IGNITION, user_data_format="ignition")
        unit = design["BootAction/hello"]["assets"][1]
        unit["data"] = unit["data"].replace("drydock-signal", "/opt/bin/drydock-signal")

    deploy(operator, image)

    check_is_the_designed_node(operator)
    assert operator.ssh("cat /etc/from-user-data") == "node1"
    result = json.loads(operator.ssh("sudo cat /etc/.ignition-result.json"))
    assert result["userConfigProvided"]
