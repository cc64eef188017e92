"""Turns each cluster action into subtasks behind gates, and the record to store with them."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace

from drydock.actions.clusters import restore_approval
from drydock.actions.clusters.convergence import Convergence, Converger, refuse_protected, spec_in
from drydock.actions.clusters.installs import driver_for
from drydock.actions.clusters.member_steps import CHECK_INSTALL, MEMBER_CONFIG, NEEDS_INVENTORY, ROLL_BACK
from drydock.actions.declaration import Backend
from drydock.design.clusters.member_config import config_digest, group_of
from drydock.drivers.cluster.interface import VERIFY, ClusterJobs, Job, Phases
from drydock.drivers.steps import StepContext
from drydock.objects.clusters import ClusterRecord, MemberState
from drydock.objects.effects import NewSubtask
from drydock.objects.errors import DrydockError
from drydock.objects.site import Site


@dataclass(frozen=True, slots=True)
class ClusterPlan:
    """The jobs of one cluster task, and what must happen before them."""

    jobs: ClusterJobs
    notes: Sequence[str] = ()
    preparation: Sequence[NewSubtask] = ()
    reinstalls: Collection[str] = ()
    refused: Sequence[NewSubtask] = ()


def recipe_name(engine: str, action: str) -> str:
    return f"{engine}.{action}"


class ClusterPlanner:
    """Plans the cluster actions. Each one's method returns None if there is nothing to do."""

    def __init__(self, backend: Backend) -> None:
        self._backend = backend
        self._store = backend.store
        self._drivers = backend.cluster_drivers
        self._registry = backend.registry

    def deploy(self, context: StepContext, stored: ClusterRecord | None) -> ClusterPlan:
        change = self._converge(context, stored)
        before = stored if stored and stored.members else None
        return self._carry_out(
            context, change, driver_for(self._drivers, change.cluster).deployment(before, change.cluster)
        )

    def restore(self, context: StepContext, stored: ClusterRecord | None) -> ClusterPlan:
        before, asked = _existing(context, stored), context.cluster
        snapshot = restore_approval.approved_snapshot(asked, self._store.snapshots.of(before.name), context.now)
        change = self._converge(context, before)
        jobs = driver_for(self._drivers, before).restoration(before, change.cluster, snapshot, asked.despite_quorum)
        note = f"The cluster goes back to the snapshot {restore_approval.described(snapshot, context.now)}."
        return self._carry_out(context, change, replace(jobs, notes=[note, *jobs.notes]))

    def snapshot(self, context: StepContext, stored: ClusterRecord | None) -> ClusterPlan:
        cluster = _existing(context, stored)
        return ClusterPlan(driver_for(self._drivers, cluster).backup(cluster))

    def upgrade(self, context: StepContext, stored: ClusterRecord | None) -> ClusterPlan:
        cluster = _settled(context, stored)
        template = context.site.cluster_templates[spec_in(context.site, cluster.name).template]
        driver = driver_for(self._drivers, cluster)
        return ClusterPlan(driver.upgrade(cluster, template, context.cluster.max_batch_size))

    def rotate(self, context: StepContext, stored: ClusterRecord | None) -> ClusterPlan:
        cluster = _settled(context, stored)
        return ClusterPlan(driver_for(self._drivers, cluster).rotation(cluster, context.cluster.certificates))

    def verify(self, context: StepContext, stored: ClusterRecord | None) -> ClusterPlan:
        cluster = _existing(context, stored)
        jobs = [Job(VERIFY, member.node) for member in cluster.members_in(MemberState.ACTIVE)]
        refused = [
            replace(self._subtask(context.site, cluster, Job(VERIFY, name)), refusal=f"the member is {member.state}")
            for name, member in cluster.members.items()
            if member.state is not MemberState.ACTIVE
        ]
        return ClusterPlan(ClusterJobs([jobs], cluster), _unfinished(cluster), refused=refused)

    def destroy(self, context: StepContext, stored: ClusterRecord | None) -> ClusterPlan | None:
        if stored is None:
            spec_in(context.site, context.cluster.name)  # A misspelt name must not pass for a cluster that is gone.
        if stored is None or stored.status == "DELETE_COMPLETE":
            return None
        members = list(stored.members.values())
        refuse_protected(context.site, members)
        phases = driver_for(self._drivers, stored).removal(stored, members)
        notes = [f"{member.node} leaves group {member.group}." for member in members]
        if snapshots := self._store.snapshots.of(stored.name):
            notes.append(f"Its {len(snapshots)} snapshot(s) are deleted.")
        return ClusterPlan(ClusterJobs(phases, stored), notes)

    def refuse_locked(self, plan: ClusterPlan) -> None:
        """Each node's gate would refuse it too, but only half way through the cluster's change."""
        locks, engine = self._store.locks.all(), plan.jobs.cluster.template.engine
        for job in (job for phase in plan.jobs.phases for job in phase if job.node in locks):
            if self._registry.of_subtasks[recipe_name(engine, job.action)].recipe.disrupts:
                raise DrydockError(f"refused: {job.node} is {locks[job.node or '']}. Nothing was changed")

    def subtasks(self, site: Site, plan: ClusterPlan) -> list[NewSubtask]:
        cluster = plan.jobs.cluster
        phases = [[subtask] for subtask in plan.preparation]
        phases += [
            [self._subtask(site, cluster, job, job.node in plan.reinstalls) for job in phase]
            for phase in plan.jobs.phases
            if phase
        ]
        return [*(replace(one, gate=gate) for gate, phase in enumerate(phases) for one in phase), *plan.refused]

    def _converge(self, context: StepContext, stored: ClusterRecord | None) -> Convergence:
        records = {record.name: record for record in self._store.nodes.all()}
        return Converger(context, stored, records, self._store.clusters.owners(), self._store.locks.all()).converge()

    def _carry_out(self, context: StepContext, change: Convergence, jobs: ClusterJobs) -> ClusterPlan:
        driver = driver_for(self._drivers, change.cluster)
        # Those that leave go last, so a rollback never has to do without both them and their replacements.
        undoing = driver.removal(jobs.cluster, change.added) if context.cluster.rollback else ()
        phases = [
            *jobs.phases,
            *([replace(job, action=ROLL_BACK) for job in phase] for phase in undoing),
            *driver.removal(jobs.cluster, change.leaving),
        ]
        preparation = self._backend.site_subtasks() if change.installs or change.reinstalls else ()
        notes = [*_told(change), *_unfinished(jobs.cluster)]
        return ClusterPlan(replace(jobs, phases=phases), notes, preparation, change.reinstalls)

    def _subtask(self, site: Site, cluster: ClusterRecord, job: Job, reinstalls: bool = False) -> NewSubtask:
        stages, progress = [recipe_name(cluster.template.engine, job.action)], dict(job.progress)
        if job.provisions and (group := group_of(cluster, job.node or "")):
            stages[:0] = [*(["redeploy_node"] if reinstalls else ["prepare_node", "deploy_node"]), CHECK_INSTALL]
            progress |= MEMBER_CONFIG.to(config_digest(cluster, group)) | NEEDS_INVENTORY.to(
                group.data_disks is not None
            )
        node = site.nodes.get(job.node or "")
        subtask = self._registry.subtask(
            job.action, *stages, node_name=job.node, oob_type=node.bmc.type if node else None
        )
        return replace(subtask, progress=progress)


def described(phases: Phases) -> Iterator[str]:
    """For a dry run."""
    for number, phase in enumerate((phase for phase in phases if phase and phase[0].action != ROLL_BACK), start=1):
        by_action: dict[str, list[str]] = {}
        for job in phase:
            by_action.setdefault(job.action, []).extend([job.node] if job.node else [])
        parts = (" ".join([action, ", ".join(nodes)]).strip() for action, nodes in by_action.items())
        yield f"Phase {number}: {'; '.join(parts)}."


def _told(change: Convergence) -> Iterator[str]:
    for name, member in change.cluster.members.items():
        if name in change.cluster.departing:
            yield f"{name} leaves group {member.group}."
        elif member.state is MemberState.JOINING:
            how = "It is deployed already, so its boot actions do not run again"
            if name in change.installs or name in change.reinstalls:
                how = "Its disks are overwritten by an install"
            yield f"{name} joins group {member.group}{f', in rack {member.rack}' if member.rack else ''}. {how}."
    yield from change.notes


def _unfinished(cluster: ClusterRecord) -> list[str]:
    """A later task that succeeds replaces the status that a failed upgrade or rotation left."""
    warnings = []
    versioned = [one for one in cluster.members.values() if one.version and one.node not in cluster.departing]
    behind = ", ".join(one.node for one in versioned if one.version != str(cluster.template.release))
    if behind:
        release = cluster.template.release
        warnings.append(f"Warning: the upgrade to {release} has yet to reach {behind}. Run upgrade_cluster again.")
    if cluster.rotation_phase:
        warnings.append("Warning: the old authorities may still be trusted. Run their rotation again to finish it.")
    return warnings


def _existing(context: StepContext, stored: ClusterRecord | None) -> ClusterRecord:
    if stored is None or not stored.members:
        raise DrydockError(f"cluster {context.cluster.name} has no members: deploy_cluster creates it")
    return stored


def _settled(context: StepContext, stored: ClusterRecord | None) -> ClusterRecord:
    cluster = _existing(context, stored)
    if cluster.is_restoring:
        raise DrydockError("the restore is unfinished: run deploy_cluster first")
    if odd := [
        f"{name} is {one.state}" for name, one in cluster.members.items() if one.state is not MemberState.ACTIVE
    ]:
        raise DrydockError(f"{', '.join(odd)}: run deploy_cluster first")
    return cluster
