"""What the kubeadm driver does for each action, in which order, and what it refuses."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import dropwhile
from typing import ClassVar

from oslo_config import cfg

from drydock.drivers.cluster.interface import JOIN, LEAVE, ClusterJobs, ClusterServices, Job, Phases
from drydock.drivers.cluster.kubeadm import pki, recipes
from drydock.drivers.cluster.kubeadm.configs import is_control_plane
from drydock.drivers.cluster.kubeadm.joining import FOUNDS, RESTORES_FROM
from drydock.drivers.cluster.kubeadm.leaving import WITH_THE_CLUSTER
from drydock.drivers.cluster.kubeadm.options import OPTIONS, SECTION
from drydock.drivers.cluster.kubeadm.preflight import UPGRADES_TO
from drydock.drivers.cluster.kubeadm.refusals import check_members, check_restore, check_update, check_upgrade
from drydock.drivers.cluster.kubeadm.session import StepFactory
from drydock.drivers.cluster.kubeadm.ssh import SshPool
from drydock.drivers.cluster.kubeadm.upkeep import LEADS
from drydock.drivers.plugin import Environment
from drydock.drivers.steps import Recipe
from drydock.objects.cluster_documents import API_PORT, ClusterTemplate, Endpoint
from drydock.objects.clusters import Certificates, ClusterRecord, Member, MemberState, Snapshot

_ROTATION = (
    ("trust", recipes.TRUST_BOTH, recipes.BEGIN_REISSUING),
    ("reissue", recipes.REISSUE, recipes.BEGIN_DROPPING),
    ("drop", recipes.DROP_OLD, recipes.END_ROTATION),
)
"""Each phase, what it does on every member, and what follows once all are through."""


class KubeadmDriver:
    """The cluster driver that builds Kubernetes with kubeadm."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = OPTIONS
    joins_kubernetes: ClassVar[bool] = True

    def __init__(self, environment: Environment, services: ClusterServices) -> None:
        self._services = services
        self._snapshots_kept: int = environment.conf[SECTION].snapshots_kept
        self._ssh = SshPool(environment.conf[SECTION], services.registry.login_seed)

    def recipes(self) -> Mapping[str, Recipe]:
        return recipes.recipes(StepFactory(self._services, self._ssh), self._snapshots_kept)

    def login_keys(self) -> Sequence[str]:
        return [self._ssh.public_key]

    def deployment(self, before: ClusterRecord | None, wanted: ClusterRecord) -> ClusterJobs:
        kept, active, joining = _staying(wanted)
        control_planes, workers = _by_role(joining)
        if before and wanted.is_founded:
            check_update(before, wanted)
            endpoint, first = before.endpoint, _after_a_restore(active) if wanted.is_restoring else []
        else:
            founder, given = control_planes.pop(0), wanted.spec.endpoint
            endpoint = str(
                Endpoint.parse(given) if given else Endpoint(wanted.spec.virtual_ip or founder.address, API_PORT)
            )
            first = [[Job(JOIN, founder.node, FOUNDS.to(True))]]
        phases = [
            _jobs(recipes.CHECK, active),
            _provisions(joining),
            *first,
            *_joins(wanted.template, control_planes, workers, kept),
        ]
        return ClusterJobs(phases, _as_planned(wanted, endpoint, joining), None if before else pki.new_secrets())

    def backup(self, cluster: ClusterRecord) -> ClusterJobs:
        return ClusterJobs([[Job(recipes.BACK_UP)]], cluster)

    def restoration(
        self, before: ClusterRecord, wanted: ClusterRecord, snapshot: Snapshot, despite_quorum: bool
    ) -> ClusterJobs:
        kept, active, joining = _staying(wanted)
        check_restore(before, wanted, snapshot)
        host = Endpoint.parse(before.endpoint or "").host
        founder, *others = sorted(_by_role(kept)[0], key=lambda one: (one.address != host, one not in active))
        # A quorum is looked for twice, since the dead may come back while newcomers are installed.
        guard = [] if despite_quorum else _jobs(recipes.CONFIRM_LOSS, _witnesses(wanted, active))
        phases = [
            _jobs(recipes.CHECK, active),
            guard,
            _provisions(joining),
            [Job(recipes.STAGE, founder.node)],
            guard,
            _jobs(recipes.RETIRE, _by_role(wanted.members.values())[0]),
            [Job(JOIN, founder.node, FOUNDS.to(True) | RESTORES_FROM.to(snapshot.version))],
            *_after_a_restore(active),
            *_joins(wanted.template, others, _by_role(joining)[1], kept),
        ]
        return ClusterJobs(phases, _as_planned(wanted, before.endpoint, joining))

    def removal(self, cluster: ClusterRecord, leaving: Sequence[Member]) -> Phases:
        if len(leaving) == len(cluster.members):
            return [[Job(LEAVE, member.node, WITH_THE_CLUSTER.to(True)) for member in leaving]]
        control_planes, workers = _by_role(leaving)
        return [_jobs(LEAVE, workers), *_singly(LEAVE, control_planes)]

    def upgrade(self, cluster: ClusterRecord, template: ClusterTemplate, batch_size: int) -> ClusterJobs:
        check_upgrade(cluster, template)
        everyone, target = list(cluster.members.values()), str(template.release)
        control_planes, workers = _by_role([member for member in everyone if member.version != target])
        first, *_ = all_control_planes = _by_role(everyone)[0]
        leader = [control_planes.pop(0)] if control_planes == all_control_planes else []
        # kubeadm upgrades kube-proxy and CoreDNS along with the last control plane. If that node was replaced
        # rather than upgraded, they need a job of their own.
        catching_up = [] if leader or control_planes else [Job(recipes.CATCH_UP, first.node)]
        phases = [
            [Job(recipes.CHECK, member.node, UPGRADES_TO.to(target)) for member in everyone],
            [Job(recipes.SNAPSHOT, first.node)],
            [Job(recipes.UPGRADE, member.node, LEADS.to(True)) for member in leader],
            *_singly(recipes.UPGRADE, control_planes),
            catching_up,
            *(_jobs(recipes.UPGRADE, workers[at : at + batch_size]) for at in range(0, len(workers), batch_size)),
            _addons(template),
        ]
        return ClusterJobs(phases, cluster if leader else cluster.model_copy(update={"template": template}))

    def rotation(self, cluster: ClusterRecord, certificates: Certificates) -> ClusterJobs:
        if certificates == "authorities":
            return self._authority_rotation(cluster)
        control_planes, _ = _by_role(cluster.members.values())
        check = _jobs(recipes.CHECK, control_planes)
        if certificates == "leaf":
            # An expired control plane goes first: it is down, and until it is back no other can be restarted.
            in_turn = sorted(control_planes, key=lambda member: member.certificates_expire or 0)
            return ClusterJobs([check, *_singly(recipes.RENEW, in_turn), _jobs(recipes.AWAIT, control_planes)], cluster)
        # Every API server must trust the new key before any signs with it.
        turns = [*_singly(recipes.TRUST, control_planes), *_singly(recipes.SIGN, control_planes)]
        secrets = pki.with_next_key_trusted(self._services.registry.secrets(cluster.name))
        return ClusterJobs([check, *turns, [Job(recipes.RECORD_KEY)]], cluster, secrets)

    def kubeconfig(self, cluster: ClusterRecord, user: str, expires: float) -> str:
        secrets = self._services.registry.secrets(cluster.name)
        by_next = cluster.rotation_phase == "reissue"
        return pki.kubeconfig(secrets, cluster.name, cluster.endpoint or "", user, expires, by_next=by_next)

    def close(self) -> None:
        self._ssh.close()

    def _authority_rotation(self, cluster: ClusterRecord) -> ClusterJobs:
        control_planes, workers = _by_role(cluster.members.values())
        phases, first = [_jobs(recipes.CHECK, cluster.members.values())], cluster.rotation_phase or "trust"
        for _, action, conclusion in dropwhile(lambda phase: phase[0] != first, _ROTATION):
            # Workers go last: once they have new certificates, no controller manager may renew one with the old key.
            phases += [*_singly(action, control_planes), _jobs(action, workers), [Job(conclusion)]]
        if cluster.rotation_phase:
            note = f"This finishes an earlier rotation, from its phase `{first}`. It makes no further authorities."
            return ClusterJobs(phases, cluster, notes=[note])
        secrets = pki.with_next_authorities(self._services.registry.secrets(cluster.name))
        return ClusterJobs(phases, cluster.model_copy(update={"rotation_phase": first}), secrets)


def _staying(cluster: ClusterRecord) -> tuple[list[Member], list[Member], list[Member]]:
    """Return all members that are not to leave, those of them that are active, and those that are to join."""
    departing = set(cluster.departing)
    kept = [member for member in cluster.members.values() if member.node not in departing]
    check_members(kept)
    active = [member for member in kept if member.state is MemberState.ACTIVE]
    return kept, active, [member for member in kept if member.state is MemberState.JOINING]


def _witnesses(cluster: ClusterRecord, staying: Sequence[Member]) -> list[Member]:
    """Return the members that can tell whether etcd still has a quorum."""
    voters, _ = _by_role(cluster.members_in(MemberState.ACTIVE))
    # Those that an earlier restore took for dead may have come back, with newer data than the snapshot.
    given_up, _ = _by_role(cluster.members_in(MemberState.LEAVING))
    survivors, workers = _by_role(staying)
    # If every control plane is said to be dead, it may be only the service that cannot reach them.
    return [*voters, *given_up, *(workers[:1] if voters and not survivors else ())]


def _as_planned(cluster: ClusterRecord, endpoint: str | None, joining: Sequence[Member]) -> ClusterRecord:
    versioned = {one.node: one.model_copy(update={"version": str(cluster.template.release)}) for one in joining}
    return cluster.model_copy(update={"endpoint": endpoint, "members": cluster.members | versioned})


def _provisions(members: Iterable[Member]) -> list[Job]:
    return [Job(recipes.PROVISION, member.node, provisions=True) for member in members]


def _joins(
    template: ClusterTemplate, control_planes: Sequence[Member], workers: Sequence[Member], kept: Sequence[Member]
) -> list[list[Job]]:
    return [*_singly(JOIN, control_planes), _addons(template), _jobs(JOIN, workers), _jobs(recipes.CONFIGURE, kept)]


def _after_a_restore(active: Iterable[Member]) -> list[list[Job]]:
    return [_jobs(recipes.RECONNECT, _by_role(active)[1]), [Job(recipes.ALIGN)]]


def _by_role(members: Iterable[Member]) -> tuple[list[Member], list[Member]]:
    """Return the control planes, and the others."""
    listed = list(members)
    return [one for one in listed if is_control_plane(one)], [one for one in listed if not is_control_plane(one)]


def _jobs(action: str, members: Iterable[Member]) -> list[Job]:
    return [Job(action, member.node) for member in members]


def _singly(action: str, members: Iterable[Member]) -> list[list[Job]]:
    return [[job] for job in _jobs(action, members)]


def _addons(template: ClusterTemplate) -> list[Job]:
    return [Job(recipes.ADDONS)] if template.addons else []
