"""What the API and the orchestrator that holds a console tell each other through the store."""

from dataclasses import dataclass
from enum import StrEnum


class ConsoleState(StrEnum):
    CLOSED = "closed"
    CONNECTING = "connecting"
    OPEN = "open"
    UNAVAILABLE = "unavailable"


@dataclass(frozen=True, slots=True)
class Demand:
    """Who wants a node's console, and who has it."""

    task_id: str | None
    """The subtask that is booting or installing the node."""
    is_watched: bool
    """Whether a person is attached."""
    state: ConsoleState
    is_free: bool
    """Whether no orchestrator has a lease on it."""
    has_input: bool


@dataclass(frozen=True, slots=True)
class Update:
    """What a console's holder has to store."""

    text: str = ""
    task_id: str | None = None
    state: ConsoleState | None = None
    """None if it has not changed."""
    reason: str | None = None
