"""The `[netboot]` section."""

from dataclasses import dataclass
from pathlib import Path

from oslo_config import cfg

from drydock.drivers.node.netboot.boot_config import checked_url
from drydock.drivers.node.netboot.system_settings import PlatformSettings
from drydock.drivers.plugin import Environment

SECTION = "netboot"
OPTIONS = (
    cfg.StrOpt("image_dir", sample_default="<state_dir>/images", help="Where the ramdisk and the root images are."),
    cfg.StrOpt(
        "boot_dir",
        sample_default="<state_dir>/netboot",
        help="Where prepare_site writes dnsmasq's configuration and TFTP root.",
    ),
    cfg.BoolOpt("proxy_dhcp", default=False, help="Leave addresses to the site's own DHCP server."),
    cfg.BoolOpt(
        "keep_failed_ramdisk",
        default=False,
        help="Leave a machine on when its agent reports a failure, so that it can be examined.",
    ),
    cfg.ListOpt("ntp_servers", default=[], help="Time servers for installed systems."),
    cfg.StrOpt("http_proxy", secret=True, help="The HTTP and HTTPS proxy for installed systems."),
    cfg.ListOpt("no_proxy", default=[], help="Hosts that installed systems reach without the proxy."),
    cfg.StrOpt("admin_user", default="drydock", help="The account that gets the Region's SSH keys, and sudo."),
)


@dataclass(frozen=True, slots=True)
class Settings:
    url: str
    report_url: str
    image_dir: Path
    boot_dir: Path
    proxy_dhcp: bool
    keep_failed_ramdisk: bool
    platform: PlatformSettings

    @classmethod
    def of(cls, environment: Environment) -> "Settings":
        section = environment.conf[SECTION]
        return cls(
            url=checked_url(environment.machine_url),
            report_url=environment.report_url,
            image_dir=Path(section.image_dir or environment.state_dir / "images").expanduser(),
            boot_dir=Path(section.boot_dir or environment.state_dir / "netboot").expanduser(),
            proxy_dhcp=section.proxy_dhcp,
            keep_failed_ramdisk=section.keep_failed_ramdisk,
            platform=PlatformSettings(
                tuple(section.ntp_servers), section.http_proxy, tuple(section.no_proxy), section.admin_user
            ),
        )
