"""One history's database, as its administrator sees it: something to cut off, back up and restore."""

import sqlite3
from contextlib import closing, contextmanager
from uuid import uuid4

import psycopg2

from tests.support.postgres import dump, restore


class Sqlite:
    def __init__(self, directory):
        self._path = directory / "drydock.db"
        self.url = f"sqlite:///{self._path}"

    @contextmanager
    def cut_off(self):
        """A file cannot go away, but another program can hold its write lock."""
        with closing(sqlite3.connect(self._path, timeout=60, isolation_level=None)) as connection:
            connection.execute("BEGIN IMMEDIATE")
            yield

    def back_up(self, file):
        _copy(self._path, file)

    def restore(self, file):
        for suffix in ("", "-wal", "-shm"):
            self._path.with_name(self._path.name + suffix).unlink(missing_ok=True)
        _copy(file, self._path)

    def close(self):
        """The file goes with the history's directory."""


def _copy(source, target):
    with closing(sqlite3.connect(source, timeout=60)) as reading, closing(sqlite3.connect(target)) as writing:
        reading.backup(writing)


class Postgresql:
    """A database on a server that several histories share."""

    def __init__(self, port):
        self._port, self._name = port, f"chaos_{uuid4().hex}"
        self.url = f"postgresql://drydock@127.0.0.1:{port}/{self._name}"
        self._execute(f"CREATE DATABASE {self._name}")

    @contextmanager
    def cut_off(self):
        self._execute(
            f"ALTER DATABASE {self._name} ALLOW_CONNECTIONS false",
            f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = '{self._name}'",
        )
        try:
            yield
        finally:
            self._execute(f"ALTER DATABASE {self._name} ALLOW_CONNECTIONS true")

    def back_up(self, file):
        dump(self.url, file)

    def restore(self, file):
        self.close()
        self._execute(f"CREATE DATABASE {self._name}")
        restore(self.url, file)

    def close(self):
        self._execute(f"DROP DATABASE {self._name} WITH (FORCE)")

    def _execute(self, *statements):
        with closing(psycopg2.connect(host="127.0.0.1", port=self._port, user="drydock", dbname="postgres")) as server:
            server.autocommit = True
            for statement in statements:
                server.cursor().execute(statement)
