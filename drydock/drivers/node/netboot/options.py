"""The `[netboot]` section."""

import re
from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from drydock.drivers.node.netboot.boot_config import checked_arguments, checked_url
from drydock.drivers.node.netboot.system_settings import PlatformSettings
from drydock.drivers.plugin import Environment
from drydock.objects.errors import ConfigurationError
from drydock.objects.site import Node

SECTION = "netboot"
_MIRROR = re.compile(r"([^=]+?) *= *(https?://[\w.:\[\]-]+(?:/[\w./~-]*)?)", re.ASCII)
OPTIONS = (
    cfg.StrOpt("image_dir", sample_default="<state_dir>/images", help="Where the ramdisk and the root images are."),
    cfg.ListOpt(
        "image_mirrors",
        default=[],
        help="Pairs of NETWORK=URL. A node on that Network tries the cache at URL for its image, before the service.",
    ),
    cfg.StrOpt(
        "boot_dir",
        sample_default="<state_dir>/netboot",
        help="Where prepare_site writes dnsmasq's configuration and TFTP root.",
    ),
    cfg.StrOpt(
        "loader_dir", help="Holds your own undionly.kpxe and snponly.efi, to serve in place of the ipxe package's."
    ),
    cfg.StrOpt(
        "kernel_arguments",
        default="",
        help="Added to the ramdisk's kernel command line, as in `console=ttyS1,115200 iommu=pt`.",
    ),
    cfg.BoolOpt(
        "check_network",
        default=True,
        help="Refuse an install, before any disk is written, if none of the node's interfaces has a link or "
        "another machine answers for one of its static addresses.",
    ),
    cfg.BoolOpt("proxy_dhcp", default=False, help="Leave addresses to the site's own DHCP server."),
    cfg.BoolOpt(
        "signed_boot",
        default=False,
        help="Boot the ramdisk on every UEFI machine through shim and GRUB in place of iPXE. For Secure Boot where the "
        "BMCs cannot say that it is on, as over IPMI, or where another DHCP server names the loader.",
    ),
    cfg.IntOpt("lldp_seconds", default=35, min=0, help="The longest that an inspection listens for each NIC's switch."),
    cfg.FloatOpt(
        "keep_ramdisk_minutes",
        default=0,
        min=0,
        max=10080,
        help="How long prepare_nodes leaves a machine waiting in the ramdisk, so that a deploy_nodes within that time "
        "needs no restart. The machine then powers itself off.",
    ),
    cfg.BoolOpt(
        "kexec",
        default=False,
        help="Jump from the ramdisk into an installed root filesystem, in place of a restart. That leaves its boot "
        "loader unproven. A profile's platform.kexec overrides this.",
    ),
    cfg.IntOpt(
        "kexec_seconds",
        default=300,
        min=1,
        help="How long a system may stay silent after the jump, before the machine is restarted through its firmware.",
    ),
    cfg.BoolOpt(
        "keep_failed_ramdisk",
        default=False,
        help="Leave a machine on when its agent reports a failure, and let the Region's keys log in as root.",
    ),
    cfg.BoolOpt(
        "ramdisk_ssh",
        default=False,
        help="Let the Region's keys log in to the ramdisk as root while it installs or erases.",
    ),
    cfg.ListOpt("ntp_servers", default=[], help="Time servers for installed systems, if the Region has none."),
    cfg.StrOpt("http_proxy", secret=True, help="The proxy for installs and installed systems, if the Region has none."),
    cfg.ListOpt("no_proxy", default=[], help="Hosts that installed systems reach without the proxy."),
    cfg.StrOpt("admin_user", default="drydock", help="The account that gets the Region's SSH keys, and sudo."),
)


def directories_of(conf: cfg.ConfigOpts, state_dir: Path) -> tuple[Path, Path]:
    """Return the image directory and the boot directory."""
    image_dir, boot_dir = conf[SECTION].image_dir, conf[SECTION].boot_dir
    return Path(image_dir or state_dir / "images").expanduser(), Path(boot_dir or state_dir / "netboot").expanduser()


@dataclass(frozen=True, slots=True)
class Settings:
    url: str
    report_url: str
    image_dir: Path
    boot_dir: Path
    loader_dir: Path | None
    kernel_arguments: tuple[str, ...]
    check_network: bool
    lldp_seconds: int
    proxy_dhcp: bool
    signed_boot: bool
    keep_failed_ramdisk: bool
    ramdisk_ssh: bool
    platform: PlatformSettings
    image_mirrors: tuple[tuple[str, str], ...] = ()
    """Each is a network's name and a URL."""
    keep_ramdisk_minutes: float = 0
    kexec: bool = False
    kexec_seconds: int = 300

    def mirrors_for(self, node: Node) -> list[str]:
        networks = {name for interface in node.interfaces.values() for name in interface.networks}
        return list(dict.fromkeys(url for network, url in self.image_mirrors if network in networks))

    @classmethod
    def of(cls, environment: Environment) -> "Settings":
        section = environment.conf[SECTION]
        image_dir, boot_dir = directories_of(environment.conf, environment.state_dir)
        return cls(
            url=checked_url(environment.machine_url),
            report_url=environment.report_url,
            image_dir=image_dir,
            image_mirrors=tuple(map(_mirror, section.image_mirrors)),
            boot_dir=boot_dir,
            loader_dir=Path(section.loader_dir).expanduser() if section.loader_dir else None,
            kernel_arguments=checked_arguments(section.kernel_arguments),
            check_network=section.check_network,
            lldp_seconds=section.lldp_seconds,
            proxy_dhcp=section.proxy_dhcp,
            signed_boot=section.signed_boot,
            keep_failed_ramdisk=section.keep_failed_ramdisk,
            keep_ramdisk_minutes=section.keep_ramdisk_minutes,
            kexec=section.kexec,
            kexec_seconds=section.kexec_seconds,
            ramdisk_ssh=section.ramdisk_ssh,
            platform=PlatformSettings(
                tuple(section.ntp_servers), section.http_proxy, tuple(section.no_proxy), section.admin_user
            ),
        )


def _mirror(entry: str) -> tuple[str, str]:
    if not (found := _MIRROR.fullmatch(entry.strip())):
        raise ConfigurationError("each of [netboot] image_mirrors must be NETWORK=URL, with no user name or query")
    return found[1], found[2].rstrip("/")
