"""The kinds of design document, and the envelope that names one."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal

from pydantic import Field

from drydock.objects.boot_actions import BootAction
from drydock.objects.cluster_documents import Cluster, ClusterTemplate
from drydock.objects.fields import Closed, Open
from drydock.objects.hosts import BaremetalNode, HardwareProfile, HostProfile
from drydock.objects.networks import Network, NetworkLink
from drydock.objects.strategies import STRATEGY_SCHEMA, DeploymentStrategy


class TagDefinition(Closed):
    """Accepted for existing designs, and not used."""

    tag: str | None = None
    definition_type: Literal["lshw_xpath"] | None = None
    definition: str | None = None


class Repository(Open):
    """A package repository for deployed nodes."""

    repo_type: Literal["apt", "rpm"] = "apt"
    url: str | None = None
    gpgkey: str | None = None
    """The public key that signs it."""
    distributions: tuple[str, ...] = ()
    """Such as `jammy`."""
    components: tuple[str, ...] = ()
    """Such as `main`."""
    subrepos: tuple[str, ...] = ()
    """Such as `security` or `updates`."""
    arches: tuple[str, ...] = ("amd64",)
    options: dict[str, str] = Field(default_factory=dict)


class Repositories(Open):
    """Every key but `remove_unlisted` names a repository."""

    __pydantic_extra__: dict[str, Repository] = Field(init=False)
    remove_unlisted: bool = False
    """Remove the provisioner's other repositories."""


class Proxy(Closed):
    """The HTTP and HTTPS proxy of deployed nodes."""

    url: str = Field(repr=False)
    """Such as `http://proxy.example.com:3128`."""
    no_proxy: tuple[str, ...] = ()
    """Hosts that are reached directly."""


class Region(Closed):
    """Settings for the whole site."""

    authorized_keys: tuple[str, ...] = ()
    """SSH public keys for deployed nodes."""
    tag_definitions: tuple[TagDefinition, ...] = ()
    repositories: Repositories = Field(default_factory=Repositories)
    ntp_servers: tuple[str, ...] = ()
    """Time servers for deployed nodes, by name or address."""
    proxy: Proxy | None = None


class TorSwitch(Open):
    """A top-of-rack switch, for information."""

    mgmt_ip: str | None = None
    sdn_api_url: str | None = None
    sdn_api_uri: str | None = None


class Rack(Closed):
    """A rack. A node may name one that has no document."""

    tor_switches: dict[str, TorSwitch] = Field(default_factory=dict)
    location: dict[str, str] = Field(default_factory=dict)
    """For information."""
    local_networks: tuple[str, ...] = ()
    """Names of Networks."""
    labels: dict[str, str] = Field(default_factory=dict)
    """What a node filter's `rack_labels` selects by."""


KINDS: Mapping[str, type[Closed]] = {
    model.__name__: model
    for model in (
        Region,
        Rack,
        NetworkLink,
        Network,
        HardwareProfile,
        HostProfile,
        BaremetalNode,
        BootAction,
        ClusterTemplate,
        Cluster,
    )
}
STORED_KINDS: Mapping[str, type[Closed]] = {**KINDS, DeploymentStrategy.__name__: DeploymentStrategy}


FieldPath = tuple[str | int, ...]
"""The way to a value inside a document. In a list, text picks the item that has that name or is that text."""


@dataclass(frozen=True, slots=True)
class Source:
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, slots=True)
class DocumentId:
    kind: str
    name: str

    @property
    def schema(self) -> str:
        return STRATEGY_SCHEMA if self.kind == DeploymentStrategy.__name__ else f"drydock/{self.kind}/v1"

    def __str__(self) -> str:
        return f"{self.kind} {self.name if self.name.isprintable() else repr(self.name)}"


@dataclass(frozen=True, slots=True)
class Origin:
    """Where a value was written. With layering that may be another document, even another service's."""

    document: str
    source: Source


@dataclass(frozen=True, slots=True)
class Document:
    id: DocumentId
    spec: Closed
    source: Source | None = None
    trace: Callable[[FieldPath], Origin] | None = field(default=None, compare=False, repr=False)
    """Absent from a document that came out of a snapshot."""
