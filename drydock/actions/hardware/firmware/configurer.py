"""Firmware baselines. A round flashes one component, so that each is proved before the next is touched."""

from drydock.actions.declaration import Backend
from drydock.actions.hardware.configurer import Configurer, Difference, Intent
from drydock.actions.hardware.firmware import baseline
from drydock.actions.hardware.firmware.following import Following
from drydock.actions.hardware.firmware.guard import FlashGuard
from drydock.actions.hardware.firmware.sending import Sending
from drydock.drivers.abilities import ability, has_ability
from drydock.drivers.hardware.updates import FirmwareUpdater
from drydock.drivers.steps import StepContext
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.firmware_design import components_meant
from drydock.objects.hardware.reading import HardwareReading, Part
from drydock.objects.hardware.updates import Flash
from drydock.objects.outcomes import Done, Failed, Outcome
from drydock.objects.site import Node

_DELL_JOB = "FirmwareUpdate"


class FirmwareConfigurer(Configurer):
    """Brings a machine to its HardwareProfile's `firmware`."""

    name = "firmware"
    parts = frozenset({Part.FIRMWARE})

    def __init__(self, backend: Backend) -> None:
        super().__init__(backend)
        self._oob, self._flashes = backend.services.oob, backend.store.flashes
        self._updater = ability(self._oob, FirmwareUpdater)
        self._guard = FlashGuard(self._flashes, self._oob, backend.hardware.flash_hold_minutes)
        self._sending = Sending(backend)
        self._following = Following(backend, self._guard)

    def is_designed(self, node: Node) -> bool:
        return bool(node.hardware.firmware)

    def planned(self, node: Node, reading: HardwareReading, installs: bool) -> Difference | None:
        return baseline.planned(node, reading, self._backend.hardware.allow_firmware)

    def check_reboot(self, context: StepContext, installs: bool) -> None:
        bmc = context.node.bmc
        if not (self.is_designed(context.node) and has_ability(self._oob, FirmwareUpdater, bmc)):
            return
        self._guard.check_change(context, bmc, is_harmless=False)
        flash = self._own_flash(context)
        self._sending.refuse_others(bmc, flash.known if flash and flash.is_sent else None)

    def look(self, context: StepContext, installs: bool) -> Difference | None:
        node = context.node
        if not has_ability(self._oob, FirmwareUpdater, node.bmc):
            raise DrydockError(
                f"oob.type {node.bmc.type} cannot update firmware, which HardwareProfile {node.hardware_profile} "
                "sets. Use redfish, or a profile without `firmware`"
            )
        self.check_reboot(context, installs)
        if not (updates := self._sending.checked_updates(node, self._updater.read_update_service(node.bmc))):
            return None
        first = updates[0]
        intent = {"key": first.key}
        return Difference((first.field,), first.reboots, goes_first=True, intent=intent, job_types=(_DELL_JOB,))

    def write(self, context: StepContext, intent: Intent) -> Outcome:
        flash = self._own_flash(context)
        if flash and flash.is_sent:
            return self._following.until_staged(context, flash)
        return self._sending.send(context, intent["key"], flash)

    def confirm(self, context: StepContext, intent: Intent) -> Outcome:
        if flash := self._own_flash(context):
            return self._following.until_running(context, flash)
        # Either nothing had to be sent, or the step is being repeated after the flash was ended.
        key, service = intent["key"], self._updater.read_update_service(context.node.bmc)
        wanted = context.node.hardware.firmware[key].version
        if {one.version for one in components_meant(key, service.running)} == {wanted}:
            return Done()
        return Failed(f"firmware.{key} does not read {wanted}")

    def withdraw(self, context: StepContext, intent: Intent, has_rebooted: bool) -> Outcome:
        flash = self._own_flash(context)
        return self._following.until_safe(context, flash, has_rebooted) if flash else Done()

    def _own_flash(self, context: StepContext) -> Flash | None:
        flash = self._flashes.find(context.node.name)
        return flash if flash and flash.task_id == context.task.id else None
