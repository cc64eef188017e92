"""A database as text, with one row on each line, that loads into SQLite and PostgreSQL alike."""

import json
import time
from contextlib import contextmanager

import sqlalchemy as sa
from alembic import command
from alembic.config import Config

_REVISION = "0001"
_VERSION_TABLE = "drydock_schema_version"
_DOWNTIME_SECONDS = 60


def dump(url, path):
    with _connected(url) as connection, path.open("w") as file:
        revision = connection.exec_driver_sql(f"SELECT version_num FROM {_VERSION_TABLE}").scalar()
        assert revision == _REVISION, "this database was not written by the release"
        for name, table in _tables(connection).items():
            for row in connection.execute(table.select().order_by(*table.primary_key)).mappings():
                values = {key: value for key, value in row.items() if value is not None}
                # The binary columns hold Fernet tokens, which are ASCII.
                print(json.dumps([name, values], default=bytes.decode), file=file)


def load(path, url, stopped_at):
    """Fill an empty database. Work falls due as if the release had stopped a minute ago, and not at `stopped_at`."""
    shift = time.time() - _DOWNTIME_SECONDS - stopped_at
    with _connected(url) as connection:
        config = Config(attributes={"connection": connection, "version_table": _VERSION_TABLE})
        config.set_main_option("script_location", "drydock.store:migrations")
        command.upgrade(config, _REVISION)
        tables = _tables(connection)
        for name, row in map(json.loads, path.read_text().splitlines()):
            if name == "drydock_tasks":
                _postpone(row, shift)
            binary = [key for key in row if isinstance(tables[name].c[key].type, sa.LargeBinary)]
            connection.execute(tables[name].insert(), row | {key: row[key].encode() for key in binary})
        if connection.dialect.name == "postgresql":
            for name in (name for name, table in tables.items() if "seq" in table.c):
                connection.exec_driver_sql(
                    f"SELECT setval(pg_get_serial_sequence('{name}', 'seq'), max(seq)) FROM {name}"
                )


def _postpone(task, seconds):
    if "due_at" in task:
        task["due_at"] += seconds
    if task["run"]["deadline"] is not None:
        task["run"]["deadline"] += seconds


def _tables(connection):
    metadata = sa.MetaData()
    metadata.reflect(connection)
    return {name: table for name, table in sorted(metadata.tables.items()) if name != _VERSION_TABLE}


@contextmanager
def _connected(url):
    engine = sa.create_engine(url.replace("postgresql://", "postgresql+psycopg2://"))
    try:
        with engine.begin() as connection:
            yield connection
    finally:
        engine.dispose()
