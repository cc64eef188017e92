"""Opening a database: migrations, the key, and what must be refused."""

from contextlib import closing

import pytest
import sqlalchemy as sa
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from cryptography.fernet import Fernet

from drydock.objects.errors import ConfigurationError
from drydock.store.database import Database, DatabaseSettings
from drydock.store.schema import VERSION_TABLE
from drydock.store.store import Store
from drydock.store.tables import metadata


@pytest.fixture
def settings(new_database):
    return DatabaseSettings(new_database())


def test_the_migrations_make_the_declared_schema(settings, tmp_path):
    with closing(Store(settings, tmp_path / "key", 1)) as store, store.database.read() as connection:
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        assert compare_metadata(context, metadata) == []


def test_a_wrong_or_missing_key_stops_the_start_and_is_not_replaced(settings, tmp_path):
    Store(settings, tmp_path / "key", 1).close()
    assert (tmp_path / "key").stat().st_mode & 0o777 == 0o600
    with pytest.raises(ConfigurationError, match="needs a copy of the key"):
        Store(settings, tmp_path / "other", 1)
    assert not (tmp_path / "other").exists()
    for content in (Fernet.generate_key(), b"not a key"):
        (tmp_path / "other").write_bytes(content)
        with pytest.raises(ConfigurationError, match="is not the key"):
            Store(settings, tmp_path / "other", 1)
    Store(settings, tmp_path / "key", 1).close()


def test_a_database_of_airship_drydock_is_left_untouched(settings, tmp_path):
    with closing(Database(settings)) as database:
        with database.write() as transaction:
            transaction.execute(sa.text("CREATE TABLE active_instance (identity TEXT)"))
        with pytest.raises(ConfigurationError, match="Airship Drydock's tables"):
            Store(settings, tmp_path / "key", 1)
        assert sa.inspect(database.engine).get_table_names() == ["active_instance"]


def test_a_database_from_a_newer_release_is_refused(settings, tmp_path):
    with closing(Store(settings, tmp_path / "key", 1)) as store, store.database.write() as transaction:
        transaction.execute(sa.text(f"UPDATE {VERSION_TABLE} SET version_num = '9999'"))
    with pytest.raises(ConfigurationError, match="newer Drydock"):
        Store(settings, tmp_path / "key", 1)


def test_sqlite_takes_one_orchestrator_and_is_private(tmp_path):
    settings = DatabaseSettings(tmp_path / "a?b%c.db")
    one, other = (Store(settings, tmp_path / "key", 1) for _ in range(2))
    assert (tmp_path / "a?b%c.db").stat().st_mode & 0o777 == 0o600
    with (
        one.as_orchestrator(),
        pytest.raises(ConfigurationError, match="another orchestrator"),
        other.as_orchestrator(),
    ):
        pass
    with other.as_orchestrator():
        assert other.claims.live_orchestrators() == 0


@pytest.mark.parametrize("location", ["postgres//u:hunter2@db", "mysql://u:hunter2@db/x", "sqlite://"])
def test_a_wrong_url_is_named_without_its_password(location):
    with pytest.raises(ConfigurationError, match="database_connect_string") as raised:
        Database(DatabaseSettings(location))
    assert "hunter2" not in str(raised.value)


def test_a_file_that_is_no_database_is_named_and_kept(tmp_path):
    (tmp_path / "db").write_text("somebody's notes, " * 100)
    with pytest.raises(ConfigurationError, match="not a database"):
        Store(DatabaseSettings(tmp_path / "db"), tmp_path / "key", 1)
    assert (tmp_path / "db").read_text().startswith("somebody's notes")
