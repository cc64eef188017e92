"""The latest text from each node's console and agent, in numbered pieces.

It is encrypted, since a console shows what people type.
"""

from contextlib import suppress
from dataclasses import dataclass
from enum import StrEnum

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.store.cipher import Cipher
from drydock.store.database import Transaction
from drydock.store.tables import transcripts

MAX_CHARACTERS = 2**19
MAX_PIECES = 4096


class Source(StrEnum):
    CONSOLE = "console"
    AGENT = "agent"


@dataclass(frozen=True, slots=True)
class Piece:
    number: int
    task_id: str | None
    time: float
    text: str


@dataclass(frozen=True, slots=True)
class Transcript:
    """The text of one source on one node. The oldest pieces make way for new ones."""

    cipher: Cipher
    node_name: str
    source: Source

    @property
    def rows(self) -> sa.ColumnElement[bool]:
        return (transcripts.c.node_name == self.node_name) & (transcripts.c.source == self.source)

    def append(self, transaction: Transaction, text: str, task_id: str | None, mark: str | None = None) -> None:
        """The caller keeps other writers out. A piece with the same `mark` as the last is a repeat, and is left out."""
        latest = sa.select(*transcripts.c["number", "total", "mark"]).where(self.rows)
        last = transaction.execute(latest.order_by(transcripts.c.number.desc()).limit(1)).first()
        if mark and last and last.mark == mark:
            return
        number, total = (last.number + 1, last.total + len(text)) if last else (1, len(text))
        place = {"node_name": self.node_name, "source": self.source, "number": number, "total": total}
        content = {"task_id": task_id, "mark": mark, "sealed": self.cipher.seal(text.encode())}
        transaction.execute(transcripts.insert(), place | content | {"time": transaction.now})
        if number > MAX_PIECES or total > MAX_CHARACTERS:
            is_old = (transcripts.c.number <= number - MAX_PIECES) | (transcripts.c.total <= total - MAX_CHARACTERS)
            transaction.execute(transcripts.delete().where(self.rows, is_old))

    def pieces(self, connection: sa.Connection, *which: sa.ColumnElement[bool], last: int | None = None) -> list[Piece]:
        """Oldest first. One that is damaged is left out."""
        newest_first = sa.select(transcripts).where(self.rows, *which).order_by(transcripts.c.number.desc())
        found = []
        for row in connection.execute(newest_first.limit(last)):
            with suppress(UnreadableError):
                found.append(Piece(row.number, row.task_id, row.time, self.cipher.open(row.sealed).decode()))
        return found[::-1]
