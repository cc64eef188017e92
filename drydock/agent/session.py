"""One boot of the ramdisk: say hello, take one order, report how it went."""

import threading
import traceback
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, Protocol

from drydock.agent.link import DismissedError, Link
from drydock.agent.orders import FIRST_VERSION, VERSION, EraseOrder, InstallOrder, Order, too_old


class OrderError(Exception):
    """The order could not be carried out. `log` is kept as the node's build data."""

    def __init__(self, message: str, log: str = "") -> None:
        super().__init__(message)
        self.log = log


class Machine(Protocol):
    """What a session needs of a machine, real or simulated."""

    def inventory(self) -> Mapping[str, Any]:
        """Look at the machine afresh. This does not wait for the NICs' neighbours."""

    def is_listening(self) -> bool:
        """Whether it is still listening for those."""

    def await_nics(self) -> Sequence[Mapping[str, Any]]:
        """Return the inventory's `nics` once the listening has ended."""

    def install(self, order: InstallOrder, link: Link) -> str:
        """Write the system and return the log. The service then restarts the machine, unless it jumps.

        Like `erase`, it calls `link.begin_writing` before it changes any disk.
        """

    def erase(self, order: EraseOrder, link: Link) -> str:
        """Erase `order["disks"]` and return the log."""

    def open_ssh(self, keys: list[str]) -> str:
        """Let these keys log in as root. Return the address and the host key, as a line of known_hosts."""

    def rescue(self) -> str:
        """Get ready for a person's repairs, and return the log."""

    def jump(self) -> None:
        """Start the kernel that `install` has loaded."""

    def power_off(self) -> None: ...


def run_session(machine: Machine, link: Link) -> None:
    """Raises DismissedError if the service has no use for the machine."""
    order, listening = _await_order(machine, link)
    try:
        if (needed := order.get("version", FIRST_VERSION)) > VERSION:
            raise OrderError(too_old(needed, VERSION))
        _offer_ssh(machine, order, link)
        if order["kind"] == "install":
            log = machine.install(order, link)
        elif order["kind"] == "erase":
            log = machine.erase(order, link)
        elif order["kind"] == "rescue":
            log = machine.rescue()
        else:
            raise OrderError(f"this ramdisk does not know the order {order['kind']!r}: build a new one")
    except DismissedError:
        raise
    except OrderError as error:
        link.report("failed", str(error), error.log)
    except Exception as error:  # noqa: BLE001 - otherwise the task would wait out its deadline and learn nothing.
        link.report("failed", f"the agent crashed: {error!r}", traceback.format_exc())
    else:
        if listening:
            listening.join()
        link.report("done", "\n".join(link.warnings), log)
        # A task that has been stopped refuses that report, and so the machine does not jump.
        if link.result.get("kexec"):
            machine.jump()


def _await_order(machine: Machine, link: Link) -> tuple[Order, threading.Thread | None]:
    """An inspection ends with no order. The next task then gets a new hello, and checks it like that of a new boot."""
    listening = _greet(machine, link)
    while True:
        with suppress(DismissedError):
            return link.await_order(), listening
        if link.stand_by() == "power_off":
            machine.power_off()
            raise DismissedError("no task has come for the machine")
        with suppress(DismissedError):
            listening = _greet(machine, link)


def _greet(machine: Machine, link: Link) -> threading.Thread | None:
    """Return the thread that reports the NICs' neighbours, if the hello has gone without them."""

    def report_nics() -> None:
        with suppress(DismissedError):
            link.report_nics(machine.await_nics())

    is_listening = machine.is_listening()
    link.hello(machine.inventory(), is_listening)
    if not is_listening:
        return None
    thread = threading.Thread(target=report_nics, daemon=True)
    thread.start()
    return thread


def _offer_ssh(machine: Machine, order: Order, link: Link) -> None:
    """Only a rescue fails for want of a login."""
    try:
        if keys := order.get("ssh_keys"):
            link.report("ssh", machine.open_ssh(keys))
    except OrderError as error:
        if order["kind"] == "rescue":
            raise
        link.warnings.append(f"SSH could not be started in the ramdisk: {error}")
