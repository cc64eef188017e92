"""What kubeadm needs of a template and a cluster, including faults that it would notice only half way through."""

import re
from collections.abc import Iterator

from drydock.design.clusters.placement import PlacementError, PlacementInput, place
from drydock.design.compile.rules.rule import Fault, Rule, Scope, error_if, parsed_subnet
from drydock.design.paths import quoted
from drydock.design.read.references import SCHEMES
from drydock.objects.cluster_documents import CONTROL_PLANE, WORKER, Cluster, ClusterTemplate, Version
from drydock.objects.documents import DocumentId, FieldPath
from drydock.objects.findings import Level

_OLDEST = Version(1, 31, 0)
"""The first release that reads kubeadm.k8s.io/v1beta4."""
# How many minor versions each program may be behind, and ahead of, the API server.
_SKEW = {"kubeadm": (0, 1), "kubelet": (3, 0), "kubectl": (1, 1)}

_Fault = tuple[FieldPath, str]


def check(scope: Scope) -> Iterator[Fault]:
    for name, template in scope.site.cluster_templates.items():
        identity = DocumentId("ClusterTemplate", name)
        if template.engine != "kubeadm":
            for key in sorted(template.model_fields_set - {"engine"}):
                yield Fault(identity, (key,), f"the {template.engine} engine does not use it", Level.WARNING)
            continue
        for faults in (_version_faults(template), _cidr_faults(template), _addon_faults(template)):
            yield from (Fault(identity, field, detail) for field, detail in faults)
        if not template.addons:
            yield Fault(identity, (), "it has no addons, so no network plugin: no node will be Ready", Level.WARNING)
    for name, cluster in scope.site.clusters.items():
        used = scope.site.cluster_templates.get(cluster.template)
        if used and used.engine == "kubeadm":
            identity = DocumentId("Cluster", name)
            yield from _overlaps(scope, cluster, used)
            yield from _role_faults(scope, identity, cluster)


def _version_faults(template: ClusterTemplate) -> Iterator[_Fault]:
    release = template.release
    if release is None:
        yield ("version",), "kubeadm needs a version of Kubernetes"
        return
    if release < _OLDEST or release.major != _OLDEST.major:
        yield ("version",), f"Kubernetes {release} is not supported: the oldest is {_OLDEST}"
    for family, packages in template.packages.items():
        for program, (behind, ahead) in _SKEW.items():
            pinned = re.search(r"=(?:[0-9]+:)?1\.([0-9]{1,3})\.", getattr(packages, program) or "")
            if pinned and not release.minor - behind <= int(pinned[1]) <= release.minor + ahead:
                allowed = f"1.{release.minor - behind} to 1.{release.minor + ahead}"
                detail = f"version skew: Kubernetes {release} takes {program} {allowed}, not 1.{pinned[1]}"
                yield ("packages", family, program), detail


def _cidr_faults(template: ClusterTemplate) -> Iterator[_Fault]:
    pods, services = parsed_subnet(template.pod_cidr), parsed_subnet(template.service_cidr)
    for key, subnet in (("pod_cidr", pods), ("service_cidr", services)):
        if subnet is None or str(subnet) != getattr(template, key):
            yield (key,), f"{quoted(getattr(template, key))} is not a subnet" + (f": write {subnet}" if subnet else "")
    if pods and services and pods.version != services.version:
        yield ("service_cidr",), "it and pod_cidr must both be IPv4 or both be IPv6"
    elif pods and services and pods.overlaps(services):
        yield ("service_cidr",), f"{services} overlaps the pod_cidr, {pods}"


def _addon_faults(template: ClusterTemplate) -> Iterator[_Fault]:
    names = set()
    for position, addon in enumerate(template.addons):
        if bool(addon.manifest) == bool(addon.location):
            yield ("addons", position), "an addon has either a manifest or a location"
        elif addon.location and addon.location.partition(":")[0].lower() not in SCHEMES:
            yield ("addons", position, "location"), f"a location starts with one of {'://, '.join(SCHEMES)}://"
        if addon.name in names:
            yield ("addons", position, "name"), f"there is already an addon {addon.name}"
        names.add(addon.name)


def _overlaps(scope: Scope, cluster: Cluster, template: ClusterTemplate) -> Iterator[Fault]:
    """Pods cannot reach a network that they overlap. If nodes are on it, the cluster cannot work."""
    attached = {cluster.network, *(network for _, network in scope.attachments)}
    for key in ("pod_cidr", "service_cidr"):
        own = parsed_subnet(getattr(template, key))
        for name, subnet in scope.subnets.items():
            if own and own.version == subnet.version and own.overlaps(subnet):
                detail, others = f"{own} overlaps Network {name}, {subnet}", (DocumentId("Network", name),)
                yield Fault(
                    DocumentId("ClusterTemplate", cluster.template), (key,), detail, error_if(name in attached), others
                )


def _role_faults(scope: Scope, identity: DocumentId, cluster: Cluster) -> Iterator[Fault]:
    for group in cluster.node_groups:
        if not group.roles or not {CONTROL_PLANE, WORKER}.issuperset(group.roles):
            detail = f"with kubeadm, the roles are {CONTROL_PLANE}, {WORKER} or both"
            yield Fault(identity, ("node_groups", group.name, "roles"), detail)
    count = _control_planes(scope, cluster)
    if count is not None and count % 2 == 0:
        detail = f"it has {count} control planes, and etcd needs an odd number, such as 1, 3 or 5"
        yield Fault(identity, ("node_groups",), detail)
    elif count is not None and count > 1 and not (cluster.endpoint or cluster.virtual_ip):
        detail = "it has no virtual_ip and no endpoint, so all depends on one control plane, which cannot be replaced"
        yield Fault(identity, (), detail, Level.WARNING)


def _control_planes(scope: Scope, cluster: Cluster) -> int | None:
    """Return None if that depends on a placement which fails."""
    counts = {group.name: group.count for group in cluster.node_groups if CONTROL_PLANE in group.roles}
    if None not in counts.values():
        return sum(filter(None, counts.values()))
    try:
        return sum(group in counts for group in place(scope.site, cluster, PlacementInput()).groups.values())
    except PlacementError:
        return None


RULE = Rule("DD6002", "Kubernetes Clusters", "Use distinct subnets, an odd control plane and matching versions.", check)
