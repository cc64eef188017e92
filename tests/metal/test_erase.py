"""Real erasures on a guest, with the ramdisk's nvme-cli and sg3_utils. QEMU's NVMe drive has no sanitize."""

import json
import os

from drydock.lab.hardware import Disk, Hardware
from drydock.objects.erasure.certificates import PublicKey
from drydock.objects.sizes import MIB

SIZE = 128 * MIB
# No signature is looked for here, so only an erasure of the whole disk reaches it.
PLACE, SECRET = 41 * MIB + 512, os.urandom(512)


def hide_secret(guest, *serials):
    for serial in serials:
        with guest.disk(serial).open("r+b") as disk:
            os.pwrite(disk.fileno(), SECRET, PLACE)


def holders(guest):
    return {disk.serial for disk in guest.hardware.disks if SECRET in guest.disk(disk.serial).read_bytes()}


def verified_certificate(operator):
    key = PublicKey.from_pem(operator.get("certificate-key")["public_key"].encode())
    certificate = key.verify(json.dumps(operator.get("nodes/node1/certificate")).encode())["certificate"]
    print(json.dumps(certificate, indent=2))
    return certificate


def methods_in(certificate):
    return {drive["serial"]: drive["method"] for drive in certificate["drives"]}


def test_an_nvme_drive_purges_itself_and_the_others_can_only_be_overwritten(start_lab):
    disks = (Disk("system", SIZE), Disk("flash", SIZE, "nvme", sector_size=4096), Disk("dual", SIZE, "scsi", paths=2))
    operator = start_lab(Hardware(1, disks=disks))
    guest = operator.guest
    hide_secret(guest, "system", "flash", "dual")
    operator.run("prepare_site")

    refusal = operator.finish(operator.post("destroy_nodes", erase="purge"), "failure")
    assert "(system) cannot be purged: it is no NVMe, SATA or SAS drive" in refusal
    assert "(dual) cannot be purged: it has no sanitize command" in refusal
    assert "(flash)" not in refusal
    assert holders(guest) == {"system", "flash", "dual"}
    assert operator.get("nodes/node1/certificates") == []

    operator.run("destroy_nodes", erase="clear")
    certificate = verified_certificate(operator)
    assert methods_in(certificate) == dict.fromkeys(("system", "flash", "dual"), "overwrite-zeros")
    assert all(guest.disk(disk.serial).read_bytes() == bytes(SIZE) for disk in disks)

    hide_secret(guest, "system", "flash", "dual")
    with operator.editing() as design:
        storage = next(spec["storage"] for spec in design.values() if "storage" in spec)
        (system,) = storage["physical_devices"].values()
        storage["physical_devices"] = {"nvme0n1": system, "vda": {"keep": True}, "sda": {"keep": True}}
    operator.run("destroy_nodes", erase="purge")
    certificate = verified_certificate(operator)
    assert methods_in(certificate) == {"flash": "nvme-format-user-data-erase"}
    assert {drive["serial"] for drive in certificate["kept"]} == {"system", "dual"}
    assert holders(guest) == {"system", "dual"}
