"""Whole-disk images in three publishers' layouts, made from one Debian tree with the real cloud-init and Ignition.

The partitions have the publishers' numbers, order and labels, and are smaller. Nothing is mounted.
"""

import hashlib
import os
import stat
import struct
import subprocess
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from tests.support.disk_images import MIB, partition, put, run, table_of

ROOT_SCRIPT = Path(__file__).with_name("root.sh")
PACKAGES = (
    *("linux-image-cloud-amd64", "dracut", "ignition", "systemd-sysv", "udev", "dbus", "kmod", "iproute2", "zstd"),
    *("cloud-init", "cloud-guest-utils", "fdisk", "netplan.io", "network-manager", "openssh-server", "sudo", "curl"),
    *("e2fsprogs", "xfsprogs", "lvm2", "efibootmgr", "shim-signed", "grub-efi-amd64-signed", "grub-pc-bin"),
)
BIOS_BOOT = "21686148-6449-6E6F-744E-656564454649"
PREP_BOOT = "9E1A2D38-C612-4316-AA26-8B49521E5A8B"
# On a busy host, an emulated guest takes longer to find its disk than systemd and dracut would wait.
PATIENCE = "no_timer_check systemd.default_timeout_start_sec=3600 rd.retry=3600"
WANTS = "etc/systemd/system/multi-user.target.wants"


@dataclass(frozen=True)
class Part:
    number: int
    mib: int
    type: str = "linux"
    filesystem: str | None = None
    label: str = ""
    holds: str | None = None
    """esp, boot or root."""


@dataclass(frozen=True)
class Layout:
    vendor: str
    parts: tuple[Part, ...]
    """In their order on the disk."""
    arguments: str = ""
    files: dict[str, str] = field(default_factory=dict)
    enabled: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()

    def holder(self, what):
        return next((part for part in self.parts if part.holds == what), None)


def renderer(name):
    # Unlike a published image, the tree has no locales, and cloud-init would fail to set one.
    settings = f"locale: false\nsystem_info: {{network: {{renderers: [{name}], activators: [{name}]}}}}\n"
    return {"etc/cloud/cloud.cfg.d/98-renderer.cfg": settings}


LAYOUTS = {
    "ubuntu": Layout(
        "ubuntu",
        (
            Part(14, 4, BIOS_BOOT),
            Part(15, 106, "uefi", "vfat", "UEFI", "esp"),
            Part(16, 100, "linux", "ext4", "BOOT", "boot"),
            Part(1, 900, "linux", "ext4", "cloudimg-rootfs", "root"),
        ),
        files=renderer("netplan"),
    ),
    "rocky": Layout(
        "rocky",
        (
            Part(1, 99, "uefi", "vfat", "EFI", "esp"),
            Part(2, 300, "linux", "xfs", "boot", "boot"),
            Part(3, 4, PREP_BOOT),
            Part(4, 1, BIOS_BOOT),
            Part(5, 1000, "linux", "xfs", "rocky", "root"),
        ),
        "net.ifnames=0",
        renderer("network-manager"),
        enabled=("NetworkManager.service",),
        removed=("usr/sbin/netplan", "usr/lib/systemd/system-generators/netplan"),
    ),
    "flatcar": Layout(
        "flatcar",
        (
            Part(1, 128, "uefi", "vfat", "EFI-SYSTEM", "esp"),
            Part(2, 2, BIOS_BOOT),
            *(Part(number, 8) for number in (3, 4, 6, 7)),
            Part(9, 900, "linux", "ext4", "ROOT", "root"),
        ),
        # A real image drops the first of these after its first boot, and the test boots this one only once.
        "ignition.firstboot=1 ignition.platform.id=openstack",
        {
            "etc/cloud/cloud-init.disabled": "",
            "etc/selinux/config": "SELINUX=disabled\nSELINUXTYPE=none\n",
            "usr/lib/systemd/system-preset/99-default.preset": "disable *\n",
            "etc/ssh/sshd_config.d/ignition.conf": (
                "AuthorizedKeysFile .ssh/authorized_keys .ssh/authorized_keys.d/ignition\n"
            ),
            "etc/systemd/system/ssh.service.d/host-key.conf": (
                "[Service]\nExecStartPre=\n"
                "ExecStartPre=-ssh-keygen -q -t ed25519 -N '' -f /etc/ssh/ssh_host_ed25519_key\n"
            ),
        },
        enabled=("systemd-networkd.service",),
        # Without a machine ID, systemd applies the presets by which Ignition enables units.
        removed=("etc/machine-id",),
    ),
}


def build_tree(tree):
    left_out = [f"--dpkgopt=path-exclude=/usr/share/{name}/*" for name in ("doc", "info", "locale", "man")]
    hooks = [f"upload '{ROOT_SCRIPT}' /tmp/root.sh", 'chroot "$1" sh /tmp/root.sh']
    options = ["--variant=minbase", "--architectures=amd64", "--dpkgopt=force-unsafe-io", *left_out]
    options += [f"--include={','.join(PACKAGES)}", *(f"--customize-hook={hook}" for hook in hooks)]
    subprocess.run(["mmdebstrap", *options, "bookworm", tree], env=os.environ | {"INITRD": "No"}, check=True)


def build_image(name, tree, destination):
    """Ubuntu's is a compressed qcow2, Rocky's a plain one, and Flatcar's is raw under a compressor."""
    layout = LAYOUTS[name]
    with tempfile.TemporaryDirectory(dir=tree.parent) as scratch:
        raw = _raw_disk(layout, _folders(layout, tree, Path(scratch)), Path(scratch))
        if name == "flatcar":
            run("zstd", "-1", "--quiet", "--force", raw, "-o", destination)
        else:
            compression = ["-c", "-o", "compression_type=zstd"] if name == "ubuntu" else []
            run("qemu-img", "convert", "-f", "raw", "-O", "qcow2", *compression, raw, destination)


def _folders(layout, tree, scratch):
    """Return the content of each filesystem. The root is made of hard links, so no file is changed in place."""
    root, esp = scratch / "root", scratch / "esp"
    run("cp", "--archive", "--link", tree, root)
    boot = (root / "boot").rename(scratch / "boot" if layout.holder("boot") else esp)
    (root / "boot").mkdir()
    (boot / "efi" if boot != esp else root / "boot/efi").mkdir(exist_ok=True)
    places = {"root": "/", "boot": "/boot", "esp": "/boot/efi"}
    mounted = [(layout.holder(what), place) for what, place in places.items() if layout.holder(what)]
    fstab = "".join(f"LABEL={part.label} {place} {part.filesystem} defaults 0 0\n" for part, place in mounted)
    for path in layout.removed:
        (root / path).unlink()
    _write(root, {**layout.files, "etc/fstab": fstab})
    for unit in layout.enabled:
        (root / WANTS / unit).symlink_to(f"/lib/systemd/system/{unit}")

    kernel, initrd = (next(boot.glob(f"{start}-*")).name for start in ("vmlinuz", "initrd.img"))
    arguments = f"root=LABEL={layout.holder('root').label} rw console=ttyS0 quiet {PATIENCE} {layout.arguments}"
    _write(boot, {"grub/grub.cfg": f"linux /{kernel} {arguments}\ninitrd /{initrd}\nboot\n"})
    shim = (tree / "usr/lib/shim/shimx64.efi.signed").read_bytes()
    grub = (tree / "usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed").read_bytes()
    on = layout.holder("boot") or layout.holder("esp")
    loaders = {
        "EFI/BOOT/BOOTX64.EFI": shim,
        "EFI/BOOT/grubx64.efi": grub,
        f"EFI/{layout.vendor}/shimx64.efi": shim,
        f"EFI/{layout.vendor}/grubx64.efi": grub,
        f"EFI/{layout.vendor}/BOOTX64.CSV": f"shimx64.efi,{layout.vendor},,The boot entry\n".encode("utf-16-le"),
        # This path is signed into Debian's GRUB.
        "EFI/debian/grub.cfg": f"search --label --set=root {on.label}\nconfigfile /grub/grub.cfg\n",
    }
    _write(esp, loaders)
    return {"root": root, "boot": boot, "esp": esp}


def _write(top, files):
    for name, content in files.items():
        (top / name).parent.mkdir(parents=True, exist_ok=True)
        (top / name).unlink(missing_ok=True)
        (top / name).write_bytes(content.encode() if isinstance(content, str) else content)


def _raw_disk(layout, folders, scratch):
    (raw := scratch / "disk").touch()
    os.truncate(raw, (sum(part.mib for part in layout.parts) + 2) * MIB)
    entries, starts, start = [], {}, 1
    for part in layout.parts:
        entries.append(f"disk{part.number}: start={start}MiB, size={part.mib}MiB, type={part.type}\n")
        starts[part], start = start, start + part.mib
    partition(raw, "label: gpt\n" + "".join(entries))
    for part in (part for part in layout.parts if part.filesystem):
        (filesystem := scratch / "filesystem").touch()
        os.truncate(filesystem, part.mib * MIB)
        _make_filesystem(part, folders[part.holds], filesystem)
        run("dd", f"if={filesystem}", f"of={raw}", "bs=1M", f"seek={starts[part]}", "conv=notrunc,sparse")
        filesystem.unlink()
    _install_bios_grub(raw, layout, scratch)
    return raw


def _make_filesystem(part, folder, file):
    if part.filesystem == "ext4":
        run("mke2fs", "-q", "-t", "ext4", "-L", part.label, "-d", folder, file)
    elif part.filesystem == "vfat":
        run("mkfs.vfat", "-n", part.label, file)
        run("mcopy", "-s", "-i", file, *folder.iterdir(), "::")
    else:
        prototype = file.with_name("prototype")
        prototype.write_text("\n".join(["unused", "0 0", "d--755 0 0", *_prototype_of(folder), "$", ""]))
        run("mkfs.xfs", "-q", "-L", part.label, "-p", prototype, file)


def _prototype_of(folder):
    """Yield the lines that tell mkfs.xfs what to copy. They cannot hold a space, a device or a sticky bit."""
    for path in sorted(folder.iterdir()):
        about = path.lstat()
        flags = ("u" if about.st_mode & stat.S_ISUID else "-") + ("g" if about.st_mode & stat.S_ISGID else "-")
        rest = f"{flags}{about.st_mode & 0o777:03o} {about.st_uid} {about.st_gid}"
        if " " in path.name:
            continue
        if path.is_symlink():
            yield f"{path.name} l{rest} {path.readlink()}"
        elif path.is_dir():
            yield from (f"{path.name} d{rest}", *_prototype_of(path), "$")
        elif path.is_file():
            yield f"{path.name} -{rest} {path}"


def _install_bios_grub(raw, layout, scratch):
    """Do what grub-bios-setup does, which needs a real device. Each stage is told the sector of the next."""
    sector = next(one["start"] for one in table_of(raw)["partitions"] if one["type"] == BIOS_BOOT)
    prefix = f"(,gpt{(layout.holder('boot') or layout.holder('esp')).number})/grub"
    modules = ("biosdisk", "part_gpt", "fat", "ext2", "xfs", "normal", "linux", "boot")
    run("grub-mkimage", "--format=i386-pc", f"--prefix={prefix}", f"--output={scratch / 'core'}", *modules)
    first = bytearray(Path("/usr/lib/grub/i386-pc/boot.img").read_bytes()[:440])
    core = bytearray((scratch / "core").read_bytes())
    struct.pack_into("<Q", first, 0x5C, sector)
    struct.pack_into("<Q", core, 0x1F4, sector + 1)
    put(raw, 0, first)
    put(raw, sector * 512, core)


def built(name, cache):
    """Return the image, which is kept in `cache` until something that goes into it changes."""
    of_tree = ROOT_SCRIPT.read_bytes() + " ".join(PACKAGES).encode()
    tree = cache / f"tree-{hashlib.sha256(of_tree).hexdigest()[:12]}"
    image = cache / f"{name}-{hashlib.sha256(of_tree + Path(__file__).read_bytes()).hexdigest()[:12]}"
    for wanted, make in ((tree, build_tree), (image, lambda draft: build_image(name, tree, draft))):
        if not wanted.exists():
            run("rm", "-rf", *cache.glob(f"{wanted.name.partition('-')[0]}-*"))
            make(draft := wanted.with_suffix(".draft"))
            draft.rename(wanted)
    return image
