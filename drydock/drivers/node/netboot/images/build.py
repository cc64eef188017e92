"""Builds the ramdisk and a Debian root image with mmdebstrap."""

import os
import shlex
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import drydock.agent
from drydock.agent import firmware
from drydock.drivers.node.netboot.images.store import SIGNED_LOADERS, Image, ImageStore, check_name
from drydock.objects.errors import DrydockError

SCRIPTS = Path(__file__).with_name("scripts")
AGENT = Path(drydock.agent.__file__).parent

_STORAGE_TOOLS = ("dosfstools", "e2fsprogs", "efibootmgr", "lvm2", "mdadm", "xfsprogs")
# The generic kernel: Debian's cloud kernel lacks the drivers for most real disks and NICs.
_BASE = ("busybox", "iproute2", "kmod", "linux-image-amd64", "python3", "udev", "zstd", *_STORAGE_TOOLS)
_SIGNED_LOADERS = ("grub-efi-amd64-signed", "shim-signed")
_RAMDISK = (
    *_BASE,
    *("ca-certificates", "cpio", "dropbear-bin", "fdisk", "ipmitool", "kexec-tools", "mount", "mtools", "xz-utils"),
    *("dmidecode", "hdparm", "nvme-cli", "pciutils", "sg3-utils", "smartmontools"),
    # For a person who repairs a node by hand.
    *("ethtool", "iputils-ping", "less", "nano", "rsync"),
)
_ROOT = (
    *_BASE,
    *("ca-certificates", "curl", "dbus", "initramfs-tools", "netplan.io", "openssh-server", "sudo"),
    *("grub-efi-amd64-bin", "grub-pc-bin", "grub2-common", "systemd-resolved", "systemd-sysv", "systemd-timesyncd"),
    *_SIGNED_LOADERS,
    # For a person on a broken server, which may reach no mirror.
    *("ethtool", "iputils-ping", "less", "nano", "pciutils", "smartmontools"),
)
_LEFT_OUT = (
    *(f"/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")),
    *(f"*/modules/*/kernel/{name}/*" for name in ("sound", "drivers/media", "drivers/net/wireless")),
)
_IF_NO_FIRMWARE = (
    f". If they name firmware or microcode, the mirror or its sources line lacks the component {firmware.COMPONENT}: "
    "add that, or build with --no-firmware"
)


@dataclass(frozen=True, slots=True)
class BuildSpec:
    suite: str = "bookworm"
    mirrors: tuple[str, ...] = ()
    """As mmdebstrap takes them. With none, it uses Debian's own."""
    firmware: bool = True
    """Whether to include NIC firmware and CPU microcode, which are not free software."""
    packages: tuple[str, ...] = ()
    """Added to the root image."""


def build_ramdisk(store: ImageStore, spec: BuildSpec) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        modules = {path: Path("/opt/drydock", path.parent.relative_to(AGENT.parent)) for path in AGENT.rglob("*.py")}
        hooks = [f'mkdir -p "$1{folder}"' for folder in sorted(set(modules.values()))]
        hooks += [_upload(module, str(folder)) for module, folder in sorted(modules.items())]
        hooks += [_upload(SCRIPTS / name, "/tmp") for name in ("init.sh", "dhcp.sh")]
        # The ramdisk is started by the loaders, and has no use for them or for what they depend on.
        hooks += [f'cd "$1/tmp" && APT_CONFIG="$MMDEBSTRAP_APT_CONFIG" apt-get download {" ".join(_SIGNED_LOADERS)}']
        hooks += _run_inside("ramdisk.sh")
        made = ("kernel", "initrd", *(Path(name).name for name in SIGNED_LOADERS))
        hooks += [shlex.join(["download", f"/tmp/{name}", f"{scratch}/{name}"]) for name in made]
        _mmdebstrap(spec, os.devnull, _RAMDISK, hooks, ["--variant=essential", "--format=null", "--skip=cleanup"])
        store.add_ramdisk(Path(scratch, "kernel"), Path(scratch, "initrd"), Path(scratch))


def build_root(store: ImageStore, name: str, spec: BuildSpec) -> Image:
    """The one image serves BIOS and UEFI."""
    check_name(name)
    with tempfile.TemporaryDirectory() as scratch:
        tarball = Path(scratch, "root.tar.zst")
        _mmdebstrap(spec, str(tarball), (*_ROOT, *spec.packages), _run_inside("root.sh"), ["--variant=minbase"])
        return store.add(name, tarball, has_kernel=True)


def _upload(source: Path, directory: str) -> str:
    return shlex.join(["upload", str(source), f"{directory}/{source.name}"])


def _run_inside(script: str) -> list[str]:
    return [_upload(SCRIPTS / script, "/tmp"), f'chroot "$1" env LC_ALL=C sh /tmp/{script}']


def _mmdebstrap(spec: BuildSpec, target: str, packages: Sequence[str], hooks: Sequence[str], more: list[str]) -> None:
    if missing := [tool for tool in ("mmdebstrap", "zstd") if not shutil.which(tool)]:
        raise DrydockError(f"building an image needs {' and '.join(missing)}: apt-get install {' '.join(missing)}")
    command = [
        "mmdebstrap",
        "--architectures=amd64",
        f"--components=main,{firmware.COMPONENT}" if spec.firmware else "--components=main",
        f"--include={','.join([*packages, *(firmware.packages_for(spec.suite) if spec.firmware else ())])}",
        "--dpkgopt=force-unsafe-io",
        *(f"--dpkgopt=path-exclude={pattern}" for pattern in _LEFT_OUT),
        "--dpkgopt=path-include=/usr/share/doc/*/copyright",
        *(f"--customize-hook={hook}" for hook in hooks),
        *more,
        *("--", spec.suite, target, *spec.mirrors),
    ]
    # INITRD=No keeps the kernel's package from building an initramfs that would be thrown away.
    environment = {**os.environ, "INITRD": "No"}
    if status := subprocess.run(command, stdin=subprocess.DEVNULL, env=environment, check=False).returncode:
        advice = _IF_NO_FIRMWARE if spec.firmware else ""
        raise DrydockError(f"mmdebstrap ended with status {status}: its own messages, above, say why{advice}")
