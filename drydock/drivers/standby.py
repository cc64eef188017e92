"""What any step may need to know of a machine that an inspection has left waiting in the ramdisk."""

from collections.abc import Callable
from dataclasses import replace

from drydock.drivers.steps import StepContext
from drydock.objects.effects import WakeRamdisk
from drydock.objects.mail import Ramdisk
from drydock.objects.outcomes import Wait
from drydock.objects.progress import Namespace

RamdiskOf = Callable[[str], Ramdisk | None]

_KEYS = Namespace("node", was_flat=False)
NEEDS_A_BOOT = _KEYS.key("needs_a_boot", False)
"""The install's boot is to apply changes to the hardware, so a waiting ramdisk will not do."""
_LOOKS = _KEYS.key("looks_for_ramdisk", 0)
# About 70 s. If every wake is lost, the agent still calls within a minute. Looks are counted, and not seconds, since
# it cannot call while the service is down.
_MOST_LOOKS = 22


def is_kept(context: StepContext) -> bool:
    """Whether the record says so. Anybody may have restarted the machine since."""
    until = context.record.ramdisk_until if context.record else None
    return until is not None and context.now < until


def is_standing_by(context: StepContext, ramdisk_of: RamdiskOf) -> bool | Wait:
    """Whether a ramdisk that was kept calls during this step. That costs no request to a BMC."""
    if not is_kept(context) or (boot := ramdisk_of(context.task.node_name or "")) is None:
        return False
    if boot.last_seen > context.task.run.history[-1].started:
        return True
    if has_kept_silent(context):
        return False
    looks = _LOOKS.of(context)
    return replace(ask_for_a_sign(min(0.1 * 1.5**looks, 5)), progress=_LOOKS.to(looks + 1))


def has_kept_silent(context: StepContext) -> bool:
    """Whether this task has given up waking the ramdisk."""
    return _LOOKS.of(context) >= _MOST_LOOKS


def ask_for_a_sign(seconds: float) -> Wait:
    return Wait(seconds, "a sign that the machine is still in the ramdisk", effects=[WakeRamdisk()])
