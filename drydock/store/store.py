"""Opens a database and offers its parts."""

import fcntl
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import sqlalchemy as sa

from drydock.objects.errors import ConfigurationError
from drydock.store.console.holders import Holders
from drydock.store.console.logs import NodeLogs
from drydock.store.console.viewers import Viewers
from drydock.store.database import Database, DatabaseSettings
from drydock.store.purge import Purge
from drydock.store.queue.claims import Claims
from drydock.store.queue.listener import relay_announcements
from drydock.store.queue.outbox import Outbox
from drydock.store.queue.overview import Overview
from drydock.store.queue.reports import Reports
from drydock.store.queue.settlements import Settlements
from drydock.store.queue.tasks import Tasks
from drydock.store.records.bmcs import Bmcs
from drydock.store.records.certificates import Certificates
from drydock.store.records.clusters import Clusters
from drydock.store.records.designs import Designs
from drydock.store.records.flashes import Flashes
from drydock.store.records.hardware import HardwareReadings
from drydock.store.records.locks import Locks
from drydock.store.records.mailboxes import Mailboxes
from drydock.store.records.nodes import Nodes
from drydock.store.records.placements import Placements
from drydock.store.records.plans import Plans
from drydock.store.records.power import PowerRequests
from drydock.store.records.signals import Signals
from drydock.store.records.snapshots import Snapshots
from drydock.store.records.tokens import Tokens
from drydock.store.schema import migrate

_PLANS_CHECKED = 20


class Store:
    """The database, with one attribute for each kind of thing that it holds."""

    def __init__(self, settings: DatabaseSettings, key_file: Path, cap: int) -> None:
        """Open and migrate the database. `cap` is how many nodes may be installed or erased at once."""
        self.database = Database(settings)
        try:
            with self.database.write(patient=True) as transaction:
                cipher = migrate(transaction, key_file)
        except sa.exc.DatabaseError as error:
            self.database.close()
            raise ConfigurationError(f"cannot open the database: {error.orig}") from error
        except BaseException:
            self.database.close()
            raise
        self.tasks = Tasks(self.database, cipher, cap)
        self.purge = Purge(self.database)
        self.reports = Reports(self.database)
        self.overview = Overview(self.database)
        self.claims = Claims(self.database, cipher, cap)
        self.settlements = Settlements(self.database, cipher, cap)
        self.console_holders = Holders(self.database, cipher)
        self.console_viewers = Viewers(self.database, cipher)
        self.node_logs = NodeLogs(self.database, cipher)
        self.outbox = Outbox(self.database)
        self.designs = Designs(self.database, cipher)
        self.plans = Plans(self.database, cipher)
        self.clusters = Clusters(self.database, cipher)
        self.snapshots = Snapshots(self.database, cipher)
        self.nodes = Nodes(self.database)
        self.hardware = HardwareReadings(self.database)
        self.flashes = Flashes(self.database)
        self.bmcs = Bmcs(self.database, cipher)
        self.locks = Locks(self.database)
        self.power_requests = PowerRequests(self.database)
        self.mailboxes = Mailboxes(self.database, cipher, self.nodes)
        self.certificates = Certificates(self.database, cipher)
        self.placements = Placements(self.database)
        self.tokens = Tokens(self.database)
        self.signals = Signals(self.database, cipher)

    def unreadable(self) -> list[str]:
        """Describe each unfinished task, node, recent plan and cluster that cannot be read."""
        found = {
            "Task": self.tasks.unreadable(),
            "Node": self.nodes.unreadable(),
            "Plan": self.plans.unreadable(_PLANS_CHECKED),
            "Cluster": self.clusters.unreadable(),
        }
        return [
            f"{kind} {name} is set aside: {why}" for kind, reasons in found.items() for name, why in reasons.items()
        ]

    @contextmanager
    def as_orchestrator(self) -> Iterator[None]:
        """On SQLite, be the only orchestrator. On PostgreSQL, hear of the work that other processes add."""
        if self.database.is_sqlite:
            path = Path(self.database.url.database or "").resolve()
            with path.with_name(f"{path.name}.lock").open("w") as lock:
                try:
                    fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    raise ConfigurationError(
                        f"another orchestrator is using {path}. SQLite serves one: use PostgreSQL for several"
                    ) from None
                yield
        else:
            with self.listening():
                yield

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Hear what other processes announce. On SQLite they cannot."""
        stop = threading.Event()
        if not self.database.is_sqlite:
            threading.Thread(
                target=relay_announcements, args=(self.database, stop), name="listener", daemon=True
            ).start()
        try:
            yield
        finally:
            stop.set()

    def close(self) -> None:
        self.database.close()
