"""Boot action signals: made for each install, written into its assets, and awaited once the system is up."""

from collections.abc import Callable, Sequence

from ulid import ULID

from drydock.design.templates.assets import render_assets
from drydock.design.templates.rendering import ActionVariables
from drydock.drivers.node.records import update
from drydock.drivers.steps import Step, StepContext
from drydock.objects.boot_actions import USER_DATA_SIGNAL, RenderedAssets, Signal, SignalStatus
from drydock.objects.machines import NodeState
from drydock.objects.outcomes import Done, Failed, Outcome, Wait

# Every report wakes its task, so this is only a safety net.
_LOOK_AGAIN_SECONDS = 60


def new_signals(context: StepContext) -> tuple[Signal, ...]:
    return tuple(
        Signal(str(ULID()), name, SignalStatus.INCOMPLETE if action.signaling else SignalStatus.UNREPORTED)
        for name, action in context.site.boot_actions_of(context.node).items()
    )


def user_data_signal(context: StepContext) -> tuple[Signal, ...]:
    return (Signal(str(ULID()), USER_DATA_SIGNAL, SignalStatus.INCOMPLETE),) if context.node.user_data else ()


def assets_for(
    context: StepContext, signals: Sequence[Signal], key: str, report_url: str, fetch: Callable[[str], bytes]
) -> RenderedAssets:
    variables = {
        signal.name: ActionVariables(signal.action_id, key, report_url, context.task.design_ref) for signal in signals
    }
    return render_assets(context.site, context.node, variables, fetch)


def _await_signals(context: StepContext) -> Outcome:
    if failed := [signal.name for signal in context.signals if signal.status is SignalStatus.FAILURE]:
        return Failed(f"{_senders(failed)} reported a failure")
    if silent := [signal.name for signal in context.signals if signal.status is SignalStatus.INCOMPLETE]:
        return Wait(_LOOK_AGAIN_SECONDS, f"{_senders(silent)} to report")
    return Done(effects=[update(context, state=NodeState.DEPLOYED)])


def _senders(names: Sequence[str]) -> str:
    actions = [name for name in names if name != USER_DATA_SIGNAL]
    parts = [f"boot action {', '.join(actions)}"] if actions else []
    return " and ".join([*parts, "cloud-init"] if USER_DATA_SIGNAL in names else parts)


AWAIT_SIGNALS = Step("bootaction_report", _await_signals, timeout="bootaction_final_status")
"""The last step of an install. Only this marks the node deployed."""
