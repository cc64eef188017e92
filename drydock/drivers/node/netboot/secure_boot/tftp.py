"""The signed way from PXE to the ramdisk.

Debian 12's signed GRUB speaks TFTP alone, so it cannot ask the service what to boot as iPXE does. Instead, for as long
as a node is expected, dnsmasq offers shim to each of its MACs, and the TFTP root has a GRUB script for each.
"""

import hashlib
import shlex
from collections.abc import Collection, Sequence
from pathlib import Path

from drydock.drivers.node.netboot.files import link, write_if_changed
from drydock.drivers.node.netboot.images.store import INITRD, KERNEL, NETWORK_GRUB, SHIM
from drydock.net.limits import seconds_left
from drydock.objects.errors import DrydockError

FIRST_LOADER = "shimx64.efi"
TAG = "signed"
HOSTS = "signed-hosts"
"""The folder from which dnsmasq learns, with no restart, which MACs get shim."""

# This GRUB's `exit` always reports success, upon which firmware opens its menu instead of trying the next device.
_MAIN_SCRIPT = """\
# Written by Drydock. A machine that no task expects has no script, and boots its disk.
source $prefix/macs/$net_default_mac
if search --no-floppy --file --set=root /EFI/BOOT/BOOTX64.EFI; then
    chainloader /EFI/BOOT/BOOTX64.EFI
    boot
fi
exit
"""
# The BMC was told to boot from the network once, so a download that fails is tried again.
_NODE_SCRIPT = """\
for try in 1 2 3 4 5; do
    if linux /{kernel} {arguments}; then
        if initrd /{initrd}; then
            boot
        fi
    fi
    sleep 10
done
"""


class SignedPxe:
    """The files that dnsmasq serves to machines that boot through shim."""

    def __init__(self, boot_dir: Path, image_dir: Path) -> None:
        self._boot_dir = boot_dir
        self._root = boot_dir / "tftp"
        self._image_dir = image_dir.absolute()

    def place(self) -> None:
        """They are links, so that a new ramdisk is served with the loaders that were built with it."""
        # shim asks for the name grubx64.efi, whichever GRUB that is.
        for name, file in ((FIRST_LOADER, SHIM), ("grubx64.efi", NETWORK_GRUB), (KERNEL, KERNEL), (INITRD, INITRD)):
            if (self._root / name).is_symlink() or not (self._root / name).exists():
                link(self._root / name, self._image_dir / file)
        write_if_changed(self._root / "grub/grub.cfg", _MAIN_SCRIPT.encode())

    def offer(self, node_name: str, macs: Collection[str], arguments: Sequence[str]) -> None:
        self.withdraw(node_name)
        self.place()
        seconds_left()
        # The list comes first, so that `withdraw` finds whatever a crash leaves.
        write_if_changed(self._list_of(node_name), " ".join(macs).encode())
        for mac in macs:
            own = shlex.join([f"drydock.mac={mac}", *arguments])
            write_if_changed(
                self._script(mac), _NODE_SCRIPT.format(kernel=KERNEL, initrd=INITRD, arguments=own).encode()
            )
            self._tag(mac, TAG)

    def withdraw(self, node_name: str) -> None:
        listed = self._list_of(node_name)
        try:
            if listed.exists():
                for mac in listed.read_text().split():
                    # dnsmasq does not forget the entry of a deleted file, but a later entry for the MAC wins.
                    self._tag(mac, f"not-{TAG}")
                    self._script(mac).unlink(missing_ok=True)
                seconds_left()
                listed.unlink(missing_ok=True)
        except OSError as error:
            raise DrydockError(f"cannot remove {error.filename}: {error.strerror}") from error

    def _tag(self, mac: str, tag: str) -> None:
        seconds_left()  # A step that has lost its lease must not undo its successor's work.
        write_if_changed(self._boot_dir / HOSTS / mac, f"{mac},set:{tag}\n".encode())

    def _script(self, mac: str) -> Path:
        return self._root / "grub/macs" / mac

    def _list_of(self, node_name: str) -> Path:
        return self._boot_dir / "signed-nodes" / hashlib.sha256(node_name.encode()).hexdigest()
