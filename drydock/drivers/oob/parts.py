"""Puts a hardware reading together from parts that may each fail, whatever the protocol."""

import re
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any

from drydock.design.report.masking import MASK
from drydock.drivers.binding import WrongMachineError
from drydock.drivers.oob.interface import LoginError
from drydock.drivers.oob.survey import Survey
from drydock.net.limits import OutOfTimeError, seconds_left, time_limit
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import HardwareReading, Health, Part, Severity, one_line

_SHARE, _LAST_SHARE = 0.5, 0.9
_TIMEOUTS_BORNE = 2


def survey_hardware(survey: Survey, read: Callable[[], HardwareReading]) -> None:
    """An install needs none of this, so no fault here, nor running out of time, makes a node unready."""
    try:
        with time_limit(min(survey.optional_until - time.monotonic(), seconds_left() * _LAST_SHARE)):
            survey.hardware = read()
    except DrydockError as error:
        survey.hardware = HardwareReading(faults=dict.fromkeys(Part, one_line(str(error))))


def read_parts(
    readers: Mapping[Part, Callable[[], object]], secrets: Collection[str], clock: Callable[[], str | None]
) -> HardwareReading:
    """Call each reader with a share of the time that is left. `clock` gives the BMC's time, which dates its log."""
    values: dict[str, Any] = {}
    faults: dict[Part, DrydockError] = {}
    for position, (part, read) in enumerate(readers.items(), 1):
        try:
            _refuse_to_go_on(faults.values())
            with time_limit(seconds_left() * (_LAST_SHARE if position == len(readers) else _SHARE)):
                values[part] = read()
                if part is Part.LOG and values[part]:
                    values["bmc_time"] = _if_told(clock)
        except WrongMachineError:
            raise
        except DrydockError as error:
            faults[part] = error
        # The built-in errors come of a reply that has, say, a number where the standard has an object.
        except (AttributeError, TypeError, ValueError) as error:
            faults[part] = DrydockError(f"its reply has an unexpected shape ({type(error).__name__})")
    reading = HardwareReading(**values, faults={part: one_line(str(fault)) for part, fault in faults.items()})
    return _without(secrets, _with_sick_storage(reading))


def _refuse_to_go_on(faults: Collection[DrydockError]) -> None:
    """After a refused login, more requests might lock the account. After two that hung, the rest would hang too."""
    if any(isinstance(fault, LoginError) for fault in faults):
        raise DrydockError("it was not asked for, since the BMC had refused the login")
    if sum(isinstance(fault, OutOfTimeError) for fault in faults) >= _TIMEOUTS_BORNE:
        raise DrydockError("it was not asked for, since the BMC was too slow with the other parts")


def _if_told(clock: Callable[[], str | None]) -> str | None:
    try:
        return clock()
    except (WrongMachineError, LoginError):
        raise
    except DrydockError:
        return None


def _with_sick_storage(reading: HardwareReading) -> HardwareReading:
    """A rollup does not say which drive is at fault, and some leave the drives out."""
    if reading.health is None:
        return reading
    sick = [
        (f"{kind} {one} on {controller.id}", Severity(one.health))
        for controller in reading.storage or ()
        for kind, members in (("Drive", controller.drives), ("Volume", controller.volumes))
        for one in members
        if one.health not in (None, Severity.OK)
    ]
    health = Health(
        status=Severity.worst([reading.health.status, *(grade for _, grade in sick)]),
        problems=(*reading.health.problems, *(f"{name}: {grade}" for name, grade in sick)),
    )
    return reading.model_copy(update={"health": health})


def _without(secrets: Collection[str], reading: HardwareReading) -> HardwareReading:
    """A BMC may repeat its password in an error or a log entry, and a BIOS may hold it under an innocent name."""
    if not (longest_first := sorted(filter(None, secrets), key=len, reverse=True)):
        return reading
    pattern = re.compile(rf"(?<![^\W_])(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])")
    changes: dict[str, object] = {"faults": {part: pattern.sub(MASK, why) for part, why in reading.faults.items()}}
    if log := reading.log:
        changes["log"] = tuple(one.model_copy(update={"message": pattern.sub(MASK, one.message)}) for one in log)
    if health := reading.health:
        problems = tuple(pattern.sub(MASK, problem) for problem in health.problems)
        changes["health"] = health.model_copy(update={"problems": problems})
    if bios := reading.bios:
        kept = {
            key: {name: value for name, value in attributes.items() if value not in longest_first}
            for key, attributes in bios
        }
        changes["bios"] = bios.model_copy(update=kept)
    return reading.model_copy(update=changes)
