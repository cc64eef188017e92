"""Log lines that say which task, node and caller they are about."""

import logging
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

from drydock.objects.tasks import Task

_subject: ContextVar[str] = ContextVar("log_subject", default="")


@contextmanager
def about(**fields: str | None) -> Iterator[None]:
    token = _subject.set("".join(f" {name}={value}" for name, value in fields.items() if value))
    try:
        yield
    finally:
        _subject.reset(token)


def about_task(task: Task) -> AbstractContextManager[None]:
    return about(task=task.parent_id or task.id, node=task.node_name, marker=task.caller.context_marker)


class _Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:  # noqa: N802 - the standard library's name.
        line = f"{self.formatTime(record)} {record.levelname} {record.name}{_subject.get()}: {record.message}"
        # Text from a caller, a BMC or a machine must not pass for a line of its own.
        return line if line.isprintable() else line.encode("unicode_escape").decode()


def set_up_logging(level: str, handler: logging.Handler | None = None) -> None:
    """Libraries stay at WARNING whatever the level: their debug output holds tokens and request bodies."""
    handler = handler or logging.StreamHandler()
    handler.setFormatter(_Formatter())
    logging.basicConfig(level=logging.WARNING, handlers=[handler], force=True)
    logging.getLogger("drydock").setLevel(level.upper())
