"""The NetworkLink and Network documents."""

from typing import Literal

from pydantic import Field

from drydock.objects.fields import Closed


class Bonding(Closed):
    mode: Literal["disabled", "802.3ad", "balance-rr", "active-backup"] = "disabled"
    hash: str = "layer3+4"
    peer_rate: str = "fast"
    mon_rate: int = 100
    up_delay: int = 200
    down_delay: int = 200


class Trunking(Closed):
    mode: Literal["disabled", "802.1q"] = "disabled"
    default_network: str | None = None


class NetworkLink(Closed):
    bonding: Bonding = Bonding()
    mtu: int = 1500
    linkspeed: str = "auto"
    trunking: Trunking = Trunking()
    allowed_networks: tuple[str, ...]
    labels: dict[str, object] = Field(default_factory=dict)

    @property
    def is_managed(self) -> bool:
        return "noconfig" not in self.labels


class AddressRange(Closed):
    type: Literal["static", "dhcp", "reserved"]
    start: str
    end: str


class Dns(Closed):
    domain: str = "local"
    servers: str = ""

    @property
    def server_list(self) -> list[str]:
        return self.servers.replace(",", " ").split()


class Route(Closed):
    subnet: str | None = None
    gateway: str | None = None
    metric: int | None = None
    routedomain: str | None = None

    @property
    def is_default(self) -> bool:
        return self.subnet in ("0.0.0.0/0", "::/0")


class DhcpRelay(Closed):
    self_ip: str | None = None
    upstream_target: str | None = None


class Network(Closed):
    cidr: str
    vlan: str | None = None
    mtu: int | None = None
    ranges: tuple[AddressRange, ...] = ()
    dns: Dns = Dns()
    routes: tuple[Route, ...] = ()
    routedomain: str | None = None
    dhcp_relay: DhcpRelay | None = None
    labels: dict[str, object] = Field(default_factory=dict)

    @property
    def is_managed(self) -> bool:
        return "noconfig" not in self.labels
