"""The steps around a driver's own that change a node's membership."""

from collections.abc import Mapping
from dataclasses import replace

from drydock.drivers.cluster.interface import JOIN, LEAVE
from drydock.drivers.steps import Pool, Recipe, Step, StepContext
from drydock.objects.clusters import MemberState, ReleaseMember, SaveMembers
from drydock.objects.effects import Say
from drydock.objects.machines import NodeState
from drydock.objects.outcomes import Done, Failed, Finished, Outcome
from drydock.objects.progress import Key, Namespace
from drydock.objects.tasks import ResultStatus
from drydock.orchestrator.gate import lock_refusal
from drydock.store.records.clusters import Clusters

CHECK_INSTALL = "check_install"
ROLL_BACK = "roll_back_node"
_KEYS = Namespace("clusters")
MEMBER_CONFIG: Key[str | None] = _KEYS.key("outfit", None, lasting=True)
NEEDS_INVENTORY = _KEYS.key("needs_inventory", False, lasting=True)


class MemberSteps:
    """The steps around a cluster driver's own, which keep a member's record."""

    def __init__(self, clusters: Clusters) -> None:
        self._clusters = clusters

    def around(self, recipes: Mapping[str, Recipe]) -> dict[str, Recipe]:
        """Complete a driver's recipes."""
        join, leave = recipes[JOIN], recipes[LEAVE]
        admit = Step("admit_member", lambda context: self._become(context, MemberState.ACTIVE), Pool.ENGINE)
        depart = Step("begin_leaving", lambda context: self._become(context, MemberState.LEAVING), Pool.ENGINE)
        decide = Step("check_rollback", self._check_rollback, Pool.ENGINE)
        release, undo = Step("release_member", _release, Pool.ENGINE), Step("release_member", _undo, Pool.ENGINE)
        # Only the start is refused: a member that is half dismantled or half upgraded is better finished.
        lock = Step("check_lock", _check_lock, Pool.ENGINE)
        completed = {
            **recipes,
            JOIN: replace(join, steps=(*join.steps, admit)),
            LEAVE: replace(leave, steps=(depart, *leave.steps, release), disrupts=True),
        }
        return {
            **{
                name: replace(one, steps=(lock, *one.steps)) if one.disrupts else one for name, one in completed.items()
            },
            ROLL_BACK: replace(leave, steps=(decide, lock, depart, *leave.steps, undo)),
        }

    def _become(self, context: StepContext, state: MemberState) -> Outcome:
        member = self._clusters.member(context.task.node_name or "").model_copy(update={"state": state})
        return Done(effects=[SaveMembers(context.cluster.name, (member,))])

    def _check_rollback(self, context: StepContext) -> Outcome:
        """A rollback has to be queued with all the rest, before anybody knows whether it will be needed."""
        if self._clusters.get(context.cluster.name).is_rolling_back:
            return Done()
        return Finished(effects=[Say("Nothing has failed, so the node stays.")])


def _check_lock(context: StepContext) -> Outcome:
    why = lock_refusal(context.task.node_name, context.lock)
    return Failed(why) if why else Done()


def _release(context: StepContext) -> Outcome:
    said = Say(f"It has left cluster {context.cluster.name}. Its disks are as they were: destroy_nodes erases them.")
    return Done(effects=[ReleaseMember(context.cluster.name, context.task.node_name or ""), said])


def _undo(context: StepContext) -> Outcome:
    """A node that was to join and has not must not be listed as a success."""
    return Finished(ResultStatus.FAILURE, effects=[*_release(context).effects, Say("Rolled back.", error=True)])


def _check_install(context: StepContext) -> Outcome:
    """Planning has checked this too, but an earlier task may have installed the node since."""
    record = context.record
    if record is None or record.state is not NodeState.DEPLOYED:
        return Failed("the node is not deployed")
    if record.outfit != MEMBER_CONFIG.of(context):
        return Failed("another task installed it, without its group's data disks or firewall: name it in approve_wipes")
    if NEEDS_INVENTORY.of(context) and record.inventory is None:
        return Failed("the node driver reported no disks, so it has no data disks")
    return Done()


CHECK_INSTALL_RECIPE = Recipe((Step(CHECK_INSTALL, _check_install, Pool.ENGINE),))
