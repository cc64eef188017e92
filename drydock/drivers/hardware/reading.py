"""The ability to read a machine's health, firmware, settings, storage and log through its BMC."""

from typing import Protocol, runtime_checkable

from drydock.drivers.abilities import ability, changes_nothing, has_ability
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.net.limits import seconds_left, time_limit
from drydock.objects.errors import DrydockError
from drydock.objects.hardware.reading import ALL_PARTS, HardwareReading, Part, one_line
from drydock.objects.site import Bmc

_SHARE_OF_THE_STEP = 0.8


@runtime_checkable
class HardwareReader(Protocol):
    """An optional ability of an OOB driver."""

    @changes_nothing
    def read_hardware(self, bmc: Bmc, parts: frozenset[Part]) -> HardwareReading:
        """Read those parts. One that cannot be read whole goes into `faults`, and does not stop the others.

        `SECURE_BOOT` alone asks about the next boot, so the authorities may be left out while it is off.
        Raise only if the BMC cannot be reached, refuses the login, or leads to another machine.
        """


def read_hardware(context: StepContext, oob: Oob, parts: frozenset[Part] = ALL_PARTS) -> HardwareReading:
    """Return a reading of the step's node with its time, ready for `SaveHardware`. A driver may have no part at all."""
    bmc = context.node.bmc
    can_read = has_ability(oob, HardwareReader, bmc)
    reading = ability(oob, HardwareReader).read_hardware(bmc, parts) if can_read else HardwareReading()
    return reading.taken_at(context.now, parts)


def try_to_read_hardware(context: StepContext, oob: Oob, parts: frozenset[Part] = ALL_PARTS) -> HardwareReading:
    """For a step that can do without: whatever goes wrong is among the reading's faults, and the step has time left."""
    try:
        with time_limit(seconds_left() * _SHARE_OF_THE_STEP):
            return read_hardware(context, oob, parts)
    except DrydockError as error:
        seconds_left()  # Raises if it is the step itself that was stopped.
        return HardwareReading(faults={part: one_line(str(error)) for part in Part if part in parts})
