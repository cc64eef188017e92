"""The interface of a node driver, and what the service lends to one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from drydock.drivers.oob.interface import Oob
from drydock.drivers.plugin import Environment, Plugin
from drydock.drivers.steps import Recipe, Step
from drydock.objects.findings import Finding
from drydock.objects.machines import ImageRef, NodeRecord
from drydock.objects.mail import Admission, BootedMachine, Ramdisk, Sighting, Standby
from drydock.objects.site import Bmc, Site
from drydock.objects.tasks import Action

NAMESPACE = "drydock.node_drivers"


class Mailroom(Protocol):
    """The booting machine's side of the mailboxes. Every message wakes the node's subtask."""

    def nodes_with(self, keys: Collection[str]) -> list[NodeRecord]:
        """Return the nodes bound to any of these `Identity.keys`. Of many that share one, it returns a few."""

    def is_expected(self, node_name: str) -> bool:
        """Whether a task waits for the node to boot, and no machine has answered yet."""

    def expected_by(self, node_name: str) -> str | None:
        """Return the action of the subtask that has the node's mailbox."""

    def expected_without_identifiers(self) -> list[NodeRecord]:
        """Return the expected nodes whose machine can be known only by its BMC's address."""

    def expects_a_node_without_mac(self) -> bool:
        """Whether any node is expected whose machine a boot loader's request may fail to name."""

    def expected_at(self, bmc_address: str) -> list[NodeRecord]:
        """Return the nodes with a mailbox whose BMC has that address, also if a machine has answered."""

    def turn_away(self, machine: BootedMachine) -> None:
        """Remember for half an hour that the machine was booted into the ramdisk, and that no task wanted it."""

    def lately_turned_away(self, mac: str) -> BootedMachine | None: ...

    def admit(self, node_name: str, token: str, kind: str, message: Mapping[str, Any]) -> Admission:
        """Give the node's open mailbox to the first `token` that asks, with its first message."""

    def readmit(self, node_name: str, token: str) -> Admission:
        """Record a boot that no task waits for, unless the node has a mailbox or a ramdisk that still calls."""

    def readmitted(self, token: str) -> NodeRecord | None:
        """Return the node whose latest boot `readmit` let in with this token."""

    def keep_known_host(self, token: str, line: str) -> None:
        """Store the address and the host key that such a boot reports."""

    def note(self, node_name: str, kind: str, message: Mapping[str, Any]) -> None:
        """Leave the service's own message, if the node's mailbox is open and no machine has it."""

    def post(self, token: str, kind: str, message: Mapping[str, Any]) -> bool:
        """Return False if `token` opens no mailbox."""

    def add_to_log(self, token: str, start: int, text: str) -> float | None:
        """Store the lines of the machine's log that begin at the character `start`. It wakes no task.

        Return how many seconds the machine is to wait before it sends more, or None if `token` opens no mailbox.
        """

    def last_screen(self, node_name: str, task_id: str) -> tuple[list[str], str | None]:
        """Return the last lines that the console showed during the subtask, and why it cannot be had just now."""

    def order_for(self, token: str) -> Mapping[str, Any] | None:
        """Return the order, an empty map while there is none, or None if `token` opens no mailbox."""

    def watch_order(self, token: str, callback: Callable[[], None]) -> Callable[[], None]:
        """Have `callback` called, in any thread, on news of the order or a `WakeRamdisk`. Return the watch's end."""

    def begin_writing(self, token: str) -> bool:
        """Record that the machine may write to its disks from now on. Return False if its task no longer wants that."""

    def keep_alive(self, token: str) -> bool:
        """Record that the ramdisk which was admitted with `token` still runs. Return False if none is on record."""

    def ramdisk_of(self, node_name: str) -> Ramdisk | None: ...

    def standby_of(self, token: str) -> Standby | None:
        """Return None if no ramdisk is on record with `token`."""

    def sighted(self, key: str, details: Mapping[str, Any]) -> None:
        """List a machine that belongs to no node."""

    def sightings(self) -> list[Sighting]: ...


@dataclass(frozen=True, slots=True)
class NodeServices:
    oob: Oob
    """Passes each call to the driver for the BMC's type."""
    fetch: Callable[[str], bytes]
    """Reads an asset's `location`, within the service's limits on files and tokens."""
    mailroom: Mailroom
    with_credential: Callable[[Bmc], Bmc]
    """Fills in `credential`, for a provisioner that switches the power by itself."""


class NodeDriver(Plugin, Protocol):
    def __init__(self, environment: Environment, services: NodeServices) -> None: ...

    def site_steps(self) -> Mapping[Action, Sequence[Step]]:
        """For verify_site and prepare_site. Each step becomes a subtask, and runs whatever became of those before."""

    def node_recipes(self) -> Mapping[Action, Recipe]:
        """For prepare_nodes, deploy_nodes and destroy_nodes."""

    def check_design(self, site: Site) -> Sequence[Finding]:
        """Report what the design asks for and this driver lacks, such as an image."""

    def check_health(self) -> None:
        """Raise DrydockError if a service that the driver needs does not answer. Changes nothing."""

    def machine_routes(self) -> Mapping[str, object]:
        """Falcon resources for booting machines, by URI template. They check their own callers."""

    def machines(self, records: Sequence[NodeRecord]) -> Sequence[Mapping[str, Any]]:
        """The body of `GET /nodes`."""


@runtime_checkable
class Purger(Protocol):
    """What a node driver declares if it carries out `erase: purge`. For any other, such a request is refused."""

    can_purge: bool


@runtime_checkable
class ImageKeeper(Protocol):
    """What a node driver may offer as well, so that a task installs the same bytes from its first node to its last."""

    def current_images(self) -> Mapping[str, ImageRef]:
        """Return what each name stands for now. A step finds its task's own in `context.task.images`."""

    def drop_old_images(self, in_use: Collection[str]) -> None:
        """Delete the versions that no name stands for any longer, except those with a digest in `in_use`."""
