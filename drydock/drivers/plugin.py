"""What every driver has in common."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, Protocol

from oslo_config import cfg

from drydock.objects.site import Bmc

LoginGuard = Callable[[Bmc], AbstractContextManager[object]]


@dataclass(frozen=True, slots=True)
class Environment:
    conf: cfg.ConfigOpts
    """With the driver's own `options` registered."""
    state_dir: Path
    threads: int
    """How many threads may call the driver at once."""
    machine_url: str = "http://127.0.0.1:9000"
    """The service's root URL, as booting machines reach it."""
    report_url: str = "http://127.0.0.1:9000/api/v1.0/bootactions/"
    """Where nodes report on their boot actions."""
    guard_login: LoginGuard = nullcontext
    """Surrounds each login to a BMC, and stops one that might lock the account."""


class Plugin(Protocol):
    """One instance serves all threads. It raises DrydockError or TransientError, with no secret in the text."""

    options: ClassVar[Mapping[str, Sequence[cfg.Opt]]]
    """Configuration options, by section."""

    def close(self) -> None:
        """Give back sessions and connections. Called once, at shutdown."""
