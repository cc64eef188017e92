"""Finds a node's machine in MAAS. Every clue is followed, and clues that disagree stop the task."""

from dataclasses import dataclass
from urllib.parse import urlsplit

from drydock.drivers.binding import WrongMachineError
from drydock.drivers.node.maas.client import Client
from drydock.drivers.node.maas.fleet import Fleet
from drydock.drivers.node.maas.models import Controller, Host, Machine, PowerParameters
from drydock.drivers.node.maas.names import host_and_domain
from drydock.drivers.node.maas.topology import normal_ip
from drydock.drivers.steps import StepContext
from drydock.objects.identity import Identity
from drydock.objects.site import Node

_ADDRESSED_TYPES = ("ipmi", "redfish")
_BY_NAME = "its name"
_BY_RECORD = "the MAC that it is bound to"


@dataclass(frozen=True, slots=True)
class Match:
    host: Machine | Controller
    is_certain: bool
    """Whether the design's BMC or boot MAC leads to it. A name alone is no ground for writing to a disk."""


def search(client: Client, fleet: Fleet, context: StepContext, seen: Identity) -> Match | None:
    """`seen` is what the node's BMC reports, which may be nothing."""
    node, bound_mac = context.node, context.record.boot_mac if context.record else None
    hostname = host_and_domain(node)[0]
    bmcs = fleet.bmcs.get() | fleet.controller_bmcs.get()
    at_bmc = {key for key, bmc in bmcs.items() if _is_bmc_of(node, bmc)} if has_own_bmc_address(context) else set()
    machines = client.get(list[Machine], "machines/", hostname=hostname)
    own_macs = [mac for mac in seen.macs if not Identity.of(macs=[mac]).keys <= _shared(context)]
    if macs := sorted(Identity.of(macs=[node.boot_mac, bound_mac, *own_macs]).macs):
        machines += client.get(list[Machine], "machines/", mac_address=macs)
    machines += fleet.machines(at_bmc - {machine.system_id for machine in machines})
    candidates: list[Machine | Controller] = [*machines, *fleet.controllers.get()]

    def clues(host: Host) -> list[str]:
        identity = host.identity
        fits = {
            _BY_NAME: host.hostname == hostname,
            _BY_RECORD: bound_mac in identity.macs,
            "its BMC address": host.system_id in at_bmc,
            "its boot_mac": node.boot_mac in identity.macs,
        }
        # A value in common that the others outweigh may be shared, so it only adds to other clues.
        evidence = seen.compare(identity, _shared(context))
        is_clear = len(evidence.agree) > len(evidence.differ)
        fits["what its BMC reports"] = is_clear or (evidence.is_likely and any(fits.values()))
        return [clue for clue, holds in fits.items() if holds]

    found = list({host.system_id: host for host in candidates if clues(host)}.values())
    if len(found) > 1:
        leads = "; ".join(f"{host} by {' and '.join(clues(host))}" for host in found)
        raise WrongMachineError(
            f"{node.name} could be more than one machine in MAAS: {leads}. Correct the one at fault"
        )
    if not found:
        return None
    _refuse_contradictions(context, found[0], seen, bmcs.get(found[0].system_id, PowerParameters()))
    return Match(found[0], is_certain=bool(set(clues(found[0])) - {_BY_NAME, _BY_RECORD}))


def has_own_bmc_address(context: StepContext) -> bool:
    """The guests of a hypervisor, or the sleds of a chassis, share theirs."""
    node = context.node
    sharers = [other for other in context.site.nodes.values() if other.bmc.address == node.bmc.address]
    return node.bmc.type in _ADDRESSED_TYPES and node.bmc.address is not None and len(sharers) == 1


def bmc_host(bmc: PowerParameters) -> str | None:
    return _host_and_port(bmc.power_address or "")[0]


def _refuse_contradictions(context: StepContext, host: Host, seen: Identity, bmc: PowerParameters) -> None:
    node, record, identity = context.node, context.record, host.identity
    others = [other for other in context.site.nodes.values() if other.name != node.name]
    evidence = seen.compare(identity, _shared(context))
    is_confirmed = evidence.is_likely
    # Some BMCs give another serial, or another form of the UUID, than the machine does. Both at once is too much.
    is_comparable = (seen.macs and identity.macs) or (seen.uuid and identity.uuid and seen.serial and identity.serial)
    if is_comparable and evidence.differ and not is_confirmed:
        fault = f"is {identity}, but the node's BMC reports {seen}. Correct the BMC address, in the design or in MAAS"
    elif not _has_the_serial(node, seen if is_confirmed or not identity.serial else Identity(), identity):
        fault = f"is {identity}, and nothing shows that it has the node's metadata.serial {node.serial}"
    elif node.boot_mac and identity.macs and node.boot_mac not in identity.macs:
        fault = f"has no NIC with the node's boot_mac {node.boot_mac}"
    elif record and record.boot_mac and record.boot_mac not in identity.macs and not is_confirmed:
        fault = (
            f"lacks the MAC {record.boot_mac}, to which the node is bound. "
            f"If the machine was replaced, run `drydock node forget {node.name}`"
        )
    elif other := next((other for other in others if host_and_domain(other)[0] == host.hostname), None):
        fault = f"has the name of node {other.name}. Correct the BMC address or the boot_mac"
    elif not _is_bmc_of(node, bmc) and (other := next((other for other in others if _is_bmc_of(other, bmc)), None)):
        fault = f"is powered through the BMC of node {other.name}. Correct the address, in the design or in MAAS"
    else:
        return
    raise WrongMachineError(f"the machine that MAAS has for {node.name}, {host}, {fault}")


def _shared(context: StepContext) -> frozenset[str]:
    return context.record.shared_identifiers if context.record else frozenset()


def _has_the_serial(node: Node, by_bmc: Identity, by_maas: Identity) -> bool:
    """MAAS switches the power by itself, also when the BMC could not be asked. It learns a serial by commissioning."""
    if not node.serial or by_bmc.has_serial(node.serial) or by_maas.has_serial(node.serial):
        return True
    return by_maas.serial is None and node.boot_mac in by_maas.macs


def _is_bmc_of(node: Node, bmc: PowerParameters) -> bool:
    if node.bmc.type not in _ADDRESSED_TYPES or not node.bmc.address or not bmc.power_address:
        return False
    host, port = _host_and_port(bmc.power_address)
    own_port, system = node.bmc.settings.get("port"), node.bmc.settings.get("system_id")
    return (
        host == normal_ip(node.bmc.address)
        and (not port or not own_port or str(port) == own_port)
        and (not system or not bmc.node_id or bmc.node_id == system.rstrip("/").rpartition("/")[2])
    )


def _host_and_port(address: str) -> tuple[str | None, int | None]:
    """MAAS keeps whatever was typed: an address, `host:port` or a URL."""
    if address.count(":") > 1 and not any(mark in address for mark in "[/"):
        return normal_ip(address), None
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        return parts.hostname and normal_ip(parts.hostname), parts.port
    except ValueError:
        return None, None
