"""What IPMI has of a hardware reading: sensors and chassis faults, the BMC's own version, and the event log."""

import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import datetime
from functools import partial

from drydock.drivers.oob.parts import read_parts
from drydock.objects.hardware.reading import (
    RECENT_ENTRIES,
    Firmware,
    HardwareReading,
    Health,
    LogEntry,
    Part,
    Severity,
    one_line,
)

Ipmitool = Callable[..., str]
"""Runs ipmitool with the given arguments, and returns its output. It returns nothing if the BMC lacks the command."""

_GET_SDR_REPOSITORY_INFO = ("raw", "0x0a", "0x20")
_CHASSIS_FAULT = re.compile(r"^(Power Overload|[\w /]+ Fault) *: true$", re.M)
# The state of a sensor with thresholds: lower or upper, and then non-critical, critical or non-recoverable.
_THRESHOLDS = {"nc": Severity.WARNING, "cr": Severity.CRITICAL, "nr": Severity.CRITICAL}
# IPMI gives an event no severity. These are ipmitool's words for the offsets in section 42.2 of the specification.
_WARNING = re.compile(r"non-critical|predictive|(?<!un)correctable|degraded|redundancy lost|throttl|ac lost", re.I)
_CRITICAL = re.compile(
    r"critical|non-recoverable|uncorrectable|\bfail|\bfault|fatal|ierr|thermal trip|machine check|[ps]err\b|parity",
    re.I,
)
_TIME = re.compile(r"(\d\d/\d\d/)(?:\d\d)?(\d\d) +(\d\d:\d\d:\d\d)")


def read_over_ipmi(ipmitool: Ipmitool, parts: frozenset[Part], password: str) -> HardwareReading:
    # Sensors come last, since each takes a request of its own.
    known: dict[Part, Callable[[Ipmitool], object]] = {Part.FIRMWARE: _firmware, Part.LOG: _log, Part.HEALTH: _health}
    readers = {part: partial(read, ipmitool) for part, read in known.items() if part in parts}
    return read_parts(readers, [password], lambda: _time(ipmitool("sel", "time", "get")))


def _firmware(ipmitool: Ipmitool) -> tuple[Firmware, ...] | None:
    found = re.search(r"^Firmware Revision *: *(\S.*)$", ipmitool("mc", "info"), re.M)
    return (Firmware(id="BMC", name="BMC", version=one_line(found[1])),) if found else None


def _health(ipmitool: Ipmitool) -> Health | None:
    chassis = ipmitool("chassis", "status")
    sick = [*((fault, Severity.CRITICAL) for fault in _CHASSIS_FAULT.findall(chassis)), *_sick_sensors(ipmitool)]
    if not (chassis or sick):
        return None
    status = Severity.worst([Severity.OK, *(grade for _, grade in sick)])
    return Health(status=status, problems=tuple(one_line(f"{name}: {grade}") for name, grade in sick))


def _sick_sensors(ipmitool: Ipmitool) -> Iterator[tuple[str, Severity]]:
    # Asked to list a repository that is empty, ipmitool erases and rebuilds it (ipmi_sdr_start in lib/ipmi_sdr.c).
    if not any(int(count, 16) for count in ipmitool(*_GET_SDR_REPOSITORY_INFO).split()[1:3]):
        return
    for name, _, state, _, value in (row for row in _rows(ipmitool("sdr", "elist")) if len(row) == 5):
        # A sensor without thresholds is always "ok", and its value names the states that it is in.
        if grade := _THRESHOLDS.get(state[-2:]) or (state == "ok" and _grade(value)):
            yield f"{name} ({value})", grade


def _log(ipmitool: Ipmitool) -> tuple[LogEntry, ...]:
    entries = []
    for number, date, time, *what in (
        row for row in _rows(ipmitool("sel", "list", "last", str(RECENT_ENTRIES))) if len(row) > 3
    ):
        # The sensor's type is left out of the grading, since one is called Critical Interrupt.
        grade = None if what[-1] == "Deasserted" else _grade(" ".join(what[1:]))
        message = one_line(", ".join(filter(None, what)))
        created = _time(f"{date} {time}")
        entries.append(LogEntry(id=one_line(number), created=created, severity=grade or Severity.OK, message=message))
    return tuple(entries[::-1][:RECENT_ENTRIES])


def _grade(event: str) -> Severity | None:
    grades = (
        Severity.WARNING if _WARNING.search(state) else Severity.CRITICAL if _CRITICAL.search(state) else None
        for state in event.split(",")
        if "deasserted" not in state.lower()
    )
    return Severity.worst(grades)


def _rows(table: str) -> Iterator[list[str]]:
    return ([cell.strip() for cell in line.split("|")] for line in table.splitlines())


def _time(said: str) -> str | None:
    """A BMC whose clock has not been set counts seconds from its start, which is no time."""
    if found := _TIME.search(said):
        with suppress(ValueError):
            return datetime.strptime(found.expand(r"\1\2 \3"), "%m/%d/%y %H:%M:%S").isoformat()
    return None
