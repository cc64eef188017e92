"""The makers by name, and which node gets which."""

import itertools
from collections.abc import Mapping, Sequence

from drydock.objects.errors import DrydockError
from drydock.sim.vendors.ami import Ami
from drydock.sim.vendors.dell import Dell
from drydock.sim.vendors.hpe import Hpe
from drydock.sim.vendors.lenovo import Lenovo
from drydock.sim.vendors.openbmc import OpenBmc
from drydock.sim.vendors.supermicro import Supermicro
from drydock.sim.vendors.vendor import Vendor

MIXED = "mixed"
VENDORS: Mapping[str, type[Vendor]] = {kind.name: kind for kind in (Dell, Hpe, Lenovo, Supermicro, Ami, OpenBmc)}

VendorChoice = str | Mapping[str, str] | None
"""One maker's name, `mixed`, a maker for each node, or None for plain machines."""


def vendors_for(nodes: Sequence[str], choice: VendorChoice) -> dict[str, Vendor]:
    if choice is None:
        return {node: Vendor() for node in nodes}
    if isinstance(choice, str):
        choice = dict(zip(nodes, itertools.cycle(VENDORS if choice == MIXED else [choice])))
    if unknown := sorted(set(choice.values()) - VENDORS.keys()):
        raise DrydockError(f"there is no vendor {unknown[0]!r}: choose from {', '.join(VENDORS)} or {MIXED}")
    if odd := sorted(choice.keys() ^ set(nodes)):
        raise DrydockError(f"the vendors must name each node of the design and no other, unlike {', '.join(odd)}")
    return {node: VENDORS[choice[node]]() for node in nodes}
