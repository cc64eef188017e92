"""The API's side of the consoles. No call here waits for a BMC: an orchestrator holds the session."""

from dataclasses import dataclass

import sqlalchemy as sa

from drydock.objects.console.state import ConsoleState
from drydock.objects.errors import ConflictError, NotFoundError
from drydock.store.cipher import Cipher
from drydock.store.console.transcripts import Source, Transcript
from drydock.store.database import Database
from drydock.store.queue.journal import announce
from drydock.store.tables import attachments, consoles, nodes, transcripts

ATTACHED_SECONDS = 30
MAX_ATTACHMENTS = 32
MAX_WAITING_INPUT_BYTES = 2**14
_RECENT_SECONDS, _RECENT_PIECES = 60, 20


@dataclass(frozen=True, slots=True)
class ConsoleView:
    """A console's state, and its text from some position on."""

    state: ConsoleState
    reason: str | None
    text: str
    position: int


class Viewers:
    """Attaches people to consoles, gives them the output, and queues what they type."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def attach(self, name: str, user: str, attachment_id: str) -> int:
        """Keep the console open for a while longer. Return the position at which its recent output begins."""
        with self._database.write() as transaction:
            execute, now = transaction.execute, transaction.now
            _require_node(transaction.connection, name)
            execute(attachments.delete().where(attachments.c.until < now))
            own = _attachment(name, user) & (attachments.c.id == attachment_id)
            if not execute(attachments.update().where(own).values(until=now + ATTACHED_SECONDS)).rowcount:
                count = sa.select(sa.func.count()).where(attachments.c.node_name == name)
                if execute(count).scalar_one() >= MAX_ATTACHMENTS:
                    raise ConflictError(f"The console of {name} has {MAX_ATTACHMENTS} attachments, which is the limit")
                row = {"node_name": name, "user_name": user, "id": attachment_id, "until": now + ATTACHED_SECONDS}
                execute(attachments.insert(), row)
                # An earlier failure may have been put right, so the holder is to try again.
                has_failed = (consoles.c.node_name == name) & (consoles.c.state == ConsoleState.UNAVAILABLE)
                execute(consoles.update().where(has_failed).values(state=ConsoleState.CONNECTING, reason=None))
                announce(transaction, name, "watched on its console", user)
            transcript = Transcript(self._cipher, name, Source.CONSOLE)
            latest = transcript.pieces(transaction.connection, last=_RECENT_PIECES)
            recent = (piece.number - 1 for piece in latest if piece.time > now - _RECENT_SECONDS)
            return next(recent, latest[-1].number if latest else 0)

    def detach(self, name: str, user: str, attachment_id: str) -> None:
        with self._database.write() as transaction:
            transaction.execute(attachments.delete().where(_attachment(name, user), attachments.c.id == attachment_id))

    def read(self, name: str, after: int) -> ConsoleView:
        with self._database.read() as connection:
            _require_node(connection, name)
            now = self._database.now(connection)
            row = connection.execute(sa.select(consoles).where(consoles.c.node_name == name)).first()
            pieces = Transcript(self._cipher, name, Source.CONSOLE).pieces(connection, transcripts.c.number > after)
            if row and row.lease_until > now:
                state, reason = ConsoleState(row.state), row.reason
            else:
                is_watched = sa.exists().where(attachments.c.node_name == name, attachments.c.until > now)
                state = ConsoleState.CONNECTING if connection.scalar(sa.select(is_watched)) else ConsoleState.CLOSED
                reason = None
        return ConsoleView(state, reason, "".join(one.text for one in pieces), pieces[-1].number if pieces else after)

    def send(self, name: str, user: str, text: str) -> None:
        """Keys are taken only for a session that is open, so that none arrives long after it was typed."""
        with self._database.write() as transaction:
            execute, own = transaction.execute, consoles.c.node_name == name
            _require_node(transaction.connection, name)
            is_attached = sa.exists().where(_attachment(name, user), attachments.c.until > transaction.now)
            if not execute(sa.select(is_attached)).scalar():
                raise ConflictError(f"Attach to the console of {name} before you type")
            row = execute(sa.select(consoles).where(own, consoles.c.lease_until > transaction.now)).first()
            if row is None or row.state != ConsoleState.OPEN:
                raise ConflictError(f"The console of {name} is not open, so nothing was sent")
            waiting = (self._cipher.open(row.sealed_input) if row.sealed_input else b"") + text.encode()
            if len(waiting) > MAX_WAITING_INPUT_BYTES:
                raise ConflictError(f"Over {MAX_WAITING_INPUT_BYTES} bytes of input would be waiting: type more slowly")
            execute(consoles.update().where(own).values(sealed_input=self._cipher.seal(waiting)))


def _attachment(name: str, user: str) -> sa.ColumnElement[bool]:
    return (attachments.c.node_name == name) & (attachments.c.user_name == user)


def _require_node(connection: sa.Connection, name: str) -> None:
    if connection.execute(sa.select(nodes.c.name).where(nodes.c.name == name)).first() is None:
        raise NotFoundError(f"Node {name} is not known. A node has a console once it has been prepared or adopted")
