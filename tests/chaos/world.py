"""One site for one history: a simulated rack, a real service and a database, and the events that act on them."""

import time
from contextlib import ExitStack, closing, contextmanager

from drydock.sim.rack import Rack
from tests.chaos.databases import Postgresql, Sqlite
from tests.chaos.design import DesignOnDisk, first_design, vendors_of
from tests.chaos.evidence import Era, Evidence, Span
from tests.chaos.operators import Operator
from tests.chaos.outages import Outages
from tests.chaos.people import People
from tests.chaos.service import Service
from tests.support.loopback import serving

_INSTALL_SECONDS = 0.3
_DELIVERY_SECONDS = 60
_PASSWORD = "Wanted-passw0rd"


class World:
    def __init__(self, rack, service, database, directory, events):
        self.rack, self._service = rack, service
        logs = {name: machine.log for name, machine in rack.machines.items()}
        self.evidence = Evidence(rack.addresses, logs, rack.promenade.labels, [Era(Span(time.time()))], events=events)
        design = DesignOnDisk(rack.design_path, rack.machines, self.evidence.designs)
        self.operator = Operator(service, rack.design_path.as_uri(), self.evidence)
        self._people = People(rack, design, service, self.evidence)
        self._outages = Outages(service, database, directory, self._people, self.evidence)

    def carry_out(self, event):
        """Return whether the event took effect."""
        (actor,) = (one for one in (self.operator, self._people, self._outages) if hasattr(one, event.kind))
        return getattr(actor, event.kind)(event, **event.arguments)

    def take_stock(self):
        """Complete the evidence. Call this once the tasks have ended."""
        self._people.await_bmcs()
        self._outages.close_era()
        self.evidence.records = {node: self._service.get(f"/nodes/{node}") for node in self.rack.machines}
        ends = time.monotonic() + _DELIVERY_SECONDS
        while self.evidence.unannounced() and time.monotonic() < ends:
            time.sleep(0.05)
        self.evidence.locked_out = [node for node, bmc in self.rack.bmcs.items() if bmc.accounts.lockouts]
        return self.evidence


@contextmanager
def open_world(history, directory, postgres_port):
    with ExitStack() as stack:
        database = Sqlite(directory) if history.database == "sqlite" else Postgresql(postgres_port)
        stack.enter_context(closing(database))
        service = Service(directory, history.without)
        design, vendors = first_design(history), vendors_of(history)
        rack = stack.enter_context(
            Rack(design, directory / "rack", service.url, _INSTALL_SECONDS, vendor=vendors, bmc_password=_PASSWORD)
        )
        events = []
        port = stack.enter_context(serving(lambda call: events.append(call.json()) or call.reply(204)))
        service.configure(rack.config_path, database.url, history.longest_lag, port)
        stack.callback(service.kill)
        service.start()
        yield World(rack, service, database, directory, events)
