"""The ability to read a machine's health, firmware, settings, storage and log through its BMC."""

from typing import Protocol, runtime_checkable

from drydock.drivers.abilities import ability, changes_nothing, has_ability
from drydock.drivers.oob.interface import Oob
from drydock.drivers.steps import StepContext
from drydock.objects.hardware.reading import ALL_PARTS, HardwareReading, Part
from drydock.objects.site import Bmc


@runtime_checkable
class HardwareReader(Protocol):
    """An optional ability of an OOB driver."""

    @changes_nothing
    def read_hardware(self, bmc: Bmc, parts: frozenset[Part]) -> HardwareReading:
        """Read those parts. One that cannot be read whole goes into `faults`, and does not stop the others.

        Raise only if the BMC cannot be reached, refuses the login, or leads to another machine.
        """


def read_hardware(context: StepContext, oob: Oob, parts: frozenset[Part] = ALL_PARTS) -> HardwareReading:
    """Return a reading of the step's node with its time, ready for `SaveHardware`. A driver may have no part at all."""
    bmc = context.node.bmc
    can_read = has_ability(oob, HardwareReader, bmc)
    reading = ability(oob, HardwareReader).read_hardware(bmc, parts) if can_read else HardwareReading()
    return reading.taken_at(context.now, parts)
