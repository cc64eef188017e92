"""Connections and transactions, on SQLite and PostgreSQL alike."""

import json
import re
import threading
import time
import zlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeVar

import sqlalchemy as sa

from drydock.objects.errors import ConfigurationError, TransientError
from drydock.store.news import News
from drydock.store.private_files import create_once
from drydock.store.watchdog import Watchdog, WatchedConnection

WAKE_CHANNEL = "drydock_work"
NEWS_CHANNEL = "drydock_news"
_WRITE_LOCK = 0x647279646F636B  # "drydock"
_SUBJECT_LOCKS = 0x64727964  # "dryd". Locks with a key of two numbers are apart from those with one.
_BATCH = 2000
_PG_LIMIT_EXCEEDED = "54"
_PG_NOW = "SELECT extract(epoch FROM clock_timestamp())::float8"
_PG_TELL = f"SELECT pg_notify('{NEWS_CHANNEL}', topic) FROM unnest(%(topics)s::text[]) AS topic"
_SILENT = "it does not answer"
# A refused connection has no error code. Any other words are taken for an outage, and are logged while it lasts.
_WRONG_LOGIN = re.compile(r'authentication failed|no password supplied|no pg_hba\.conf entry|" does not exist')

T = TypeVar("T")


class DatabaseUnavailableError(TransientError):
    """The database cannot be reached, or is too busy to answer."""

    @property
    def is_wrong_login(self) -> bool:
        """Whether the server is there, and knows no such user, password or database."""
        return bool(_WRONG_LOGIN.search(str(self)))


@dataclass(frozen=True, slots=True)
class DatabaseSettings:
    """Where the database is, and how to pool connections to it."""

    location: str | Path = field(repr=False)
    """A URL, or the path of a SQLite file."""
    pool_size: int = 15
    pool_overflow: int = 10
    pool_timeout: float = 30
    pool_pre_ping: bool = True
    connection_recycle: int = -1
    stall_seconds: float = 10
    """How long a frozen process may hold PostgreSQL's locks."""


class Transaction:
    """One write transaction, with the database's time at its start."""

    def __init__(self, connection: sa.Connection, now: float) -> None:
        self.connection = connection
        self.execute = connection.execute
        self.now = now
        self.made_work_due = False
        self.news: set[str] = set()
        """The topics whose watchers, in any process, are to be told once it is committed."""


class Database:
    """A SQLite or PostgreSQL database, which hands out transactions and announces new work."""

    def __init__(self, settings: DatabaseSettings) -> None:
        self.url = _parse(settings.location)
        self.is_sqlite = self.url.get_backend_name() == "sqlite"
        self.engine = _sqlite_engine(self.url) if self.is_sqlite else _postgresql_engine(self.url, settings)
        self._watchdog = None if self.is_sqlite else _watchdog_of(self.engine)
        self.news = News()
        self._on_work: list[Callable[[], None]] = []
        # SQLite's own wait for its write lock polls, with pauses of up to 100 ms.
        self._writer: AbstractContextManager[object] = threading.Lock() if self.is_sqlite else nullcontext()

    @contextmanager
    def read(self) -> Iterator[sa.Connection]:
        """All statements inside see one moment, so that a finished task never shows with unfinished subtasks."""
        with self._connection() as connection:
            connection.exec_driver_sql("BEGIN" if self.is_sqlite else "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            yield connection

    def glance(self) -> AbstractContextManager[sa.Connection]:
        """Return a connection for a single statement, which needs no transaction to see a consistent state."""
        return self._connection()

    def write(self, *, exclusive: bool = True, patient: bool = False) -> AbstractContextManager[Transaction]:
        """Exclusive transactions run one at a time, across all processes. That gives queues and messages one order.

        An exclusive one may lock rows in any order. So to leave no room for a deadlock, any other waits for a row only
        while it holds none that an exclusive one could want. A task's row stands for its node's mailbox, ramdisk and
        signals as well. A statement that takes very long is given up, unless `patient`.
        """
        return self._write(str(_WRITE_LOCK) if exclusive else None, patient)

    def write_about(self, subject: str, *, patient: bool = False) -> AbstractContextManager[Transaction]:
        """Return a transaction that is not exclusive, and takes turns only with the others about that subject."""
        return self._write(f"{_SUBJECT_LOCKS}, {zlib.crc32(subject.encode()) >> 1}", patient)

    @contextmanager
    def _write(self, lock_key: str | None, patient: bool) -> Iterator[Transaction]:
        with self._writer, self._connection(patient) as connection:
            if self.is_sqlite:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
                now = time.time()
            else:
                lock = f" FROM pg_advisory_xact_lock({lock_key})" if lock_key else ""
                now = connection.exec_driver_sql(_PG_NOW + lock).scalar_one()
            transaction = Transaction(connection, now)
            yield transaction
            if transaction.made_work_due and not self.is_sqlite:
                connection.exec_driver_sql(f"NOTIFY {WAKE_CHANNEL}")
            if transaction.news and not self.is_sqlite:
                connection.exec_driver_sql(_PG_TELL, {"topics": list(transaction.news)})
            connection.commit()
        if transaction.made_work_due:
            self.announce_work()
        self.news.tell(transaction.news)

    def now(self, connection: sa.Connection) -> float:
        return time.time() if self.is_sqlite else float(connection.exec_driver_sql(_PG_NOW).scalar_one())

    def on_work(self, callback: Callable[[], None]) -> None:
        self._on_work.append(callback)

    def announce_work(self) -> None:
        for callback in self._on_work:
            callback()

    def hurry(self) -> None:
        """Wait only briefly for the database from now on, since the process is stopping."""
        if self._watchdog:
            self._watchdog.hurry()

    def close(self) -> None:
        self.engine.dispose()

    @contextmanager
    def _connection(self, patient: bool = False) -> Iterator[sa.Connection]:
        watchdog = self._watchdog
        if watchdog and watchdog.is_silent:
            raise DatabaseUnavailableError(f"the database is unavailable: {_SILENT}")
        try:
            with watchdog.watching(patient) if watchdog else nullcontext(), self.engine.connect() as connection:
                yield connection
        except sa.exc.TimeoutError as error:
            raise DatabaseUnavailableError("the database is unavailable: every connection is in use") from error
        except sa.exc.DBAPIError as error:
            if is_outage(error):
                cause = _SILENT if watchdog and watchdog.is_silent else " ".join(str(error.orig).split())
                raise DatabaseUnavailableError(f"the database is unavailable: {cause}") from error
            raise


def batches(items: Sequence[T]) -> Iterator[Sequence[T]]:
    """Split `items` so that an IN list stays under SQLite's limit on parameters."""
    for start in range(0, len(items), _BATCH):
        yield items[start : start + _BATCH]


def is_outage(error: sa.exc.DBAPIError) -> bool:
    """Whether the same statement may succeed later."""
    return error.connection_invalidated or (isinstance(error, sa.exc.OperationalError) and _may_pass(error.orig))


def _may_pass(error: BaseException | None) -> bool:
    """A statement that exceeds one of the database's limits is an OperationalError too, and would fail for ever."""
    is_over_a_limit = (getattr(error, "pgcode", None) or "").startswith(_PG_LIMIT_EXCEEDED)
    return not is_over_a_limit and getattr(error, "sqlite_errorname", None) != "SQLITE_ERROR"


def _parse(location: str | Path) -> sa.URL:
    if isinstance(location, Path):
        return sa.URL.create("sqlite", database=str(location))
    try:
        url = sa.make_url(location)
    except (sa.exc.ArgumentError, ValueError):
        # The original error quotes the URL, password and all.
        raise ConfigurationError("[database] database_connect_string is not a database URL") from None
    if url.drivername in ("postgres", "postgresql", "postgresql+psycopg2"):
        return url.set(drivername="postgresql+psycopg2")
    if url.drivername == "sqlite" and url.database and url.database != ":memory:":
        return url
    raise ConfigurationError("[database] database_connect_string must be postgresql://... or sqlite:///FILE")


def _sqlite_engine(url: sa.URL) -> sa.Engine:
    try:
        create_once(Path(url.database or ""), b"")
    except OSError as error:
        raise ConfigurationError(f"cannot create the database {url.database}: {error.strerror}") from error
    # With no isolation level the driver begins no transaction by itself, and ours can be IMMEDIATE.
    arguments = {"isolation_level": None, "check_same_thread": False, "timeout": 30}
    engine = sa.create_engine(
        url, connect_args=arguments, pool_size=8, max_overflow=-1, hide_parameters=True, json_deserializer=_json_or_text
    )

    @sa.event.listens_for(engine, "connect")
    def _configure(connection: Any, _record: object) -> None:
        connection.execute("PRAGMA journal_mode = WAL")
        connection.execute("PRAGMA synchronous = FULL")

    return engine


def _json_or_text(text: str) -> Any:
    """SQLite lets a JSON column hold any text. Leave that for the codec to refuse, so that the other rows are read."""
    try:
        return json.loads(text)
    except ValueError:
        return text


def _connect_arguments(url: sa.URL) -> dict[str, Any]:
    # A server that vanishes without closing its connections must not hold a thread for TCP's two hours.
    limits = {"connect_timeout": 5, "keepalives_idle": 10, "keepalives_interval": 5, "tcp_user_timeout": 30_000}
    return {key: value for key, value in limits.items() if key not in url.query} | {
        "connection_factory": WatchedConnection
    }


def _watchdog_of(engine: sa.Engine) -> Watchdog:
    driver: Any = engine.dialect.loaded_dbapi
    arguments = {**engine.dialect.create_connect_args(engine.url)[1], **_connect_arguments(engine.url)}
    watchdog = Watchdog(lambda: driver.connect(**arguments))

    @sa.event.listens_for(engine, "do_connect")
    def _refuse_while_silent(*_: object) -> None:
        """The pool answers a connection that was cut by opening another, which would hang as well."""
        if watchdog.is_silent:
            raise driver.OperationalError(_SILENT)

    return watchdog


def _postgresql_engine(url: sa.URL, settings: DatabaseSettings) -> sa.Engine:
    engine = sa.create_engine(
        url,
        connect_args=_connect_arguments(url),
        pool_size=settings.pool_size,
        max_overflow=settings.pool_overflow,
        pool_timeout=settings.pool_timeout,
        pool_pre_ping=settings.pool_pre_ping,
        pool_recycle=settings.connection_recycle,
        isolation_level="READ COMMITTED",
        executemany_mode="values_plus_batch",
        hide_parameters=True,
    )

    @sa.event.listens_for(engine, "connect")
    def _configure(connection: Any, _record: object) -> None:
        with connection, connection.cursor() as cursor:
            cursor.execute("SET idle_in_transaction_session_timeout = %s", [int(settings.stall_seconds * 1000)])

    return engine
