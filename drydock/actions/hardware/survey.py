"""Looks at what differs on a machine, and decides whether the task may change that."""

from collections.abc import Iterable, Sequence

from drydock.actions.clusters.installs import MemberInstalls
from drydock.actions.declaration import Backend
from drydock.actions.hardware.configurer import Configurer, Difference
from drydock.actions.hardware.progress import MAY_REBOOT, PLANNED_DRIVES
from drydock.drivers.hardware.reading import read_hardware
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Effect, SaveHardware, Say
from drydock.objects.errors import DrydockError
from drydock.objects.outcomes import Failed
from drydock.objects.site import Node
from drydock.objects.wording import listed

Differences = dict[str, Difference]
"""By the configurer's name, in the order of the work."""


class Survey:
    """Asks all configurers at once. It changes nothing."""

    def __init__(self, backend: Backend, configurers: Sequence[Configurer]) -> None:
        self.configurers = configurers
        self._oob = backend.services.oob
        self._members = MemberInstalls(backend.store.clusters, backend.cluster_drivers)

    def designed(self, node: Node) -> list[Configurer]:
        return [one for one in self.configurers if one.is_designed(node)]

    def differences(self, context: StepContext, installs: bool) -> Differences:
        """Return the work of the next round. Raise if any of it is not allowed."""
        found: Differences = {}
        for configurer in self.configurers:
            if not configurer.is_designed(context.node) or any(one.goes_first for one in found.values()):
                configurer.check_reboot(context, installs)
            elif difference := configurer.look(context, installs):
                found[configurer.name] = difference
        if any(one.reboots for one in found.values()) and not MAY_REBOOT.of(context):
            raise DrydockError("the machine now needs a reboot that the plan did not show. Make a new plan")
        if drives := [drive for one in found.values() for drive in one.drives]:
            self._check_wipe(context, drives, installs)
        return found

    def check_reboot(self, context: StepContext, installs: bool) -> None:
        for configurer in self.configurers:
            configurer.check_reboot(context, installs)

    def new_reading(self, context: StepContext) -> list[Effect]:
        """Return the effect that has the next plan see the machine as it is now."""
        designed = self.designed(context.node)
        try:
            reading = read_hardware(context, self._oob, frozenset(part for one in designed for part in one.parts))
            for configurer in designed:
                reading = configurer.annotated(context, reading)
            return [SaveHardware(reading)]
        except DrydockError as error:
            return [Say(f"Warning: plans will go by an older reading of the hardware: {error}")]

    def _check_wipe(self, context: StepContext, drives: Iterable[str], installs: bool) -> None:
        planned, drives = PLANNED_DRIVES.of(context), list(dict.fromkeys(drives))
        if planned is not None and (unnamed := [drive for drive in drives if drive not in planned]):
            raise DrydockError(f"it would wipe {listed(unnamed)}, which the plan did not name. Make a new plan")
        if planned is not None and not installs:
            # The plan named them to be wiped before its install, and they may now hold the new system.
            raise DrydockError("after the install its volumes are not as designed, and were left so. Make a new plan")
        if not context.wipe_is_approved:
            raise DrydockError(
                f"it would wipe {listed(drives)}. To allow that, name {context.node.name} in the task's approve_wipes"
            )
        if isinstance(refusal := self._members.check.run(context), Failed):
            raise DrydockError(refusal.cause)
