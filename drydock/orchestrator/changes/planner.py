"""Compares a design with what each node was deployed from. It calls no BMC and changes no node."""

import hashlib
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from drydock.design.differences import Comparison
from drydock.design.disk_layout import choose_disks, kept_disks
from drydock.objects.errors import BadRequestError, ConflictError, DrydockError
from drydock.objects.filters import NodeFilter
from drydock.objects.machines import Disk, NodeRecord, NodeState
from drydock.objects.plans import Change, ChangeKind, Plan
from drydock.objects.site import Node, Site
from drydock.orchestrator.library import DesignLibrary
from drydock.store.store import Store

_NAMES_QUOTED = 20
_PROTECTED = "it is protected, so applying will refuse it"


class Planner:
    def __init__(self, library: DesignLibrary, store: Store) -> None:
        self._library = library
        self._store = store

    def make(self, design_ref: str, node_filter: Mapping[str, Any] | None, user: str | None) -> Plan:
        loaded = self._library.load(design_ref)
        if loaded.design.errors:
            raise loaded.design.invalid()
        site, records, selection = loaded.design.site, self._store.nodes.all(), _parsed(node_filter)
        if selection and (unknown := selection.named_nodes - site.nodes.keys() - {record.name for record in records}):
            raise BadRequestError(f"The design has no node {_listed(unknown)}")
        changes = list(changes_for(site, records, selection, self._library.site))
        return self._store.plans.add(design_ref, loaded.digest, loaded.snapshot, node_filter, changes, user)

    def check(self, plan: Plan, approved: Collection[str]) -> None:
        """Raise ConflictError unless every wipe is approved, and the plan would come out the same today."""
        if missing := {change.node for change in plan.changes if change.wipes}.difference(approved):
            raise ConflictError(f"The plan wipes nodes that approve_wipes does not name: {_listed(missing)}")
        site = self._library.site(plan.design_digest)
        today = changes_for(site, self._store.nodes.all(), _parsed(plan.node_filter), self._library.site)
        then, now = ({(one.node, one.kind, one.planned_for) for one in changes} for changes in (plan.changes, today))
        if moved := {node for node, _, _ in then ^ now}:
            raise ConflictError(f"These nodes have changed since the plan was made: {_listed(moved)}. Make a new plan")


def changes_for(
    site: Site,
    records: Sequence[NodeRecord],
    selection: NodeFilter | None,
    site_of: Callable[[str], Site],
) -> Iterator[Change]:
    baseline = cache(site_of)
    comparison = cache(lambda digest: Comparison(baseline(digest), site))
    by_name = {record.name: record for record in records}
    for node in site.select(selection):
        record = by_name.get(node.name)
        if record and record.design_digest and record.state in (NodeState.DEPLOYED, NodeState.FAILED_BOOT_ACTIONS):
            deployed = baseline(record.design_digest).nodes[node.name]
            if change := _update(node, deployed, record, comparison(record.design_digest)):
                yield change
        else:
            yield _install(node, record)
    for record in records:
        if record.design_digest and record.name not in site.nodes:
            deployed = baseline(record.design_digest).nodes[record.name]
            if selection is None or selection.matches(deployed):
                yield _removal(deployed, record)


def digest_of(record: NodeRecord | None) -> str:
    """Covers what a plan rests on. The power state, for one, may change freely."""
    covered = {"state", "identity", "design_digest", "relabelled", "owned_disks"}
    return hashlib.sha256(record.model_dump_json(include=covered).encode() if record else b"").hexdigest()


def _install(node: Node, record: NodeRecord | None) -> Change:
    if record is None:
        notes = ["Drydock has no record of it: if it runs a system, that will be lost (`drydock node adopt` keeps it)"]
    else:
        notes = [f"it is not deployed: its state is {record.state}"]
    notes += [_PROTECTED] if node.protected else []
    disks = _disks_to_install_on(node, record)
    return Change(
        node=node.name, kind=ChangeKind.INSTALL, notes=tuple(notes), disks=disks, planned_for=digest_of(record)
    )


def _update(node: Node, deployed: Node, record: NodeRecord, comparison: Comparison) -> Change | None:
    labelled = record.labelling or deployed
    system = comparison.of_system(deployed, node)
    placement = comparison.of_placement(labelled.labels, labelled.rack, node)
    notes = ["its boot actions did not succeed"] if record.state is NodeState.FAILED_BOOT_ACTIONS else []
    wipes = bool(system or notes)
    if not wipes and not placement:
        return None
    return Change(
        node=node.name,
        kind=ChangeKind.REINSTALL if wipes else ChangeKind.RELABEL,
        notes=(*notes, *([_PROTECTED] if wipes and node.protected else [])),
        fields=(*system, *placement),
        disks=_disks_to_install_on(node, record) if wipes else (),
        baseline_digest=record.design_digest,
        had_labels=bool(labelled.labels),
        planned_for=digest_of(record),
    )


def _removal(deployed: Node, record: NodeRecord) -> Change:
    return Change(
        node=record.name,
        kind=ChangeKind.REMOVE,
        notes=("it is no longer in the design", *([_PROTECTED] if deployed.protected else [])),
        disks=_disks_to_erase(deployed, record),
        baseline_digest=record.design_digest,
        planned_for=digest_of(record),
    )


def _disks_to_install_on(node: Node, record: NodeRecord | None) -> tuple[str, ...]:
    """As the machine last reported them, or failing that as the design names them."""
    if record and record.inventory:
        with suppress(DrydockError):
            return tuple(f"{name}: {_described(disk)}" for name, disk in choose_disks(node, record.inventory).items())
    return tuple(name for name, device in node.physical_devices.items() if not device.keep)


def _disks_to_erase(deployed: Node, record: NodeRecord) -> tuple[str, ...]:
    if record.inventory:
        with suppress(DrydockError):
            kept = kept_disks(deployed, record.inventory)
            return tuple(_described(disk) for disk in record.inventory.disks if disk not in kept)
    return ("every disk that is not marked to keep",)


def _described(disk: Disk) -> str:
    return f"{disk.name} ({disk.size / 1e9:.0f} GB{f', serial {disk.serial}' if disk.serial else ''})"


def _parsed(node_filter: Mapping[str, Any] | None) -> NodeFilter | None:
    return None if node_filter is None else NodeFilter.model_validate(node_filter)


def _listed(names: Collection[str]) -> str:
    more = f" and {len(names) - _NAMES_QUOTED} more" if len(names) > _NAMES_QUOTED else ""
    return ", ".join(sorted(names)[:_NAMES_QUOTED]) + more
