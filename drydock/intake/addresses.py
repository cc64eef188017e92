"""Hands out the addresses of each Network's static ranges that nothing else uses."""

import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from ipaddress import ip_address

from pydantic import BaseModel

from drydock.design.compile.rules.rule import IpAddress, IpNetwork, parsed_subnet
from drydock.objects.documents import Document
from drydock.objects.hosts import BaremetalNode
from drydock.objects.networks import Network
from drydock.objects.site import Site

_ADDRESS = re.compile(r"(?<![\d.])(?:\d{1,3}\.){3}\d{1,3}(?!\d)|(?<![\w:])(?:[0-9a-fA-F]{0,4}:){2,7}[0-9a-fA-F]{1,4}")

_Span = tuple[IpAddress, IpAddress]


class Pools:
    """The free addresses of a site, lowest first within each range."""

    def __init__(self, site: Site, documents: Sequence[Document]) -> None:
        self._networks = site.networks
        self.subnets = {name: net for name, spec in site.networks.items() if (net := parsed_subnet(spec.cidr))}
        # As numbers, which hash much faster. IPv6 would have to use ::/96 for the two versions to meet.
        self._used = {int(address) for document in documents for address in _used_by(document)}
        # Networks may overlap, so another network's DHCP range counts too.
        self._closed = [span for network in site.networks.values() for span in _spans(network, "dhcp", "reserved")]
        self._kinds = {name: {span.type for span in network.ranges} for name, network in site.networks.items()}
        self._free: dict[str, Iterator[IpAddress]] = {}

    def has(self, network: str, kind: str) -> bool:
        return kind in self._kinds[network]

    def reserve(self, addresses: Iterable[IpAddress]) -> None:
        self._used.update(map(int, addresses))

    def take(self, network: str) -> IpAddress | None:
        """Return None once the network's static ranges have run out."""
        if network not in self._free:
            self._free[network] = self._walk(self._networks[network], self.subnets.get(network))
        return next(self._free[network], None)

    def _walk(self, network: Network, subnet: IpNetwork | None) -> Iterator[IpAddress]:
        if subnet is None:
            return
        lowest, highest = int(subnet[0]), int(subnet[-1])
        if subnet.num_addresses > 2:  # The first is the network's own, and in IPv4 the last is for broadcasts.
            lowest, highest = lowest + 1, highest - (subnet.version == 4)
        closed = [(int(start), int(end)) for start, end in self._closed if start.version == subnet.version]
        for start, end in (span for span in _spans(network, "static") if span[0].version == subnet.version):
            for number in _outside(max(int(start), lowest), min(int(end), highest), closed):
                if number not in self._used:
                    self._used.add(number)
                    yield type(start)(number)


def _outside(first: int, last: int, closed: Iterable[tuple[int, int]]) -> Iterator[int]:
    """Count from `first` to `last`, and jump over what is closed: an IPv6 range is too long to walk through."""
    for start, end in sorted(closed):
        yield from range(first, min(start, last + 1))
        first = max(first, end + 1)
    yield from range(first, last + 1)


def _spans(network: Network, *kinds: str) -> Iterator[_Span]:
    for span in network.ranges:
        if span.type in kinds:
            with suppress(ValueError):  # Validation reports it.
                yield ip_address(span.start), ip_address(span.end)


def _used_by(document: Document) -> Iterator[IpAddress]:
    """Any address that a document mentions is in use: a gateway, a name server, a switch, a mirror in a URL."""
    spec = document.spec
    mentions: object = spec
    if isinstance(spec, BaremetalNode):
        mentions = [[entry.address for entry in spec.addressing], spec.oob]
    elif isinstance(spec, Network):
        mentions = [[route.gateway for route in spec.routes], spec.dns, spec.dhcp_relay, spec.labels]
    for text in _texts(mentions):
        for found in _ADDRESS.findall(text):
            with suppress(ValueError):
                yield ip_address(found)


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, BaseModel):
        yield from _texts([member for _, member in value])
    elif isinstance(value, dict | list | tuple):
        for member in value.values() if isinstance(value, dict) else value:
            yield from _texts(member)
