"""Makes a new node of a row: its profile, its BMC's settings and its addresses."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from drydock.design.compile.rules.rule import IpAddress
from drydock.intake.passwords import file_name
from drydock.intake.profiles import Catalogue, Profile
from drydock.intake.rows import BadValueError, Remarks, Row
from drydock.objects.wording import listed


@dataclass(frozen=True, slots=True)
class Draft:
    """A node that is not yet written."""

    name: str
    row: Row
    profile: str
    oob: Mapping[str, str]
    addressing: Mapping[str, str]
    """An address or `dhcp`, by network."""


class Drafter:
    """Drafts the new nodes of one import."""

    def __init__(self, catalogue: Catalogue, remarks: Remarks, *, keep_passwords: bool) -> None:
        self._catalogue = catalogue
        self._pools = catalogue.pools
        self._remarks = remarks
        self._keep_passwords = keep_passwords
        self._taken: Counter[str] = Counter()
        self._lacking: Counter[str] = Counter()

    def drafts(self, rows: Sequence[Row], default_profile: str | None) -> list[Draft]:
        drafts = []
        for row in rows:
            try:
                if not (profile := row.profile or default_profile):
                    raise BadValueError("it has no profile: give --profile NAME")
                if draft := self._draft(row, self._catalogue.profile(profile)):
                    drafts.append(draft)
            except BadValueError as error:
                self._remarks.fault(row, str(error))
        for network, count in self._lacking.items():
            self._remarks.fault(None, self._shortage(network, count))
        return drafts

    def _draft(self, row: Row, profile: Profile) -> Draft | None:
        if row.hostname is None:
            raise BadValueError("it has no host name: give one, or a --name-pattern such as '{rack}-u{position:02}'")
        given = self._placed(row, profile)
        self._compare_with_profile(row, profile, given)
        if row.boot_cable and profile.boot_nic:
            row.cabling = {profile.boot_nic: row.boot_cable}
        elif row.switch or row.switch_port:
            lack = (
                f"HostProfile {profile.name} has no single boot NIC"
                if row.boot_cable
                else "it needs a switch and a port"
            )
            self._remarks.note(row, f"the cable is left out, since {lack}")
        addressing = {}
        lacking = self._lacking.total()
        for network in profile.networks:
            if address := given.get(network) or self._allocate(row, network, profile):
                addressing[network] = str(address)
        if self._lacking.total() > lacking:
            return None
        return Draft(row.hostname, row, profile.name, self._oob(row, row.hostname, profile), addressing)

    def _oob(self, row: Row, name: str, profile: Profile) -> dict[str, str]:
        oob = {"mac": row.bmc_mac, "port": row.bmc_port and str(row.bmc_port), "account": row.user}
        if row.password:
            # A profile that names no password has none to change to, so the sheet's stays in use.
            is_kept = self._keep_passwords or not profile.has_credential
            oob["credential_file" if is_kept else "old_credential_file"] = file_name(name)
        return {key: value for key, value in oob.items() if value}

    def _placed(self, row: Row, profile: Profile) -> dict[str, IpAddress]:
        """Return the addresses that the row gives, by network."""
        subnets, placed = self._pools.subnets, {}
        if row.bmc_address:
            if profile.bmc_network not in subnets:
                raise BadValueError(f"it has a BMC address, but HostProfile {profile.name} has no valid oob.network")
            if row.bmc_address not in (subnet := subnets[profile.bmc_network]):
                raise BadValueError(f"its BMC address {row.bmc_address} is outside {profile.bmc_network} ({subnet})")
            placed[profile.bmc_network] = row.bmc_address
        for address in row.addresses:
            network = next((name for name in profile.networks if address in subnets.get(name, ())), None)
            if network is None:
                known = listed([f"{name} ({subnets[name]})" for name in profile.networks if name in subnets])
                raise BadValueError(f"{address} is in none of the networks of HostProfile {profile.name}: {known}")
            if placed.setdefault(network, address) != address:
                raise BadValueError(f"{placed[network]} and {address} are both in {network}, where a node has just one")
        for network, address in placed.items():
            # Validation only warns of this, so that designs which were once valid stay so.
            if any(route.gateway == str(address) for route in self._catalogue.site.networks[network].routes):
                raise BadValueError(f"{address} is a gateway of Network {network}")
        return placed

    def _allocate(self, row: Row, network: str, profile: Profile) -> IpAddress | str | None:
        is_bmc = network == profile.bmc_network
        if self._pools.has(network, "static"):
            address = self._pools.take(network)
            (self._taken if address else self._lacking)[network] += 1
            if is_bmc and not row.bmc_mac:
                self._remarks.note(row, "there is no BMC MAC for DHCP to go by, so set the BMC's address by hand")
            return address
        if self._pools.has(network, "dhcp") and not is_bmc:
            return "dhcp"
        if is_bmc or network == profile.spec.primary_network:
            self._lacking[network] += 1
        elif self._catalogue.site.networks[network].is_managed:
            self._remarks.note(row, f"Network {network} has no static or dhcp range, so the node has no address on it")
        return None

    def _shortage(self, network: str, count: int) -> str:
        if not self._pools.has(network, "static"):
            return (
                f"Network {network} has no static range, and {count} new node(s) need a fixed address on it: "
                "add one to its ranges, as {type: static, start: ..., end: ...}, or give the addresses in the source"
            )
        free = self._taken[network]
        return (
            f"Network {network} has run out of addresses: {free + count} are needed, and its static ranges have "
            f"{free} free. Widen a range, or add one"
        )

    def _compare_with_profile(self, row: Row, profile: Profile, given: Mapping[str, IpAddress]) -> None:
        """EKS Anywhere's sheet has a column for each of these, where a design has one value for many nodes."""
        if row.disk and row.disk.removeprefix("/dev/") not in (
            disks := [name.removeprefix("/dev/") for name in profile.spec.storage.physical_devices]
        ):
            self._remarks.note(row, f"the disk is not used: HostProfile {profile.name} installs on {listed(disks)}")
        name = next((name for name, address in given.items() if address in row.addresses), None) if given else None
        if name is None:
            return
        network = self._catalogue.site.networks[name]
        gateway = network.default_route and network.default_route.gateway
        agreements = {
            "netmask": row.netmask in (None, self._pools.subnets[name].prefixlen),
            "gateway": row.gateway is None or str(row.gateway) == gateway,
            "list of name servers": not row.nameservers or set(map(str, row.nameservers)) == {*network.dns.server_list},
        }
        for what in (what for what, agrees in agreements.items() if not agrees):
            self._remarks.note(row, f"the {what} differs from that of Network {name}, which is the one that counts")
