"""What a source says of its machines, in one form for sheets and for NetBox."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from drydock.design.compile.rules.rule import IpAddress
from drydock.objects.hosts import Cable
from drydock.objects.wording import listed

MAX_ROWS = 50_000


@dataclass(slots=True, eq=False)
class Row:
    """One machine. None means that the source does not say."""

    number: int
    """Its place in the source's order."""
    place: str
    """For messages, such as "row 7"."""
    hostname: str | None = None
    serial: str | None = None
    bmc_mac: str | None = None
    bmc_address: IpAddress | None = None
    bmc_port: int | None = None
    user: str | None = None
    password: str | None = field(default=None, repr=False)
    boot_mac: str | None = None
    rack: str | None = None
    position: float | None = None
    profile: str | None = None
    tags: tuple[str, ...] | None = None
    labels: Mapping[str, str] | None = None
    addresses: tuple[IpAddress, ...] = ()
    """Each belongs to the node's Network that contains it."""
    cabling: Mapping[str, Cable] | None = None
    switch: str | None = None
    switch_port: str | None = None
    """Where a sheet says that the boot NIC is plugged in."""
    # The design decides these four for a whole Network or profile, so they are only compared with it.
    netmask: int | None = None
    gateway: IpAddress | None = None
    nameservers: tuple[IpAddress, ...] | None = None
    disk: str | None = None

    @property
    def boot_cable(self) -> Cable | None:
        return Cable(switch=self.switch, port=self.switch_port) if self.switch and self.switch_port else None


class BadValueError(ValueError):
    """A fault in one row. Its text holds no password."""


class Remarks:
    """Collects what is wrong with rows, and what is merely worth knowing, so that all can be told at once."""

    def __init__(self) -> None:
        self._faults: list[tuple[int, str]] = []
        self._notes: dict[str, list[str]] = {}
        self.bad_rows: set[Row] = set()

    def fault(self, row: Row | None, problem: str) -> None:
        """Add something that stops the import."""
        if row:
            self.bad_rows.add(row)
        self._faults.append((row.number, f"{row.place}: {problem}") if row else (0, problem))

    def note(self, row: Row | None, text: str) -> None:
        self._notes.setdefault(text, []).extend([row.place] if row else [])

    @property
    def faults(self) -> list[str]:
        return list(dict.fromkeys(text for _, text in sorted(self._faults, key=lambda fault: fault[0])))

    @property
    def notes(self) -> list[str]:
        """A note that many rows share is given once."""
        return [f"{listed(places, 5)}: {text}" if places else text for text, places in self._notes.items()]
