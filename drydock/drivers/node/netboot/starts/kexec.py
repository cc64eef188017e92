"""The service's side of a jump from the ramdisk into the installed system."""

from drydock.agent.orders import KEXECS, InstallOrder
from drydock.drivers.node.netboot.options import Settings
from drydock.drivers.node.netboot.ramdisk import abilities_of
from drydock.drivers.node.records import record_of
from drydock.drivers.steps import StepContext
from drydock.objects.effects import ForgetRamdisk, Say
from drydock.objects.machines import PowerState
from drydock.objects.outcomes import Failed, Wait
from drydock.objects.progress import Key, Namespace

_LOOK_SECONDS = 5
_KEYS = Namespace("netboot", was_flat=False)
_WAITED = _KEYS.key("waited_for_jump", 0.0)
"""The sum of the pauses, and not the clock's time, since the system cannot report while the service is down."""
HAS_JUMPED: Key[bool | None] = _KEYS.key("has_jumped", None)
"""None until the system has been heard, or the wait for it has been given up."""


def with_kexec(order: InstallOrder, context: StepContext, settings: Settings) -> tuple[InstallOrder, list[Say]]:
    """Return the order, and why it cannot have the jump that is wanted."""
    if not (settings.kexec if context.node.kexec is None else context.node.kexec):
        return order, []
    if "whole_disk" in order:
        return order, [Say("A whole-disk image is started by the firmware, and not with kexec.")]
    if KEXECS not in abilities_of(context):
        return order, [Say("Warning: the ramdisk is too old for kexec: run `drydock image build --only ramdisk`.")]
    return {**order, "kexec": True}, []


def await_jump(context: StepContext, seconds: float) -> Wait | None:
    """Return None once the system has been heard or given up, or if the agent has not said that it would jump."""
    inbox = context.inbox
    done = inbox.get("done", {})
    has_jumped = HAS_JUMPED.of(context)
    if has_jumped or done.get("result", {}).get("kexec") is not True:
        return None
    # The BMC may take minutes to be reached. A system that has called meanwhile is left running.
    if has_jumped is False and (context.power_request or record_of(context).power is not PowerState.ON):
        return None
    # The agent's last word is `done`, so any later one is the system's.
    if "booted" in inbox or "boot_failed" in inbox or inbox.get("progress", {}).get("at", 0) > done["at"]:
        said = Say("The system was started with kexec, so its boot loader has not been tried.")
        return Wait(0, "the hand-over", renews=True, progress=HAS_JUMPED.to(True), effects=[ForgetRamdisk(), said])
    if has_jumped is False:
        return None
    if (pause := min(seconds - (waited := _WAITED.of(context)), _LOOK_SECONDS)) > 0:
        return Wait(pause, "the system to start after kexec", renews=True, progress=_WAITED.to(waited + pause))
    said = Say(f"Warning: the system was silent for {seconds:g} s after kexec, so the machine is restarted.")
    return Wait(0, "the power to go off", renews=True, progress=HAS_JUMPED.to(False), effects=[said])


def if_cut_short(context: StepContext) -> Failed | None:
    """Call this once the power is off. A system reports only once, and that report must not vouch for a later boot."""
    if HAS_JUMPED.of(context) is False and "booted" in context.inbox:
        return Failed(
            "the system reported only as its power was being cut, so nothing would show that it starts again. "
            "Raise [netboot] kexec_seconds, and deploy the node again"
        )
    return None
