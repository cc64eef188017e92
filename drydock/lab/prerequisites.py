"""What the lab needs from its host."""

import importlib.util
import os
from pathlib import Path

from drydock.objects.errors import DrydockError

_DEBIAN_PACKAGES = {
    "curl": "/usr/bin/curl",
    "dnsmasq-base": "/usr/sbin/dnsmasq",
    "grub-common": "/usr/bin/grub-mkrescue",
    "grub-efi-amd64-bin": "/usr/lib/grub/x86_64-efi",
    "grub-pc-bin": "/usr/lib/grub/i386-pc",
    "ipmitool": "/usr/bin/ipmitool",
    "iproute2": "/bin/ip",
    "ipxe": "/usr/lib/ipxe/snponly.efi",
    "mmdebstrap": "/usr/bin/mmdebstrap",
    "mtools": "/usr/bin/mformat",
    "openipmi": "/usr/bin/ipmi_sim",
    "openssh-client": "/usr/bin/ssh",
    "ovmf": "/usr/share/OVMF/OVMF_CODE_4M.fd",
    "qemu-system-x86": "/usr/bin/qemu-system-x86_64",
    "squashfs-tools": "/usr/bin/mksquashfs",
    "xorriso": "/usr/bin/xorriso",
    "zstd": "/usr/bin/zstd",
}


def missing_packages() -> list[str]:
    return [package for package, path in _DEBIAN_PACKAGES.items() if not Path(path).exists()]


def check_host() -> None:
    lacks = []
    if os.geteuid() != 0:
        lacks.append("root, to make a network namespace")
    if packages := missing_packages():
        lacks.append(f"apt-get install --no-install-recommends {' '.join(packages)}")
    if importlib.util.find_spec("sushy_tools") is None:
        lacks.append("pip install sushy-tools")
    if lacks:
        raise DrydockError("the lab needs:\n  " + "\n  ".join(lacks))
