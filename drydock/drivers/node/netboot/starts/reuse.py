"""One boot for the inspection and the install.

The inspection ends as ever, but leaves the machine on. The install passes all its guards, and then asks the same agent
for a new hello. So the machine is recognised again, and its disks are judged by what they hold at that moment.
"""

from collections.abc import Sequence
from dataclasses import replace

from drydock.agent.orders import STANDS_BY
from drydock.drivers.node.interface import Mailroom
from drydock.drivers.node.netboot.media import Media
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ramdisk import (
    MAY_BE_IN_RAMDISK,
    abilities_of,
    await_neighbours,
    boot_mode_of,
    save_inventory,
    stop_ramdisk,
)
from drydock.drivers.node.netboot.visits.volumes import is_listening, reported_inventory, with_links
from drydock.drivers.node.records import record_of, update
from drydock.drivers.oob.interface import Oob
from drydock.drivers.standby import NEEDS_A_BOOT, has_kept_silent, is_kept
from drydock.drivers.steps import Step, StepContext
from drydock.objects.effects import Effect, OpenMailbox, SaveBuildData, Say, WakeRamdisk
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.progress import Key, Namespace
from drydock.objects.tasks import Action

# For an install in the same task, which follows at once. It matters only if the service is down meanwhile.
_SAME_TASK_MINUTES = 60
# A ramdisk that stands by calls unasked at least once a minute.
_HEARD_SECONDS = 90
# The agent reads every disk again before its hello.
_HELLO_SECONDS = 180
_KEYS = Namespace("netboot", was_flat=False)
_ASKED_AT: Key[float | None] = _KEYS.key("asked_for_hello_at", None)
_IS_REUSED: Key[bool | None] = _KEYS.key("reuses_ramdisk", None)
_TOO_OLD = Say(
    "Warning: the ramdisk is too old to wait for the install, which costs a restart. "
    "Rebuild it with `drydock image build --only ramdisk`."
)


def take_inventory(context: StepContext) -> Outcome:
    """If the install follows in this boot, it goes ahead while the machine listens for its switches."""
    return (None if _install_follows(context) else await_neighbours(context)) or save_inventory(context)


def keep_or_stop(context: StepContext, oob: Oob, media: Media, settings: Settings) -> Outcome:
    minutes = max(settings.keep_ramdisk_minutes, _SAME_TASK_MINUTES if _install_follows(context) else 0)
    if not minutes or STANDS_BY not in abilities_of(context):
        outcome = stop_ramdisk(context, oob, media)
        return replace(outcome, effects=[_TOO_OLD]) if minutes and isinstance(outcome, Done) else outcome
    # The ramdisk is in memory, and a machine that restarts must not boot it again.
    media.eject(context.node)
    said = [] if _install_follows(context) else [Say(f"The machine waits in the ramdisk for up to {minutes:g} min.")]
    return Done(effects=[update(context, ramdisk_until=context.now + 60 * minutes), *said])


def unless_waiting(boot_steps: Sequence[Step], mailroom: Mailroom) -> tuple[Step, ...]:
    """Return the steps into the ramdisk, such that they pass over the restart for a machine that is in there."""
    power_off, *restart, identify = boot_steps

    def first(context: StepContext) -> Outcome:
        return _resume(context, mailroom) or power_off.run(context)

    def unless_reused(step: Step) -> Step:
        return replace(step, run=lambda context: Done() if _IS_REUSED.of(context) else step.run(context))

    return replace(power_off, run=first), *map(unless_reused, restart), identify


def late_neighbours(context: StepContext) -> list[Effect]:
    """Return what completes the inventory of an inspection that did not wait for them."""
    stored = record_of(context).inventory
    if not _IS_REUSED.of(context) or stored is None or is_listening(context):
        return []
    if (whole := with_links(stored, reported_inventory(context).nics)) == stored:
        return []
    return [update(context, inventory=whole), SaveBuildData("inventory", "application/json", whole.model_dump_json())]


def _install_follows(context: StepContext) -> bool:
    installs = Action.DEPLOY_NODES.singular, Action.REDEPLOY_NODES.singular
    return any(stage.startswith(installs) for stage in context.task.run.stages[1:2])


def _resume(context: StepContext, mailroom: Mailroom) -> Outcome | None:
    """Return None if the machine must be restarted."""
    asked_at, reason = _ASKED_AT.of(context), "the ramdisk of the inspection to report again"
    if _IS_REUSED.of(context) is False or (asked_at is None and not _can_reuse(context, mailroom)):
        return None
    if asked_at is None:
        progress = _ASKED_AT.to(context.now) | MAY_BE_IN_RAMDISK.to(True)
        effects = [update(context, ramdisk_until=None), OpenMailbox(), WakeRamdisk()]
        return Wait(5, reason, renews=True, progress=progress, effects=effects)
    if "hello" in context.inbox:
        said = Say("The machine is still in the ramdisk of its inspection, and is not restarted.")
        return Done(progress=_IS_REUSED.to(True), effects=[said])
    if refused := context.inbox.get("refused"):
        return Failed(refused["message"])
    if context.now < asked_at + _HELLO_SECONDS:
        return Wait(5, reason, renews=True, effects=[WakeRamdisk()])
    said = Say("Warning: the ramdisk of the inspection did not report again, so the machine is restarted.")
    return Wait(0, "the power to go off", renews=True, progress=_IS_REUSED.to(False), effects=[said])


def _can_reuse(context: StepContext, mailroom: Mailroom) -> bool:
    record = record_of(context)
    if not is_kept(context) or has_kept_silent(context) or NEEDS_A_BOOT.of(context) or record.inventory is None:
        return False
    boot = mailroom.ramdisk_of(record.name)
    is_heard = boot is not None and context.now < boot.last_seen + _HEARD_SECONDS
    return is_heard and boot_mode_of(context) in (None, record.inventory.boot_mode)
