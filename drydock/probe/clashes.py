"""Finds the nodes whose BMC leads to another machine than the design means, and the values that machines share."""

from collections import defaultdict
from collections.abc import Iterator, Mapping

from drydock.drivers.binding import Mismatch, mismatch
from drydock.drivers.oob.survey import Survey
from drydock.objects import identity
from drydock.objects.findings import Finding, Level
from drydock.objects.identity import Identity
from drydock.objects.machines import PowerState
from drydock.objects.site import Node, Site
from drydock.objects.wording import listed


def clashes(site: Site, surveys: Mapping[str, Survey]) -> dict[str, list[Finding]]:
    seen = {name: survey.identity for name, survey in surveys.items() if survey.identity is not None}
    findings: dict[str, list[Finding]] = defaultdict(list)
    for name in seen:
        found = mismatch(site.nodes[name], seen[name], site.nodes.values())
        findings[name] += [*_against_the_design(site.nodes[name], found, seen)] or _meant_for_others(found)
    for name, finding in _announced(site, surveys):
        findings[name].append(finding)
    switched_off = {name for name, survey in surveys.items() if survey.power is PowerState.OFF}
    for name, finding in _between_nodes(site, seen, switched_off):
        findings[name].append(finding)
    return findings


def _announced(site: Site, surveys: Mapping[str, Survey]) -> Iterator[tuple[str, Finding]]:
    """A node's passwords fail at another's BMC, so that a swap shows only in what a BMC tells without a login."""
    owners = {node.serial.strip().casefold(): node for node in site.nodes.values() if node.serial}
    found_at = {}
    for name, survey in surveys.items():
        serial = (survey.identity.serial if survey.identity else survey.announced_serial) or ""
        if (owner := owners.get(serial.casefold())) and owner.bmc.address != site.nodes[name].bmc.address:
            found_at[owner.name] = name
    leads_to = {name: owner for owner, name in found_at.items()}
    remedy = "The BMCs' addresses or cables look swapped: check the cable and oob.mac of both."
    for name in (name for name, survey in surveys.items() if survey.identity is None):
        if name in leads_to:
            message = f"its BMC address leads to a BMC that announces the serial of {leads_to[name]}"
            yield name, Finding("serial", Level.ERROR, message, remedy=remedy)
        elif name in found_at:
            message = f"the machine with its serial answers at the BMC address of {found_at[name]}"
            yield name, Finding("serial", Level.ERROR, message, remedy=remedy)


def _against_the_design(node: Node, found: Mismatch, seen: Mapping[str, Identity]) -> Iterator[Finding]:
    own = seen[node.name]
    if found.lacks_boot_mac:
        message = f"the machine lacks the node's boot_mac {node.boot_mac}: its BMC lists {listed(own.macs)}"
        remedy = "Correct the BMC address or the boot_mac. If the BMC does not list that card, leave boot_mac out."
        holders = [name for name, other in seen.items() if node.boot_mac in other.macs]
        yield _wrong_machine("boot_mac", message, remedy, holders)
    if node.serial and found.has_another_serial:
        message = f"the node's metadata.serial is {node.serial}, but its BMC reports {own.serial}"
        holders = [name for name, other in seen.items() if other.has_serial(node.serial)]
        yield _wrong_machine("serial", message, "Correct the BMC address or metadata.serial.", holders)
    elif found.leaves_serial_unproven:
        message = f"the BMC reports no serial number, so nothing shows that its machine has the serial {node.serial}"
        yield Finding("serial", Level.ERROR, message, remedy="If it never gives one, leave metadata.serial out.")


def _meant_for_others(found: Mismatch) -> Iterator[Finding]:
    """The design may name the machine as another node's, even one that was not probed."""
    for other, key in found.claims:
        message = f"the BMC leads to the machine that has the metadata.{key} of {other}"
        yield Finding(key, Level.ERROR, message, remedy="Correct the BMC address of one of the two.")


def _wrong_machine(code: str, message: str, remedy: str, holders: list[str]) -> Finding:
    if len(holders) == 1:
        message += f". The machine that has it answers at the BMC address of {holders[0]}"
        remedy = f"The BMCs' addresses or cables look swapped: give this node the BMC address of {holders[0]}."
    return Finding(code, Level.ERROR, message, remedy=remedy)


def _between_nodes(site: Site, seen: Mapping[str, Identity], switched_off: set[str]) -> Iterator[tuple[str, Finding]]:
    found = identity.survey(seen)
    twins = defaultdict(list)
    for clash in found.clashes:
        for name, other in (clash.nodes, clash.nodes[::-1]):
            twins[name].append(other)
    for name, others in twins.items():
        group = sorted([name, *others])
        remedy = "Correct the BMC address or oob.system_id, or remove the node that is listed twice."
        # A batch of boards can have one GUID and one serial. Then each is known by its boot_mac when it boots.
        may_be_a_batch = not any(seen[one].macs for one in group)
        if may_be_a_batch:
            remedy += " If they are different machines, give each node its metadata.boot_mac."
        # A task takes two values in common for one BMC with two addresses, unless no running machine is at stake.
        may_be_running_twice = name not in switched_off and any(
            len(seen[name].keys & seen[other].keys) > 1 and other not in switched_off for other in others
        )
        is_told_apart = may_be_a_batch and all(site.nodes[one].boot_mac for one in group)
        level = Level.WARNING if is_told_apart and not may_be_running_twice else Level.ERROR
        common = seen[group[0]].describe(seen[group[1]].keys)
        message = f"{listed(group)} seem to be one machine: their BMCs report {common}, and nothing that differs"
        yield name, Finding("clash", level, message, remedy=remedy)
    for overlap in found.shared:
        message = f"{listed(overlap.nodes)} are different machines that share {overlap.values}"
        finding = Finding("shared", Level.INFO, message, remedy="None is needed: Drydock goes by their other values.")
        yield from ((name, finding) for name in overlap.nodes)
    for name in found.anonymous:
        if seen[name].keys:
            message = "every identifier that the BMC reports is shared, so a swap of BMCs could go unnoticed"
            remedy = "Set metadata.boot_mac, and give the machine a serial number of its own."
            yield name, Finding("identity", Level.WARNING, message, remedy=remedy)
