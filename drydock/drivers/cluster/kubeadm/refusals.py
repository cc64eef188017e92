"""Changes that a kubeadm cluster would not survive, or that would not take effect."""

from collections.abc import Collection, Sequence

from drydock.drivers.cluster.kubeadm.configs import is_control_plane
from drydock.objects.cluster_documents import ClusterTemplate, Endpoint, Version
from drydock.objects.clusters import ClusterRecord, Member, MemberState, Snapshot
from drydock.objects.errors import DrydockError
from drydock.objects.labels import label_faults

_FIXED = ("engine", "pod_cidr", "service_cidr", "image_repository", "extra_args")


def check_members(members: Sequence[Member]) -> None:
    count = sum(map(is_control_plane, members))
    if count % 2 == 0:
        raise DrydockError(f"the cluster would have {count} control planes, and etcd needs an odd number")
    for member in members:
        if fault := next(label_faults(member.labels), None):
            raise DrydockError(f"{member.node}: {fault}")


def check_update(before: ClusterRecord, wanted: ClusterRecord) -> None:
    _check_settings(before, wanted, "run upgrade_cluster first")
    if not any(map(is_control_plane, wanted.members_in(MemberState.ACTIVE))):
        raise DrydockError(
            "no control plane is left, and etcd's data went with the last: run restore_cluster, or destroy the cluster"
        )
    _check_newcomers(wanted)
    _check_roles(before, wanted)
    ailing = [name for name, member in wanted.members.items() if member.state is not MemberState.ACTIVE]
    _check_endpoint_stays(before, [*wanted.departing, *ailing])


def check_restore(before: ClusterRecord, wanted: ClusterRecord, snapshot: Snapshot) -> None:
    _check_settings(before, wanted, "set it back for the restore")
    _check_roles(before, wanted)
    _check_endpoint_stays(before, wanted.departing)
    taken, running = Version.parse(snapshot.version), Version.parse(before.template.version or "")
    if taken.minor + 1 < running.minor:
        raise DrydockError(f"the snapshot is of Kubernetes {taken}, more than one minor version before {running}")


def check_upgrade(cluster: ClusterRecord, template: ClusterTemplate) -> None:
    _check_fixed(cluster.template, template)
    if cluster.rotation_phase:
        raise DrydockError("the rotation of the cluster's authorities is unfinished: run that again first")
    target, running = (
        Version.parse(template.version or ""),
        [Version.parse(one.version or "") for one in cluster.members.values()],
    )
    oldest, newest = min(running), max(*running, Version.parse(cluster.template.version or ""))
    if target < newest:
        raise DrydockError(f"the cluster runs {newest}, and cannot go back to {target}")
    if target.minor > oldest.minor + 1:
        raise DrydockError(
            f"version skew: members run {oldest}, so the next upgrade is to 1.{oldest.minor + 1}, not to {target}"
        )


def _check_settings(before: ClusterRecord, wanted: ClusterRecord, remedy_for_a_version: str) -> None:
    _check_fixed(before.template, wanted.template)
    if wanted.spec.endpoint and str(Endpoint.parse(wanted.spec.endpoint)) != before.endpoint:
        raise DrydockError(f"the endpoint is in every member's certificates, and stays {before.endpoint}")
    if wanted.spec.virtual_ip != before.spec.virtual_ip:
        raise DrydockError(
            f"the virtual_ip is in the API servers' certificates, and stays {before.spec.virtual_ip or 'unset'}"
        )
    if wanted.template.release != before.template.release:
        raise DrydockError(
            f"the cluster runs {before.template.release} and its template has {wanted.template.release}: "
            f"{remedy_for_a_version}"
        )


def _check_roles(before: ClusterRecord, wanted: ClusterRecord) -> None:
    for name, member in wanted.members.items():
        was = before.members.get(name, member)
        # A control plane whose join was cut short may already have a vote in etcd.
        may_have_joined = was.state is not MemberState.JOINING or is_control_plane(was)
        if may_have_joined and is_control_plane(was) != is_control_plane(member):
            raise DrydockError(f"{name} cannot become or stop being a control plane while it is a member")


def _check_endpoint_stays(before: ClusterRecord, going: Collection[str]) -> None:
    host = Endpoint.parse(before.endpoint or "").host
    for name, was in before.members.items():
        if was.address == host and is_control_plane(was) and name in going:
            raise DrydockError(f"{name} is the cluster's endpoint, so it cannot be removed or replaced")


def _check_newcomers(wanted: ClusterRecord) -> None:
    """Refuse new workers during an upgrade. New control planes may join, or a dead one would block the upgrade."""
    staying = [one for one in wanted.members.values() if one.node not in wanted.departing]
    joining = [one.node for one in staying if one.state is MemberState.JOINING and not is_control_plane(one)]
    serving = [one for one in staying if one.state is MemberState.ACTIVE and is_control_plane(one)]
    behind = [one.node for one in serving if one.version != str(wanted.template.release)]
    if joining and behind:
        raise DrydockError(
            f"version skew: {', '.join(joining)} would be newer than the API server of {', '.join(behind)}. "
            "Finish the upgrade first"
        )


def _check_fixed(before: ClusterTemplate, now: ClusterTemplate) -> None:
    for key in _FIXED:
        if getattr(before, key) != getattr(now, key):
            raise DrydockError(f"the template's {key} cannot change once the cluster runs")
