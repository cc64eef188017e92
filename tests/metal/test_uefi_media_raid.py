import hashlib
import subprocess

from drydock.lab.hardware import Disk, Hardware
from drydock.objects.sizes import GIB, MIB
from tests.support.lab_operator import signatures

DISKS = (
    Disk("left", 24 * GIB, sector_size=4096),
    Disk("right", 24 * GIB, sector_size=4096),
    Disk("data", 64 * MIB, "scsi", paths=2),
)


def test_a_mirrored_machine_is_installed_without_dhcp_and_again_with_its_disks_reordered(
    start_lab, root_tree, tmp_path
):
    subprocess.run(["mkfs.ext4", "-q", "-d", root_tree, tmp_path / "root.ext4", "900M"], check=True)
    subprocess.run(["zstd", "-q", "--rm", tmp_path / "root.ext4"], check=True)
    operator = start_lab(Hardware(1, boot_mode="uefi", disks=DISKS, nic_count=2, memory_mib=2048))
    guest = operator.guest
    operator.add_image("as-ext4", tmp_path / "root.ext4.zst")
    subprocess.run(["mkfs.ext4", "-q", "-d", root_tree / "etc", guest.disk("data")], check=True)
    kept = checksum(guest.disk("data"))
    with operator.editing() as design:
        change(design)

    operator.run("prepare_nodes", "deploy_nodes")
    first_array = check_mirror(operator)
    assert not (operator.lab.directory / "state/netboot").exists()
    assert (guest.cdrom, list((tmp_path / "images/media").iterdir())) == (None, [])

    guest.disk_order = ["data", "right", "left"]
    with operator.editing() as design:
        design["HostProfile/guest"]["platform"]["image"] = "as-ext4"
    operator.run("redeploy_nodes")
    assert operator.ssh("cat /sys/block/vda/serial") == "right"
    assert operator.ssh("cat /sys/block/vda/queue/logical_block_size") == "4096"
    assert operator.ssh("lsblk -dnro SERIAL /dev/sd?").split() == ["data", "data"]
    assert check_mirror(operator) != first_array
    assert checksum(guest.disk("data")) == kept

    operator.run("destroy_nodes")
    assert [signatures(guest.disk(serial)) for serial in ("left", "right")] == [[], []]
    assert checksum(guest.disk("data")) == kept


def change(design):
    del design["Network/pxe"]["ranges"]
    design["BaremetalNode/node1"]["oob"]["virtual_media"] = True
    member = {"partitions": [{"name": "mirror", "size": ">20g", "raid_array": "system"}]}
    design["HostProfile/guest"]["storage"] = {
        "physical_devices": {
            # At the redeploy this address leads to the data disk, and the alias must still mean the inspected one.
            "bootdisk": member,
            "second": {"match": {"serial": "right"}, **member},
            "data": {"match": {"max_size": "1g"}, "keep": True},
        },
        "raid_arrays": {"system": {"level": 1, "filesystem": {"mountpoint": "/"}}},
    }


def check_mirror(operator):
    """Return the array's UUID."""
    assert operator.ssh("lsblk -snro TYPE,SERIAL $(findmnt -no SOURCE /) | grep -v part | sort").split() == [
        *("disk", "left", "disk", "right", "raid1")
    ]
    assert operator.ssh("findmnt -no FSTYPE /boot/efi") == "vfat"
    assert operator.ssh("sudo cat /root/hello-ran") == "This is node1 at 192.0.2.11."
    return operator.ssh("sudo mdadm --detail --export $(findmnt -no SOURCE /) | grep MD_UUID")


def checksum(disk):
    return hashlib.sha256(disk.read_bytes()).hexdigest()
