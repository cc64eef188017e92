"""The `generic` cluster driver."""

from collections.abc import Mapping, Sequence
from typing import ClassVar

from oslo_config import cfg

from drydock.drivers.cluster.interface import JOIN, LEAVE, VERIFY, ClusterJobs, ClusterServices, Job, Phases
from drydock.drivers.plugin import Environment
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.cluster_documents import ClusterTemplate
from drydock.objects.clusters import Certificates, ClusterRecord, Member, MemberState, Snapshot
from drydock.objects.errors import DrydockError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Failed, Outcome


class GenericDriver:
    """The cluster driver that only installs the members, and leaves the rest to their boot actions."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]] = {}
    joins_kubernetes: ClassVar[bool] = False

    def __init__(self, environment: Environment, services: ClusterServices) -> None:
        self._oob = services.oob

    def recipes(self) -> Mapping[str, Recipe]:
        return {
            JOIN: Recipe(()),
            LEAVE: Recipe(()),
            VERIFY: Recipe((Step("check_power", self._check_power, Pool.OOB),)),
        }

    def login_keys(self) -> Sequence[str]:
        return ()

    def deployment(self, before: ClusterRecord | None, wanted: ClusterRecord) -> ClusterJobs:
        joining = [member for member in wanted.members_in(MemberState.JOINING) if member.node not in wanted.departing]
        jobs = [Job(JOIN, member.node, provisions=True) for member in joining]
        return ClusterJobs([jobs], wanted.model_copy(update={"endpoint": wanted.spec.endpoint}))

    def removal(self, cluster: ClusterRecord, leaving: Sequence[Member]) -> Phases:
        return [[Job(LEAVE, member.node) for member in leaving]]

    def upgrade(self, cluster: ClusterRecord, template: ClusterTemplate, batch_size: int) -> ClusterJobs:
        raise DrydockError("a generic cluster has no version to upgrade")

    def rotation(self, cluster: ClusterRecord, certificates: Certificates) -> ClusterJobs:
        raise DrydockError("a generic cluster has no certificates")

    def backup(self, cluster: ClusterRecord) -> ClusterJobs:
        raise DrydockError("a generic cluster has no data that Drydock knows of")

    def restoration(
        self, before: ClusterRecord, wanted: ClusterRecord, snapshot: Snapshot, despite_quorum: bool
    ) -> ClusterJobs:
        raise DrydockError("a generic cluster has no data that Drydock knows of")

    def kubeconfig(self, cluster: ClusterRecord, user: str, expires: float) -> str:
        raise DrydockError("a generic cluster has no kubeconfig")

    def close(self) -> None:
        """Nothing is held open."""

    def _check_power(self, context: StepContext) -> Outcome:
        if context.task.node_name not in context.site.nodes:
            return Failed("the design has no such node")
        power = self._oob.power_state(context.node.bmc)
        return Done() if power is PowerState.ON else Failed(f"its power is {power}")
