"""What every driver has in common."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from oslo_config import cfg


@dataclass(frozen=True, slots=True)
class Environment:
    conf: cfg.ConfigOpts
    """With the driver's own `options` registered."""
    state_dir: Path
    threads: int
    """How many threads may call the driver at once."""
    machine_url: str = "http://127.0.0.1:9000"
    """Where this service listens for booting machines."""


class Plugin(Protocol):
    """One instance serves all threads. It raises DrydockError or TransientError, with no secret in the text."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]]
    """Configuration options, by section."""

    def close(self) -> None:
        """Give back sessions and connections. Called once, at shutdown."""
