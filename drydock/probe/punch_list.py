"""What a person must put right in the hall, from a probe and from what the machines reported when they booted."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from drydock.actions.drift.comparisons import Drift, of_inventory
from drydock.objects.machines import Inventory, NodeState
from drydock.objects.site import Node, Site
from drydock.objects.wording import natural_order

Json = Mapping[str, Any]

# These keep the probe from looking, and are put right at a desk.
_NOT_YET = {
    "certificate": "their certificates are not trusted yet: run `drydock probe --write-fingerprints`",
    "password": "their BMCs show nothing until the password is changed: run `drydock node set-password`",
}
_IN_THE_HALL = {
    "login": "Compare the user and password on its label with the list. If they agree, check its BMC's MAC and cable.",
    "serial": "Read the serial and the BMC's MAC off its label, and follow its BMC's cable.",
    "unreachable": "Check that it has power, that its BMC's port has a link, and the BMC's MAC on its label.",
}
# Without the DIMMs' own sizes there is only what the kernel counts, which varies a little among equal machines.
_SAME_MEMORY = 0.98
_ENOUGH_OF_A_MODEL = 3


@dataclass(frozen=True, slots=True)
class Item:
    """One thing to put right on one machine."""

    node: Node
    kind: str
    problem: str
    action: str


@dataclass(slots=True)
class PunchList:
    """The items in the order of a walk through the hall, and what could not be looked at."""

    items: list[Item] = field(default_factory=list)
    unchecked: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    """The nodes' names, by the reason."""


def draw_up(site: Site, probed: Mapping[str, Json], records: Mapping[str, Json]) -> PunchList:
    """`probed` has the nodes' entries of `probe --json`. `records` has the API's record of any node that has one."""
    found = PunchList()
    inventories = {
        name: Inventory.model_validate(one["inventory"]) for name, one in records.items() if one["inventory"]
    }
    memory = _Memory(site, inventories)
    for name, entry in probed.items():
        node = site.nodes[name]
        items = []
        for fault in _faults_among(entry["findings"]):
            # Another certificate than the one that is pinned may mean another BMC.
            if (code := fault["code"]) in _NOT_YET and not (
                code == "certificate" and "fingerprint" in node.bmc.settings
            ):
                found.unchecked[_NOT_YET[code]].append(name)
            else:
                items.append(Item(node, code, fault["message"], _IN_THE_HALL.get(code) or fault["remedy"] or ""))
        if inventory := inventories.get(name):
            for result in of_inventory(site, node, inventory, 0):
                if isinstance(result, Drift):
                    items.append(_from_drift(node, result))
                else:
                    found.unchecked[result.reason].append(name)
            items += [*memory.shortage(node), *_failing_disks(node, inventory)]
        else:
            found.unchecked["their cables and parts are known only once they have booted the installer"].append(name)
        found.items += items or _failed_install(node, records.get(name))
    found.items.sort(
        key=lambda item: (natural_order(item.node.rack or ""), item.node.position or 0, natural_order(item.node.name))
    )
    return found


def _faults_among(findings: Sequence[Json]) -> list[Json]:
    faults = [
        one for one in findings if one["level"] == "error" or (one["level"], one["code"]) == ("warning", "health")
    ]
    # Once it is known to be another machine, a refused password or a missing MAC is no further news.
    return [one for one in faults if one["code"] == "serial"] or faults


def _from_drift(node: Node, drift: Drift) -> Item:
    if drift.kind == "cabling":
        problem = f"{drift.subject} should lead to {drift.expected}, and has {drift.observed}"
        return Item(node, drift.kind, problem, f"Plug it into {drift.expected}.")
    problem = f"{drift.subject} should be {drift.expected}: {drift.observed}"
    return Item(node, drift.kind, problem, "Compare the machine with its hardware profile.")


def _failing_disks(node: Node, inventory: Inventory) -> Iterator[Item]:
    for disk in inventory.disks:
        if disk.health and disk.health.passed is False:
            yield Item(node, "disk", f"the disk with serial {disk.serial} fails its SMART check", "Replace it.")


def _failed_install(node: Node, record: Json | None) -> list[Item]:
    """For a machine with no known fault, the task's own words are the best lead."""
    if record is None or record["state"] == NodeState.DEPLOYED or not record["history"]:
        return []
    failure = (record["history"][0]["failure"] or "").partition("\n")[0]
    return [Item(node, "task", failure, "Look at its screen while it boots.")] if failure else []


class _Memory:
    """Finds the machines with less memory than their like. No design says how much a machine should have."""

    def __init__(self, site: Site, inventories: Mapping[str, Inventory]) -> None:
        self._inventories = inventories
        self._sizes: dict[object, Counter[int]] = defaultdict(Counter)
        self._slots: dict[object, set[str]] = {}
        for name, inventory in inventories.items():
            for group in _groups_of(site.nodes[name], inventory):
                self._sizes[group][_mib(inventory)] += 1
                self._slots[group, _mib(inventory)] = {dimm.slot for dimm in inventory.dimms}

    def shortage(self, node: Node) -> Iterator[Item]:
        inventory = self._inventories[node.name]
        model, profile = _groups_of(node, inventory)
        group = model if self._sizes[model].total() >= _ENOUGH_OF_A_MODEL else profile
        usual, count = max(self._sizes[group].items(), key=lambda entry: entry[::-1])
        if _mib(inventory) < usual * _SAME_MEMORY:
            own, theirs = {dimm.slot for dimm in inventory.dimms}, self._slots[group, usual]
            empty = f": it has no DIMM in {', '.join(sorted(theirs - own))}" if own and own < theirs else ""
            problem = (
                f"it has {_mib(inventory) / 1024:.0f} GiB of memory, where {count} like it have {usual / 1024:.0f}"
            )
            yield Item(node, "memory", problem + empty, "Fit or reseat the missing DIMMs.")


def _groups_of(node: Node, inventory: Inventory) -> tuple[object, object]:
    return (node.hardware_profile, inventory.vendor, inventory.product), node.hardware_profile


def _mib(inventory: Inventory) -> int:
    return sum(dimm.size_mib for dimm in inventory.dimms) or inventory.memory_mib
