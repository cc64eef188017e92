"""All that must hold before an image goes to a BMC, and the sending itself."""

from collections.abc import Collection

from drydock.actions.declaration import Backend
from drydock.actions.hardware.firmware.baseline import TURNED_OFF, Update, faults_of, is_pushed, updates_for
from drydock.actions.hardware.firmware.progress import SINCE, poll_seconds, without_query
from drydock.drivers.abilities import ability
from drydock.drivers.hardware.updates import FirmwareUpdater
from drydock.drivers.steps import StepContext
from drydock.objects.effects import Say
from drydock.objects.errors import BusyError, DrydockError, TransientError
from drydock.objects.hardware.firmware_design import components_meant
from drydock.objects.hardware.updates import Delivery, Flash, UpdateService, UpdateTask
from drydock.objects.outcomes import Done, Failed, Outcome, Wait
from drydock.objects.site import Bmc, Node

_MOST_SENDS = 3
_TURN = "its turn under [hardware] max_concurrent_flashes"


class Sending:
    """Checks the machine and the file, takes a place under the cap, and sends."""

    def __init__(self, backend: Backend) -> None:
        self._options, self._files, self._flashes = backend.hardware, backend.firmware_files, backend.store.flashes
        self._updater = ability(backend.services.oob, FirmwareUpdater)

    def checked_updates(self, node: Node, service: UpdateService) -> list[Update]:
        """Return what the machine needs. Raise if any of it would fail, so that the first is not begun."""
        if not (updates := updates_for(node, service.running)):
            return []
        if faults := faults_of(node, service.model, service.running):
            raise DrydockError(f"no firmware was sent: {'; '.join(faults)}")
        if not self._options.allow_firmware:
            raise DrydockError(f"it needs {updates[0].field}, but {TURNED_OFF}")
        for update in updates:
            is_pushed(update, service)
            size = self._files.copy_of(update.image).stat().st_size
            if service.most_bytes and size > service.most_bytes:
                raise DrydockError(
                    f"{update.image.file_name} has {size:,} bytes, and the BMC takes {service.most_bytes:,} at most"
                )
        return updates

    def refuse_others(self, bmc: Bmc, known: Collection[str] | None = None) -> list[UpdateTask]:
        """Return the BMC's tasks, unless another's update is among them. The first that is not `known` is ours."""
        tasks = self._updater.list_updates(bmc)
        updates = [one for one in tasks if one.is_for_firmware and not one.state.has_ended]
        own = None if known is None else next((one for one in updates if one.id not in known), None)
        for task in (one for one in updates if one is not own):
            if task.state.is_at_work:
                raise BusyError(f"the BMC is running somebody else's firmware update, task {task.id}")
            raise DrydockError(
                f"somebody else's firmware update is pending, and would ride on a reboot: job {task.id}. "
                "It was left as it is. Have its owner apply it or delete it on the BMC"
            )
        return tasks

    def send(self, context: StepContext, key: str, flash: Flash | None) -> Outcome:
        node, options = context.node, self._options
        image = node.hardware.firmware[key]
        flash = flash or self._flashes.begin(
            node.name,
            Flash(task_id=context.task.id, key=key, version=image.version),
            options.max_concurrent_flashes,
            options.flash_hold_minutes * 60,
        )
        if flash is None:
            said = [] if context.task.run.waiting_for == _TURN else [Say(f"Waiting for {_TURN}.")]
            return Wait(poll_seconds(options), _TURN, renews=True, effects=said)
        # The wait may have been long, so all is checked again.
        service = self._updater.read_update_service(node.bmc)
        update = next((one for one in self.checked_updates(node, service) if one.key == key), None)
        if update is None:
            self._flashes.end(node.name, flash)
            return Done()
        if flash.sends >= _MOST_SENDS:
            return Failed(f"{image.file_name} was sent {flash.sends} times, and the BMC began no update. {flash.fault}")
        if service.in_self_test:
            return Wait(poll_seconds(options), "the self-test to end, before the firmware is sent")
        if not (pushes := is_pushed(update, service)):
            self._files.check_source(image)
        source = self._files.checked_copy_of(image) if pushes else image.url
        flash = self._flashes.note(
            node.name,
            flash,
            role=update.role,
            count=len(components_meant(key, service.running)),
            old=tuple(one.version for one in update.components),
            known=tuple(one.id for one in self.refuse_others(node.bmc)),
            sends=flash.sends + 1,
            is_sent=True,
        )
        return self._deliver(context, flash, Delivery(update.role, update.components, image.file_name, source), pushes)

    def _deliver(self, context: StepContext, flash: Flash, delivery: Delivery, pushes: bool) -> Outcome:
        name = context.node.name
        try:
            task = self._updater.send_firmware(context.node.bmc, delivery)
        except TransientError as error:
            fault = without_query(str(error), context, flash)
            self._flashes.note(name, flash, fault=fault, sends=flash.sends - isinstance(error, BusyError))
            return Wait(0, f"a sign that the BMC has the file: {fault}", progress=SINCE.to(None))
        except DrydockError as error:
            self._flashes.note(name, flash, is_sent=False)
            return Failed(f"{delivery.name} was not taken: {without_query(str(error), context, flash)}")
        self._flashes.note(name, flash, is_accepted=True, task=task)
        said = Say(f"Uploaded {delivery.name} to the BMC." if pushes else f"Told the BMC to fetch {delivery.name}.")
        return Wait(0, "the BMC to flash it", renews=True, progress=SINCE.to(None), effects=[said])
