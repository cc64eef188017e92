"""The NetworkLink and Network documents."""

from typing import Literal

from pydantic import Field

from drydock.objects.fields import Closed


class Bonding(Closed):
    mode: Literal["disabled", "802.3ad", "balance-rr", "active-backup"] = "disabled"
    hash: str = "layer3+4"
    """The kernel's transmit hash policy. For 802.3ad only."""
    peer_rate: str = "fast"
    """`fast` or `slow`. For 802.3ad only."""
    mon_rate: int = 100
    """Milliseconds between link checks."""
    up_delay: int = 200
    """Milliseconds before a recovered member is used."""
    down_delay: int = 200
    """Milliseconds before a failed member is dropped."""


class Trunking(Closed):
    mode: Literal["disabled", "802.1q"] = "disabled"
    default_network: str | None = None
    """The untagged Network. Required when trunking is disabled."""


class NetworkLink(Closed):
    """The layer 2 settings that a node's interface and its switch ports share."""

    bonding: Bonding = Bonding()
    mtu: int = 1500
    """1280 to 65536."""
    linkspeed: str = "auto"
    """Not used."""
    trunking: Trunking = Trunking()
    allowed_networks: tuple[str, ...]
    """The Networks that it carries. A Network belongs to one link."""
    labels: dict[str, object] = Field(default_factory=dict)
    """With a key `noconfig`, the link is left alone."""

    @property
    def is_managed(self) -> bool:
        return "noconfig" not in self.labels


class AddressRange(Closed):
    type: Literal["static", "dhcp", "reserved"]
    """A `dhcp` range is served to booting machines."""
    start: str
    end: str
    """Inclusive."""


class Dns(Closed):
    domain: str = "local"
    """A node's FQDN ends in the domain of its primary network."""
    servers: str = ""
    """Addresses, separated by commas."""

    @property
    def server_list(self) -> list[str]:
        return self.servers.replace(",", " ").split()


class Route(Closed):
    subnet: str | None = None
    """`0.0.0.0/0` or `::/0` for the default route."""
    gateway: str | None = None
    """An address in this network, or a link-local one such as `fe80::1`."""
    on_link: bool = False
    """The gateway is reached directly, although it is outside this network. A /32 or /128 implies it."""
    metric: int | None = None
    routedomain: str | None = None
    """In place of `subnet`: a route to each other network of this domain. Needs `metric`."""

    @property
    def is_default(self) -> bool:
        return (self.subnet or "").endswith("/0")


class DhcpRelay(Closed):
    self_ip: str | None = None
    upstream_target: str | None = None


class Network(Closed):
    """An IP network."""

    cidr: str
    """Such as `192.0.2.0/24`."""
    vlan: str | None = None
    """The VLAN id. Absent for an untagged network."""
    mtu: int | None = None
    """At most that of its link."""
    ranges: tuple[AddressRange, ...] = ()
    dns: Dns = Dns()
    routes: tuple[Route, ...] = ()
    routedomain: str | None = None
    """The route domain that it belongs to."""
    dhcp_relay: DhcpRelay | None = None
    labels: dict[str, object] = Field(default_factory=dict)
    """With a key `noconfig`, the network is left alone."""

    @property
    def ip_version(self) -> int:
        return 6 if ":" in self.cidr else 4

    @property
    def default_route(self) -> Route | None:
        return next((route for route in self.routes if route.is_default and route.gateway), None)

    @property
    def is_managed(self) -> bool:
        return "noconfig" not in self.labels
