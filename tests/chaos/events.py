"""A history: the events that are injected into one site, in a form that can be printed, stored and played again."""

import json
from dataclasses import asdict, dataclass, field

NODES_PER_LANE = 3
SITE_LANE = 0
"""Holds what concerns the whole site, such as a kill. Each other lane has nodes of its own."""


def nodes_of(lane):
    return [f"n{(lane - 1) * NODES_PER_LANE + number}" for number in range(1, NODES_PER_LANE + 1)]


@dataclass(frozen=True)
class Event:
    """A lane plays its events in order. Each waits for its `cue`, if it has one, and then for `pause` seconds."""

    number: int
    lane: int
    kind: str
    """The name of the method of `Operator`, `Outages` or `People` that carries it out."""
    arguments: dict = field(default_factory=dict)
    cue: str | None = None
    pause: float = 0.0

    def __str__(self):
        when = f"{self.cue or ''} +{self.pause:g}s".strip()
        arguments = " ".join(f"{key}={json.dumps(value)}" for key, value in self.arguments.items())
        return f"{self.number:4}  lane {self.lane}  {when:16} {self.kind} {arguments}".rstrip()


@dataclass(frozen=True)
class History:
    seed: int
    database: str
    lanes: int
    longest_lag: float
    """No BMC takes longer than this to switch. The service's deadlines follow from it."""
    events: tuple[Event, ...]
    without: str | None = None
    """The name of a fix that is taken out of the service."""
    is_plain: bool = False
    """Whether the machines follow the standard, and are no mix of makers."""

    @property
    def nodes(self):
        return [node for lane in range(1, self.lanes + 1) for node in nodes_of(lane)]

    def __str__(self):
        return "\n".join(map(str, self.events))

    def save(self, path):
        path.write_text(json.dumps(asdict(self), indent=1))

    @classmethod
    def load(cls, path):
        fields = json.loads(path.read_text())
        return cls(**fields | {"events": tuple(Event(**event) for event in fields["events"])})
