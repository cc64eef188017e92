"""Works out which node a booted machine is, from all that it, the BMCs and the design say.

A BMC and its machine need not agree: one may give the chassis's serial number and one the board's, and an IPMI GUID
may be unrelated to the SMBIOS UUID. So the evidence for each node is weighed against the evidence to the contrary.
"""

from dataclasses import dataclass

from drydock.drivers.node.interface import Mailroom
from drydock.objects.identity import Kind
from drydock.objects.machines import NodeRecord
from drydock.objects.mail import BootedMachine

# A tie is the node's boot_mac, a MAC that its BMC lists, or its BMC's address. It is worth two other values.
_TIE = 2


@dataclass(frozen=True, slots=True)
class Lead:
    """A node that a booted machine may be."""

    record: NodeRecord
    is_tied: bool
    is_named_by_bmc: bool
    """Whether the node's BMC reports one of the machine's values."""
    has_known_mac: bool
    is_contested: bool
    """Whether anything speaks against it."""
    doubt: str | None
    """Why the machine must not be taken for the node all the same."""


def leads_for(machine: BootedMachine, mailroom: Mailroom) -> list[Lead]:
    records = mailroom.nodes_with(machine.identity.keys | {f"{Kind.MAC} {mac}" for mac in machine.macs})
    # Only an expected node's address counts. That of another may have been changed since it was stored.
    addressed = {one.name: one for one in mailroom.expected_at(machine.bmc_address)} if machine.bmc_address else {}
    candidates = {record.name: record for record in records} | addressed
    leads = [lead for name, record in candidates.items() if (lead := weigh(machine, record, name in addressed))]
    if any(lead.is_tied for lead in leads):
        # A card may have moved since a node's last boot. But a second BMC that names the machine may be a swapped one.
        return [lead for lead in leads if lead.is_tied or lead.is_named_by_bmc]
    return leads


def weigh(machine: BootedMachine, record: NodeRecord, is_at_its_address: bool) -> Lead | None:
    """Return None if the machine is a stranger to the node."""
    by_bmc, before = (
        known.compare(machine.identity, record.shared_identifiers) for known in (record.reported, record.inspected)
    )
    has_boot_mac = record.boot_mac in machine.macs
    agree = by_bmc.agree | before.agree
    # A BMC need not list the one card that iPXE names.
    differ = (before.differ | (by_bmc.differ if machine.is_complete else by_bmc.differ - {Kind.MAC})) - agree
    lacks_boot_mac = bool(machine.is_complete and record.boot_mac and not has_boot_mac)
    # The agent reads only an IPv4 address.
    address = record.own_bmc_address
    is_elsewhere = bool(machine.bmc_address and address and ":" not in address and address != machine.bmc_address)
    ties = has_boot_mac + (Kind.MAC in by_bmc.agree) + is_at_its_address
    support = _TIE * ties + len(agree - (by_bmc.agree & {Kind.MAC}))
    objections = len(differ) + lacks_boot_mac + is_elsewhere
    # Other cards or another BMC, and only one value in common, make a machine of the same batch.
    is_of_the_batch = machine.is_complete and (Kind.MAC in differ or is_elsewhere) and not ties and len(agree) < 2
    if not has_boot_mac and (support < max(objections, 1) or is_of_the_batch):
        return None

    is_vouched_for = has_boot_mac or is_at_its_address or before.verdict is True
    doubt = None
    if Kind.UUID in by_bmc.differ and not record.identity.is_ipmi_guid:
        doubt = f"the BMC of {record.name} reports {record.identity}"
    elif Kind.UUID in by_bmc.differ and not is_vouched_for:
        doubt = (
            f"the BMC of {record.name} reports {record.identity}. "
            "If that BMC's GUID is not its machine's UUID, set metadata.boot_mac"
        )
    elif lacks_boot_mac:
        doubt = f"it lacks the boot_mac of {record.name}, {record.boot_mac}"
    elif _has_another_serial(machine, record):
        doubt = f"the metadata.serial of {record.name} is {record.serial}"
    elif support < objections:
        doubt = f"{record.name} is bound to {record.identity} at {record.bmc}"
    return Lead(record, bool(ties), bool(by_bmc.agree), has_boot_mac or Kind.MAC in agree, bool(objections), doubt)


def doubt_about(leads: list[Lead]) -> str | None:
    """Say why a machine with these leads, of which there is at least one, cannot be given to a node."""
    if len(leads) > 1:
        return f"that matches several nodes: {', '.join(sorted(lead.record.name for lead in leads))}"
    return leads[0].doubt


def _has_another_serial(machine: BootedMachine, record: NodeRecord) -> bool:
    """Where the BMC has confirmed the design's serial, the machine's own may be that of another part."""
    if not record.serial or not machine.identity.serial:
        return False
    return not any(one.has_serial(record.serial) for one in (record.reported, machine.identity))
