"""The signed shim and GRUB of a Debian-family root filesystem: checking them, installing them, keeping them current."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from drydock.agent import apt
from drydock.agent.secure_boot import policy
from drydock.agent.secure_boot.loaders import describe
from drydock.agent.session import OrderError
from drydock.agent.target import Target

_UPDATER = "/usr/local/sbin/drydock-update-loaders"
_STAMPS = "/var/lib/drydock-loaders"
# The distributions' own scripts know of one EFI partition, and leave the firmware's default path as it was.
_SCRIPT = """\
#!/bin/sh
# Written by Drydock. Puts the packaged shim and GRUB on each EFI partition that has older ones. apt runs it.
set -eu
PATH=/usr/sbin:/usr/bin:/sbin:/bin
vendor={vendor}
partitions={partitions}
[ -f {shim} ] && [ -f {grub} ] || exit 0
packaged=$(sha256sum {shim} {grub})
place=/run/drydock-esp
mkdir -p "$place" {stamps}
for partition in $partitions; do
    [ "$(cat "{stamps}/$partition" 2>/dev/null)" != "$packaged" ] || continue
    if ! mount -t vfat "/dev/disk/by-partuuid/$partition" "$place"; then
        echo "Warning: the EFI partition $partition was not updated. If it was replaced, edit $0." >&2
        continue
    fi
    trap 'umount "$place"' EXIT
    grub-install --target=x86_64-efi --efi-directory="$place" --bootloader-id="$vendor" --no-nvram --uefi-secure-boot
    mkdir -p "$place/EFI/BOOT"
    # With this beside it, shim would make a boot entry and restart the machine.
    rm -f "$place/EFI/BOOT/fbx64.efi"
    for pair in mmx64.efi:mmx64.efi grubx64.efi:grubx64.efi shimx64.efi:BOOTX64.EFI; do
        cp "$place/EFI/$vendor/${{pair%:*}}" "$place/EFI/BOOT/new"
        sync "$place/EFI/BOOT/new"
        mv "$place/EFI/BOOT/new" "$place/EFI/BOOT/${{pair#*:}}"
    done
    trap - EXIT
    umount "$place"
    echo "$packaged" >"{stamps}/$partition"
done
"""


def are_present(target: Target) -> bool:
    return all(map(target.has, apt.SIGNED_LOADERS))


def check(target: Target) -> None:
    """Raise unless Secure Boot would start the image's shim, GRUB and kernels. An image with no shim is not judged."""
    kernels = [f"/boot/{kernel.name}" for kernel in sorted(target.path("/boot").glob("vmlinuz-*"))]
    shim, grub = apt.SIGNED_LOADERS
    # Ubuntu's shim gets its usual name only when its package is configured.
    if first := next(filter(target.has, (shim, f"{shim}.latest")), None):
        loaders = {}
        for path in filter(target.has, (first, grub, *kernels)):
            try:
                loaders[Path(path).name] = describe(target.path(path).read_bytes())
            except ValueError as error:
                raise OrderError(f"Secure Boot would refuse the image's {path}: {error}") from error
        policy.read().check(loaders)


def unpack_missing(target: Target) -> None:
    """Put the files that an install would fetch into a scratch copy of the image, so that they can be checked."""
    missing = [package for path, package in apt.SIGNED_LOADERS.items() if not target.has(path)]
    script = 'cd "$(mktemp -d)" && apt-get download "$@" && for one in *.deb; do dpkg-deb --extract "$one" /; done'
    if missing:
        with apt.from_ramdisk(target):
            target.run("sh", "-ec", script, "sh", *missing)


def install(target: Target, partitions: Sequence[str]) -> None:
    """`partitions` are the devices of the EFI partitions."""
    tag = ("blkid", "--probe", "--match-tag=PART_ENTRY_UUID", "--output=value")
    uuids = [target.shell.run(*tag, device).strip() for device in partitions]
    # A signed GRUB looks for its configuration in the folder of the distribution that signed it.
    family = f"{apt.os_release(target, 'ID')} {apt.os_release(target, 'ID_LIKE')}".split()
    shim, grub = apt.SIGNED_LOADERS
    vendor, listed = "ubuntu" if "ubuntu" in family else "debian", shlex.quote(" ".join(uuids))
    target.write(
        _UPDATER, _SCRIPT.format(vendor=vendor, partitions=listed, shim=shim, grub=grub, stamps=_STAMPS), 0o755
    )
    hook = f"[ ! -x {_UPDATER} ] || {_UPDATER}"
    target.write("/etc/apt/apt.conf.d/90drydock-loaders", f'DPkg::Post-Invoke {{ "{hook}"; }};\n')
    # An image that was made from an installed node has that node's.
    target.remove(_STAMPS, "*")
    target.shell.run("udevadm", "settle")
    target.run(_UPDATER)
    for device, uuid in zip(partitions, uuids, strict=True):
        if not uuid or not target.has(f"{_STAMPS}/{uuid}"):
            raise OrderError(f"the signed loaders could not be put on {device}")
