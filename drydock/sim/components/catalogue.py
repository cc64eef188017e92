"""The parts that every simulated machine has. Each looks at the machine's vendor to see how to behave."""

from drydock.sim.components.component import Component

COMPONENTS: list[type[Component]] = []
