"""The ClusterTemplate and Cluster documents."""

import re
from collections.abc import Callable
from contextlib import suppress
from ipaddress import ip_address
from typing import Annotated, Literal, NamedTuple

from pydantic import AfterValidator, Field

from drydock.objects.fields import Closed
from drydock.objects.filters import NodeFilter
from drydock.objects.sizes import Size

CONTROL_PLANE, WORKER = "control-plane", "worker"
API_PORT = 6443
NAME = re.compile(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?")
NAME_RULE = "at most 63 lower-case letters, digits and '-', starting with a letter"

OsFamily = Literal["debian", "ubuntu", "rhel"]
Component = Literal["api_server", "controller_manager", "scheduler", "etcd", "kubelet"]


def _matching(pattern: str | re.Pattern[str], rule: str) -> AfterValidator:
    def check(text: str) -> str:
        if not re.fullmatch(pattern, text):
            raise ValueError(f"must be {rule}")
        return text

    return AfterValidator(check)


def _parsed_by(parse: Callable[[str], object]) -> AfterValidator:
    def check(text: str) -> str:
        parse(text)
        return text

    return AfterValidator(check)


class Version(NamedTuple):
    major: int
    minor: int
    patch: int

    @classmethod
    def parse(cls, text: str) -> "Version":
        if not (match := re.fullmatch(r"v?([0-9]{1,3})\.([0-9]{1,3})\.([0-9]{1,3})", text)):
            raise ValueError("must be a full version, such as 1.33.4")
        return cls(*map(int, match.groups()))

    def __str__(self) -> str:
        return f"{self.major}.{self.minor}.{self.patch}"


class Ports(NamedTuple):
    protocol: str
    first: int
    last: int

    @classmethod
    def parse(cls, text: str) -> "Ports":
        match = re.fullmatch(r"([0-9]{1,5})(?:-([0-9]{1,5}))?(?:/(tcp|udp))?", text)
        ports = match and cls(match[3] or "tcp", int(match[1]), int(match[2] or match[1]))
        if not ports or not 0 < ports.first <= ports.last < 2**16:
            raise ValueError("must be a port or a range, as in 443, 6800-7300 or 53/udp")
        return ports


class Taint(NamedTuple):
    key: str
    value: str
    effect: str

    @classmethod
    def parse(cls, text: str) -> "Taint":
        if not (match := re.fullmatch(r"([^=:]+)(?:=([^=:]*))?:(NoSchedule|PreferNoSchedule|NoExecute)", text)):
            raise ValueError("must be KEY[=VALUE]:EFFECT, where EFFECT is NoSchedule, PreferNoSchedule or NoExecute")
        return cls(match[1], match[2] or "", match[3])


class Endpoint(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        match = re.fullmatch(r"(?:\[([0-9a-f:]+)\]|([a-z0-9](?:[a-z0-9.-]{0,251}[a-z0-9])?))(?::([0-9]{1,5}))?", text)
        endpoint = match and cls(match[1] or match[2], int(match[3] or API_PORT))
        if not endpoint or not 0 < endpoint.port < 2**16:
            raise ValueError("must be HOST or HOST:PORT in lower case, with an IPv6 address in brackets")
        return endpoint

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def _plain_size(text: str) -> None:
    size = Size.parse(text)
    if size.is_share or size.takes_the_rest:
        raise ValueError("must be a plain size, such as 480g")


def _plain_address(text: str) -> str:
    with suppress(ValueError):
        if "%" not in text:
            return str(ip_address(text))
    raise ValueError("must be an IP address, with no prefix length or port")


Name = Annotated[str, _matching(NAME, NAME_RULE)]
Package = Annotated[str, _matching(r"([a-z0-9][a-z0-9+.-]*[a-z0-9+](=[\w.+:~*{}-]*[\w*}])?)?", "NAME or NAME=VERSION")]
Flag = Annotated[str, _matching(r"[a-z][a-z0-9-]*", "the name of a flag, without its dashes")]
Check = Annotated[str, _matching(r"\w[\w./-]*", "the name of one of kubeadm's checks")]


class Packages(Closed):
    """Where one OS family gets Kubernetes. In each value, `{version}` stands for 1.33.4 and `{minor}` for 1.33."""

    repository: Annotated[str, _matching(r"(https?://[!$-~]+)?", "an HTTP or HTTPS URL")] | None = None
    """A flat apt repository or one for dnf, in place of Kubernetes' own. `''` uses only the node's own sources."""
    repository_key: str | None = None
    """The armoured key that signs it. By default the node fetches `Release.key` or `repodata/repomd.xml.key`."""
    runtime: Package | None = None
    """The package of containerd, as `NAME` or `NAME=VERSION`. Here and below, `''` means that the image has it."""
    kubeadm: Package | None = None
    kubelet: Package | None = None
    kubectl: Package | None = None


class Addon(Closed):
    """Kubernetes objects to apply. It has either a `manifest` or a `location`."""

    name: Name
    manifest: str | None = Field(default=None, repr=False)
    """The objects, as YAML text."""
    location: str | None = Field(default=None, repr=False)
    """A URL that the service fetches them from, under the same limits as an asset's."""


class ClusterTemplate(Closed):
    """What kind of cluster to build. All but `engine` is for kubeadm."""

    engine: Literal["generic", "kubeadm"]
    version: Annotated[str, _parsed_by(Version.parse)] | None = None
    """Of Kubernetes, such as `1.33.4`."""
    pod_cidr: str = "10.244.0.0/16"
    service_cidr: str = "10.96.0.0/12"
    image_repository: Annotated[str, _matching(r"[a-z0-9][a-z0-9._:/-]*", "HOST[:PORT][/PATH]")] = "registry.k8s.io"
    packages: dict[OsFamily, Packages] = Field(default_factory=dict)
    """Overrides, by operating system. `rhel` also stands for AlmaLinux, CentOS Stream and Rocky Linux."""
    extra_args: dict[Component, dict[Flag, str]] = Field(default_factory=dict)
    """Further flags, by component."""
    ignore_preflight_errors: tuple[Check, ...] = ()
    """Checks of kubeadm's, such as `NumCPU` or `CreateJob`, that only warn in an init, a join or an upgrade."""
    addons: tuple[Addon, ...] = ()
    """Applied in order. The network plugin must be among them, or no node becomes Ready."""

    @property
    def release(self) -> Version | None:
        return Version.parse(self.version) if self.version else None


class DataDisks(Closed):
    """Whole disks that the node's own storage design leaves unused."""

    count: int = Field(ge=1, le=256)
    min_size: Annotated[str, _parsed_by(_plain_size)] | None = None
    mount_prefix: Annotated[str, _matching(r"(/\w[\w.-]*)+/?", "a plain absolute path")] = "/volumes/disk"
    """The disks are mounted at this path with 1, 2, ... appended."""
    fstype: Literal["ext4", "xfs"] = "xfs"

    @property
    def mountpoints(self) -> list[str]:
        return [f"{self.mount_prefix}{number}" for number in range(1, self.count + 1)]

    @property
    def least_bytes(self) -> int:
        return Size.parse(self.min_size).amount if self.min_size else 0


class NodeGroup(Closed):
    """Members of a cluster that are alike."""

    name: Name
    roles: tuple[Annotated[str, _matching(r"[A-Za-z][A-Za-z0-9_-]{0,62}", "one word")], ...] = ()
    """For kubeadm, `control-plane`, `worker` or both. For generic, any words."""
    node_filter: NodeFilter | None = None
    """The nodes to choose from. By default, all."""
    count: int | None = Field(default=None, ge=0)
    """By default, every match that no other group of the cluster takes."""
    spread: Literal["required", "preferred"] = "preferred"
    """With `required`, no two members share a rack."""
    labels: dict[str, str] = Field(default_factory=dict)
    """Added to each member's own."""
    taints: tuple[Annotated[str, _parsed_by(Taint.parse)], ...] = ()
    """Such as `dedicated=db:NoSchedule`."""
    data_disks: DataDisks | None = None
    open_ports: tuple[Annotated[str, _parsed_by(Ports.parse)], ...] | None = None
    """If given, even empty, members drop what comes from outside the cluster's network, but for SSH and these."""


class Cluster(Closed):
    """Groups of nodes that work together."""

    template: str
    """The name of a ClusterTemplate."""
    network: str
    """The Network on which members talk. Each needs a static address there."""
    endpoint: Annotated[str, _parsed_by(Endpoint.parse)] | None = None
    """`HOST[:PORT]` of a load balancer for the API, or a name for the `virtual_ip`. For kubeadm, the default is the
    `virtual_ip`, or else the first control plane."""
    virtual_ip: Annotated[str, AfterValidator(_plain_address)] | None = None
    """For kubeadm, a free address on `network`. It serves the API from whichever control plane is well."""
    node_groups: tuple[NodeGroup, ...] = Field(min_length=1)

    def group(self, name: str) -> NodeGroup | None:
        return next((group for group in self.node_groups if group.name == name), None)
