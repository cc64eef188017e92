"""The new system's repositories, and the packages that it cannot boot without."""

import re
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from drydock.agent.orders import AptRepository, InstallOrder, SystemSettings
from drydock.agent.session import OrderError
from drydock.agent.shell import CommandError
from drydock.agent.target import Target

SIGNED_LOADERS = {
    "/usr/lib/shim/shimx64.efi.signed": "shim-signed",
    "/usr/lib/grub/x86_64-efi-signed/grubx64.efi.signed": "grub-efi-amd64-signed",
}
"""The package of each, in Debian and in Ubuntu."""

_KERNELS = {"debian": "linux-image-amd64", "ubuntu": "linux-generic"}
_QUIETLY = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "--quiet", "--yes", "-o", "DPkg::Lock::Timeout=600")
_UPDATE = (*_QUIETLY, "-o", "Acquire::http::Timeout=20", "-o", "Acquire::Languages=none", "update")
# A boot action's file is already in place, and wins over a package's own version of it.
_INSTALL = (*_QUIETLY, "-o", "Dpkg::Options::=--force-confold", "install")
_RETRY_SECONDS = 10
# An image may list repositories that the site cannot reach, beside the site's own. They are awaited this long at most.
_AWAIT_ALL_SECONDS = 90

Run = Callable[..., str]
"""Runs a command in the system whose apt is meant, and raises CommandError if it fails."""


class MirrorError(OrderError):
    """The repositories could not be read, so nothing is known of the packages."""


def configure(target: Target, order: SystemSettings) -> None:
    if order["remove_unlisted_repositories"] and order["repositories"]:
        target.remove("/etc/apt", "sources.list")
        target.remove("/etc/apt/sources.list.d", "*")
    for repository in order["repositories"]:
        _add_repository(target, repository)
    if settings := proxy_settings(order):
        target.write("/etc/apt/apt.conf.d/90drydock-proxy", settings)


def proxy_settings(order: SystemSettings) -> str:
    if not order["http_proxy"]:
        return ""
    routes = [("", order["http_proxy"]), *((f"::{host}", "DIRECT") for host in order["no_proxy"])]
    return "".join(f'Acquire::{scheme}::Proxy{host} "{to}";\n' for scheme in ("http", "https") for host, to in routes)


def missing_packages(target: Target, order: InstallOrder) -> list[str]:
    """Published images are made for virtual machines or containers, and leave out some of these."""
    loader = "x86_64-efi" if order["boot_mode"] == "uefi" else "i386-pc"
    kinds = {filesystem["type"] for filesystem in order["filesystems"]}
    needs = [
        (True, "/usr/sbin/grub-install", "grub2-common"),
        (True, f"/usr/lib/grub/{loader}", "grub-efi-amd64-bin" if loader == "x86_64-efi" else "grub-pc-bin"),
        *((order.get("secure_boot"), path, package) for path, package in SIGNED_LOADERS.items()),
        (not uses_dracut(target), "/usr/sbin/update-initramfs", "initramfs-tools"),
        (True, "/usr/sbin/netplan", "netplan.io"),
        (True, "/usr/bin/python3", "python3"),
        (True, "/usr/sbin/sshd", "openssh-server"),
        (order["volume_groups"], "/sbin/lvm", "lvm2"),
        (order["raid_arrays"], "/sbin/mdadm", "mdadm"),
        ("xfs" in kinds, "/sbin/fsck.xfs", "xfsprogs"),
    ]
    missing = [package for is_needed, path, package in needs if is_needed and not target.has(path)]
    if not has_kernel(target):
        system = os_release(target, "ID")
        if system not in _KERNELS:
            raise OrderError("the image has no kernel in /boot, and is neither Debian nor Ubuntu")
        missing.append(_KERNELS[system])
    return missing


def has_kernel(target: Target) -> bool:
    return any(target.path("/boot").glob("vmlinuz-*"))


def uses_dracut(target: Target) -> bool:
    return target.has("/usr/bin/dracut") and not target.has("/usr/sbin/mkinitramfs")


@contextmanager
def from_ramdisk(target: Target) -> Iterator[None]:
    """Let the target's apt use the ramdisk's name servers, and start no service."""
    target.write("/etc/resolv.conf", Path("/etc/resolv.conf").read_bytes())
    target.write("/usr/sbin/policy-rc.d", "#!/bin/sh\nexit 101\n", 0o755)
    yield
    target.remove("/usr/sbin", "policy-rc.d")


def download(run: Run, pause: Callable[[float], None], arguments: Sequence[str], seconds: float) -> str | None:
    """Fetch packages for `install`, and return a warning if that was done without one of the repositories."""
    return _when_available(run, pause, "--download-only", arguments, seconds)


def install(run: Run, arguments: Sequence[str]) -> None:
    run(*_INSTALL, *arguments)


def check(run: Run, pause: Callable[[float], None], arguments: Sequence[str], seconds: float) -> str | None:
    """Like `download`, but only find out whether the repositories offer the packages and all that they depend on."""
    return _when_available(run, pause, "--simulate", arguments, seconds)


def _when_available(
    run: Run, pause: Callable[[float], None], mode: str, arguments: Sequence[str], seconds: float
) -> str | None:
    """Try for `seconds` while the fault may pass. A package that the repositories do not have fails at once."""
    began = time.monotonic()
    while True:
        # Without that option, an update that reaches nothing ends with status 0.
        fault = unreached = _fault_of(run, *_UPDATE, "--error-on=any")
        waited = time.monotonic() - began
        # A repository that answers wrongly, as with a bad signature, fails the plain update too. It is not left out.
        if not unreached or (waited >= min(seconds, _AWAIT_ALL_SECONDS) and not _fault_of(run, *_UPDATE)):
            if not (refusal := _fault_of(run, *_INSTALL, mode, *arguments)):
                return unreached and f"apt went on without a repository that it cannot reach: {unreached}"
            if not unreached:
                if unknown := _fault_of(run, *_INSTALL, "--simulate", *arguments):
                    raise OrderError(
                        f"apt cannot install {', '.join(one for one in arguments if one[0] != '-')}: {unknown}"
                    )
                fault = refusal
        if waited >= seconds:
            raise MirrorError(f"apt cannot fetch from its repositories: {fault}")
        pause(_RETRY_SECONDS)


def _fault_of(run: Run, *command: str) -> str | None:
    try:
        run(*command)
    except CommandError as error:
        return error.cause or str(error)
    return None


def _add_repository(target: Target, repository: AptRepository) -> None:
    if repository["key"]:
        target.write(key_file(repository), repository["key"])
    lines = source_lines(repository, os_release(target, "VERSION_CODENAME"))
    target.write(f"/etc/apt/sources.list.d/drydock-{repository['name']}.list", lines)


def key_file(repository: AptRepository) -> str:
    return f"/etc/apt/keyrings/drydock-{repository['name']}.asc"


def source_lines(repository: AptRepository, codename: str) -> str:
    options = [*repository["options"], *([f"signed-by={key_file(repository)}"] if repository["key"] else [])]
    lines = []
    for distribution in repository["distributions"] or [codename]:
        # A flat repository is named by a path, and has no components.
        components = [] if distribution.endswith("/") else repository["components"] or ["main"]
        for suite in (distribution, *(f"{distribution}-{subrepo}" for subrepo in repository["subrepos"])):
            bracket = [f"[{' '.join(options)}]"] if options else []
            lines.append(" ".join(["deb", *bracket, repository["url"], suite, *components]) + "\n")
    return "".join(lines)


def os_release(target: Target, key: str) -> str:
    text = target.path("/etc/os-release").read_text() if target.has("/etc/os-release") else ""
    match = re.search(rf'^{key}="?([^"\n]*)', text, re.MULTILINE)
    return match[1] if match else ""
