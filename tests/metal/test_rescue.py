import hashlib
import subprocess

from drydock.lab.hardware import Disk, Hardware
from drydock.objects.sizes import MIB

DISKS = (Disk("system", 64 * MIB, "nvme"), Disk("data", 16 * MIB))
TOOLS = "chroot dmidecode e2fsck efibootmgr ethtool fdisk less lvm mdadm nano nvme ping rsync smartctl xfs_repair"


def test_a_machine_is_inspected_and_rescued_and_its_disks_are_not_written(start_lab, tmp_path):
    operator = start_lab(Hardware(1, disks=DISKS))
    guest = operator.guest
    (files := tmp_path / "files").mkdir()
    (files / "fstab").write_text("a mistake")
    subprocess.run(["mkfs.ext4", "-q", "-d", files, guest.disk("system")], check=True)
    before = checksums(guest)

    operator.run("prepare_site", "inspect_nodes")
    node = operator.get("nodes/node1")
    inventory = node["inventory"]
    assert (node["state"], guest.is_on) == ("Ready", False)
    assert [(dimm["slot"], dimm["size_mib"]) for dimm in inventory["dimms"]] == [("DIMM 0", guest.hardware.memory_mib)]
    kinds = {device["id"]: device["kind"] for device in inventory["pci_devices"]}
    assert (kinds["1b36:0010"], kinds["1af4:1000"]) == ("storage", "network")
    health = {disk["serial"]: disk["health"] for disk in inventory["disks"]}
    assert (health["system"]["passed"], health["system"]["wear_percent"], health["data"]) == (True, 0, None)
    assert [nic["speed_mbps"] for nic in inventory["nics"]] == [1000]

    operator.run("rescue_nodes")
    operator.reconfigure("")
    rescue = operator.get("nodes/node1")["rescue"]
    (known_hosts := tmp_path / "known_hosts").write_text(f"{rescue['address']} {rescue['host_key']}\n")
    assert rescue["fingerprint"] in subprocess.check_output(["ssh-keygen", "-l", "-f", known_hosts], text=True)

    def ssh(command):
        options = ["-oStrictHostKeyChecking=yes", f"-oUserKnownHostsFile={known_hosts}", "-oBatchMode=yes", "-lroot"]
        login = ["ssh", *options, "-F", operator.lab.ssh_config, rescue["address"]]
        return subprocess.check_output([*login, command], text=True, timeout=300).strip()

    assert ssh(f"for tool in {TOOLS}; do command -v $tool >/dev/null || echo $tool; done") == ""
    assert ssh("mount -o ro /dev/nvme0n1 /mnt && cat /mnt/fstab && umount /mnt") == "a mistake"
    boots = guest.boots
    operator.run("rescue_nodes")
    assert guest.boots == boots
    assert checksums(guest) == before

    # The person forgets to unmount, and the repair outlasts the cut of the power all the same.
    ssh("mount /dev/nvme0n1 /mnt && echo repaired > /mnt/fstab && sleep 8")
    operator.run("unrescue_nodes")
    assert (operator.get("nodes/node1")["state"], guest.is_on) == ("Ready", False)
    subprocess.run(["e2fsck", "-p", guest.disk("system")], check=False)
    assert subprocess.check_output(["debugfs", "-R", "cat fstab", guest.disk("system")], text=True) == "repaired\n"


def checksums(guest):
    return [hashlib.sha256(guest.disk(disk.serial).read_bytes()).hexdigest() for disk in DISKS]
