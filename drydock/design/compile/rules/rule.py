"""What a rule is given, and what it gives back.

A fault is an error if Airship Drydock refuses it, if the design cannot work with it, or if it is unsafe. Any other
fault is a warning, so that a design which works today stays valid.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network

from drydock.design.compile.assembly import of_kind
from drydock.design.paths import quoted
from drydock.design.read.provenance import Provenance
from drydock.design.suggestions import did_you_mean
from drydock.objects.documents import Document, DocumentId, FieldPath, Source
from drydock.objects.findings import Level
from drydock.objects.hosts import BaremetalNode, HostProfile
from drydock.objects.site import Node, Site
from drydock.objects.wording import listed

IpAddress = IPv4Address | IPv6Address
IpNetwork = IPv4Network | IPv6Network

NAMES_LISTED = 3
_MOST_SUGGESTIONS = 200


@dataclass(frozen=True, slots=True)
class Fault:
    """One violation of a rule, and where in the design it is."""

    document: DocumentId | None
    field: FieldPath
    detail: str
    level: Level = Level.ERROR
    others: tuple[DocumentId, ...] = ()
    """The other documents that take part in a conflict."""
    source: Source | None = None
    """Given only where `document` does not settle it, as between two of one name."""


class Scope:
    """A site under validation, with what several rules need to know of it worked out once."""

    def __init__(self, site: Site, documents: Sequence[Document], unreadable: Collection[DocumentId]) -> None:
        self.site = site
        self.documents = documents
        self.unreadable = unreadable
        """Documents that exist but are malformed. They have their own findings, so a reference to one is no fault."""
        self.provenance = Provenance(documents)
        self.declared_nodes = of_kind(documents, BaremetalNode)
        """Also those that `site` lacks because their profile is broken."""
        self._names: dict[str, dict[str, None]] = {}
        for identity in (*(document.id for document in documents), *unreadable):
            self._names.setdefault(identity.kind, {})[identity.name] = None
        self._addresses: dict[str, IpAddress | None] = {}
        self._missing: dict[tuple[str, str], str] = {}

    def has_any(self, kind: str) -> bool:
        return kind in self._names

    def missing(self, kind: str, name: str | None) -> str | None:
        """Describe a reference to a document that does not exist. Return None for a sound or an absent reference."""
        known = self._names.get(kind, {})
        if name is None or name in known:
            return None
        if (kind, name) not in self._missing:
            hint = did_you_mean(name, known) if len(self._missing) < _MOST_SUGGESTIONS else ""
            self._missing[kind, name] = f"there is no {kind} {quoted(name)}{hint}"
        return self._missing[kind, name]

    def address(self, text: str) -> IpAddress | None:
        if text not in self._addresses:
            self._addresses[text] = _parsed_address(text)
        return self._addresses[text]

    @cached_property
    def subnets(self) -> dict[str, IpNetwork]:
        """The networks whose `cidr` can be read."""
        return {name: subnet for name, spec in self.site.networks.items() if (subnet := parsed_subnet(spec.cidr))}

    @cached_property
    def attachments(self) -> set[tuple[str | None, str]]:
        """Each link and network that some node's interface joins."""
        return {
            (interface.device_link, network)
            for node in self.site.nodes.values()
            for interface in node.interfaces.values()
            for network in interface.networks
        }

    @cached_property
    def used_links(self) -> set[str | None]:
        return {interface.device_link for node in self.site.nodes.values() for interface in node.interfaces.values()}

    @cached_property
    def targets(self) -> dict[str, list[Node]]:
        """The nodes of each boot action."""
        targets: dict[str, list[Node]] = {name: [] for name in self.site.boot_actions}
        for node in self.site.nodes.values():
            for name in self.site.boot_actions_of(node):
                targets[name].append(node)
        return targets

    def nodes_with_format(self, user_data_format: str) -> str:
        """Name the first few nodes whose user data has this format. The text is empty if there is none."""
        names = [node.name for node in self.site.nodes.values() if node.user_data_format == user_data_format]
        return listed(names, NAMES_LISTED) if names else ""

    @cached_property
    def unused_profiles(self) -> dict[DocumentId, HostProfile]:
        unused = of_kind(self.documents, HostProfile)
        for spec in self.declared_nodes.values():
            name = spec.host_profile
            while name in unused:
                name = unused.pop(name).host_profile
        return {DocumentId("HostProfile", name): spec for name, spec in unused.items()}

    def each_node(self, check: Callable[[Node], Iterable[Fault]], *sections: str) -> Iterator[Fault]:
        """Check every node. Those that inherit all of `sections`, the only ones `check` reads, share one run."""
        by_profile: dict[str | None, list[Fault]] = {}
        for node in self.site.nodes.values():
            if not self.declared_nodes[node.name].model_fields_set.isdisjoint(sections):
                yield from check(node)
                continue
            if node.host_profile not in by_profile:
                by_profile[node.host_profile] = list(check(node))
            for fault in by_profile[node.host_profile]:
                yield replace(fault, document=node_id(node.name))


@dataclass(frozen=True, slots=True)
class Rule:
    """A validation rule: its code, its wording, and the function that checks it."""

    code: str
    title: str
    remedy: str
    check: Callable[[Scope], Iterable[Fault]]


def node_id(name: str) -> DocumentId:
    return DocumentId("BaremetalNode", name)


def network_id(name: str) -> DocumentId:
    return DocumentId("Network", name)


def link_id(name: str) -> DocumentId:
    return DocumentId("NetworkLink", name)


def error_if(condition: object) -> Level:
    return Level.ERROR if condition else Level.WARNING


def parsed_subnet(text: str) -> IpNetwork | None:
    try:
        return None if "%" in text else ip_network(text, strict=False)
    except ValueError:
        return None


def _parsed_address(text: str) -> IpAddress | None:
    try:
        # An IPv6 zone may hold any text at all.
        return None if "%" in text else ip_address(text)
    except ValueError:
        return None
