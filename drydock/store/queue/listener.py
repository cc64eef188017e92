"""Hears other processes announce work and news on PostgreSQL. A missed announcement only costs some time."""

import logging
import select
import threading
from contextlib import closing
from typing import Any

import sqlalchemy as sa

from drydock.store.database import NEWS_CHANNEL, WAKE_CHANNEL, Database

LOG = logging.getLogger(__name__)
_STOP_CHECK_SECONDS = 0.5


def relay_announcements(database: Database, stop: threading.Event) -> None:
    """Blocks until `stop` is set."""
    driver: Any = database.engine.dialect.loaded_dbapi
    while not stop.is_set():
        try:
            pooled = database.engine.raw_connection()
            connection: Any = pooled.driver_connection
            pooled.detach()
            with closing(connection):
                _listen(connection, database, stop)
        except (driver.Error, sa.exc.SQLAlchemyError, OSError) as error:
            LOG.debug("Not listening for work: %s", error)
            stop.wait(1)


def _listen(connection: Any, database: Database, stop: threading.Event) -> None:
    connection.rollback()
    connection.autocommit = True
    connection.cursor().execute(f"LISTEN {WAKE_CHANNEL}; LISTEN {NEWS_CHANNEL}")
    database.announce_work()
    database.news.tell_all()
    readable = select.poll()
    readable.register(connection, select.POLLIN)
    while not stop.is_set():
        if readable.poll(_STOP_CHECK_SECONDS * 1000):
            connection.poll()
            database.news.tell(one.payload for one in connection.notifies if one.channel == NEWS_CHANNEL)
            if any(one.channel == WAKE_CHANNEL for one in connection.notifies):
                database.announce_work()
            connection.notifies.clear()
