"""Opens a node's console, once its BMC has shown that it leads to the node's machine."""

import math
import time
from collections.abc import Callable
from dataclasses import replace

from drydock.drivers.abilities import ability, has_ability
from drydock.drivers.binding import WrongMachineError, expectation, location_of
from drydock.drivers.hardware.console import ConsoleSession, SerialConsole
from drydock.drivers.oob.interface import LoginError, Oob
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import CONSOLE_WAYS
from drydock.objects.site import Bmc, Site
from drydock.store.store import Store

_RECORDINGS_WAIT_SECONDS = 3600


class Opener:
    """Finds a node's BMC in the design of its latest task. A caller never brings one."""

    def __init__(self, store: Store, site_of: Callable[[str], Site], oob: Oob, lockout_seconds: float) -> None:
        self._store = store
        self._site_of = site_of
        self._oob = oob
        self._lockout_seconds = lockout_seconds
        self._refusals: dict[str, tuple[Bmc, float, str]] = {}

    def open(self, name: str, take_over: bool) -> ConsoleSession:
        """Refusals are remembered here. If the ledger of logins held the password back, it would stop tasks too."""
        bmc = self._bmc_of(name)
        refused, when, why = self._refusals.get(name, (None, 0.0, ""))
        left = when + (self._lockout_seconds if take_over else _RECORDINGS_WAIT_SECONDS) - time.monotonic()
        if refused and left > 0 and (refused.address, refused.settings) == (bmc.address, bmc.settings):
            raise DrydockError(f"{why}. Lest the account be locked, that is not tried again for {math.ceil(left)} s")
        try:
            session = self._open(bmc, take_over)
        except LoginError as error:
            self._refusals[name] = bmc, time.monotonic(), str(error)
            raise
        self._refusals.pop(name, None)
        return session

    def _open(self, bmc: Bmc, take_over: bool) -> ConsoleSession:
        way = bmc.settings.get("console")
        if way not in (None, *CONSOLE_WAYS):
            raise DrydockError(f"oob.console must be one of {', '.join(CONSOLE_WAYS)}")
        if way == "none":
            raise DrydockError("oob.console is none")
        if way == "ssh" and bmc.type == "ipmi":
            raise DrydockError("oob.console ssh needs oob.type redfish")
        if way == "ipmi" and bmc.type != "ipmi":
            self._oob.power_state(bmc)  # The node's own driver confirms the machine.
            settings = {**bmc.settings, "port": bmc.settings.get("console_port", "623")}
            bmc = replace(bmc, type="ipmi", settings=settings, expected=None)
        if not has_ability(self._oob, SerialConsole, bmc):
            raise DrydockError(f"oob.type {bmc.type} has no serial console")
        return ability(self._oob, SerialConsole).open_console(bmc, take_over)

    def _bmc_of(self, name: str) -> Bmc:
        record = self._store.nodes.get(name)
        sites = map(self._site_of, self._store.console_holders.designs_for(name))
        if (node := next((site.nodes[name] for site in sites if name in site.nodes), None)) is None:
            raise DrydockError("no stored design has the node's BMC: run verify_nodes on it")
        expected = expectation(node, record.reported, record.shared_identifiers)
        if expected.keys <= expected.shared and location_of(node.bmc) != record.bmc:
            raise WrongMachineError(
                f"the node's latest task has its BMC at {location_of(node.bmc)}, but it is bound to the one at "
                f"{record.bmc}, and nothing else tells its machine from another"
            )
        return replace(node.bmc, expected=expected)
