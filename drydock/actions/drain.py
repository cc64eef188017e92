"""The steps by which a node's pods leave before it goes down, and it takes new ones only once it is back."""

from collections.abc import Callable

from drydock.drivers.eviction import drain_once
from drydock.drivers.kubernetes.interface import Drainer
from drydock.drivers.oob.interface import Oob
from drydock.drivers.standby import RamdiskOf, is_standing_by
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError, reworded
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Outcome, Wait
from drydock.objects.progress import Namespace
from drydock.objects.tasks import Disruption, Phase, Task

# These three outlast a stage, so that a plan's deploy brings back the node that its prepare took down.
_KEYS = Namespace("drain", was_flat=False)
_IN_CLUSTER = _KEYS.key("in_cluster", False, lasting=True)
_HELD_BEFORE = _KEYS.key("held_before", False, lasting=True)
"""An earlier task left Drydock's cordon on the node, so it is not this task's to undo."""
_OLD_BOOT = _KEYS.key("old_boot", "", lasting=True)
_REMAINING = _KEYS.key("remaining", "")
_SPARED = _KEYS.key("spared", False)
"""Format 1 ran the steps of a drain for every node, and had them do nothing for one with this mark."""
SAME_BOOT = _OLD_BOOT.to("")
"""The progress of a recipe that did not restart its node after all, so that no new boot is awaited."""


def has_just_drained(context: StepContext) -> bool:
    """For the first step of a guard: whether a drain came before it. A guard's trial has none."""
    return [step.name for step in context.task.run.history[-2:-1]] == ["drain_node"]


class Drain:
    """Supplies the steps that go before a recipe's disruption, after its work, and into its clean-up."""

    def __init__(self, cluster: Drainer, oob: Oob, joins_later: Callable[[Task], bool], ramdisk_of: RamdiskOf) -> None:
        """`joins_later` says whether a task's install leaves a node that cannot come back by itself."""
        self._cluster = cluster
        self._oob = oob
        self._joins_later = joins_later
        self._ramdisk_of = ramdisk_of

    def steps(self, disruption: Disruption, boots_system: bool) -> list[Step]:
        come_back = [
            _in_cluster("await_ready", self._await_ready, Phase.AFTER),
            _in_cluster("uncordon_node", self._uncordon, Phase.AFTER),
        ]
        if disruption is Disruption.NEVER:
            # The power comes first, since the API server may run on this very machine.
            find = Step("find_cordon", self._find_cordon, Pool.KUBERNETES, "await_ready", None, phase=Phase.AFTER)
            return [find, *come_back] if boots_system else []
        check = Step("check_running", self._spare_unless_running, Pool.OOB, phase=Phase.CHECK)
        return [
            *([check] if disruption is Disruption.UNLESS_IDLE else []),
            Step("find_in_cluster", self._find, Pool.KUBERNETES, phase=Phase.BEFORE_DISRUPTION),
            _in_cluster("drain_node", self._drain, Phase.BEFORE_DISRUPTION),
            *(come_back if boots_system else []),
            _in_cluster("undo_cordon", self._undo, Phase.CLEAN_UP),
        ]

    def _spare_unless_running(self, context: StepContext) -> Outcome:
        """A new site's cluster does not exist yet, so it is asked only about a machine that may be one of its nodes."""
        is_idle = not context.wipe_is_approved or is_standing_by(context, self._ramdisk_of)
        if isinstance(is_idle, Wait):
            return is_idle
        is_at_risk = not is_idle and self._oob.power_state(context.node.bmc) is not PowerState.OFF
        return Done(skip_to=None if is_at_risk else Phase.GUARD)

    def _find(self, context: StepContext) -> Outcome:
        if _SPARED.of(context):
            return Done()
        if context.task.options.skip_drain:
            return Done(effects=[Say("Not drained: the task has skip_drain.")])
        try:
            node = self._cluster.find_node(context.node.name)
        except DrydockError as error:
            raise reworded(error, f'{error}. To go ahead without a drain, send "skip_drain": true') from error
        if node is None:
            return Done(effects=[Say("Not drained: it is not in the cluster.")])
        return Done(progress=_IN_CLUSTER.to(True) | _HELD_BEFORE.to(node.cordoned_in_boot is not None))

    def _drain(self, context: StepContext) -> Outcome:
        try:
            node = self._cluster.find_node(context.node.name)
            remaining = None if node is None else drain_once(self._cluster, node)
        except TransientError as error:
            # The last look before the deadline may be the one that fails, and the failure must still name the pods.
            known = _REMAINING.of(context)
            raise reworded(error, f"{error}; it was waiting for {known}" if known else str(error)) from error
        if remaining:
            return Wait(context.pause(), remaining, progress=_REMAINING.to(remaining))
        if node is None:
            return Done(progress=_IN_CLUSTER.to(False), effects=[Say("It has left the cluster.")])
        return Done(progress=_OLD_BOOT.to(node.boot_id), effects=[Say("Cordoned and drained.")])

    def _find_cordon(self, context: StepContext) -> Outcome:
        node = None if context.task.options.skip_drain else self._cluster.find_node(context.node.name)
        if node is None or node.cordoned_in_boot is None:
            return Done()
        return Done(progress=_IN_CLUSTER.to(True) | _OLD_BOOT.to(node.cordoned_in_boot))

    def _await_ready(self, context: StepContext) -> Outcome:
        if self._joins_later(context.task):
            return Done(progress=_IN_CLUSTER.to(False), effects=[Say("Not awaited: it has yet to join its cluster.")])
        node = self._cluster.find_node(context.node.name)
        if node is None:
            return Wait(context.pause(), "the node to join the cluster again")
        # A Ready condition outlives its kubelet by a minute or so. The boot ID comes in the same report.
        if node.boot_id == _OLD_BOOT.of(context):
            return Wait(context.pause(), "the kubelet to report from a new boot")
        return Done() if node.ready else Wait(context.pause(), "the node to be Ready")

    def _uncordon(self, context: StepContext) -> Outcome:
        if (node := self._cluster.find_node(context.node.name)) is None:
            return Done(effects=[Say("It has left the cluster.")])
        is_cordoned = self._cluster.uncordon(node).cordoned
        return Done(effects=[Say("Left cordoned: someone else had cordoned it." if is_cordoned else "Uncordoned.")])

    def _undo(self, context: StepContext) -> Outcome:
        if context.failed_in in (Phase.WORK, Phase.AFTER) or _HELD_BEFORE.of(context):
            return Done(effects=[Say("Left cordoned, since it may be down.")])
        return self._uncordon(context)


def _in_cluster(name: str, run: Callable[[StepContext], Outcome], phase: Phase) -> Step:
    """It tries until its deadline, since taking a node down can take the API server away for a while."""

    def if_in_cluster(context: StepContext) -> Outcome:
        return run(context) if _IN_CLUSTER.of(context) else Done()

    return Step(name, if_in_cluster, Pool.KUBERNETES, tries=None, phase=phase)
