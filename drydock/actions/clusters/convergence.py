"""Works out what `deploy_cluster` has to change. Pure: it either answers in full, or raises and says why not."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from uuid import uuid4

from drydock.design.clusters.member_config import config_digest, data_devices
from drydock.design.clusters.placement import PlacementInput, place
from drydock.design.clusters.variables import member_of
from drydock.design.suggestions import did_you_mean
from drydock.drivers.steps import StepContext
from drydock.objects.cluster_documents import Cluster, NodeGroup
from drydock.objects.clusters import ClusterRecord, Member, MemberState
from drydock.objects.errors import DrydockError
from drydock.objects.machines import NodeLock, NodeRecord, NodeState
from drydock.objects.site import Node, Site

_OTHER_CONFIG = "was installed with other data disks or another firewall than its group's"


@dataclass(frozen=True, slots=True)
class Convergence:
    """The changes of membership that bring a cluster to its design."""

    cluster: ClusterRecord
    """With those that join and those that leave among its members."""
    added: tuple[Member, ...]
    leaving: tuple[Member, ...]
    installs: frozenset[str]
    reinstalls: frozenset[str]
    notes: tuple[str, ...]


def spec_in(site: Site, name: str) -> Cluster:
    if name not in site.clusters:
        raise DrydockError(f"the design has no Cluster {name}{did_you_mean(name, site.clusters)}")
    return site.clusters[name]


def refuse_protected(site: Site, leaving: Collection[Member]) -> None:
    if names := [one.node for one in leaving if one.node in site.nodes and site.nodes[one.node].protected]:
        raise DrydockError(f"refused: {', '.join(names)} would leave, and is protected (metadata.protected)")


class Converger:
    """Works out a `Convergence` from the design and the stored cluster."""

    def __init__(
        self,
        context: StepContext,
        stored: ClusterRecord | None,
        records: Mapping[str, NodeRecord],
        owners: Mapping[str, str],
        locks: Mapping[str, NodeLock],
    ) -> None:
        self._locks = locks
        self._site, self._options = context.site, context.cluster
        self._approved = set(context.task.options.approve_wipes)
        self._records = records
        self._owners = owners
        self._members = stored.members if stored else {}
        self._departed = set(stored.departing) - self._members.keys() if stored else set()
        self._spec = spec = spec_in(self._site, self._options.name)
        template = self._site.cluster_templates[spec.template]
        if stored and stored.members:
            _refuse_change("engine", stored.template.engine, template.engine)
            _refuse_change("network", stored.spec.network, spec.network)
        lives_on = stored if self._members else None
        self._wanted = ClusterRecord(
            name=self._options.name,
            id=lives_on.id if lives_on else str(uuid4()),
            spec=spec,
            template=template,
            subnet=self._site.networks[spec.network].cidr,
            task_id=context.task.id,
            updated=context.now,
            rotation_phase=lives_on.rotation_phase if lives_on else None,
            is_restoring=bool(lives_on and lives_on.is_restoring),
            is_founded=bool(
                lives_on and (lives_on.is_founded or lives_on.members_in(MemberState.ACTIVE, MemberState.LOST))
            ),
        )
        self._configs = {group.name: config_digest(self._wanted, group) for group in spec.node_groups}

    def converge(self) -> Convergence:
        named = set(self._options.nodes_to_remove)
        if unknown := named - self._members.keys() - self._departed:
            raise DrydockError(f"nodes_to_remove names {', '.join(sorted(unknown))}, which the cluster does not have")
        # A member that has begun to leave may be half dismantled, so it goes on leaving.
        to_remove = named | {name for name, one in self._members.items() if one.state is MemberState.LEAVING}
        placement = place(
            self._site,
            self._spec,
            PlacementInput(
                members={name: member.group for name, member in self._members.items()},
                to_remove=to_remove,
                may_shrink=self._options.allow_shrink,
                unavailable=dict(self._unavailable()),
                ailing={name for name, member in self._members.items() if member.state is not MemberState.ACTIVE},
            ),
        )
        leaving = tuple(self._members[name] for name in placement.leaving)
        refuse_protected(self._site, leaving)
        groups = {group.name: group for group in self._spec.node_groups}
        kept = {name: self._member(self._site.nodes[name], groups[group]) for name, group in placement.groups.items()}
        joining = {name for name, member in kept.items() if member.state is MemberState.JOINING}
        deployed = {name for name in kept if self._state_of(name) is NodeState.DEPLOYED}
        unlike = {name for name in deployed if self._records[name].outfit != self._configs[kept[name].group]}
        notes = [f"Warning: {name} {_OTHER_CONFIG}, and keeps those." for name in sorted(unlike - joining)]
        members = dict(sorted((kept | {member.node: member for member in leaving}).items()))
        departing = tuple(sorted({*placement.leaving, *self._departed} - kept.keys()))
        return Convergence(
            cluster=self._wanted.model_copy(update={"members": members, "departing": departing}),
            added=tuple(kept[name] for name in placement.joining),
            leaving=leaving,
            installs=frozenset(joining - deployed),
            reinstalls=frozenset(joining & unlike),
            notes=tuple(notes),
        )

    def _member(self, node: Node, group: NodeGroup) -> Member:
        fresh, present = member_of(node, self._spec, group), self._members.get(node.name)
        if present and present.state is MemberState.ACTIVE:
            # It runs on the address that it was installed with, whatever the design says now.
            return present.model_copy(update=fresh.model_dump(include={"rack", "roles", "labels", "taints"}))
        if present and (why := self._obstacle(node, group)):
            raise DrydockError(f"{node.name} has yet to join, and {why}. nodes_to_remove would replace it")
        return fresh

    def _unavailable(self) -> Iterator[tuple[tuple[str, str], str]]:
        for group in self._spec.node_groups:
            for node in self._site.select(group.node_filter):
                if node.name not in self._members and (why := self._obstacle(node, group)):
                    yield (group.name, node.name), why

    def _obstacle(self, node: Node, group: NodeGroup) -> str | None:
        """All that is known beforehand. Whether a machine holds somebody's data is for its own install to find."""
        owner, record, state = self._owners.get(node.name), self._records.get(node.name), self._state_of(node.name)
        if owner not in (None, self._options.name):
            return f"belongs to cluster {owner}"
        if lock := self._locks.get(node.name):
            return f"is {lock}"
        if state and state.meaning.reserved_for:
            return f"is {state.meaning.summary}"
        if self._wanted.template.engine == "kubeadm" and node.user_data_format != "cloud-init":
            return f"has the user_data_format {node.user_data_format}, of a system that kubeadm cannot be installed on"
        if record and state is NodeState.DEPLOYED and record.outfit == self._configs[group.name]:
            return None
        if node.protected:
            return "is protected, and would have to be installed"
        if state and state.meaning.is_installed and node.name not in self._approved:
            why = _OTHER_CONFIG if state is NodeState.DEPLOYED else "is installed, but its boot actions failed"
            return f"{why} (name it in approve_wipes to install it anew)"
        if group.data_disks and record and record.inventory:
            try:
                data_devices(node, group.data_disks, record.inventory)
            except DrydockError as error:
                return f"does not fit ({error})"
        return None

    def _state_of(self, name: str) -> NodeState | None:
        return self._records[name].state if name in self._records else None


def _refuse_change(key: str, before: str, now: str) -> None:
    if before != now:
        raise DrydockError(f"a cluster's {key} cannot change from {before} to {now}: destroy the cluster first")
