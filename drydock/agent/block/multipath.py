"""Sets the new system up for disks that it reaches over several paths.

Left alone, LVM sees each physical volume twice and then uses neither, and mdadm may take either path for a member.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from drydock.agent.target import Target

_MULTIPATH_IN_INITRAMFS = "/usr/share/initramfs-tools/hooks/multipath"
# After 60-persistent-storage.rules, which sets ID_PATH and ID_FS_TYPE, and before the rules of mdadm and LVM.
_RULES = "/etc/udev/rules.d/61-drydock-spare-paths.rules"
_COPY_RULES = f"""\
#!/bin/sh
[ "$1" = prereqs ] && exit 0
mkdir -p "$DESTDIR/lib/udev/rules.d"
cp -p {_RULES} "$DESTDIR/lib/udev/rules.d/"
"""
# A disk's firmware has a say in these names, and they go into other programs' settings.
_PLAIN = re.compile(r"[A-Za-z0-9_.:-]+")


@dataclass(frozen=True, slots=True)
class SharedDisk:
    """A disk of the new system, by its kernel names in the ramdisk."""

    used: str
    spares: tuple[str, ...]


def configure(target: Target, shared: Sequence[SharedDisk]) -> None:
    """The initramfs must be made after this."""
    if not shared:
        return
    wwids = _properties(target, [disk.used for disk in shared], "ID_SERIAL")
    if target.has(_MULTIPATH_IN_INITRAMFS):
        target.shell.note("The image has multipath in its initramfs, so the new system will use every path.")
        _append(target, "/etc/multipath/wwids", "".join(f"/{wwid}/\n" for wwid in wwids))
        return
    target.shell.note("The image lacks multipath-tools-boot, so the new system will use one path to each disk.")
    _set_aside(target, _properties(target, [name for disk in shared for name in disk.spares], "ID_PATH"))
    if target.has("/sbin/multipathd"):
        # It starts after the root filesystem is mounted, and would fight for the disk.
        listed = "".join(f'    wwid "^{wwid}$"\n' for wwid in wwids)
        target.write("/etc/multipath/conf.d/drydock.conf", f"blacklist {{\n{listed}}}\n")


def _set_aside(target: Target, paths: Sequence[str]) -> None:
    """Mark the paths as multipath's own rules do, which keeps the rules of mdadm and LVM off them."""
    if not paths:
        return
    marks = 'ENV{DM_MULTIPATH_DEVICE_PATH}="1", ENV{ID_FS_TYPE}="mpath_member", OPTIONS+="link_priority=-100"'
    target.write(_RULES, "".join(f'SUBSYSTEM=="block", ENV{{ID_PATH}}=="{path}", {marks}\n' for path in paths))
    target.write("/etc/initramfs-tools/hooks/drydock-spare-paths", _COPY_RULES, 0o755)
    target.write("/etc/dracut.conf.d/drydock-spare-paths.conf", f'install_items+=" {_RULES} "\n')
    # LVM's commands scan for themselves.
    rejected = ", ".join(f'"r|^/dev/disk/by-path/{path}(-part[0-9]+)?$|"' for path in paths)
    _append(target, "/etc/lvm/lvmlocal.conf", f"devices {{\n    global_filter = [ {rejected} ]\n}}\n")


def _properties(target: Target, names: Sequence[str], key: str) -> list[str]:
    values = []
    for name in names:
        lines = target.shell.run("udevadm", "info", "--query=property", f"--name=/dev/{name}").splitlines()
        value = next((line.removeprefix(f"{key}=") for line in lines if line.startswith(f"{key}=")), "")
        if _PLAIN.fullmatch(value):
            values.append(value)
        else:
            target.shell.note(f"Warning: {name} has no usable {key}, so it is left out of the settings for paths.")
    return values


def _append(target: Target, path: str, text: str) -> None:
    target.write(path, (target.path(path).read_text() if target.has(path) else "") + text)
