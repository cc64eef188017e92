"""A node's chain of host profiles ends, and leads to a hardware profile. Unused profiles draw warnings."""

from collections.abc import Iterator

from drydock.design.compile.assembly import Profiles, of_kind
from drydock.design.compile.inheritance import inherit
from drydock.design.compile.rules.rule import Fault, Rule, Scope, node_id
from drydock.objects.documents import DocumentId
from drydock.objects.findings import Level
from drydock.objects.hosts import HostProfile


def check(scope: Scope) -> Iterator[Fault]:
    declared = of_kind(scope.documents, HostProfile)
    profiles = Profiles(declared)
    for name, spec in scope.declared_nodes.items():
        if name in scope.site.nodes:
            continue
        if (profile := profiles.resolve(spec.host_profile)) is None:
            yield from _broken_chain(scope, node_id(name))
        elif (hardware := inherit(profile, spec).hardware_profile) is None:
            yield Fault(node_id(name), (), "neither it nor its host profiles name a hardware_profile")
        elif problem := scope.missing("HardwareProfile", hardware):
            yield Fault(node_id(name), ("hardware_profile",), problem)
    for identity, unused in scope.unused_profiles.items():
        if problem := scope.missing("HostProfile", unused.host_profile):
            yield Fault(identity, ("host_profile",), problem, Level.WARNING)
        elif profiles.resolve(identity.name) is None and (cycle := _cycle(scope, identity)):
            yield Fault(identity, ("host_profile",), cycle, Level.WARNING)


def _broken_chain(scope: Scope, node: DocumentId) -> Iterator[Fault]:
    *_, last = scope.provenance.lineage(node)
    assert isinstance(last.spec, HostProfile)
    if problem := scope.missing("HostProfile", last.spec.host_profile) or _cycle(scope, node):
        yield Fault(last.id, ("host_profile",), problem, others=(node,))


def _cycle(scope: Scope, start: DocumentId) -> str | None:
    lineage = [document for document in scope.provenance.lineage(start) if document.id.kind == "HostProfile"]
    names = [document.id.name for document in lineage]
    parent = getattr(lineage[-1].spec, "host_profile", None) if lineage else None
    if parent not in names:
        return None
    return f"the host profiles form a cycle: {' -> '.join([*names[names.index(parent) :], parent])}"


RULE = Rule("DD000", "Profile Inheritance", "Name profiles that exist, and end each chain of parents.", check)
