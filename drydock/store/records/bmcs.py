"""What is stored about BMC accounts: their recent logins, and how a deployed node's BMC is now reached."""

from collections.abc import Callable, Collection
from contextlib import suppress

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.effects import SaveBmc
from drydock.store import formats
from drydock.store.cipher import Cipher
from drydock.store.database import Database, Transaction, batches
from drydock.store.tables import bmc_logins, bmc_settings

_IS_ACCOUNT = bmc_logins.c.account == sa.bindparam("key")
_HISTORY = sa.select(bmc_logins.c.history).where(_IS_ACCOUNT)
_ADD_HISTORY, _REPLACE_HISTORY = bmc_logins.insert(), bmc_logins.update().where(_IS_ACCOUNT)


class Bmcs:
    """Both kinds of row are encrypted. One that cannot be read counts as none."""

    def __init__(self, database: Database, cipher: Cipher) -> None:
        self._database = database
        self._cipher = cipher

    def change(self, key: str, change: Callable[[bytes], bytes]) -> None:
        """Replace the history of one account's logins, which orchestrators on several hosts share in this way."""
        with self._database.write_about(key) as transaction:
            sealed, before = transaction.execute(_HISTORY, {"key": key}).scalar(), b""
            with suppress(UnreadableError):
                before = b"" if sealed is None else self._cipher.open(sealed)
            statement, row = (_ADD_HISTORY, {"account": key}) if sealed is None else (_REPLACE_HISTORY, {"key": key})
            transaction.execute(statement, row | {"history": self._cipher.seal(change(before))})

    def saved(self, names: Collection[str]) -> dict[str, SaveBmc]:
        """Return what `SaveBmc` last stored for each of these nodes."""
        found = {}
        with self._database.read() as connection:
            for batch in batches(list(names)):
                for name, sealed in connection.execute(
                    sa.select(bmc_settings).where(bmc_settings.c.node_name.in_(batch))
                ):
                    with suppress(UnreadableError):
                        found[name] = formats.BMC.read(self._cipher.open(sealed))
        return found


def save_bmc(transaction: Transaction, cipher: Cipher, name: str, saved: SaveBmc) -> None:
    transaction.execute(bmc_settings.delete().where(bmc_settings.c.node_name == name))
    sealed = cipher.seal(formats.BMC.write_text(saved).encode())
    transaction.execute(bmc_settings.insert().values(node_name=name, settings=sealed))
