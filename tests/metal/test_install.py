from drydock.lab.hardware import Disk, Hardware
from drydock.objects.sizes import GIB
from tests.support.lab_operator import signatures

DISKS = (Disk("left", 32 * GIB, "nvme"), Disk("right", 32 * GIB, "nvme"))


def test_a_blank_machine_is_inspected_installed_and_erased(start_lab):
    operator = start_lab(Hardware(1, boot_mode="uefi", disks=DISKS))
    guest = operator.guest
    with operator.editing() as design:
        change(design)

    operator.run("verify_site", "prepare_site", "verify_nodes", "prepare_nodes")
    inventory = operator.get("nodes/node1")["inventory"]
    assert inventory["uuid"] == guest.hardware.uuid
    assert inventory["boot_mac"] == guest.hardware.macs[0]
    assert {disk["serial"]: disk["blank"] for disk in inventory["disks"]} == {"left": True, "right": True}

    # The rest is under Secure Boot, and from a CD, since an emulated guest is slow to fetch the ramdisk by TFTP.
    guest.turn_on_secure_boot()
    with operator.editing() as design:
        design["BaremetalNode/node1"]["oob"]["virtual_media"] = True
    operator.run("deploy_nodes")
    assert operator.ssh("hostname --fqdn") == "node1.lab.test"
    assert operator.ssh("ip -4 -brief address show scope global").split()[2:] == ["192.0.2.11/24"]
    assert {"console=ttyS0", "transparent_hugepage=never"} <= set(operator.ssh("cat /proc/cmdline").split())
    under_root = operator.ssh("lsblk -snro TYPE,SERIAL $(findmnt -no SOURCE /) | grep -v part | sort")
    assert under_root.splitlines() == ["disk left", "disk right", "lvm ", "raid1"]
    mounts = operator.ssh("findmnt -nro TARGET,FSTYPE --types ext4,xfs,vfat | sort")
    assert mounts.splitlines() == ["/ ext4", "/boot ext4", "/boot/efi vfat", "/var xfs"]
    assert operator.ssh("lsblk -dbno SIZE /dev/main/root | cut -c1-2") == "20"
    assert operator.ssh("stat -c %a /etc/hello") == "640"
    # The unit that makes this copy is the one whose signal the task waited for.
    assert operator.ssh("sudo cat /root/hello-ran") == "This is node1 at 192.0.2.11."
    assert operator.ssh("systemctl --failed --no-legend") == ""
    assert operator.ssh("mokutil --sb-state") == "SecureBoot enabled"
    assert operator.ssh("ls /sys/class/net/br0/brif; ip -4 -brief address show br0").split()[3:] == ["192.0.2.11/24"]
    assert "passwordauthentication no" in operator.ssh("sudo sshd -T")
    assert len(operator.ssh("sudo which nano ping ethtool smartctl").split()) == 4
    check_that_apt_updates_both_efi_partitions(operator)

    boots = guest.boots
    operator.run("prepare_nodes", "deploy_nodes")
    assert guest.boots == boots
    assert guest.is_on
    assert "gpt" in signatures(guest.disk("left"))

    operator.run("destroy_nodes")
    assert not guest.is_on
    assert [signatures(guest.disk(disk.serial)) for disk in DISKS] == [[], []]


def check_that_apt_updates_both_efi_partitions(operator):
    """The lab has no newer GRUB, so the packaged one is changed by hand and apt is given other work."""
    packaged = "/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed"
    operator.ssh(f"echo newer | sudo tee -a {packaged} && sudo apt-get --yes remove less")
    for disk in ("nvme0n1", "nvme1n1"):
        operator.ssh(f"sudo sh -ec 'mount /dev/{disk}p128 /mnt; cmp {packaged} /mnt/EFI/BOOT/grubx64.efi; umount /mnt'")


def change(design):
    # With `quiet`, the console's log has a disk's errors but not the timeouts that led to them.
    parameters = design["HostProfile/guest"]["platform"]["kernel_params"]
    del parameters["quiet"]
    parameters["loglevel"] = "5"
    design["HostProfile/guest"]["interfaces"]["pxe"]["bridges"] = {"br0": "pxe"}
    partitions = [
        {"name": "boot", "size": "1g", "raid_array": "boot"},
        {"name": "lvm", "size": ">25g", "raid_array": "lvm"},
    ]
    volumes = [
        {"name": "root", "size": "20g", "filesystem": {"mountpoint": "/"}},
        {"name": "var", "size": ">5g", "filesystem": {"mountpoint": "/var", "fstype": "xfs"}},
    ]
    design["HostProfile/guest"]["storage"] = {
        "physical_devices": {
            "bootdisk": {"partitions": partitions},
            "second": {"match": {"kind": "nvme", "model": "QEMU NVMe*", "pick": "smallest"}, "partitions": partitions},
        },
        "raid_arrays": {
            "boot": {"level": 1, "filesystem": {"mountpoint": "/boot"}},
            "lvm": {"level": 1, "volume_group": "main"},
        },
        "volume_groups": {"main": {"logical_volumes": volumes}},
    }
