"""What the steps that send and follow a flash have in common."""

from urllib.parse import urlsplit

from drydock.actions.declaration import HardwareOptions
from drydock.drivers.steps import StepContext
from drydock.objects.hardware.updates import Flash
from drydock.objects.progress import Key, Namespace

_KEYS = Namespace("firmware", was_flat=False)
LAST_REPORT = _KEYS.key("last_report", "")
"""What the BMC last said of its task. Each change renews the step's time limit."""
SINCE: Key[tuple[str, float] | None] = _KEYS.key("since", None)
"""What the BMC has shown at each look, and since when."""


def poll_seconds(options: HardwareOptions) -> float:
    return min(max(options.firmware_settle_seconds / 6, 0.1), 10)


def without_query(said: str, context: StepContext, flash: Flash) -> str:
    """A BMC may quote the URL that it was given, whose query may be a signature."""
    query = urlsplit(context.node.hardware.firmware[flash.key].url).query
    return said.replace(query, "***") if query else said
