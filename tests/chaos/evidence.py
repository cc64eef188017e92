"""What the oracle judges a history by: what was asked, what the API said, and what the machines logged."""

import math
from collections import defaultdict
from dataclasses import dataclass, field


@dataclass
class Span:
    start: float
    end: float = math.inf

    def __contains__(self, time):
        return self.start <= time <= self.end

    def overlaps(self, other):
        return self.start <= other.end and other.start <= self.end

    def covers(self, other):
        return self.start <= other.start and other.end <= self.end


@dataclass(frozen=True)
class Order:
    """A task as the operator asked for it. It has drawn a 201."""

    event: int
    posted: float
    actions: dict[str, str]
    """What each node that it may select is to undergo. An apply has several kinds."""
    is_exact: bool
    """False if the service chooses among those nodes, as it does for a retry or with no filter."""
    approved: frozenset[str]
    planned: Span | None = None
    repeats: str | None = None
    """The id of the task that it retries."""


@dataclass(frozen=True)
class DesignVersion:
    span: Span
    """When a read of the file may have returned it."""
    nodes: frozenset[str]
    protected: frozenset[str]
    labels: dict[str, str]


@dataclass
class Era:
    """The life of one database, from the start or a restore to the next restore or the end."""

    span: Span
    inherited: list[Span] = field(default_factory=list)
    """The times before the era that its database remembers."""
    orders: dict[str, Order] = field(default_factory=dict)
    locks: defaultdict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    tasks: dict[str, dict] = field(default_factory=dict)
    """Every task and subtask as the API showed it when the era ended."""

    def remembers(self, time):
        return any(time in span for span in (*self.inherited, self.span))


@dataclass
class Evidence:
    addresses: dict[str, str]
    """Each node's BMC address in the design."""
    logs: dict[str, list]
    """Each machine's log, under the name of the node that it was made for."""
    labels: dict[str, dict]
    """What Promenade holds for each node."""
    eras: list[Era] = field(default_factory=list)
    designs: list[DesignVersion] = field(default_factory=list)
    meddling: defaultdict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    """When people touched each machine's power or disks."""
    out_of_reach: defaultdict[str, list[Span]] = field(default_factory=lambda: defaultdict(list))
    """When each node's BMC was broken, or was at another address."""
    records: dict[str, dict | None] = field(default_factory=dict)
    """Each node as the API showed it at the very end."""
    locked_out: list[str] = field(default_factory=list)
    """The machines whose BMC ever locked its account."""
    events: list[dict] = field(default_factory=list)
    """What a webhook's receiver got, in the order in which it came."""

    def unannounced(self):
        """Return the tasks that have ended, and of whose end the receiver has not heard."""
        heard = {event["data"]["task_id"] for event in filter(None, self.events[:]) if event["type"] == "task.ended"}
        ended = (task for task in self.eras[-1].tasks.values() if task["status"] in ("complete", "terminated"))
        return [task for task in ended if not task["parent_task_id"] and task["task_id"] not in heard]

    def designs_during(self, span):
        return [version for version in self.designs if version.span.overlaps(span)]
