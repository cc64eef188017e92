"""Simulated racks that make a client work as real ones do."""

from collections import defaultdict
from typing import Any

from drydock.sim.certificate import self_signed
from drydock.sim.rack import Rack
from drydock.sim.server import Exchange

REPLY_SECONDS = 0.2


class SlowRack(Rack):
    """A rack whose BMCs speak TLS, pause before each reply, and note each request and connection."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self.certificate = self.certificate or self_signed()
        self.seen: dict[str, list[tuple[str, str, str, bool]]] = defaultdict(list)
        """Each request's method, path and body, and whether it came on a new connection."""

    @property
    def requests(self) -> int:
        return sum(map(len, self.seen.values()))

    @property
    def connections(self) -> int:
        return sum(bmc.connections for bmc in self.bmcs.values())

    def _serve_bmc(self, exchange: Exchange) -> None:
        host, port = exchange.connection.getsockname()
        self.seen[f"{host}:{port}"].append(
            (exchange.command, exchange.path, exchange.body.decode(), exchange.count == 1)
        )
        exchange.pause(REPLY_SECONDS)
        super()._serve_bmc(exchange)


class RackWithoutSsh(Rack):
    """A rack with one listener to a BMC. Two to each of 10,000 are more files than many hosts let a process open."""

    def _listen_for_ssh(self, address: str) -> None:
        pass


class SlowRackWithoutSsh(SlowRack, RackWithoutSsh):
    """A `SlowRack` that can be as large."""
