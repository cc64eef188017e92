"""The messages of tasks. Their order across all tasks is the event feed."""

from typing import Any

from drydock.store.database import Transaction
from drydock.store.tables import messages

_MAX_CHARACTERS = 4000
_ADD = messages.insert()


class Journal:
    """Gathers the messages of one exclusive transaction, to store them in one statement."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction = transaction
        self._rows: list[dict[str, Any]] = []

    def add(self, task_id: str, node_name: str | None, text: str, *, error: bool = False) -> None:
        context_type, context = ("node", node_name) if node_name else ("task", task_id)
        self.add_about(task_id, context_type, context, text, error=error)

    def add_event(self, task_id: str, node_name: str, event: str, user: str | None, reason: str | None = None) -> None:
        """Say who did something to a node."""
        text = f"Node {node_name} {event} by {user}" + (f": {reason}" if reason else ".")
        self.add_about(task_id, "node", node_name, text, error=False, user=user)

    def add_about(
        self, task_id: str, context_type: str, context: str, text: str, *, error: bool, user: str | None = None
    ) -> None:
        self._rows.append(
            {
                "task_id": task_id,
                "text": text if len(text) <= _MAX_CHARACTERS else text[: _MAX_CHARACTERS - 3] + "...",
                "error": error,
                "context_type": context_type,
                "context": context,
                "time": self._transaction.now,
                "user_name": user,
            }
        )

    def flush(self) -> None:
        if self._rows:
            self._transaction.execute(_ADD, self._rows)
            self._rows = []


def announce(transaction: Transaction, node_name: str, event: str, user: str | None, reason: str | None = None) -> None:
    """Store an event that belongs to no task, and so outlasts every purge."""
    journal = Journal(transaction)
    journal.add_event("", node_name, event, user, reason)
    journal.flush()
