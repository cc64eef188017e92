"""The `[maasdriver]` section."""

import os
import re
from dataclasses import dataclass, field

from oslo_config import cfg

from drydock.drivers.plugin import Environment
from drydock.objects.errors import ConfigurationError

SECTION = "maasdriver"
_REDFISH = "redfish_driver"
OPTIONS = (
    cfg.StrOpt("maas_api_url", help="The region's URL, such as http://192.0.2.2:5240/MAAS."),
    cfg.StrOpt(
        "maas_api_key",
        secret=True,
        help="An administrator's API key, consumer:token:secret. $MAAS_API_KEY overrides it.",
    ),
    cfg.StrOpt("ca_file", help="The CA certificates that vouch for an https MAAS. By default, the system's."),
    cfg.FloatOpt("poll_interval", default=10, min=0.01, help="Seconds between looks at the machines that are busy."),
    cfg.FloatOpt("timeout", default=60, min=0.1, help="Seconds that one request to MAAS may take in all."),
    cfg.BoolOpt("use_node_oob_params", default=False, help="Give MAAS the design's BMC address and account."),
    cfg.BoolOpt("skip_bmc_config", default=False, help="Keep commissioning from making its own account on the BMC."),
    cfg.BoolOpt(
        "installer_hook",
        default=False,
        help="Leave boot action files and units to Airship's hook in MAAS's installer, instead of cloud-init.",
    ),
    cfg.BoolOpt(
        "reboot_unknown_machines",
        default=False,
        help="Let prepare_nodes reboot a running machine that MAAS has not commissioned, without approve_wipes.",
    ),
)


@dataclass(frozen=True, slots=True)
class Settings:
    url: str
    api_key: str = field(repr=False)
    report_url: str
    ca_file: str | None
    poll_seconds: float
    call_seconds: float
    use_node_oob_params: bool
    skip_bmc_config: bool
    installer_hook: bool
    reboot_unknown_machines: bool
    redfish_uses_ssl: bool
    """`[redfish_driver] use_ssl`, since MAAS must reach a BMC in the same way as Drydock does."""

    @classmethod
    def of(cls, environment: Environment) -> "Settings":
        section = environment.conf[SECTION]
        url = (section.maas_api_url or "").rstrip("/").removesuffix("/api/2.0")
        if not re.fullmatch(r"https?://[^\s/@?#]+(/[^\s?#]*)?", url):
            raise ConfigurationError(
                f"[{SECTION}] maas_api_url must be a URL with no password, such as http://192.0.2.2:5240/MAAS"
            )
        from_environment = os.environ.get("MAAS_API_KEY", "").strip()
        key = from_environment or section.maas_api_key or ""
        if not re.fullmatch(r"[^\s:]+:[^\s:]+:[^\s:]+", key):
            source = "$MAAS_API_KEY" if from_environment else f"[{SECTION}] maas_api_key (or $MAAS_API_KEY)"
            raise ConfigurationError(f"{source} must be a MAAS API key: three parts, with colons between them")
        return cls(
            url=url,
            api_key=key,
            report_url=environment.report_url,
            ca_file=section.ca_file,
            poll_seconds=section.poll_interval,
            call_seconds=section.timeout,
            use_node_oob_params=section.use_node_oob_params,
            skip_bmc_config=section.skip_bmc_config,
            installer_hook=section.installer_hook,
            reboot_unknown_machines=section.reboot_unknown_machines,
            redfish_uses_ssl=_REDFISH not in environment.conf or environment.conf[_REDFISH].use_ssl,
        )
