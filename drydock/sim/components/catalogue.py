"""The parts that every simulated machine has. Each looks at the machine's vendor to see how to behave."""

from drydock.sim.components.accounts import Accounts
from drydock.sim.components.bios import Bios
from drydock.sim.components.component import Component
from drydock.sim.components.firmware import Firmware
from drydock.sim.components.health import Health
from drydock.sim.components.jobs import Jobs
from drydock.sim.components.raid import Raid
from drydock.sim.components.raid_work import RaidWork
from drydock.sim.components.serial_port import SerialPort
from drydock.sim.components.storage import Storage
from drydock.sim.components.updates import Updates

COMPONENTS: list[type[Component]] = [
    Accounts,  # First, since a BMC that demands a new password answers nothing else.
    Jobs,
    Bios,
    Health,
    Firmware,
    RaidWork,  # Ahead of Updates, whose tasks it lists with its own.
    Updates,
    Storage,
    SerialPort,
    Raid,
]
