"""Brings a database up to the present schema."""

from pathlib import Path

import sqlalchemy as sa
from alembic import command
from alembic.config import Config
from alembic.util import CommandError

from drydock.objects.errors import ConfigurationError
from drydock.store.cipher import Cipher, cipher_for
from drydock.store.database import Transaction

VERSION_TABLE = "drydock_schema_version"
_FIRST_REVISION = "0001"
_AIRSHIP_TABLES = {"active_instance", "boot_action_status", "result_message"}


def migrate(transaction: Transaction, key_file: Path) -> Cipher:
    """Return the cipher too. It is loaded once the first revision is there, so later ones can rewrite sealed values."""
    tables = sa.inspect(transaction.connection).get_table_names()
    if found := _AIRSHIP_TABLES.intersection(tables):
        raise ConfigurationError(
            f"this database holds Airship Drydock's tables ({', '.join(sorted(found))}) and was left untouched: "
            "point [database] database_connect_string at a new one"
        )
    config = Config(attributes={"connection": transaction.connection, "version_table": VERSION_TABLE})
    config.set_main_option("script_location", str(Path(__file__).with_name("migrations")).replace("%", "%%"))
    if VERSION_TABLE not in tables:
        command.upgrade(config, _FIRST_REVISION)
    cipher = config.attributes["cipher"] = cipher_for(transaction, key_file)
    try:
        command.upgrade(config, "head")
    except CommandError as error:
        raise ConfigurationError(f"this database was written by a newer Drydock: {error}") from error
    return cipher
