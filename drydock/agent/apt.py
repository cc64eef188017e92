"""The new system's repositories, and the packages that it cannot boot without."""

import re
from pathlib import Path

from drydock.agent.orders import AptRepository, InstallOrder, SystemSettings
from drydock.agent.session import OrderError
from drydock.agent.target import Target

_KERNELS = {"debian": "linux-image-amd64", "ubuntu": "linux-generic"}
_QUIETLY = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes", "-o", "DPkg::Lock::Timeout=600")
UPDATE = (*_QUIETLY, "update")
# A boot action's file is already in place, and wins over a package's own version of it.
INSTALL = (*_QUIETLY, "-o", "Dpkg::Options::=--force-confold", "install")


def configure(target: Target, order: SystemSettings) -> None:
    if order["remove_unlisted_repositories"] and order["repositories"]:
        target.remove("/etc/apt", "sources.list")
        target.remove("/etc/apt/sources.list.d", "*")
    for repository in order["repositories"]:
        _add_repository(target, repository)
    if proxy := order["http_proxy"]:
        routes = [("", proxy), *((f"::{host}", "DIRECT") for host in order["no_proxy"])]
        lines = [f'Acquire::{scheme}::Proxy{host} "{to}";\n' for scheme in ("http", "https") for host, to in routes]
        target.write("/etc/apt/apt.conf.d/90drydock-proxy", "".join(lines))


def missing_packages(target: Target, order: InstallOrder) -> list[str]:
    """Published images are made for virtual machines or containers, and leave out some of these."""
    loader = "x86_64-efi" if order["boot_mode"] == "uefi" else "i386-pc"
    kinds = {filesystem["type"] for filesystem in order["filesystems"]}
    needs = [
        (True, "/usr/sbin/grub-install", "grub2-common"),
        (True, f"/usr/lib/grub/{loader}", "grub-efi-amd64-bin" if loader == "x86_64-efi" else "grub-pc-bin"),
        (True, "/usr/sbin/update-initramfs", "initramfs-tools"),
        (True, "/usr/sbin/netplan", "netplan.io"),
        (True, "/usr/bin/python3", "python3"),
        (True, "/usr/sbin/sshd", "openssh-server"),
        (order["volume_groups"], "/sbin/lvm", "lvm2"),
        (order["raid_arrays"], "/sbin/mdadm", "mdadm"),
        ("xfs" in kinds, "/sbin/fsck.xfs", "xfsprogs"),
    ]
    missing = [package for is_needed, path, package in needs if is_needed and not target.has(path)]
    if not any(target.path("/boot").glob("vmlinuz-*")):
        system = _os_release(target, "ID")
        if system not in _KERNELS:
            raise OrderError("the image has no kernel in /boot, and is neither Debian nor Ubuntu")
        missing.append(_KERNELS[system])
    return missing


def install_now(target: Target, packages: list[str]) -> None:
    """Install from the ramdisk's network, starting no service."""
    target.write("/etc/resolv.conf", Path("/etc/resolv.conf").read_bytes())
    target.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
    target.run(*UPDATE)
    target.run(*INSTALL, "--no-install-recommends", *packages)
    target.remove("/usr/sbin", "policy-rc.d")


def _add_repository(target: Target, repository: AptRepository) -> None:
    name, options = f"drydock-{repository['name']}", list(repository["options"])
    if repository["key"]:
        target.write(f"/etc/apt/keyrings/{name}.asc", repository["key"])
        options.append(f"signed-by=/etc/apt/keyrings/{name}.asc")
    lines = []
    for distribution in repository["distributions"] or [_os_release(target, "VERSION_CODENAME")]:
        # A flat repository is named by a path, and has no components.
        components = [] if distribution.endswith("/") else repository["components"] or ["main"]
        for suite in (distribution, *(f"{distribution}-{subrepo}" for subrepo in repository["subrepos"])):
            bracket = [f"[{' '.join(options)}]"] if options else []
            lines.append(" ".join(["deb", *bracket, repository["url"], suite, *components]) + "\n")
    target.write(f"/etc/apt/sources.list.d/{name}.list", "".join(lines))


def _os_release(target: Target, key: str) -> str:
    text = target.path("/etc/os-release").read_text() if target.has("/etc/os-release") else ""
    match = re.search(rf'^{key}="?([^"\n]*)', text, re.MULTILINE)
    return match[1] if match else ""
