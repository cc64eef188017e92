"""The power requests that may still take effect: at most one for each node."""

from collections.abc import Collection

import sqlalchemy as sa

from drydock.objects.power import PowerRequest
from drydock.store import formats
from drydock.store.database import Database, Transaction
from drydock.store.tables import power_requests

_OF_NODES = sa.select(power_requests).where(
    power_requests.c.node_name.in_(sa.bindparam("names", expanding=True, type_=sa.Text))
)
_DROP = power_requests.delete().where(power_requests.c.node_name == sa.bindparam("name"))
_ADD = power_requests.insert()


class PowerRequests:
    """Stores a power request before it is sent."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def save(self, node_name: str, request: PowerRequest) -> None:
        """Commit it at once, so that it is known even if the step that is about to send it never returns."""
        with self._database.write() as transaction:
            replace_request(transaction, node_name, request)


def replace_request(transaction: Transaction, node_name: str, request: PowerRequest | None) -> None:
    transaction.execute(_DROP, {"name": node_name})
    if request:
        transaction.execute(_ADD, {"node_name": node_name, "request": formats.POWER_REQUEST.write(request)})


def requests_of(connection: sa.Connection, names: Collection[str]) -> dict[str, object]:
    """Return the requests as they are stored, so that the caller can deal with an unreadable one alone."""
    return {row.node_name: row.request for row in connection.execute(_OF_NODES, {"names": list(names)})}
