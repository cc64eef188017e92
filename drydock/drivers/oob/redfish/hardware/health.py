"""A machine's health, and which of its parts spoil it."""

from collections.abc import Iterator
from contextlib import suppress

from drydock.drivers.oob.redfish.hardware.resources import Resources, objects, words
from drydock.drivers.oob.redfish.replies import RefusedError, UnexplainedError, links, member, text
from drydock.objects.hardware.reading import Health, Severity, one_line

# Dell's own rollups call a warning Degraded, and a critical state Error.
_GRADES = {grade.lower(): grade for grade in Severity} | {"degraded": Severity.WARNING, "error": Severity.CRITICAL}


def read_health(resources: Resources) -> Health | None:
    system = resources.system
    grades = [("System", health_of(system)), *_parts(system)]
    if not text(system, "Status", "HealthRollup"):
        # Supermicro and OpenBMC have no rollup, and a failed fan or power supply belongs to the Chassis.
        with suppress(RefusedError, UnexplainedError):
            chassis = resources.get(next(iter(links(system, "Links", "Chassis")), None))
            grades += [("Chassis", health_of(chassis)), *_conditions(chassis)]
    if (status := Severity.worst(grade for _, grade in grades)) is None:
        return None
    sick = (one_line(f"{name}: {grade}") for name, grade in grades[1:] if grade and grade.rank)
    return Health(status=status, problems=tuple(dict.fromkeys(sick)))


def health_of(document: object) -> Severity | None:
    return Severity.worst(severity(text(document, "Status", key)) for key in ("Health", "HealthRollup"))


def severity(word: object) -> Severity | None:
    return _GRADES.get(word.lower()) if isinstance(word, str) else None


def _parts(system: object) -> Iterator[tuple[str, Severity | None]]:
    yield "Processors", health_of(member(system, "ProcessorSummary"))
    yield "Memory", health_of(member(system, "MemorySummary"))
    yield from _conditions(system)
    if isinstance(hpe := member(system, "Oem", "Hpe", "AggregateHealthStatus"), dict):
        yield from ((name, health_of(part)) for name, part in hpe.items())
    if isinstance(dell := member(system, "Oem", "Dell", "DellSystem"), dict):
        # That of the log says only that something once happened.
        rollups = (key for key in dell if key.endswith("RollupStatus") and key != "SELRollupStatus")
        yield from ((key.removesuffix("RollupStatus"), severity(dell[key])) for key in rollups)


def _conditions(document: object) -> Iterator[tuple[str, Severity | None]]:
    for condition in objects(document, "Status", "Conditions"):
        said = words(condition, "Message") or words(condition, "MessageId") or "A condition"
        yield said.rstrip("."), severity(condition.get("Severity"))
