"""How an action is declared. Request validation, its policy rule, its schema and its guards all follow from this."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from drydock.actions.erasure import refuse_what_the_driver_lacks
from drydock.actions.hardware.firmware.files import FirmwareFiles
from drydock.actions.images import ImageVersions
from drydock.actions.options import Options, filter_in, reference_in
from drydock.bodies import checked
from drydock.design.cache import DesignCache
from drydock.drivers.accounts.passwords import Passwords
from drydock.drivers.binding import Owners
from drydock.drivers.cluster.interface import ClusterDriver
from drydock.drivers.kubernetes.interface import KubernetesDriver
from drydock.drivers.node.interface import NodeDriver
from drydock.drivers.oob.interface import Oob
from drydock.objects.effects import NewSubtask
from drydock.objects.errors import BadRequestError
from drydock.objects.tasks import Action, TaskRequest
from drydock.orchestrator.registry import ActionRegistry
from drydock.store.store import Store


@dataclass(frozen=True, slots=True)
class ActionServices:
    """What the service lends to the steps of any action, a plugin's included."""

    oob: Oob
    owners: Owners
    """For `confirm_machine`."""
    kubernetes: KubernetesDriver
    node_driver: NodeDriver
    fetch: Callable[[str], bytes]


@dataclass(frozen=True, slots=True)
class HardwareOptions:
    """The `[hardware]` section of the configuration."""

    allow_raid: bool
    allow_firmware: bool
    max_concurrent_flashes: int
    firmware_settle_seconds: float
    flash_hold_minutes: float


@dataclass(frozen=True, slots=True)
class Backend:
    """The parts of the service that actions are built from. Only `services` is public."""

    services: ActionServices
    store: Store
    designs: DesignCache
    images: ImageVersions
    cluster_drivers: Mapping[str, ClusterDriver]
    registry: ActionRegistry
    actions: Mapping[str, "Declaration"]
    design_tries: int
    passwords: Passwords
    hardware: HardwareOptions
    firmware_files: FirmwareFiles

    def site_subtasks(self, action: str = Action.PREPARE_SITE) -> list[NewSubtask]:
        steps = self.services.node_driver.site_steps().get(Action(action), ())
        return [self.registry.subtask(step.name) for step in steps]


@dataclass(frozen=True, kw_only=True)
class Declaration(ABC):
    """One thing that a task can do."""

    name: str
    """The request's `action`, and the name of the policy rule."""
    summary: str
    """One sentence, for the policy file and the API's description."""
    options: type[Options] = Options
    subtask: str | None = None
    """The action of each node's subtask, where that is the same for all, such as `reboot_node`."""
    sets_power: bool = False
    """Whether that is all it does, so that a later action of this kind makes a retry pointless."""
    takes_rollout: ClassVar[bool] = False
    keeps_to_limits: ClassVar[bool] = False
    """Whether a token that is limited to racks or tags may post it. `FanOut` holds a task to such limits."""
    queues_for_nodes: ClassVar[bool] = True
    """Whether later tasks on the same design must let it join its nodes' queues first."""

    @abstractmethod
    def register(self, backend: Backend) -> None:
        """Add the action's procedures to `backend.registry`."""

    def request(self, body: Mapping[str, Any], backend: Backend) -> TaskRequest:
        """Check the body of POST /tasks, and return what it asks for."""
        design_ref = reference_in(body, "design_ref")
        given = checked(self.options, {key: value for key, value in body.items() if value is not None})
        filter_in(body)
        refuse_what_the_driver_lacks(given, backend.services.node_driver)
        if given.rollout and not self.takes_rollout:
            raise BadRequestError(f"{self.name} takes no rollout")
        if body.get("dry_run") and "dry_run" not in self.options.model_fields:
            raise BadRequestError(f"{self.name} has no dry_run")
        return TaskRequest(self.name, design_ref, body.get("node_filter"), given.stored(), self.queues_for_nodes)
