"""A simulated rack fresh from the factory: a packing list, a design with no nodes, and BMCs that nobody has set up."""

import csv
import hashlib
import io
import ipaddress
import re
import secrets
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

from drydock.design.compile.snapshot import as_yaml
from drydock.drivers.node.netboot.boot_config import DNSMASQ_CONF
from drydock.objects.documents import Document, DocumentId
from drydock.objects.errors import DrydockError
from drydock.objects.hosts import BaremetalNode, HostProfile
from drydock.objects.machines import Neighbour
from drydock.objects.networks import Network
from drydock.objects.site import Node
from drydock.sim.bmc import SimulatedBmc
from drydock.sim.rack import Rack, write_whole

_WANTED_FILE = "bmc"
_CONFIG = """
[DEFAULT]
state_dir = {directory}/state

[design]
secrets_dir = {directory}/secrets

[netboot]
boot_dir = {directory}/netboot
"""


class Mistake(StrEnum):
    """What can go wrong between the factory and the rack."""

    SWAPPED_BMC = "swapped-bmc"
    WRONG_PASSWORD = "wrong-password"
    WRONG_SERIAL = "wrong-serial"
    MISCABLED = "miscabled"
    DIMM_MISSING = "dimm-missing"


class Delivery(Rack):
    """The nodes of a design as new machines. A BMC answers only once dnsmasq's configuration has an address for it."""

    def unpack(self, mistakes: Mapping[str, Iterable[Mistake]]) -> None:
        """Reset the machines to the factory's state, and make the mistakes. Call this before the rack runs."""
        if unknown := sorted(mistakes.keys() - self.machines.keys()):
            raise DrydockError(f"a mistake names the node {unknown[0]!r}, which the design lacks")
        swapped = [name for name in mistakes if Mistake.SWAPPED_BMC in mistakes[name]]
        if len(swapped) % 2:
            raise DrydockError(f"{Mistake.SWAPPED_BMC} takes nodes in pairs, and {swapped[-1]} is left over")
        self.design_path = self._directory / "site" / "base.yaml"
        self.sheet_path = self._directory / "pallet.csv"
        self.secrets_dir = self._directory / "secrets"
        for path in (self.design_path.parent, self.sheet_path, self.secrets_dir, self._directory / "state"):
            if path.exists():
                raise DrydockError(
                    f"{path} is left from before, and would not fit new machines: give another directory"
                )
        self.bmc_password = f"Aa1-{secrets.token_hex(6)}"
        self._by_mac = {_bmc_mac(name): name for name in self.machines}
        heights: Counter[str | None] = Counter()
        self._rows = []
        for name, node in self._design.site.nodes.items():
            heights[node.rack] += 1
            position = heights[node.rack] if node.position is None else node.position
            self._rows.append(self._unpack_one(node, f"{position:g}", set(mistakes.get(name, ()))))
        for one, other in zip(swapped[::2], swapped[1::2], strict=True):
            self.swap_bmcs(one, other)

    def _unpack_one(self, node: Node, position: str, mistakes: set[Mistake]) -> dict[str, str | None]:
        """Return the machine's row of the packing list."""
        machine, accounts = self.machines[node.name], self.bmcs[node.name].accounts
        if node.host_profile is None:
            raise DrydockError(f"{node.name} has no host_profile, and a packing list can only name a profile")
        accounts.reset_to_factory(f"{secrets.token_hex(5).upper()}pw")
        boot, *other_nics = machine.hardware.nics
        cable = boot.neighbour or Neighbour(name=f"{node.rack or 'rack'}-tor", port=f"Ethernet{position}")
        heard = cable.model_copy(update={"port": "Ethernet99"}) if Mistake.MISCABLED in mistakes else cable
        # An integrator fills in the serial that a board's maker leaves as a placeholder.
        serial = machine.hardware.identity.serial or f"S{_digest(node.name, 'serial')[:6].hex().upper()}"
        nics = (boot.model_copy(update={"neighbour": heard}), *other_nics)
        machine.hardware = machine.hardware.model_copy(update={"serial": serial, "nics": nics})
        if Mistake.DIMM_MISSING in mistakes:
            machine.remove_dimm()
        # A serial that the BMC does not report could never be checked, so the list leaves it out.
        is_reported = serial in machine.vendor.identifiers(machine.hardware).values()
        return {
            "Hostname": node.name,
            "Rack": node.rack,
            "U": position,
            "Profile": self._profile_of(node),
            "Serial": f"X{serial}" if Mistake.WRONG_SERIAL in mistakes else serial if is_reported else None,
            "BMC MAC": _bmc_mac(node.name).replace(":", "").upper(),
            "BMC User": accounts.user,
            "BMC Password": f"x{accounts.password}" if Mistake.WRONG_PASSWORD in mistakes else accounts.password,
            "Boot MAC": boot.mac,
            "Switch": cable.name,
            "Switch Port": cable.port,
        }

    def _profile_of(self, node: Node) -> str | None:
        """A model with two Systems needs a profile of its own, for `oob.system_id`."""
        vendor = self.machines[node.name].vendor
        return f"{node.host_profile}-{vendor.name}" if vendor.baseboard_id else node.host_profile

    def _bmc_for(self, address: str) -> SimulatedBmc | None:
        conf = self._directory / "netboot" / DNSMASQ_CONF
        try:
            mac = _reservations(conf, conf.stat().st_mtime_ns).get(address)
        except FileNotFoundError:
            return None
        return super()._bmc_for(self.addresses[self._by_mac[mac]]) if mac in self._by_mac else None

    def _write_design(self, documents: Sequence[Document], port: int) -> str:
        sheet = io.StringIO()
        writer = csv.DictWriter(sheet, list(self._rows[0]) if self._rows else [])
        writer.writeheader()
        writer.writerows(self._rows)
        self.design_path.parent.mkdir()
        self.secrets_dir.mkdir(mode=0o700)
        write_whole(self.sheet_path, sheet.getvalue().encode())
        write_whole(self.secrets_dir / _WANTED_FILE, self.bmc_password.encode())
        write_whole(self.design_path, as_yaml(self._without_nodes(documents, port)))
        return _CONFIG.format(directory=str(self._directory).replace("$", "$$"))

    def _without_nodes(self, documents: Sequence[Document], port: int) -> Iterator[Document]:
        """The profiles say how to reach a BMC, and each network has a static range where its nodes were."""
        # The network of the simulated BMCs comes last.
        oob = {"type": "redfish", "network": documents[-1].id.name, "port": str(port), "credential_file": _WANTED_FILE}
        used = defaultdict(list)
        for spec in (document.spec for document in documents if isinstance(document.spec, BaremetalNode)):
            for entry in (entry for entry in spec.addressing if entry.is_static):
                used[entry.network].append(ipaddress.ip_address(entry.address))
        for document in documents:
            spec_of_network = document.spec if isinstance(document.spec, Network) else None
            if spec_of_network and used[document.id.name]:
                yield replace(document, spec=_with_static_range(spec_of_network, used[document.id.name]))
            elif type(document.spec) is HostProfile:
                yield replace(document, spec=document.spec.model_copy(update={"oob": oob}))
            elif not isinstance(document.spec, BaremetalNode):
                yield document
        for name, node in {self._profile_of(node): node for node in self._design.site.nodes.values()}.items():
            if name and name != node.host_profile:
                own = {"system_id": self.machines[node.name].vendor.system_id}
                yield Document(
                    DocumentId("HostProfile", name),
                    HostProfile.model_validate({"host_profile": node.host_profile, "oob": own}),
                )


def _with_static_range(network: Network, used: Sequence[ipaddress.IPv4Address | ipaddress.IPv6Address]) -> Network:
    if any(entry.type == "static" for entry in network.ranges):
        return network
    fields = network.model_dump(exclude_unset=True)
    static = {"type": "static", "start": str(min(used, key=int)), "end": str(max(used, key=int))}
    return Network.model_validate(fields | {"ranges": [*fields.get("ranges", ()), static]})


@lru_cache(maxsize=1)
def _reservations(conf: Path, _version: int) -> dict[str, str]:
    """Return the MAC that dnsmasq would give each address to."""
    found = re.findall(r"^dhcp-host=([0-9a-f:]{17}),.*?\b(\d+(?:\.\d+){3})\b", conf.read_text(), re.MULTILINE)
    return {address: mac for mac, address in found}


def _bmc_mac(name: str) -> str:
    return (b"\x06" + _digest(name, "BMC")[:5]).hex(":")


def _digest(name: str, part: str) -> bytes:
    return hashlib.sha256(f"{name}\0{part}".encode()).digest()
