"""Makes the new system bootable, from each of its boot disks."""

import re
import shlex
from collections.abc import Sequence

from drydock.agent import apt
from drydock.agent.installers import uefi_entries
from drydock.agent.orders import InstallOrder
from drydock.agent.secure_boot import packaged
from drydock.agent.session import OrderError
from drydock.agent.storage import Storage
from drydock.agent.target import Target

_READ_BY_INITRAMFS = ("/etc/modprobe.d/", "/etc/initramfs-tools/")


def check(target: Target, order: InstallOrder) -> None:
    """Raise if the image's initramfs could not be made to find the order's storage."""
    for module in _dracut_modules(order) if apt.uses_dracut(target) else ():
        if not any(target.path("/usr/lib/dracut/modules.d").glob(f"[0-9]*{module}")):
            raise OrderError(f"the image's dracut lacks the module {module}, which the node's storage needs")


def install(target: Target, order: InstallOrder, storage: Storage) -> None:
    arguments = [*make_initramfs(target, order, is_stale=bool(storage.shared_disks)), *order["kernel_arguments"]]
    if order["boot_mode"] == "uefi":
        _install_for_uefi(target, storage)
    else:
        for device, _ in storage.boot_disks:
            target.run("grub-install", "--target=i386-pc", device)
    # In GRUB's own settings, so that the parameters outlast a kernel upgrade.
    target.write("/etc/default/grub.d/99-drydock.cfg", grub_settings(arguments))
    target.run("grub-mkconfig", "--output=/boot/grub/grub.cfg")


def grub_settings(arguments: Sequence[str]) -> str:
    """The arguments are quoted twice: a shell reads this file, and GRUB reads what that shell writes."""
    # GRUB puts quotes around an argument that has a space, so the design's own would be doubled.
    bare = [re.sub(r'^([^=]+=)"(.*)"$', r"\1\2", argument) for argument in arguments]
    return (
        f"GRUB_CMDLINE_LINUX={shlex.quote(shlex.join(bare))}\n"
        "GRUB_CMDLINE_LINUX_DEFAULT=\n"
        "GRUB_TIMEOUT=1\n"
        "GRUB_TERMINAL=console\n"
        "GRUB_DISABLE_OS_PROBER=true\n"
        "GRUB_DISABLE_RECOVERY=true\n"
        "unset GRUB_FORCE_PARTUUID\n"
    )


def make_initramfs(target: Target, order: InstallOrder, is_stale: bool = False) -> list[str]:
    """Return the kernel arguments that it needs."""
    arrays = target.shell.run("mdadm", "--detail", "--scan") if order["raid_arrays"] else ""
    if arrays:
        target.write("/etc/mdadm/mdadm.conf", "MAILADDR root\n" + arrays)
    versions = [kernel.name.removeprefix("vmlinuz-") for kernel in target.path("/boot").glob("vmlinuz-*")]
    if apt.uses_dracut(target):
        if modules := _dracut_modules(order):
            target.write("/etc/dracut.conf.d/90-drydock.conf", f'add_dracutmodules+=" {" ".join(modules)} "\n')
        for version in versions:
            # By default dracut may fit the initramfs to the running system, and that is the ramdisk.
            target.run("dracut", "--force", "--no-hostonly", f"/boot/initrd.img-{version}", version)
        # It assembles no array or volume group that is not named to it (dracut.cmdline(7), rd.auto).
        return [
            *(f"rd.md.uuid={uuid}" for uuid in re.findall(r"\bUUID=([0-9a-f:]+)", arrays)),
            *(f"rd.lvm.vg={group['name']}" for group in order["volume_groups"]),
        ]
    # Arrays need no new initramfs. They are made with --homehost=any, so the image's initramfs assembles them.
    is_stale |= any(file["path"].startswith(_READ_BY_INITRAMFS) for file in order["files"])
    for version in versions:
        if is_stale or not target.has(f"/boot/initrd.img-{version}"):
            target.run("update-initramfs", "-c", "-k", version)
    return []


def _dracut_modules(order: InstallOrder) -> list[str]:
    return [name for name, used in (("mdraid", order["raid_arrays"]), ("lvm", order["volume_groups"])) if used]


def _install_for_uefi(target: Target, storage: Storage) -> None:
    """Signed loaders are used wherever the image has them, so that Secure Boot can be turned on later."""
    shell = target.shell
    esps = {
        device: next(one for one in disk["partitions"] if one["role"] == "esp") for device, disk in storage.boot_disks
    }
    partitions = [storage.device(esp["id"]) for esp in esps.values()]
    if packaged.are_present(target):
        packaged.install(target, partitions)
    else:
        _install_unsigned(target, partitions)
    uefi_entries.remove_all(shell)
    # Each new entry goes to the front of the boot order. Firmware that refuses one tries this same path by itself.
    for device, esp in reversed(esps.items()):
        uefi_entries.add(shell, device, esp["number"], r"\EFI\BOOT\BOOTX64.EFI")


def _install_unsigned(target: Target, partitions: Sequence[str]) -> None:
    place = target.path("/run/esp")
    place.mkdir(exist_ok=True)
    for partition in partitions:
        target.shell.run("mount", "-t", "vfat", partition, place)
        plain = ("--removable", "--no-nvram", "--no-uefi-secure-boot")
        target.run("grub-install", "--target=x86_64-efi", "--efi-directory=/run/esp", *plain)
        target.shell.run("umount", place)
