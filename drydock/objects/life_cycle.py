"""A node's states, what each one means, and the transitions between them. The docs' diagram is drawn from this."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import StrEnum


class NodeState(StrEnum):
    """The values are MAAS's names where it has one, since clients of Airship Drydock read those."""

    NEW = "New"
    COMMISSIONING = "Commissioning"
    FAILED_COMMISSIONING = "Failed commissioning"
    READY = "Ready"
    DEPLOYING = "Deploying"
    FAILED_DEPLOYMENT = "Failed deployment"
    FAILED_BOOT_ACTIONS = "Failed boot actions"
    DEPLOYED = "Deployed"
    ERASING = "Disk erasing"
    FAILED_ERASING = "Failed disk erasing"
    ERASED = "Erased"
    RESCUE = "Rescue mode"
    UNKNOWN = "Unknown"
    """Stands for a stored state that this release does not have. It is never written."""

    @property
    def meaning(self) -> "Meaning":
        return MEANINGS[self]


@dataclass(frozen=True, slots=True)
class Meaning:
    """What a state says of the machine. The defaults are the cautious ones, so a new state is not wiped by accident."""

    summary: str
    is_installed: bool = False
    """Whether its disks hold the node's system. In any other state, a running machine runs somebody else's."""
    is_inspected: bool = False
    """Whether a deploy may start from here."""
    may_be_wiped: bool = False
    """Whether a plan may offer to overwrite it although its design has not changed."""
    on_failure: NodeState | None = None
    """For a state that lasts only while a task works on the node: the state after that task fails."""
    reserved_for: tuple[str, ...] = ()
    """If there are any: the only subtasks that may switch or change the node."""
    way_out: str = ""
    """What the others are told."""


_S = NodeState
MEANINGS: Mapping[NodeState, Meaning] = {
    _S.NEW: Meaning("bound to a machine that has not been inspected", may_be_wiped=True),
    _S.COMMISSIONING: Meaning("being inspected", may_be_wiped=True, on_failure=_S.FAILED_COMMISSIONING),
    _S.FAILED_COMMISSIONING: Meaning("the inspection did not finish", may_be_wiped=True),
    _S.READY: Meaning("inspected, and left off or waiting in the ramdisk", is_inspected=True, may_be_wiped=True),
    _S.DEPLOYING: Meaning("being installed", is_inspected=True, may_be_wiped=True, on_failure=_S.FAILED_DEPLOYMENT),
    _S.FAILED_DEPLOYMENT: Meaning("the install did not finish", is_inspected=True, may_be_wiped=True),
    _S.FAILED_BOOT_ACTIONS: Meaning(
        "its system came up, but a boot action did not succeed", is_installed=True, is_inspected=True, may_be_wiped=True
    ),
    _S.DEPLOYED: Meaning("installed or adopted", is_installed=True, is_inspected=True),
    _S.ERASING: Meaning("being erased", is_inspected=True, may_be_wiped=True, on_failure=_S.FAILED_ERASING),
    _S.FAILED_ERASING: Meaning("the erasure did not finish", is_inspected=True, may_be_wiped=True),
    _S.ERASED: Meaning("erased, and left off", is_inspected=True, may_be_wiped=True),
    _S.RESCUE: Meaning(
        "in rescue mode, where its disks are left to a person",
        reserved_for=("rescue_node", "unrescue_node", "power_off_node"),
        way_out="`drydock node unrescue` ends that, and `drydock node rescue` starts the ramdisk again if it is down",
    ),
    _S.UNKNOWN: Meaning("a later release stored a state that this one does not have"),
}


@dataclass(frozen=True, slots=True)
class StateChange:
    event: str
    sources: frozenset[NodeState | None]
    """None stands for a name that has no record yet."""
    target: NodeState


_KNOWN: frozenset[NodeState | None] = frozenset(NodeState) - {_S.UNKNOWN}
_INSTALLED: frozenset[NodeState | None] = frozenset(state for state in NodeState if state.meaning.is_installed)
_INSPECTED: frozenset[NodeState | None] = frozenset(state for state in NodeState if state.meaning.is_inspected)
_WRITING: frozenset[NodeState | None] = frozenset({_S.DEPLOYING, _S.FAILED_DEPLOYMENT, _S.ERASING, _S.FAILED_ERASING})
_OUT_OF_RESCUE = _KNOWN - {_S.RESCUE}
_NOT_INSTALLED = (_OUT_OF_RESCUE - _INSTALLED) | {None}

TRANSITIONS = (
    StateChange("bind", frozenset({None}), _S.NEW),
    StateChange("prepare", _NOT_INSTALLED, _S.COMMISSIONING),
    StateChange("inspected", frozenset({_S.COMMISSIONING}), _S.READY),
    StateChange("inspected by MAAS", _NOT_INSTALLED - _INSPECTED, _S.READY),
    StateChange("deploy", _INSPECTED, _S.DEPLOYING),
    StateChange("installed", frozenset({_S.DEPLOYING}), _S.DEPLOYED),
    StateChange("a boot action fails", frozenset({_S.DEPLOYING}), _S.FAILED_BOOT_ACTIONS),
    StateChange("adopt", _NOT_INSTALLED | {_S.FAILED_BOOT_ACTIONS}, _S.DEPLOYED),
    StateChange("destroy", _OUT_OF_RESCUE, _S.ERASING),
    StateChange("erased", frozenset({_S.ERASING}), _S.ERASED),
    StateChange("released in MAAS", _INSTALLED, _S.NEW),
    StateChange("RAID changed", _OUT_OF_RESCUE - {_S.NEW}, _S.NEW),
    StateChange("rescue", _OUT_OF_RESCUE, _S.RESCUE),
    *(
        StateChange("unrescue", frozenset({_S.RESCUE}), state)
        for state in NodeState
        if state in _OUT_OF_RESCUE and not state.meaning.on_failure
    ),
    *(StateChange("stopped before any write", _WRITING, state) for state in NodeState if state.meaning.is_installed),
    *(
        StateChange("fails", frozenset({state}), failed)
        for state, meaning in MEANINGS.items()
        if (failed := meaning.on_failure)
    ),
)
_ALLOWED = {(source, change.target) for change in TRANSITIONS for source in change.sources} | {
    (state, state) for state in _KNOWN
}


def is_transition(before: NodeState | None, after: NodeState) -> bool:
    """Whether a record may go from one state to the other. Staying in a known state always may."""
    return (before, after) in _ALLOWED
