"""The last reading of each node's hardware."""

from collections.abc import Collection, Sequence
from contextlib import suppress

import sqlalchemy as sa

from drydock.objects.codec import UnreadableError
from drydock.objects.hardware.reading import HardwareReading
from drydock.store import formats
from drydock.store.database import Database, Transaction, batches
from drydock.store.tables import hardware_readings

_OF_NODES = sa.select(hardware_readings).where(
    hardware_readings.c.node_name.in_(sa.bindparam("names", expanding=True, type_=sa.Text))
)
_DROP = hardware_readings.delete().where(hardware_readings.c.node_name == sa.bindparam("name"))
_ADD = hardware_readings.insert()


class HardwareReadings:
    """Reads what steps have stored with `SaveHardware`."""

    def __init__(self, database: Database) -> None:
        self._database = database

    def get(self, name: str) -> HardwareReading | None:
        return self.of([name]).get(name)

    def of(self, names: Collection[str]) -> dict[str, HardwareReading]:
        """Return the readings that there are, by node."""
        with self._database.read() as connection:
            return _readings(connection, list(names))


def save_reading(transaction: Transaction, name: str, later: HardwareReading) -> None:
    reading = _readings(transaction.connection, [name]).get(name, HardwareReading()).updated(later)
    transaction.execute(_DROP, {"name": name})
    transaction.execute(_ADD, {"node_name": name, "reading": formats.HARDWARE.write_text(reading)})


def _readings(connection: sa.Connection, names: Sequence[str]) -> dict[str, HardwareReading]:
    """One that cannot be read counts as none, since the machine can be asked again."""
    found = {}
    for batch in batches(names):
        for name, stored in connection.execute(_OF_NODES, {"names": list(batch)}):
            with suppress(UnreadableError):
                found[name] = formats.HARDWARE.read(stored)
    return found
