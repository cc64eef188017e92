"""Compares a design with what each node was deployed from. It calls no BMC and changes no node."""

import hashlib
import json
import time
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import cache
from typing import Any

from drydock.actions.declaration import Backend
from drydock.actions.hardware.planning import HardwarePlanner
from drydock.actions.plans import install_only
from drydock.design.layout.disks import choose_disks, erasable_disks
from drydock.design.report.differences import Comparison
from drydock.objects.errors import BadRequestError, ConflictError, DrydockError
from drydock.objects.filters import NodeFilter
from drydock.objects.machines import Disk, NodeLock, NodeRecord, NodeState
from drydock.objects.plans import Change, ChangeKind, Note, Plan
from drydock.objects.site import Node, Site
from drydock.objects.tasks import TaskOptions
from drydock.objects.wording import listed

PROTECTED_BASELINE = (
    "it was protected (metadata.protected) in the design that it was deployed or adopted from. To erase it, put its "
    "document back without `protected` and run destroy_nodes. To leave it running, run `drydock node forget {name}`"
)
_PROTECTED = "it is protected, so applying will refuse it"


class Planner:
    """Compares a design with the nodes' records, and makes a plan of the differences."""

    def __init__(self, backend: Backend) -> None:
        self._designs = backend.designs
        self._store = backend.store
        self._images = backend.images.current
        self._hardware = HardwarePlanner(backend)

    def make(
        self, design_ref: str, node_filter: Mapping[str, Any] | None, reinstall_outdated: bool, user: str | None
    ) -> Plan:
        loaded = self._designs.load_valid(design_ref)
        site, records, selection = loaded.design.site, self._store.nodes.all(), _parsed(node_filter)
        if selection and (unknown := selection.named_nodes - site.nodes.keys() - {record.name for record in records}):
            raise BadRequestError(f"The design has no node {_listed(unknown)}")
        outdated, locks = self._outdated(site, records), self._store.locks.all()
        clusters = self._store.clusters.owners()
        changes = [
            _with_cluster(_with_lock(change, locks.get(change.node)), clusters.get(change.node))
            for change in self._changes(site, records, selection, outdated if reinstall_outdated else {})
        ]
        notes = list(_notes(site.select(selection), records, changes, outdated, locks))
        notes += self._deferred(site, site.select(selection), records, changes)
        return self._store.plans.add(
            design_ref, loaded.digest, loaded.snapshot, node_filter, changes, notes, reinstall_outdated, user
        )

    def check(self, plan: Plan, options: TaskOptions) -> None:
        """Raise ConflictError unless every wipe is approved, and the plan would come out the same today."""
        _check_approvals(plan, options)
        if why := self.staleness(plan):
            raise ConflictError(why)

    def staleness(self, plan: Plan) -> str | None:
        """Say why the plan would not come out the same today, or return None if it would."""
        site, records = self._designs.site(plan.design_digest), self._store.nodes.all()
        outdated = self._outdated(site, records) if plan.reinstall_outdated else {}
        today = self._changes(site, records, _parsed(plan.node_filter), outdated)
        then, now = ({(one.node, one.kind, one.planned_for) for one in changes} for changes in (plan.changes, today))
        moved = {node for node, _, _ in then ^ now}
        return f"These nodes have changed since the plan was made: {_listed(moved)}. Make a new plan" if moved else None

    def _deferred(
        self, site: Site, nodes: Sequence[Node], records: Sequence[NodeRecord], changes: Sequence[Change]
    ) -> Iterator[Note]:
        """Name what differs in the nodes that `platform.install_only` spares a reinstall."""
        baseline = cache(self._designs.site)
        comparison = cache(lambda digest: Comparison(baseline(digest), site))
        digests = {one.name: one.design_digest for one in records if one.state.meaning.is_installed}
        wiped = {change.node for change in changes if change.wipes}
        for node in nodes:
            digest = digests.get(node.name) if node.install_only and node.name not in wiped else None
            if digest and (fields := comparison(digest).of_system(baseline(digest).nodes[node.name], node)):
                yield Note(node=node.name, note=install_only.waiting_for_an_install(fields))

    def _changes(
        self, site: Site, records: Sequence[NodeRecord], selection: NodeFilter | None, to_reinstall: Mapping[str, str]
    ) -> list[Change]:
        changes = {one.node: one for one in changes_for(site, records, selection, self._designs.site, to_reinstall)}
        by_name, now = {record.name: record for record in records}, time.time()
        for name, reading in self._hardware.readings(site.select(selection)).items():
            node, record = site.nodes[name], by_name.get(name)
            if name in changes or (record and record.state.meaning.is_installed):
                before = changes.get(name) or Change(node=name, kind=ChangeKind.RELABEL, planned_for=digest_of(record))
                change = self._hardware.added_to(before, node, reading, now, site.secrets)
                if change.drives and not change.wipes:
                    # The drives may hold its system, and its disks must be found anew in any case.
                    change = self._hardware.added_to(
                        _as_reinstall(before, node, record), node, reading, now, site.secrets
                    )
                elif change.kind is ChangeKind.CONFIGURE and node.protected:
                    change = change.model_copy(update={"notes": (*change.notes, _PROTECTED)})
                if change is not before:
                    changes[name] = change
        places = {name: place for place, name in enumerate(site.nodes)}
        return sorted(changes.values(), key=lambda change: places.get(change.node, len(places)))

    def _outdated(self, site: Site, records: Sequence[NodeRecord]) -> dict[str, str]:
        """Say, for each installed node whose image's name now stands for other bytes, how they differ."""
        images = self._images()
        return {
            record.name: f"its image {had.name} is out of date: it has {had.sha256[:12]}, "
            f"and the name now stands for {new.sha256[:12]}"
            for record in records
            if record.state.meaning.is_installed and record.name in site.nodes and (had := record.image)
            if (new := images.get(had.name)) and new.sha256 != had.sha256
        }


def _check_approvals(plan: Plan, options: TaskOptions) -> None:
    approved = set(options.approve_wipes)
    unnamed = [change for change in plan.changes if change.wipes and change.node not in approved]
    faults = []
    new = [one.node for one in unnamed if one.kind is ChangeKind.INSTALL and not one.drives]
    if new and not options.install_blank:
        faults.append(
            f'The plan installs {_listed(new)}. Send "install_blank": true to approve that: unlike approve_wipes, it '
            "still spares a machine that runs a system or holds data"
        )
    if in_use := [one.node for one in unnamed if one.kind is not ChangeKind.INSTALL or one.drives]:
        faults.append(f"The plan wipes nodes that approve_wipes does not name: {_listed(in_use)}")
    rebooted = [one.node for one in plan.changes if one.reboots and not one.wipes]
    if rebooted and not options.extra.get("approve_reboots"):
        faults.append(f'The plan reboots {_listed(rebooted)}. Send "approve_reboots": true to approve that')
    if faults:
        raise ConflictError(". ".join(faults))


def changes_for(
    site: Site,
    records: Sequence[NodeRecord],
    selection: NodeFilter | None,
    site_of: Callable[[str], Site],
    to_reinstall: Mapping[str, str],
) -> Iterator[Change]:
    """`to_reinstall` gives the reason for each node that is to be reinstalled even if its design is the same."""
    baseline = cache(site_of)
    comparison = cache(lambda digest: Comparison(baseline(digest), site))
    by_name = {record.name: record for record in records}
    for node in site.select(selection):
        record = by_name.get(node.name)
        if record and record.design_digest and record.state.meaning.is_installed:
            deployed = baseline(record.design_digest).nodes[node.name]
            if change := _update(node, deployed, record, comparison(record.design_digest), to_reinstall.get(node.name)):
                yield change
        elif record is None or record.state.meaning.may_be_wiped:
            yield _install(node, record)
    for record in records:
        if record.design_digest and record.name not in site.nodes and not _is_beyond_planning(record):
            deployed = baseline(record.design_digest).nodes[record.name]
            if selection is None or selection.matches(deployed):
                yield _removal(deployed, record)


def _is_beyond_planning(record: NodeRecord) -> bool:
    return not (record.state.meaning.is_installed or record.state.meaning.may_be_wiped)


def _with_lock(change: Change, lock: NodeLock | None) -> Change:
    if lock is None or not change.disrupts:
        return change
    return change.model_copy(update={"notes": (*change.notes, f"applying will refuse it, since it is {lock}")})


def _with_cluster(change: Change, cluster: str | None) -> Change:
    if cluster is None or not change.wipes:
        return change
    note = f"it is a member of cluster {cluster}, so applying will refuse it unless that is forced"
    return change.model_copy(update={"notes": (*change.notes, note)})


def _notes(
    nodes: Sequence[Node],
    records: Sequence[NodeRecord],
    changes: Sequence[Change],
    outdated: Mapping[str, str],
    locks: Mapping[str, NodeLock],
) -> Iterator[Note]:
    by_name, wiped = {record.name: record for record in records}, {one.node for one in changes if one.wipes}
    told_of_lock = {one.node for one in changes if one.disrupts}
    for name in (node.name for node in nodes if node.name not in wiped):
        if name in locks and name not in told_of_lock:
            yield Note(node=name, note=f"it is {locks[name]}")
        if name in outdated:
            yield Note(node=name, note=f"{outdated[name]}. A plan with reinstall_outdated would reinstall it")
        if (record := by_name.get(name)) and _is_beyond_planning(record):
            yield Note(node=name, note=f"nothing is planned for it: {record.state.meaning.summary}")
        elif record and record.state.meaning.is_installed and not record.design_digest:
            yield Note(node=name, note="nothing is planned for it: the design that it runs is not on record")


def digest_of(record: NodeRecord | None) -> str:
    """Return a digest of what a plan rests on. The power state, for one, may change freely.

    Stored plans hold it, so the keys and their order are fixed here: a new field in a model must not make them stale.
    """
    if record is None:
        return hashlib.sha256().hexdigest()

    def picked(value: object, *keys: str) -> dict[str, object]:
        return {key: getattr(value, key) for key in keys}

    disk = ("name", "size", "blank", "serial", "wwn", "model", "rotational", "bus_addresses")
    covered = picked(record, "state", "design_digest") | {
        "relabelled": record.relabelled and picked(record.relabelled, "over", "labels", "rack"),
        "identity": picked(record.identity, "uuid", "serial", "macs"),
        "owned_disks": [picked(one, *disk) for one in record.owned_disks],
    }
    return hashlib.sha256(json.dumps(covered, separators=(",", ":"), ensure_ascii=False).encode()).hexdigest()


def _install(node: Node, record: NodeRecord | None) -> Change:
    if record is None:
        notes = [
            "Drydock has no record of it. If it runs a system, `drydock node adopt` keeps that, "
            "and only approve_wipes lets it be destroyed"
        ]
    else:
        notes = [f"it is not deployed: its state is {record.state}"]
    notes += [_PROTECTED] if node.protected else []
    disks = _disks_to_install_on(node, record)
    return Change(
        node=node.name, kind=ChangeKind.INSTALL, notes=tuple(notes), disks=disks, planned_for=digest_of(record)
    )


def _update(
    node: Node, deployed: Node, record: NodeRecord, comparison: Comparison, outdated: str | None
) -> Change | None:
    labelled = record.labelling or deployed
    system = comparison.of_system(deployed, node)
    placement = comparison.of_placement(labelled.labels, labelled.rack, node)
    notes = ["its boot actions did not succeed"] if record.state is NodeState.FAILED_BOOT_ACTIONS else []
    notes += [outdated] if outdated else []
    wipes = bool(notes) or install_only.needs_a_reinstall(system, node)
    notes += install_only.ways_out(system, node)
    if not wipes and not placement:
        return None
    return Change(
        node=node.name,
        kind=ChangeKind.REINSTALL if wipes else ChangeKind.RELABEL,
        notes=(*notes, *([_PROTECTED] if wipes and node.protected else [])),
        fields=(*(system if wipes else ()), *placement),
        disks=_disks_to_install_on(node, record) if wipes else (),
        baseline_digest=record.design_digest,
        had_labels=bool(labelled.labels),
        planned_for=digest_of(record),
    )


def _as_reinstall(change: Change, node: Node, record: NodeRecord | None) -> Change:
    notes = (*change.notes, *([_PROTECTED] if node.protected else []))
    disks = _disks_to_install_on(node, record)
    return change.model_copy(update={"kind": ChangeKind.REINSTALL, "notes": notes, "disks": disks})


def _removal(deployed: Node, record: NodeRecord) -> Change:
    protection = (
        [f"applying will refuse it: {PROTECTED_BASELINE.format(name=record.name)}"] if deployed.protected else []
    )
    return Change(
        node=record.name,
        kind=ChangeKind.REMOVE,
        notes=("it is no longer in the design", *protection),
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
            return tuple(map(_described, erasable_disks(deployed, record.inventory)))
    return ("every disk that is not marked to keep",)


def _described(disk: Disk) -> str:
    return f"{disk.name} ({disk.size / 1e9:.0f} GB{f', serial {disk.serial}' if disk.serial else ''})"


def _parsed(node_filter: Mapping[str, Any] | None) -> NodeFilter | None:
    return None if node_filter is None else NodeFilter.model_validate(node_filter)


def _listed(names: Collection[str]) -> str:
    return listed(sorted(names))
