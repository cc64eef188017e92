"""The latest entries of the log in which a BMC notes hardware faults."""

import re
from collections.abc import Iterator
from itertools import pairwise

from drydock.drivers.oob.redfish.hardware.health import severity
from drydock.drivers.oob.redfish.hardware.resources import Resources, id_of, last_segment, objects, words
from drydock.drivers.oob.redfish.replies import Document, link, member, text
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import RECENT_ENTRIES, LogEntry, one_line, seconds_of

# A BMC has up to nine logs. These are the hardware's, best first: HPE's, Lenovo's two, the usual one, Supermicro's
# and OpenBMC's. Under the Manager, the last two names belong to logs of who did what.
_OF_A_SYSTEM = ("iml", "platformlog", "standardlog", "sel", "log1", "eventlog")
_OF_A_MANAGER = ("sel",)
_MAX_PAGES = 100
_SKIP = re.compile(r"(?<=skip=)\d+")
_RAW_EVENT = re.compile(r"Event_Type : ([^,]+)")


def read_log(resources: Resources) -> tuple[LogEntry, ...] | None:
    collections = (link(resources.get(path), "Entries") for path in _services(resources))
    if (collection := next(filter(None, collections), None)) is None:
        return None
    latest = filter(None, map(resources.whole, _newest_first(resources, collection)[:RECENT_ENTRIES]))
    return tuple(map(_entry, latest))


def _services(resources: Resources) -> Iterator[str]:
    of_system = resources.paths_in(link(resources.system, "LogServices"))
    yield from _named(of_system, _OF_A_SYSTEM[:-1])
    yield from _named(resources.paths_in(link(resources.manager, "LogServices")), _OF_A_MANAGER)
    yield from _named(of_system, _OF_A_SYSTEM[-1:])
    yield from of_system[:1]


def _named(paths: list[str], names: tuple[str, ...]) -> list[str]:
    return [path for name in names for path in paths if last_segment(path).lower() == name]


def _newest_first(resources: Resources, collection: str) -> list[Document]:
    """A Dell lists the newest entry first. The others list it last, which may be many pages on."""
    entries: list[Document] = []
    seen: set[str] = set()
    path: str | None = collection
    while path and path not in seen and (page := resources.get(path)):
        seen.add(path)
        if len(seen) > _MAX_PAGES:
            raise DrydockError(f"{collection} had not ended after {_MAX_PAGES} pages")
        entries += objects(page, "Members")
        if len(entries) >= RECENT_ENTRIES and _descends(entries):
            break
        path, count = text(page, "Members@odata.nextLink"), member(page, "Members@odata.count")
        if path and len(seen) == 1 and type(count) is int and not _descends(entries):
            path = _SKIP.sub(str(max(len(entries), count - RECENT_ENTRIES)), path)
    return entries if _descends(entries) else entries[::-1]


def _descends(entries: list[Document]) -> bool:
    """By the majority of neighbours, since numbers wrap and clocks are set back."""
    ids = [id_of(entry) for entry in entries]
    is_numbered = all(one.isdecimal() for one in ids)
    places = list(map(float, ids)) if is_numbered else [seconds_of(text(one, "Created")) or 0 for one in entries]
    return sum((first > second) - (first < second) for first, second in pairwise(places)) > 0


def _entry(entry: Document) -> LogEntry:
    return LogEntry(
        id=id_of(entry),
        created=words(entry, "Created"),
        severity=severity(entry.get("Severity")),
        message=_message(entry),
    )


def _message(entry: Document) -> str:
    """A GB200 sends a registry's name in place of a sentence, and a DGX H100 a list of raw fields."""
    message, code = text(entry, "Message") or "", text(entry, "MessageId") or ""
    raw, sensor = _RAW_EVENT.search(message), text(entry, "SensorType")
    if not sensor or not (raw or message in ("", code)):
        return one_line(message or code)
    source = " ".join(str(part) for part in (sensor, "sensor", entry.get("SensorNumber")) if part is not None)
    event = " ".join(filter(None, (raw and raw[1], text(entry, "EntryCode"))))
    return one_line(f"{source}: {event}" if event else source)
