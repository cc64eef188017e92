"""Reading loaders and the firmware's lists. tests/metal has the same on real firmware."""

import struct
import uuid
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.serialization import Encoding

from drydock.agent import apt
from drydock.agent.secure_boot import packaged, policy
from drydock.agent.secure_boot.loaders import describe
from drydock.agent.session import OrderError
from drydock.agent.target import Target
from drydock.sim.components.loaders import THIRD_PARTY_CA, made_up_certificate, made_up_loader
from tests.support.recording_shell import RecordingShell

NEW_CA = "Microsoft UEFI CA 2023"
SHIM, GRUB = made_up_loader(sbat="shim,4\n"), made_up_loader(["Debian Secure Boot CA"], "sbat,1\ngrub,4,FSF\n")
UNSIGNED = made_up_loader([])
X509, SHA256 = "a5c059a1-94e4-4aa7-87b5-ab155c2bf072", "c1c41626-504c-4092-aca9-41f936934328"


def signature_list(kind, *entries):
    body = b"".join(bytes(16) + entry for entry in entries)
    return uuid.UUID(kind).bytes_le + struct.pack("<III", 28 + len(body), 0, len(body) // len(entries)) + body


def by_name(name):
    return signature_list(X509, made_up_certificate(name, "Root").public_bytes(Encoding.DER))


def by_digest(loader):
    return signature_list(SHA256, bytes(32), bytes.fromhex(describe(loader)["digest"]))


def firmware(directory, db=b"", dbx=b"", sbat=b""):
    for name, content in (
        (policy._TRUSTED, db + by_name(THIRD_PARTY_CA)),
        (policy._REVOKED, dbx),
        (policy._OLDEST, sbat),
    ):
        (directory / name).write_bytes(bytes(4) + content)
    return policy.read(directory)


@pytest.mark.parametrize(
    ("first", "second", "variables", "cause"),
    [
        (made_up_loader([NEW_CA]), GRUB, {}, f"first: it is signed by {NEW_CA}, which the firmware's db lacks"),
        (UNSIGNED, GRUB, {}, "first: it is not signed"),
        (SHIM, UNSIGNED, {}, "second: it is not signed"),
        (SHIM, GRUB, {"dbx": by_digest(GRUB)}, "second: the firmware's dbx revokes it"),
        (SHIM, GRUB, {"dbx": by_name(THIRD_PARTY_CA)}, "first: the firmware's dbx revokes it"),
        (SHIM, GRUB, {"sbat": b"sbat,1,2025021800\nshim,4\ngrub,5\n"}, "second: its grub has SBAT generation 4"),
    ],
    ids=["authority", "unsigned", "unsigned GRUB", "revoked file", "revoked authority", "SBAT"],
)
def test_what_the_firmware_would_refuse_is_named(tmp_path, first, second, variables, cause):
    with pytest.raises(OrderError, match=cause):
        firmware(tmp_path, **variables).check({"first": describe(first), "second": describe(second)})


@pytest.mark.parametrize(
    "first", [SHIM, made_up_loader([NEW_CA, THIRD_PARTY_CA]), UNSIGNED], ids=["one", "two", "hash"]
)
def test_one_trusted_signature_or_an_enrolled_digest_is_enough(tmp_path, first):
    damaged = signature_list(X509, b"\x30\x82\xff\xff")
    trusting = firmware(tmp_path, db=damaged + by_digest(UNSIGNED), sbat=b"grub,4\n")
    assert len(trusting.trusted) == 3
    trusting.check({"first": describe(first), "second": describe(GRUB)})


def test_signing_does_not_change_the_digest():
    assert describe(made_up_loader())["digest"] == describe(UNSIGNED)["digest"] != describe(SHIM)["digest"]


def test_a_loader_that_is_cut_off_is_no_loader():
    for length in range(0, len(SHIM), 7):
        with pytest.raises(ValueError, match="not a whole UEFI program"):
            describe(SHIM[:length])


def test_an_images_kernel_is_judged_with_its_loaders(tmp_path, monkeypatch):
    target, machine = Target(RecordingShell(), tmp_path / "root"), firmware(tmp_path)
    monkeypatch.setattr(policy, "read", lambda: machine)
    for path, content in zip(apt.SIGNED_LOADERS, (SHIM, GRUB), strict=True):
        target.write(path, content)
    target.write("/boot/vmlinuz-6.1", GRUB)
    packaged.check(target)
    target.write("/boot/vmlinuz-6.9-own", UNSIGNED)
    with pytest.raises(OrderError, match=r"vmlinuz-6.9-own: it is not signed"):
        packaged.check(target)


def test_an_image_gets_signed_loaders_only_for_secure_boot(tmp_path):
    target = Target(RecordingShell(), Path(tmp_path))
    target.write("/boot/vmlinuz-6.1", "")
    order = {"boot_mode": "uefi", "filesystems": [], "volume_groups": [], "raid_arrays": []}
    added = set(apt.missing_packages(target, order | {"secure_boot": True})) - set(apt.missing_packages(target, order))
    assert added == {"shim-signed", "grub-efi-amd64-signed"}


def test_a_partition_that_the_updater_passed_over_fails_the_install(tmp_path):
    target = Target(RecordingShell(blkid="5f890d9f\n"), tmp_path)
    target.write("/var/lib/drydock-loaders/5f890d9f", "from the node that the image was made of")
    with pytest.raises(OrderError, match="could not be put on /dev/vda128"):
        packaged.install(target, ["/dev/vda128"])
