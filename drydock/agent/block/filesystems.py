"""The commands that make filesystems, and a trial of them that touches no disk."""

import re
import secrets
import tempfile
import uuid
from pathlib import Path

from drydock.agent.orders import Filesystem
from drydock.agent.session import OrderError
from drydock.agent.shell import Shell

# The ramdisk's tools may be newer than the fsck, kernel and GRUB of the system that they install. So the features are
# named, and are those that Ubuntu 22.04 knows. Its e2fsck refuses `orphan_file`, for one, a default in Debian 13.
_EXT2 = "none,sparse_super,large_file,filetype,resize_inode,dir_index,ext_attr"
_EXT_FEATURES = {
    "ext2": _EXT2,
    "ext3": f"{_EXT2},has_journal",
    "ext4": f"{_EXT2},has_journal,extent,huge_file,flex_bg,metadata_csum,64bit,dir_nlink,extra_isize",
}
# mkfs.xfs has no `none`, and refuses an option that it does not know. Each is given from the version that brought it.
# The files in /usr/share/xfsprogs/mkfs are meant for this, but version 6.1 cannot read its own.
_XFS_LEFT_OFF = {
    (4, 8): ("-m", "rmapbt=0"),
    (5, 19): ("-i", "nrext64=0"),
    (6, 10): ("-i", "exchange=0", "-n", "parent=0"),
    (6, 13): ("-m", "metadir=0"),
}
LEAST_XFS = 300 * 2**20
_DRY_RUN = {"xfs": "-N", **dict.fromkeys(_EXT_FEATURES, "-n")}
_TRIAL_SIZE = 320 * 2**20
_ALWAYS_MOUNTS = re.compile(r"defaults|(no)?(auto|dev|exec|suid|atime|diratime)|r[ow]|relatime|nofail|_netdev|[xX]-.*")
# These depend on the device, or on modules and a security policy that only the installed system has.
_BEYOND_A_TRIAL = re.compile(
    r"(dax|logdev|rtdev|journal_dev|journal_path|sunit|swidth|iocharset|codepage|jqfmt|\w*(quota|context))(=.*)?|seclabel"
)


def mkfs_command(shell: Shell, filesystem: Filesystem) -> list[str]:
    kind, identifier = filesystem["type"], uuid_for(filesystem)
    if kind == "swap":
        command = ["mkswap", "--force", "--uuid", identifier]
    elif kind == "vfat":
        command = ["mkfs.vfat", "-I", "-i", identifier.replace("-", "")]
    elif kind == "xfs":
        version = tuple(map(int, re.findall(r"\d+", shell.run("mkfs.xfs", "-V"))))
        features = [word for since, words in _XFS_LEFT_OFF.items() if version >= since for word in words]
        command = ["mkfs.xfs", "-q", "-f", *features, "-m", f"uuid={identifier}"]
    elif kind in _EXT_FEATURES:
        command = [f"mkfs.{kind}", "-q", "-F", "-O", _EXT_FEATURES[kind], "-U", identifier]
    else:
        raise OrderError(f"this ramdisk cannot make a filesystem of the type {kind!r}")
    return command + (["-n" if kind == "vfat" else "-L", filesystem["label"]] if filesystem["label"] else [])


def uuid_for(filesystem: Filesystem) -> str:
    """Return the UUID in the letter case of udev's links, which fstab must match."""
    if filesystem["type"] == "vfat":
        return str(filesystem["uuid"] or f"{secrets.token_hex(2)}-{secrets.token_hex(2)}").upper()
    return str(filesystem["uuid"] or uuid.uuid4()).lower()


def try_out(shell: Shell, filesystem: Filesystem, size: int) -> None:
    """Raise if mkfs would refuse this filesystem at this size, or the kernel its mount options."""
    if filesystem["type"] == "xfs" and size < LEAST_XFS:
        # mkfs.xfs says so too, but buries it under its usage.
        raise OrderError(f"{filesystem['device']} has {size >> 20} MiB, and xfs needs {LEAST_XFS >> 20} MiB")
    program, *arguments = mkfs_command(shell, filesystem)
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "trial")
        try:
            if dry_run := _DRY_RUN.get(filesystem["type"]):
                shell.run(program, dry_run, *arguments, _sparse(file, size))
            else:
                shell.run(program, *arguments, _sparse(file, min(size, _TRIAL_SIZE)))
        except OrderError as error:
            raise OrderError(f"cannot make {filesystem['type']} on {filesystem['device']}: {error}") from error
        options = [
            option
            for option in re.findall(r'(?:[^,"]|"[^"]*")+', filesystem["options"])
            if not _ALWAYS_MOUNTS.fullmatch(option) and not _BEYOND_A_TRIAL.fullmatch(option)
        ]
        # The EFI partition's umask is Drydock's own, and is not worth a mount in every install.
        if filesystem["mountpoint"] and options and (filesystem["type"], options) != ("vfat", ["umask=0077"]):
            shell.run(program, *arguments, _sparse(file, _TRIAL_SIZE))
            _try_mounting(shell, filesystem, file, ",".join(options))


def _try_mounting(shell: Shell, filesystem: Filesystem, file: Path, options: str) -> None:
    """The install itself mounts with no options, so a wrong one would show only as a system that does not boot."""
    place = file.with_name("mounted")
    place.mkdir()

    def refusal(words: str) -> OrderError | None:
        try:
            shell.run("mount", "-t", filesystem["type"], "-o", words, file, place)
        except OrderError as error:
            return error
        shell.run("umount", place)
        return None

    shell.run("modprobe", "loop", check=False)
    # If a plain mount fails too, the trial says nothing about the options.
    if (error := refusal(f"loop,{options}")) and not refusal("loop"):
        raise OrderError(
            f"the kernel refuses the mount_options {options} for {filesystem['type']} at {filesystem['mountpoint']}: "
            f"{error}"
        )


def _sparse(file: Path, size: int) -> Path:
    with file.open("wb") as stream:
        stream.truncate(size)
    return file
