"""What the design offers a new node: its profiles, racks and networks."""

from collections.abc import Sequence
from dataclasses import dataclass

from drydock.design.compile.assembly import Profiles, assemble, of_kind
from drydock.design.paths import quoted
from drydock.design.suggestions import did_you_mean
from drydock.intake.addresses import Pools
from drydock.intake.rows import BadValueError
from drydock.objects.documents import Document
from drydock.objects.hosts import CREDENTIAL_KEYS, BaremetalNode, HardwareProfile, HostProfile


@dataclass(frozen=True, slots=True)
class Profile:
    """A host profile after inheritance, as far as an import needs it."""

    name: str
    spec: HostProfile
    bmc_network: str | None
    networks: Sequence[str]
    """Those on which a node may have an address, the BMC's first."""
    domain: str
    nics: Sequence[str]
    """Its device aliases, and the NICs of its interfaces."""
    boot_nic: str | None
    """The one NIC on a network with a DHCP range, if there is just one."""

    @property
    def has_credential(self) -> bool:
        return any(self.spec.oob.get(key) for key in CREDENTIAL_KEYS)


class Catalogue:
    """The design as it is before the import. People write its names in any letter case."""

    def __init__(self, documents: Sequence[Document]) -> None:
        self.site = assemble(documents)
        self.nodes = of_kind(documents, BaremetalNode)
        self.pools = Pools(self.site, documents)
        self._declared = of_kind(documents, HostProfile)
        self._hardware = of_kind(documents, HardwareProfile)
        self._resolver = Profiles(self._declared)
        self._profile_names = {name.casefold(): name for name in self._declared}
        self._profiles: dict[str, Profile] = {}
        racks = [*(node.rack for node in self.site.nodes.values() if node.rack), *self.site.racks]
        self._racks = {name.casefold(): name for name in racks}

    def rack(self, given: str) -> str:
        """Return the design's spelling of a rack, or else the first one that the source has."""
        return given if given in self.site.racks else self._racks.setdefault(given.casefold(), given)

    def has_profile(self, given: str) -> bool:
        return given.casefold() in self._profile_names

    def profile(self, given: str) -> Profile:
        if given not in self._profiles:
            name = given if given in self._declared else self._profile_names.get(given.casefold())
            if name is None:
                raise BadValueError(
                    f"the design has no HostProfile {quoted(given)}{did_you_mean(given, self._declared)}"
                )
            if (spec := self._resolver.resolve(name)) is None:
                raise BadValueError(f"HostProfile {quoted(name)} inherits from itself, or from one that is missing")
            self._profiles[given] = self._describe(name, spec)
        return self._profiles[given]

    def inherits_from(self, node: BaremetalNode, profile: str) -> bool:
        name, seen = node.host_profile, set()
        while name in self._declared and name != profile and name not in seen:
            seen.add(name)
            name = self._declared[name].host_profile
        return name == profile

    def _describe(self, name: str, spec: HostProfile) -> Profile:
        known = self.site.networks
        nics = {key: interface.slaves or (key,) for key, interface in spec.interfaces.items() if interface}
        joined = {
            key: [n for n in interface.networks if n in known]
            for key, interface in spec.interfaces.items()
            if interface
        }
        booting = [nic for key in nics if any(self.pools.has(n, "dhcp") for n in joined[key]) for nic in nics[key]]
        networks = [spec.oob.get("network"), *(n for names in joined.values() for n in names), spec.primary_network]
        hardware = self._hardware.get(spec.hardware_profile or "")
        primary = known.get(spec.primary_network or "")
        return Profile(
            name=name,
            spec=spec,
            bmc_network=spec.oob.get("network"),
            networks=[network for network in dict.fromkeys(networks) if network and network in known],
            domain=primary.dns.domain.lower() if primary else "local",
            nics=[*(hardware.device_aliases if hardware else ()), *(nic for names in nics.values() for nic in names)],
            boot_nic=booting[0] if len(booting) == 1 else None,
        )
