"""The first steps of an inspection, a rescue and its end."""

from drydock.drivers.adoption import warn_if_down
from drydock.drivers.node.netboot.guards import INSTALLED_MODE, TAKEN_OVER, Guards
from drydock.drivers.node.netboot.ramdisk import BOOT_MODE
from drydock.drivers.node.records import save
from drydock.drivers.node.restoring import FOUND_RUNNING
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Announce, Effect, Say
from drydock.objects.machines import BootMode, NodeRecord, NodeState, PowerState, Rescue
from drydock.objects.outcomes import Done, Failed, Finished, Outcome, Wait
from drydock.objects.progress import Namespace
from drydock.objects.site import Node
from drydock.objects.tasks import Phase

HAS_SYSTEM = Namespace("netboot").key("has_system", False)
"""Whether there is a system to start when the visit is over."""


class VisitGuards(Guards):
    """The guards of the recipes that write no disk, and so need no approval to reboot a node that is deployed."""

    def before_inspection(self, context: StepContext) -> Outcome:
        record = self._confirmed(context)
        in_ramdisk = self._is_in_our_ramdisk(context, record)
        if isinstance(in_ramdisk, Wait):
            return in_ramdisk
        state = record.state if record.state.meaning.is_inspected else NodeState.COMMISSIONING
        return self._begin(context, record, in_ramdisk, state)

    def before_rescue(self, context: StepContext) -> Outcome:
        record = self._confirmed(context)
        in_ramdisk = self._is_in_our_ramdisk(context, record)
        if isinstance(in_ramdisk, Wait):
            return in_ramdisk
        if in_ramdisk and record.rescue and (login := record.rescue.login_to(self._mailroom.ramdisk_of(record.name))):
            return Finished(effects=[Say(f"Already in rescue mode: {login}.")])
        if not context.site.region.authorized_keys:
            return Failed("the Region has no authorized_keys, so nobody could log in. The node was left as it is")
        return self._begin(context, without_login(record), in_ramdisk, record.state)

    def before_unrescue(self, context: StepContext) -> Outcome:
        record = self._confirmed(context)
        if record.rescue:
            return self._end(context, record, record.rescue)
        said = Say("Not in rescue mode: left as it is.")
        if not record.state.meaning.is_installed:
            return Finished(effects=[said])
        if warnings := warn_if_down(record.power):
            return Finished(effects=[*warnings, said])
        # An earlier task may have started the system, and been stopped before it lifted the cordon.
        return Done(effects=[said], skip_to=Phase.AFTER)

    def _end(self, context: StepContext, record: NodeRecord, rescue: Rescue) -> Outcome:
        """A machine whose ramdisk is silent may hang, or somebody may have restarted it into a system."""
        in_ramdisk = self._is_in_our_ramdisk(context, record)
        if isinstance(in_ramdisk, Wait):
            return in_ramdisk
        is_silent = record.power is not PowerState.OFF and not in_ramdisk
        if is_silent and not rescue.had_system:
            said = "Warning: the ramdisk does not answer, and the machine may run somebody's system. It was left on."
            return Finished(effects=[*leaving(record), Say(said)])
        warnings = [Say("Warning: the ramdisk does not answer. The power is cut all the same.")] if is_silent else []
        progress = BOOT_MODE.to(rescue.boot_mode) | FOUND_RUNNING.to(is_silent)
        return Done(progress=progress, effects=[save(record), *warnings])

    def _begin(self, context: StepContext, record: NodeRecord, in_ramdisk: bool, state: NodeState) -> Outcome:
        self._require_a_way_into_the_ramdisk(context.node, record)
        runs_a_system = record.power is not PowerState.OFF and not in_ramdisk
        has_own_system = record.rescue.had_system if record.rescue else record.state.meaning.is_installed
        if runs_a_system and not has_own_system and not context.wipe_is_approved:
            remedy = "Power" if record.rescue else f"Adopt it with `drydock node adopt {record.name}`, or power"
            return Failed(
                "the machine is running a system that Drydock has no record of installing, so it was not rebooted. "
                f"{remedy} it off first"
            )
        progress = self._media.check(context, record)
        has_system = has_own_system or runs_a_system
        progress |= TAKEN_OVER.to(True) | FOUND_RUNNING.to(runs_a_system) | HAS_SYSTEM.to(has_system)
        if has_system:
            mode = _mode_of_its_system(context.node, record)
            progress |= BOOT_MODE.to(mode) | INSTALLED_MODE.to(mode)
        return Done(progress=progress, effects=[save(record, state=state)])


def leaving(record: NodeRecord) -> list[Effect]:
    """Return what gives a node that is in rescue mode its former state."""
    if record.rescue is None:
        return []
    return [save(record, state=record.rescue.former_state, rescue=None), Announce("unrescued")]


def without_login(record: NodeRecord) -> NodeRecord:
    return record.model_copy(update={"rescue": record.rescue and record.rescue.model_copy(update={"login": None})})


def _mode_of_its_system(node: Node, record: NodeRecord) -> BootMode | None:
    """The design's mode may be meant for the next install, and the present system would not start in it.

    So the mode is left alone where that is possible. IPMI names one in each request, and its BMCs forget the last.
    """
    if node.bmc.type != "ipmi":
        return None
    return record.inventory.boot_mode if record.inventory else node.hardware.boot_mode
