"""Validation rules, one to a file. Airship Drydock's come first, with its codes and titles and in its order."""

from collections.abc import Collection, Iterator, Sequence

from drydock.design.compile.rules.bmc import ipmi, libvirt, oob
from drydock.design.compile.rules.clusters import cluster_groups, kubernetes_clusters, virtual_ips
from drydock.design.compile.rules.documents import profiles, references, safe_text, uniqueness, unknown_keys
from drydock.design.compile.rules.networks import (
    address_plan,
    allowed_networks,
    bonding,
    bridges,
    cidr,
    duplicate_addresses,
    interfaces,
    ip_locality,
    mtu,
    trunking,
)
from drydock.design.compile.rules.rule import NAMES_LISTED, Fault, Rule, Scope
from drydock.design.compile.rules.storage import (
    boot_storage,
    disk_choice,
    filesystems,
    mountpoints,
    partitioning,
    storage_sizing,
    whole_disk,
)
from drydock.design.compile.rules.system import (
    assets,
    boot_action_targets,
    hostnames,
    hugepages,
    kernel_parameters,
    labels,
    package_lists,
    repositories,
    site_services,
    ssh_keys,
    user_data,
)
from drydock.design.limits import MAX_FAULTS_PER_RULE
from drydock.design.paths import spelled
from drydock.objects.documents import Document, DocumentId, FieldPath, Source
from drydock.objects.findings import Finding, Level, errors_in
from drydock.objects.site import Site
from drydock.objects.wording import listed

RULES: Sequence[Rule] = (
    profiles.RULE,
    boot_storage.RULE,
    cidr.RULE,
    hugepages.RULE,
    ip_locality.RULE,
    mtu.RULE,
    trunking.RULE,
    duplicate_addresses.RULE,
    bonding.RULE,
    partitioning.RULE,
    storage_sizing.RULE,
    mountpoints.RULE,
    allowed_networks.RULE,
    hostnames.RULE,
    ipmi.RULE,
    libvirt.RULE,
    boot_action_targets.RULE,
    package_lists.RULE,
    uniqueness.RULE,
    references.RULE,
    address_plan.RULE,
    interfaces.RULE,
    kernel_parameters.RULE,
    assets.RULE,
    labels.RULE,
    oob.RULE,
    safe_text.RULE,
    unknown_keys.RULE,
    ssh_keys.RULE,
    repositories.RULE,
    user_data.RULE,
    filesystems.RULE,
    bridges.RULE,
    site_services.RULE,
    disk_choice.RULE,
    whole_disk.RULE,
    cluster_groups.RULE,
    kubernetes_clusters.RULE,
    virtual_ips.RULE,
)


def check(site: Site, documents: Sequence[Document], unreadable: Collection[DocumentId], whole: bool) -> list[Finding]:
    """Run every rule. A rule is said to have passed only if it saw the `whole` design."""
    scope = Scope(site, documents, unreadable)
    findings = []
    for rule in RULES:
        found = list(_findings(rule, scope))
        if whole and not errors_in(found):
            found.append(Finding(rule.code, Level.INFO, f"{rule.title}: Validation successful.", remedy=""))
        findings += found
    return findings


def _findings(rule: Rule, scope: Scope) -> Iterator[Finding]:
    """Report each fault where it was written, so one slip in a profile is one finding however many nodes have it."""
    alike: dict[tuple[DocumentId | None, FieldPath, str, Level, Source | None], list[Fault]] = {}
    for count, fault in enumerate(rule.check(scope)):
        if count == MAX_FAULTS_PER_RULE:
            # An error, since one may be among the faults that were not looked at.
            detail = (
                f"the design has more than the limit of {count:,} faults under one rule. Mend those that are listed"
            )
            yield Finding(rule.code, Level.ERROR, f"{rule.title}: {detail}", remedy=rule.remedy)
            break
        declarer = scope.provenance.declarer(fault.document, fault.field).id if fault.document else None
        alike.setdefault((declarer, fault.field, fault.detail, fault.level, fault.source), []).append(fault)
    for (declarer, field, detail, level, source), faults in alike.items():
        if declarer is None:
            yield Finding(rule.code, level, f"{rule.title}: {detail}", remedy=rule.remedy)
            continue
        subjects = list(dict.fromkeys(fault.document for fault in faults if fault.document))
        heirs = [subject.name for subject in subjects if subject != declarer]
        subject = f"{declarer} (used by {listed(heirs, NAMES_LISTED)})" if heirs else str(declarer)
        message = ": ".join(filter(None, (rule.title, subject, spelled(field), detail)))
        named = dict.fromkeys([*subjects, *(other for fault in faults for other in fault.others), declarer])
        document = next(scope.provenance.lineage(declarer))
        source = source or (document.trace(field).source if document.trace else document.source)
        yield Finding(rule.code, level, message, tuple(named), source, rule.remedy)
