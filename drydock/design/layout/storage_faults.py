"""Contradictions in a storage design that show without the machine. Validation and the installer share them."""

from collections import Counter
from collections.abc import Iterator

from drydock.objects.documents import FieldPath
from drydock.objects.hosts import DiskMatch, Partition, PhysicalDevice, RaidArray
from drydock.objects.site import Node
from drydock.objects.sizes import Size

_FEWEST_MEMBERS = {0: 2, 1: 2, 5: 3, 6: 4, 10: 4}
_USES = {
    "partitions": "partitions",
    "filesystem": "a filesystem",
    "volume_group": "a volume_group",
    "raid_array": "a raid_array",
    "keep": "keep: true",
}

_Fault = tuple[FieldPath, str]


def storage_faults(node: Node) -> Iterator[_Fault]:
    members: Counter[str] = Counter()
    for field, kind, part in _parts(node):
        uses = [words for key, words in _USES.items() if getattr(part, key, None)]
        if len(uses) > 1:
            yield field, f"the {kind} has both {uses[0]} and {uses[1]}"
        if isinstance(part, PhysicalDevice) and part.match:
            yield from (((*field, "match"), detail) for detail in _match_faults(part.match))
        if not isinstance(part, RaidArray) and part.raid_array:
            members[part.raid_array] += 1
            if part.raid_array not in node.raid_arrays:
                yield (*field, "raid_array"), f"there is no RAID array {part.raid_array!r}"
    for name, array in node.raid_arrays.items():
        field = ("storage", "raid_arrays", name)
        if array.level not in _FEWEST_MEMBERS:
            yield (*field, "level"), f"the level must be one of {', '.join(map(str, _FEWEST_MEMBERS))}"
        elif members[name] < (fewest := _FEWEST_MEMBERS[array.level]):
            yield field, f"RAID {array.level} needs {fewest} disks or partitions, and the array has {members[name]}"


def _parts(node: Node) -> Iterator[tuple[FieldPath, str, PhysicalDevice | Partition | RaidArray]]:
    for name, device in node.physical_devices.items():
        field = ("storage", "physical_devices", name)
        yield field, "disk", device
        yield from (((*field, "partitions", part.name), "partition", part) for part in device.partitions)
    for name, array in node.raid_arrays.items():
        yield ("storage", "raid_arrays", name), "array", array


def _match_faults(match: DiskMatch) -> Iterator[str]:
    if not any(value for _, value in match):
        yield "it needs a serial, wwn, model, min_size, max_size, kind, volume or pick"
    for text in filter(None, (match.min_size, match.max_size)):
        try:
            size = Size.parse(text)
        except ValueError:
            size = None
        if size is None or size.is_share or size.takes_the_rest:
            yield f"{text!r} is not a plain size, such as 480g"
