"""After a failed install: quote what the BMC logged as critical meanwhile. One that works pays nothing for this."""

from collections.abc import Callable, Sequence
from functools import partial

from drydock.drivers.hardware.reading import read_hardware
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import Pool, Step, StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.effects import SaveHardware
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import HardwareReading, LogEntry, Part, Severity, seconds_of
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.tasks import Phase

_READ_SECONDS = 30.0
_QUOTED = 5
# A BMC's times are in whole seconds.
_SLACK_SECONDS = 2.0


def log_check(oob: Oob, last_reading: Callable[[str], HardwareReading | None]) -> Step:
    run = partial(_check, oob, last_reading)
    return Step("check_hardware_log", run, Pool.OOB, stores_power=False, phase=Phase.CLEAN_UP)


def _check(oob: Oob, last_reading: Callable[[str], HardwareReading | None], context: StepContext) -> Outcome:
    if context.task.cancelled is not None or (context.failed_in or Phase.CHECK) < Phase.WORK:
        return Done()
    try:
        with time_limit(min(_READ_SECONDS, seconds_left() / 2)):
            reading = read_hardware(context, oob, frozenset({Part.LOG}))
    except DrydockError:
        return Done()  # The install's own failure is what the operator must see.
    began, before = context.task.run.history[0].started, last_reading(context.node.name)
    known = before.log if before and before.read_at.get(Part.LOG, began) < began else None
    new = new_entries(reading, known, began, context.now)
    effects = [SaveHardware(reading)] if reading.log is not None else []
    if not (critical := [entry for entry in reversed(new) if entry.severity is Severity.CRITICAL]):
        return Done(effects=effects)
    quotes = "; ".join(f'"{entry}"' for entry in critical[:_QUOTED])
    more = f", and {len(critical) - _QUOTED} more" if len(critical) > _QUOTED else ""
    return Failed(f"the BMC's log has new critical entries: {quotes}{more}", effects=effects)


def new_entries(reading: HardwareReading, known: Sequence[LogEntry] | None, began: float, now: float) -> list[LogEntry]:
    """Return the entries made since `began`, newest first. `known` is the log as it was read at some time before that.

    A BMC's clock may be years off, so an entry's age is reckoned by that same clock. An entry with no time, or with
    one from before the entry that it follows, is new if it follows a new one, or an earlier reading lacks it.
    """
    log = reading.log or ()
    threshold = (seconds_of(reading.bmc_time) or now) - (now - began) - _SLACK_SECONDS
    new: list[LogEntry] = []
    latest = 0.0
    for entry in reversed(log):
        created = seconds_of(entry.created) or 0.0
        is_dated, latest = created >= latest and created > 0, max(latest, created)
        if entry in (known or ()):
            new.clear()
        elif created >= threshold or new or (known is not None and not is_dated):
            new.append(entry)
    return new[::-1]
