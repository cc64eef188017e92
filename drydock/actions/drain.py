"""Wraps a recipe that takes a node down, so that its pods leave first and it takes new ones only once it is back."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from drydock.drivers.kubernetes.interface import ClusterNode, Drainer, RemainingPod
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import DrydockError, TransientError
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Done, Outcome, Wait
from drydock.objects.tasks import LASTING, Action

# These three outlast a stage, so that a plan's deploy brings back the node that its prepare took down.
_IN_CLUSTER = f"{LASTING}drain.in_cluster"
_HELD_BEFORE = f"{LASTING}drain.held_before"
"""An earlier task left Drydock's cordon on the node, so it is not this task's to undo."""
_OLD_BOOT = f"{LASTING}drain.old_boot"
JOINS_LATER = "drain.joins_later"
"""In the progress of an install after which the node cannot come back by itself."""
_REMAINING = "drain.remaining"
_SPARED = "drain.spared"
_REHEARSED = "drain.rehearsed"
_BEGUN, _ENDED = "drain.recipe_begun", "drain.recipe_ended"
_NAMED_PODS = 20


class Draining:
    def __init__(self, cluster: Drainer, oob: Oob) -> None:
        self._oob = oob
        self._cluster = cluster

    def around(self, action: Action, recipe: Recipe) -> Recipe:
        come_back = (
            _in_cluster("await_ready", self._await_ready),
            _in_cluster("uncordon_node", self._uncordon),
        )
        if action is Action.POWER_ON_NODES:
            # The power comes first, since the API server may run on this very machine.
            find = Step("find_cordon", self._find_cordon, Pool.KUBERNETES, timeout="await_ready", tries=None)
            return replace(recipe, steps=(*recipe.steps, find, *come_back))
        if not action.may_disrupt:
            return recipe
        stays_down = action in (Action.DESTROY_NODES, Action.POWER_OFF_NODES, Action.PREPARE_NODES)
        *steps, last = self._drained_first(recipe.steps)
        if not action.disrupts:
            steps.insert(0, Step("check_running", self._spare_unless_running, Pool.OOB))
        return Recipe(
            (*steps, _marking(last, _ENDED), *(() if stays_down else come_back)),
            (*map(_unless_ended, recipe.cleanup), _in_cluster("undo_cordon", self._undo)),
        )

    def _drained_first(self, steps: Sequence[Step]) -> tuple[Step, ...]:
        """The guard runs twice: to spare a node that it refuses, and for real once the drain has worked."""
        find, drain = Step("find_in_cluster", self._find, Pool.KUBERNETES), _in_cluster("drain_node", self._drain)
        position = next((position for position, step in enumerate(steps) if step.is_guard), None)
        if position is None:
            return (find, _marking(drain, _BEGUN), *steps)
        looks, guard, acts = steps[:position], steps[position], steps[position + 1 :]
        return (*map(_rehearsal_of, (*looks, guard)), find, drain, *looks, _marking(guard, _BEGUN), *acts)

    def _spare_unless_running(self, context: StepContext) -> Outcome:
        """A new site's cluster does not exist yet, so it is asked only about a machine that may be one of its nodes."""
        is_at_risk = context.wipe_is_approved and self._oob.power_state(context.node.bmc) is not PowerState.OFF
        return Done(progress={_SPARED: not is_at_risk})

    def _find(self, context: StepContext) -> Outcome:
        if context.progress.get(_SPARED):
            return Done()
        if context.task.options.skip_drain:
            return Done(effects=[Say("Not drained: the task has skip_drain.")])
        try:
            node = self._cluster.find_node(context.node.name)
        except DrydockError as error:
            raise type(error)(f'{error}. To go ahead without a drain, send "skip_drain": true') from error
        if node is None:
            return Done(effects=[Say("Not drained: it is not in the cluster.")])
        return Done(progress={_IN_CLUSTER: True, _HELD_BEFORE: node.cordoned_in_boot is not None})

    def _drain(self, context: StepContext) -> Outcome:
        try:
            node, pods = self._evict(context.node.name)
        except TransientError as error:
            # The last look before the deadline may be the one that fails, and the failure must still name the pods.
            known = context.progress.get(_REMAINING)
            raise TransientError(f"{error}; it was waiting for {known}" if known else str(error)) from error
        if pods:
            remaining = _describe(pods)
            return Wait(_pause(context), remaining, progress={_REMAINING: remaining})
        if node is None:
            return Done(progress={_IN_CLUSTER: False}, effects=[Say("It has left the cluster.")])
        return Done(progress={_OLD_BOOT: node.boot_id}, effects=[Say("Cordoned and drained.")])

    def _evict(self, name: str) -> tuple[ClusterNode | None, Sequence[RemainingPod]]:
        if (node := self._cluster.find_node(name)) is None:
            return None, ()
        self._cluster.cordon(node)
        pods = self._cluster.evict_pods(node)
        # Only the kubelet can confirm that a pod has stopped. To wait for a silent one would bar rebooting a hung node.
        return node, [pod for pod in pods if pod.refusal or node.ready is not None]

    def _find_cordon(self, context: StepContext) -> Outcome:
        node = None if context.task.options.skip_drain else self._cluster.find_node(context.node.name)
        if node is None or node.cordoned_in_boot is None:
            return Done()
        return Done(progress={_IN_CLUSTER: True, _OLD_BOOT: node.cordoned_in_boot})

    def _await_ready(self, context: StepContext) -> Outcome:
        if context.progress.get(JOINS_LATER):
            return Done(progress={_IN_CLUSTER: False}, effects=[Say("Not awaited: it has yet to join its cluster.")])
        node = self._cluster.find_node(context.node.name)
        if node is None:
            return Wait(_pause(context), "the node to join the cluster again")
        # A Ready condition outlives its kubelet by a minute or so. The boot ID comes in the same report.
        if node.boot_id == context.progress[_OLD_BOOT]:
            return Wait(_pause(context), "the kubelet to report from a new boot")
        return Done() if node.ready else Wait(_pause(context), "the node to be Ready")

    def _uncordon(self, context: StepContext) -> Outcome:
        if (node := self._cluster.find_node(context.node.name)) is None:
            return Done(effects=[Say("It has left the cluster.")])
        is_cordoned = self._cluster.uncordon(node).cordoned
        return Done(effects=[Say("Left cordoned: someone else had cordoned it." if is_cordoned else "Uncordoned.")])

    def _undo(self, context: StepContext) -> Outcome:
        if context.progress.get(_BEGUN) or context.progress[_HELD_BEFORE]:
            return Done(effects=[Say("Left cordoned, since it may be down.")])
        return self._uncordon(context)


def _in_cluster(name: str, run: Callable[[StepContext], Outcome]) -> Step:
    """It tries until its deadline, since taking a node down can take the API server away for a while."""
    return Step(
        name, lambda context: run(context) if context.progress.get(_IN_CLUSTER) else Done(), Pool.KUBERNETES, tries=None
    )


def _rehearsal_of(step: Step) -> Step:
    """Its progress is kept apart and a pass has no effects, or the clean-up would take the machine for its own."""

    def run(context: StepContext) -> Outcome:
        if context.progress.get(_SPARED):
            return Done()
        task, so_far = context.task, context.progress.get(_REHEARSED, {})
        as_if_real = replace(task, run=replace(task.run, progress={**context.progress, **so_far}))
        outcome = step.run(replace(context, task=as_if_real))
        effects = () if isinstance(outcome, Done) else outcome.effects
        return replace(outcome, progress={_REHEARSED: {**so_far, **outcome.progress}}, effects=effects)

    return replace(step, name=f"precheck_{step.name}", run=run, timeout=step.timeout or step.name)


def _marking(step: Step, key: str) -> Step:
    def run(context: StepContext) -> Outcome:
        outcome = step.run(context)
        return replace(outcome, progress={**outcome.progress, key: True}) if isinstance(outcome, Done) else outcome

    return replace(step, run=run)


def _unless_ended(cleanup: Step) -> Step:
    """A node that is installed but not Ready is no failed install."""
    return replace(cleanup, run=lambda context: Done() if context.progress.get(_ENDED) else cleanup.run(context))


def _describe(pods: Sequence[RemainingPod]) -> str:
    blocked_first = sorted(pods, key=lambda pod: (pod.refusal is None, pod.name))
    named = [f"{pod.name} ({pod.refusal or 'shutting down'})" for pod in blocked_first[:_NAMED_PODS]]
    more = f" and {len(pods) - _NAMED_PODS} more" if len(pods) > _NAMED_PODS else ""
    return f"pods to leave: {', '.join(named)}{more}"


def _pause(context: StepContext) -> float:
    return min(max((context.now - context.task.run.history[-1].started) / 2, 0.2), 5)
